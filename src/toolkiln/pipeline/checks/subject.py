"""Code under review: its syntax tree, the question it should answer, and what it gave."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from toolkiln.pipeline.facts import atoms_of, labels_of
from toolkiln.question import Reading
from toolkiln.question.words import squash
from toolkiln.source.outline import Outline
from toolkiln.source.syntax import NOT_LITERAL, called_name, is_number
from toolkiln.tools.result import Observations, Result

_WORDING_CALLS = ("print", "title", "xlabel", "ylabel", "set_title", "set_xlabel", "set_ylabel", "suptitle")


@dataclass
class Subject:
    outline: Outline
    reading: Reading
    result: Result
    observations: Observations

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """Only what computes the answer: no labels, and no variable that is set and never read."""
        outline = self.outline
        idle: list[ast.AST] = []
        for node in outline.nodes:
            if called_name(node) in _WORDING_CALLS:
                idle.append(node)
            elif isinstance(node, ast.Dict) and not isinstance(outline.parents[node], ast.Call):
                returned = any(isinstance(outer, ast.Return) for outer in outline.ancestors(node))
                idle += [key for key in node.keys if key and returned]
            elif isinstance(node, ast.Assign) and len(node.targets) == 1:
                target = node.targets[0]
                unread = isinstance(target, ast.Name) and not outline.reads_of(target.id)
                idle += [node] if unread and not self.result.plots else []
        skipped = {inner for node in idle for inner in ast.walk(node)}
        return [node for node in outline.nodes if node not in skipped]

    @cached_property
    def literals(self) -> list[Any]:
        """Texts and numbers that the computation uses, through its parameters' defaults too."""
        values = [
            self.outline.value_of(node)
            for node in self.nodes
            if isinstance(node, ast.Constant | ast.UnaryOp | ast.Name)
        ]
        texts = " ".join(value for value in values if isinstance(value, str))
        values += [self.outline.defaults.get(name) for name in re.findall(r"@(\w+)", texts)]
        return [
            atom
            for value in values
            if value is not NOT_LITERAL
            for atom in atoms_of(value)
            if atom is not None
        ]

    @cached_property
    def texts(self) -> list[str]:
        return [literal for literal in self.literals if isinstance(literal, str)]

    @cached_property
    def numbers(self) -> list[float]:
        inside_texts = [float(n) for text in self.texts for n in re.findall(r"-?\d{1,30}(?:\.\d+)?", text)]
        return [*filter(is_number, self.literals), *inside_texts]

    @cached_property
    def operations(self) -> str:
        """The functions, options and operators in use, as one text to search. Variable names are left out."""
        parts = [text for text in self.texts if text not in self.reading.columns]
        for node in self.nodes:
            if isinstance(node, ast.Attribute):
                parts.append(f"kit.{node.attr}" if ast.unparse(node.value) == "kit" else node.attr)
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                parts.append(f"{node.func.id}(")
            elif isinstance(node, ast.keyword):
                value = self.outline.value_of(node.value)
                parts.append(f"{node.arg}={value if isinstance(value, bool | int) else ''}")
            elif isinstance(node, ast.Mult):
                parts.append("*")
        return " ".join(parts).casefold()

    @cached_property
    def columns(self) -> list[str]:
        """The table's columns that the code names: as text, as attributes, or in a query or formula."""
        attributes = {node.attr for node in self.nodes if self.outline.is_column_attribute(node)}  # type: ignore[attr-defined]
        attributes |= {node.attr for node in self.nodes if isinstance(node, ast.Attribute)} & set(
            self.observations.columns_used
        )
        expressions = [text for text in self.texts if re.search(r"[~<>=+*/]| in ", text)]
        spelled = {text.casefold() for text in self.texts}
        return [
            name
            for name in self.reading.columns
            if name in attributes
            or name.casefold() in spelled
            or any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for text in expressions)
        ]

    @cached_property
    def shown(self) -> set[str]:
        """Names, headings and text cells of the result, each in its one spelling."""
        return {squash(label) for label in labels_of(self.result)}
