"""Decides whether two solutions agree: on the user's file, and on perturbed copies of it."""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from toolkiln.toolcode.syntax import called_name
from toolkiln.tools.result import Outcome, Result
from toolkiln.tools.tool import Language
from toolkiln.verify.agreement import agree
from toolkiln.verify.values import all_atoms, identical

_FILTERS = ("query", "isin", "between", "contains", "eq", "ne", "lt", "le", "gt", "ge")
_PERTURBATIONS = ("shuffled", "resampled")


@dataclass(frozen=True)
class Solution:
    code: str
    language: Language
    result: Result
    columns_used: Sequence[str]
    run: Callable[[str, str | None], Outcome]  # Runs any code in this language, given a perturbation or None.


@dataclass(frozen=True)
class Verdict:
    # "inconclusive": the answers are the same on the user's file, but that is no evidence.
    outcome: Literal["agree", "differ", "inconclusive"]
    reason: str = ""  # A sentence for the user.


def compare(first: Solution, second: Solution) -> Verdict:
    if any(side.result.plots and not all_atoms(side.result) for side in (first, second)):
        return Verdict("inconclusive", "A result is only a chart, with no figures to compare.")
    if not agree(first.result, second.result):
        return Verdict("differ", "The two solutions give different answers.")
    if _counts_every_row(first) or _counts_every_row(second):
        return Verdict(
            "inconclusive", "The answer is the number of all rows, which a broken filter would give too."
        )
    coarse = all(atom in (0, 1) for atom in all_atoms(first.result))
    if coarse and set(first.columns_used) != set(second.columns_used):
        return Verdict("inconclusive", "The two solutions reach the same answer from different columns.")
    compared = 0
    for perturbation in _PERTURBATIONS:
        ours, theirs = (side.run(side.code, perturbation).result for side in (first, second))
        if (ours is None or theirs is None) and _is_blank(ours) and _is_blank(theirs):
            continue  # The copy lacks something that the question takes for granted.
        if ours is None or theirs is None or not (identical(ours, theirs) or agree(ours, theirs)):
            return Verdict("inconclusive", "The two solutions agree here, but not on a perturbed copy.")
        compared += 1
    if not compared:
        return Verdict("inconclusive", "Neither solution gives an answer on a perturbed copy of the file.")
    return Verdict("agree")


def _counts_every_row(solution: Solution) -> bool:
    if not (solution.columns_used and all_atoms(solution.result) == [solution.result.rows_read]):
        return False
    if solution.language == "sql":
        return bool(re.search(r"(?i)\bwhere\b", solution.code))
    nodes = ast.walk(ast.parse(solution.code))
    return any(isinstance(node, ast.Compare) or called_name(node) in _FILTERS for node in nodes)


def _is_blank(result: Result | None) -> bool:
    return result is None or all(atom is None for atom in all_atoms(result))
