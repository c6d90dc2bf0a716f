"""Code under review: its syntax tree, the question it should answer, and what it gave."""

import ast
import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from toolkiln.question import Reading
from toolkiln.question.words import squash
from toolkiln.toolcode.outline import Outline
from toolkiln.toolcode.syntax import NOT_LITERAL, called_name, is_number, literal
from toolkiln.tools.data import Column
from toolkiln.tools.result import Observations, Result
from toolkiln.verify.checks.idle import idle_nodes
from toolkiln.verify.facts import Atom, atoms_of, labels_of

_NAMING = ("agg", "aggregate", "assign", "dict")  # Their keywords are labels, not options.
_OPERATORS = {ast.Mult: "*", ast.MatMult: "dot", ast.SetComp: "set("}


@dataclass
class Subject:
    outline: Outline
    reading: Reading
    result: Result
    observations: Observations

    @cached_property
    def table_columns(self) -> dict[str, Column]:
        return self.reading.columns

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """Only what computes the answer: no labels, and nothing whose value is thrown away."""
        idle = idle_nodes(self.outline, drawn=bool(self.result.plots))
        return [node for node in self.outline.nodes if node not in idle]

    def value_of(self, node: ast.AST) -> Any:
        """Also sees through a variable that is set once."""
        assigned = self.outline.assigned.get(node.id, []) if isinstance(node, ast.Name) else []
        return literal(assigned[0]) if len(assigned) == 1 else self.outline.value_of(node)

    @cached_property
    def queries(self) -> list[str]:
        calls = [node for node in self.nodes if isinstance(node, ast.Call) and node.args]
        texts = [self.value_of(call.args[0]) for call in calls if called_name(call) in ("query", "eval")]
        return [text for text in texts if isinstance(text, str)]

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
        values += [list(value) for value in values if isinstance(value, dict)]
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
        # An integer can be too long to compare with a float.
        return [n for n in self.literals if is_number(n) and not 1e300 < abs(n) < math.inf] + inside_texts

    @cached_property
    def operations(self) -> str:
        """The functions, options and operators in use, as one text to search. Variable names are left out."""
        cells = {cell for column in self.table_columns.values() for cell in column.values}
        parts = [text for text in self.texts if text not in self.table_columns and text not in cells]
        for node in self.nodes:
            if isinstance(node, ast.Attribute):
                if not self.outline.is_column_attribute(node):
                    parts.append(f"kit.{node.attr}" if getattr(node.value, "id", "") == "kit" else node.attr)
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                parts.append(f"{node.func.id}(")
            elif isinstance(node, ast.Call) and called_name(node) in ("agg", "aggregate", "transform"):
                # A column may be called "count" or "mean" too.
                parts += [
                    text
                    for argument in node.args
                    for text in atoms_of(literal(argument))
                    if isinstance(text, str)
                ]
            elif isinstance(node, ast.keyword) and called_name(self.outline.parents[node]) not in _NAMING:
                value = self.outline.value_of(node.value)
                parts.append(f"{node.arg}={value if isinstance(value, bool | int) else ''}")
            elif type(node) in _OPERATORS:
                parts.append(_OPERATORS[type(node)])
        return " ".join(parts).casefold()

    @cached_property
    def columns(self) -> list[str]:
        """The table's columns that the code names: as text, as attributes, or in a query or formula."""
        attributes = {node.attr for node in self.nodes if self.outline.is_column_attribute(node)}  # type: ignore[attr-defined]
        attributes |= {node.attr for node in self.nodes if isinstance(node, ast.Attribute)} & set(
            self.observations.columns_used
        )
        expressions = [text for text in self.texts if re.search(r"[~<>=+*/]| in ", text)] + self.queries
        spelled = {text.casefold() for text in self.texts}
        return [
            name
            for name in self.table_columns
            if name in attributes
            or name.casefold() in spelled
            or any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for text in expressions)
        ]

    @cached_property
    def shown(self) -> set[str]:
        """Names, headings and text cells of the result, each in its one spelling."""
        return {squash(label) for label in labels_of(self.result)}

    @cached_property
    def row_labels(self) -> list[Atom]:
        return [row[0] for table in self.result.tables for row in table.rows if row]
