"""What a check is, and what it is given."""

import ast
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, cast

from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.syntax import NOT_LITERAL, called_name
from toolkiln.tools.data import Column, columns_by_name
from toolkiln.tools.result import Observations, Outcome, Result
from toolkiln.tools.tool import Language
from toolkiln.verify.finding import Finding
from toolkiln.verify.values import atoms_of

if TYPE_CHECKING:
    from toolkiln.toolcode.sql import SqlTool

_LABELS = re.compile(r"(set_|sup)?(title|[xy]?label)|name|print|to_frame")


class Run(Protocol):
    """Runs code on the tables or on a perturbed copy, by default in the language of the checked code."""

    def __call__(self, code: str, perturbation: str | None, /, *, language: Language = ...) -> Outcome: ...


@dataclass
class Context:
    """Code that ran, with what it was asked and what it gave."""

    parsed: ParsedTool  # With the profiles of its tables.
    question: str
    result: Result
    observations: Observations
    expected: Any  # None if the caller gave no answer.
    run: Run

    @property
    def sql(self) -> "SqlTool | None":
        return cast("SqlTool", self.parsed) if self.parsed.language == "sql" else None

    @cached_property
    def columns(self) -> dict[str, Column]:
        return columns_by_name(self.parsed.profiles)

    @cached_property
    def literals(self) -> list[Any]:
        """The texts and numbers in the code, with a parameter's default once for each use."""
        in_sql = atoms_of([item.value for item in self.parsed.sql_values if item.use.kind != "style"])
        return self._literals(self.parsed.nodes) + [atom for atom in in_sql if atom is not NOT_LITERAL]

    @cached_property
    def columns_used(self) -> list[str]:
        """The columns that the code names: as text, as attributes, or in a query or formula."""
        if self.sql:
            return [name for name in self.columns if name in self.sql.sql_columns]
        parsed, seen = self.parsed, self.observations.columns_used
        texts = [
            text
            for text in self._literals(node for node in parsed.nodes if not self._is_label(node))
            if isinstance(text, str)
        ]
        named = {text for text in self.literals if text in seen} | {
            node.attr
            for node in parsed.nodes
            if isinstance(node, ast.Attribute) and (node.attr in seen or parsed.is_column_attribute(node))
        }
        spelled = {text.casefold() for text in texts}
        expressions = [text for text in texts if re.search(r"[~<>=+*/]| in |\.\w+\(", text)]
        return [
            name
            for name in self.columns
            if name in named
            or name.casefold() in spelled
            or any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for text in expressions)
        ]

    def _literals(self, nodes: Iterable[ast.AST]) -> list[Any]:
        written = (node for node in nodes if isinstance(node, ast.Constant | ast.UnaryOp | ast.Name))
        values = [self.parsed.value_of(node) for node in written]
        in_queries = re.findall(r"@(\w+)", " ".join(value for value in values if isinstance(value, str)))
        values += [self.parsed.defaults.get(name) for name in in_queries]
        values += [list(value) for value in values if isinstance(value, dict)]
        return [atom for atom in atoms_of(values) if atom is not None and atom is not NOT_LITERAL]

    def _is_label(self, node: ast.AST) -> bool:
        """Whether a text only names something new, as the key in {"age": ...} or a chart's title does."""
        match self.parsed.parents.get(node):
            case ast.Dict(keys=keys):
                return node in keys
            case ast.Subscript(ctx=ast.Store()):
                return True
            case ast.keyword(arg=str(option)):
                return bool(_LABELS.fullmatch(option))
            case ast.Call() as call:
                return bool(_LABELS.fullmatch(called_name(call)))
        return False


@dataclass(frozen=True)
class Checker:
    """A named check on code that ran."""

    name: str  # Replies and stored evidence show it.
    find: Callable[[Context], Iterable[Finding] | None]  # None: the check does not apply.


def checker(name: str) -> Callable[[Callable[[Context], Iterable[Finding] | None]], Checker]:
    """Makes a function a check of that name."""
    return lambda find: Checker(name, find)
