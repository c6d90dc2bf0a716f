"""Decides whether two solutions agree: on the user's file, and on perturbed copies of it."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from toolkiln.toolcode.syntax import is_number
from toolkiln.tools.result import Outcome, Result, Table
from toolkiln.tools.tool import Language
from toolkiln.verify.agreement import agree, is_cut, pairs_by_place_alone, rows_of, same_cell
from toolkiln.verify.orders import orders_conflict
from toolkiln.verify.probes import ClaimProbe, claim_probe, digest_probe, tie_probes
from toolkiln.verify.quantities import Claim, claims_in, figures_of, is_evidence, same_claims
from toolkiln.verify.traits import Traits, traits_of
from toolkiln.verify.values import all_atoms, atoms_of, identical, is_bare_chart, is_report, rounded, truth_of
from toolkiln.wording import listed

# The later copies are for answers that easily coincide, and to stand in for a copy that has no one answer.
_COPIES = (
    "shuffled",
    "resampled",
    "levelled",
    "shuffled 2",
    "levelled 2",
    "shuffled 3",
    "levelled 3",
    "shuffled 4",
)
# For an answer that was the same on all of those, as the highest age is whichever rows are left out.
_THINNED_COPIES = ("thinned", "thinned 2", "thinned 3")
_ENOUGH_FOR_FIGURES = 2
_ENOUGH_FOR_NAMES = 5
_MOST_FAILURES = 3
_MOST_TIE_PROBES = 4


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
    if any(is_bare_chart(side.result) for side in (first, second)):
        return _inconclusive("A result is only a chart, with no figures to compare.")
    pair = _Pair(_Side(first), _Side(second))
    checks = (pair.on_the_file, pair.of_the_kind_of_answer, pair.on_copies, pair.of_the_quantities)
    return next(filter(None, (objection() for objection in checks)), Verdict("agree"))


def _inconclusive(reason: str) -> Verdict:
    return Verdict("inconclusive", reason)


_PARTED = _inconclusive(
    "The two solutions give the same answer on this file, but not on an altered copy of it."
)
_UNMOVED = _inconclusive(
    "Both solutions find next to nothing, on this file and on altered copies, as unrelated conditions would."
)


@dataclass
class _Side:
    solution: Solution

    @cached_property
    def traits(self) -> Traits:
        return traits_of(self.solution.code, self.solution.language)

    @cached_property
    def probe(self) -> ClaimProbe | None:
        return claim_probe(self.solution.code, self.solution.language)

    def answer(self, copy: str | None, code: str | None = None, *, digest: bool = False) -> Result | None:
        code = code or self.solution.code
        return self.solution.run(digest_probe(code) if digest else code, copy).result

    def claims(self, copy: str | None) -> list[Claim] | None:
        return claims_in(self.solution.run(self.probe.code, copy).result) if self.probe else None

    @cached_property
    def own_claims(self) -> list[Claim] | None:
        return self.claims(None)

    @cached_property
    def verdicts(self) -> list[str]:
        """The names of the values that are a yes or no. In a table of several rows, the others are labels."""
        result = self.solution.result
        named: list[tuple[str, Any]] = list(result.values.items())
        for table in result.tables:
            columns = list(zip(table.columns, zip(*table.rows, strict=True), strict=False))
            named += columns if len(table.rows) == 1 else columns[-1:]
        truths = [
            (name, [truth_of(atom) for atom in atoms_of(cells) if atom is not None]) for name, cells in named
        ]
        return [name for name, cells in truths if cells and None not in cells]

    def tidied(self, result: Result, other: Result, beside_pandas: bool) -> Result:
        """Without what comes along unasked: SQL's group of missing keys, and the rest of a picked row."""
        traits, code = self.traits, self.solution.code.lower()
        if len(result.tables) != 1 or result.values:
            return result
        (table,) = result.tables
        rows, kept = table.rows, list(range(len(table.columns)))
        if beside_pandas and traits.keeps_missing_group and not traits.limits and len(kept) > 1:
            rows = [row for row in rows if not self.is_missing_group(table, row)] or rows
        theirs = [heading for table in other.tables for heading in table.columns]
        if len(theirs) > 1 and set(theirs) <= set(table.columns) and not traits.groups:
            names = enumerate(table.columns)
            kept = [place for place, name in names if name in theirs or name.lower() in code or "(" in name]
        elif len(rows) == 1 and len(all_atoms(other)) < len(kept) and not self.probe:
            # The label in "WHERE region = 'north' GROUP BY region" only repeats the question.
            kept = [
                p for p in kept if not (isinstance(rows[0][p], str) and rows[0][p] in traits.literals)
            ] or kept
        rows = [[row[place] for place in kept] for row in rows]
        headings = [table.columns[place] for place in kept]
        return Result(tables=[Table(name=table.name, columns=headings, rows=rows, total_rows=len(rows))])

    def is_missing_group(self, table: Table, row: list[Any]) -> bool:
        keys = [
            p for p in range(len(row) - 1) if not p or any(isinstance(other[p], str) for other in table.rows)
        ]
        return any(row[place] is None for place in keys or [0])


class _Pair:
    """Each public method gives its objection to the two solutions' agreement, if it has one."""

    def __init__(self, first: _Side, second: _Side) -> None:
        self.sides = (first, second)
        self.results = (first.solution.result, second.solution.result)
        self.columns = {*first.solution.columns_used, *second.solution.columns_used}
        self.same_columns = set(first.solution.columns_used) == set(second.solution.columns_used)
        self.is_long = any(map(is_cut, self.results))
        self.only_verdicts = False  # One gives a bare yes or no, and the other its quantities too.
        self.answers: dict[str | None, Result] = {None: self.results[0]}  # By the copy where both gave it.

    def on_the_file(self) -> Verdict | None:
        ours, theirs = self.results
        if self.is_long:
            shown = [_shown(result) for result in self.results]
            digests = [side.answer(None, digest=True) for side in self.sides]
            if any(digest is None or is_cut(digest) for digest in digests):
                return _inconclusive("The results have too many rows to be compared.")
            if not self._same(*digests):
                alike = agree(shown[0], shown[1], self.columns)
                where = "in rows beyond those shown, or in their rounding" if alike else "in their rows"
                return Verdict("differ", f"The two solutions' long results differ {where}.")
            ours, theirs = shown
        elif not self._same(ours, theirs, any_order=True):
            verdicts = [_verdicts(result) for result in self.results]
            is_bare = any(len(all_atoms(result)) == 1 for result in self.results)
            if not (is_bare and len(verdicts[0]) == 1 and verdicts[0] == verdicts[1]):
                return Verdict("differ", "The two solutions give different answers.")
            self.only_verdicts = True
        if not self.only_verdicts and self._orders_conflict(ours, theirs):
            return Verdict("differ", "The two solutions give the same items in different orders.")
        return None

    def of_the_kind_of_answer(self) -> Verdict | None:
        ours, theirs = self.results
        if theirs.plots and not ours.plots:
            return _inconclusive("Only the second solution draws a chart.")
        if is_report(theirs) and not is_report(ours) and not {"p_value", "pvalue"} & theirs.values.keys():
            return _inconclusive("The second solution gives many figures, of which the answer is only one.")
        for side, other in (self.sides, self.sides[::-1]):
            result = side.solution.result
            if side.traits.filters and all_atoms(result) == [result.rows_read] and not side.verdicts:
                return _inconclusive(
                    "The answer is the number of all rows, which a broken filter would give too."
                )
            if result.plots and (
                unshared := set(side.solution.columns_used) - set(other.solution.columns_used)
            ):
                return _inconclusive(
                    f"The figures agree, but only one solution uses {listed(sorted(unshared))}."
                )
            rows, fuller = rows_of(result), rows_of(other.solution.result)
            is_bare = len(rows) > 1 and len(rows) == len(fuller) and len(rows[0]) == 1 < len(fuller[0])
            if is_bare and other.traits.groups and (not side.traits.groups or isinstance(rows[0][0], float)):
                return _inconclusive("One solution gives each group's figure, and the other a bare list.")
            # Names vouch for the figures beside them only if those figures chose the names.
            only_names = rows and len(rows) == len(fuller) and len(rows[0]) == 1 < len(fuller[0])
            ranks = other.traits.shows_only_its_ranking and (other.traits.sorts or not other.traits.groups)
            if only_names and isinstance(rows[0][0], str) and not ranks and not self.only_verdicts:
                return _inconclusive("The names agree, but only one solution gives the figures beside them.")
        if any(side.traits.filters for side in self.sides) and pairs_by_place_alone(ours, theirs):
            return _inconclusive("The figures agree, but their names do not show which is which.")
        return None

    def on_copies(self) -> Verdict | None:
        has_figures = self.is_long or any(isinstance(a, float) and a % 1 for a in all_atoms(self.results[0]))
        enough, failures = _ENOUGH_FOR_FIGURES if has_figures else _ENOUGH_FOR_NAMES, 0
        for copy in _COPIES:
            if len(self.answers) > enough or failures == _MOST_FAILURES:
                break
            outcome = self._on_copy(copy)
            if outcome == "parted":
                return _PARTED
            failures += outcome == "failed"
        if len(self.answers) <= _ENOUGH_FOR_FIGURES:
            return _inconclusive(
                "Too few altered copies of the file had a single answer to compare the solutions on."
            )
        return None

    def of_the_quantities(self) -> Verdict | None:
        if self._is_yes_or_no():
            return self._of_the_claims()
        if len({repr(all_atoms(result)) for result in self.answers.values()}) == 1 and any(
            self._on_copy(copy) == "parted" for copy in _THINNED_COPIES
        ):
            return _PARTED
        if not all(atom in (0, 1, None) for atom in all_atoms(self.results[0])):
            return _PARTED if self._part_at_a_limit() else None
        for copy in self._planted_copies():
            if self._has_moved():
                return None
            if self._on_copy(copy) == "parted":
                return _PARTED
        return None if self._has_moved() else _UNMOVED

    def _part_at_a_limit(self) -> bool:
        """As do `> 100` and `>= 100`, once a value is 100. In a ranking, planted values only make ties."""
        traits = [side.traits for side in self.sides]
        has_limit = any(one.filters and any(map(is_number, one.literals)) for one in traits)
        if not has_limit or any(one.limits for one in traits):
            return False
        return self._on_copy(next(self._planted_copies())) == "parted"

    def _on_copy(self, copy: str, digest: bool = False) -> Literal["same", "parted", "failed", "ambiguous"]:
        digest |= self.is_long
        ours, theirs = (side.answer(copy, digest=digest) for side in self.sides)
        if ours is None or theirs is None:
            return "failed"  # The copy lacks something that the question takes for granted.
        if is_cut(ours) or is_cut(theirs):
            return "failed" if digest else self._on_copy(copy, digest=True)
        if self._same(ours, theirs):
            self.answers[copy] = ours
            return "same"
        # Over no rows, SQL's sum is NULL and pandas' is 0.
        nothing = not any(all_atoms(ours) + all_atoms(theirs))
        if nothing or any(
            self._is_ambiguous(*answer, copy, digest)
            for answer in zip(self.sides, (ours, theirs), strict=True)
        ):
            return "ambiguous"
        return "parted"

    def _is_ambiguous(self, side: _Side, answer: Result, copy: str, digest: bool) -> bool:
        """Whether the copy has no one answer: there is a tie, or SQL's group of missing keys wins."""
        unnamed = all_atoms(answer) == [None] or any(None in (row[:-1] or row) for row in rows_of(answer))
        if unnamed and side.traits.keeps_missing_group and side.traits.limits:
            return True
        probes = islice(tie_probes(side.solution.code, side.solution.language), _MOST_TIE_PROBES)
        others = filter(None, (side.answer(copy, code, digest=digest) for code in probes))
        is_list = any(len(row) == 1 for result in self.results for row in rows_of(result)[:1])
        return any(not agree(answer, other, in_order=is_list) for other in others)

    def _same(self, ours: Result | None, theirs: Result | None, *, any_order: bool = False) -> bool:
        assert ours is not None and theirs is not None
        if self.only_verdicts:
            return _verdicts(ours) == _verdicts(theirs)
        if identical(ours, theirs):
            return True
        first, second = self.sides
        mixed = first.solution.language != second.solution.language
        forms = [(ours, theirs), (first.tidied(ours, theirs, mixed), second.tidied(theirs, ours, mixed))]
        if first.traits.one_decimal != second.traits.one_decimal:
            forms += [(rounded(left, 1), rounded(right, 1)) for left, right in forms]
        for left, right in forms:
            if agree(left, right, self.columns):
                return any_order or not self._orders_conflict(left, right)
        return False

    def _orders_conflict(self, ours: Result, theirs: Result) -> bool:
        return orders_conflict(ours, theirs, [side.traits.sorts for side in self.sides], self.columns)

    def _is_yes_or_no(self) -> bool:
        first, second = self.sides
        if all(map(is_report, self.results)) and not (first.probe and second.probe):
            return False  # The p-value behind "significant" has been compared.
        atoms = all_atoms(self.results[0])
        written = [*first.traits.literals, *second.traits.literals]
        if not (first.probe or second.probe) and all(isinstance(a, str) and a not in written for a in atoms):
            return False  # A "no" that neither solution spells out is a cell of the data.
        if self.only_verdicts or (atoms and all(truth_of(atom) is not None for atom in atoms)):
            return True
        if first.probe and second.probe and len(atoms) == 1:
            return True  # Such as "higher" or "lower".
        if any(side.probe and side.verdicts for side in self.sides):
            return True
        # A yes or no under a column's own name is a cell of the data.
        return all(set(side.verdicts) - self.columns for side in self.sides)

    def _of_the_claims(self) -> Verdict | None:
        first, second = self.sides
        ours, theirs = first.own_claims, second.own_claims
        if not (ours and theirs and first.probe and second.probe):
            return _inconclusive(
                "Both solutions give the same yes or no, but the quantity behind it was not found."
            )
        differing = _inconclusive(
            "Both solutions give the same yes or no, but from different quantities or limits."
        )
        if not same_claims(ours, theirs) or first.probe.connectives != second.probe.connectives:
            return differing
        if self.only_verdicts:
            known = figures_of(ours + theirs)
            others = [atom for result in self.results for atom in all_atoms(result) if truth_of(atom) is None]
            if not all(any(same_cell(atom, figure) for figure in known) for atom in others):
                return _inconclusive(
                    "Both solutions give the same yes or no, but only one gives further values."
                )
        history = [(ours, theirs)]
        # The first planted copy shows a limit that differs where the file has no value near it.
        needed = len(self.answers) - 1 + any(claim.is_about_rows for claim in ours + theirs)
        for number, copy in enumerate([*filter(None, self.answers), *self._planted_copies()]):
            if number >= needed and is_evidence(history, self.same_columns):
                return None
            mine, yours = first.claims(copy), second.claims(copy)
            if mine is None or yours is None:
                continue
            if same_claims(mine, yours):
                history.append((mine, yours))
            elif not self._has_tied_quantity(copy, mine, yours):
                return differing
        return None if is_evidence(history, self.same_columns) else _UNMOVED

    def _has_tied_quantity(self, copy: str, ours: list[Claim], theirs: list[Claim]) -> bool:
        """As has "is north the commonest region?" on a copy where two others share the first place."""
        if all(None in (claim.left, claim.right) and claim.rows is None for claim in ours + theirs):
            return True
        for side, claims in zip(self.sides, (ours, theirs), strict=True):
            solution = side.solution
            for code in islice(tie_probes(solution.code, solution.language), _MOST_TIE_PROBES):
                probe = claim_probe(code, solution.language)
                other = claims_in(solution.run(probe.code, copy).result) if probe else None
                if other and not same_claims(claims, other):
                    return True
        return False

    def _planted_copies(self) -> Iterator[str]:
        """Copies with the values that either solution names, so that their conditions match something."""
        named = {literal for side in self.sides for literal in side.traits.literals}
        numbers = sorted(literal for literal in named if not isinstance(literal, str) and abs(literal) < 1e18)
        texts = sorted({literal.strip("%") for literal in named if isinstance(literal, str)})
        for values in (numbers, [*numbers, *texts] * 2, [*numbers, *texts] * 3):  # Each is another copy.
            yield f"planted {json.dumps(values)}"
        yield from ("scrambled", "planted [null]", "planted [null, null]")

    def _has_moved(self) -> bool:
        """Whether an answer of only zeros and ones has been something else on the copies."""
        answers = [all_atoms(result) for result in self.answers.values()]
        return len(set(map(repr, answers))) > 2 or (self.same_columns and any(map(any, answers)))


def _verdicts(result: Result) -> list[bool]:
    return [truth for truth in map(truth_of, all_atoms(result)) if truth is not None]


def _shown(result: Result) -> Result:
    tables = [
        table.model_copy(update={"total_rows": len(table.rows)}) for table in result.tables if table.rows
    ]
    return result.model_copy(update={"tables": tables})
