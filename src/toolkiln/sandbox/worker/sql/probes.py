"""Asks the data further questions about one SELECT, all in one scan."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import duckdb

from toolkiln.sandbox.worker.sql.queries import Node, column_name, nodes, query_text, replaced, value_of
from toolkiln.sandbox.worker.steps.account import shown

ALL_ROWS: Node = {"group_expressions": [], "group_sets": [], "aggregate_handling": "STANDARD_HANDLING"}
NO_LATER_CLAUSES: Node = {"modifiers": [], "having": None, "qualify": None}
_MOST_COMPARED = 1000


class Prober:
    """The connection that probes run on. A probe can take far longer than the query that it is about."""

    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self.db = db
        self.is_cut_short = False

    @contextmanager
    def until(self, deadline: float) -> Iterator[None]:
        done = threading.Event()

        def interrupt() -> None:
            pause = deadline - time.monotonic()
            while not done.wait(pause):
                self.is_cut_short = True
                self.db.interrupt()
                pause = 0.01  # An interruption stops only the query that is running.

        (watchdog := threading.Thread(target=interrupt)).start()
        try:
            yield
        finally:
            done.set()
            watchdog.join()


class Select:
    """One SELECT of a query, with the steps of its WITH clauses that it can see."""

    def __init__(
        self,
        prober: Prober,
        node: Node,
        named: list[Node],
        parameters: Mapping[str, Any],
        columns: set[str],
    ) -> None:
        self.node, self.parameters, self.named = node, parameters, named
        self._prober = prober
        self.items: list[Node] = node.get("select_list", [])
        self._aliases = {item["alias"].lower(): item for item in self.items if item.get("alias")}
        self._columns = {name.lower(): name for name in columns}

    def spelling(self, name: str | None) -> str | None:
        """A column's name as its table has it."""
        return name and self._columns.get(name.lower(), name)

    def modifier(self, kind: str) -> Node:
        return next((one for one in self.node["modifiers"] if one["type"] == f"{kind}_MODIFIER"), {})

    def resolved(self, node: Node, aliases_first: bool = False) -> Node:
        """A key to group or sort by, which may be a result column's name or place."""
        place, name = value_of(node, {}), (column_name(node) or "").lower()
        if (
            type(place) is int
            and 0 < place <= len(self.items)
            and all(item["class"] != "STAR" for item in self.items)
        ):
            return self.items[place - 1]
        return self._aliases.get(name, node) if aliases_first or name not in self._columns else node

    def rows(
        self, outer: str, changes: Node, extra: Mapping[str, Any] | None = None
    ) -> list[tuple[Any, ...]] | None:
        """Runs `outer`, whose `{}` is this SELECT with other clauses. None if DuckDB cannot."""
        db = self._prober.db
        try:
            text = outer.replace(
                "{}", query_text(db, self.node | {"cte_map": {"map": self.named}} | changes), 1
            )
            used = set(re.findall(r"""'(?:[^']|'')*'|"[^"]*"|\$(\w+)""", text))
            given = {
                name: value for name, value in {**self.parameters, **(extra or {})}.items() if name in used
            }
            return db.execute(text, given).fetchall()
        except (duckdb.Error, RecursionError) as error:
            self._prober.is_cut_short |= isinstance(error, duckdb.OutOfMemoryException)
            return None

    def differs_with(self, old: Node, new: Node) -> bool | None:
        """Whether the result would be another with `new` for `old`. None if that cannot be told."""
        outer = f"SELECT * FROM ({{}}) LIMIT {_MOST_COMPARED}"
        first, second = (self.rows(outer, tree) for tree in (self.node, replaced(self.node, old, new)))
        if first is None or second is None or len(first) == _MOST_COMPARED:
            return None
        return sorted([*map(shown, row)] for row in first) != sorted([*map(shown, row)] for row in second)


class Probe:
    """Figures over the rows of a SELECT: those of its FROM clause, or else its groups."""

    def __init__(self, select: Select, of_groups: bool = False) -> None:
        self._select, self.of_groups = select, of_groups
        self._cells: list[Node] = []
        self._figures: list[tuple[str, Callable[[Any], object]]] = []
        self._values: dict[str, Any] = {}

    def cell(self, node: Node) -> str:
        """The name that figures may call this expression by."""
        if node not in self._cells:
            self._cells.append(node)
        return f"probe_{self._cells.index(node)}"

    def value(self, value: Any) -> str:
        self._values[name := f"probe_value_{len(self._values)}"] = value
        return f"${name}"

    def ask(self, figure: str, take: Callable[[Any], object]) -> None:
        self._figures.append((figure, take))

    def count(self, conditions: list[str], take: Callable[[int], object]) -> None:
        """`take` hears of the count only if there are such rows."""
        self.ask(f"count(*) FILTER ({' AND '.join(conditions)})", lambda count: count and take(count))

    def run(self) -> None:
        if not self._figures:
            return
        # A row that the filter rules out may be one that an expression fails on.
        cells = [
            {"class": "OPERATOR", "type": "OPERATOR_TRY", "children": [cell | {"alias": ""}]}
            if _can_try(cell) and not self.of_groups
            else cell
            for cell in self._cells
        ]
        listed = [cell | {"alias": f"probe_{place}"} for place, cell in enumerate(cells)]
        changes = dict(NO_LATER_CLAUSES)
        if self.of_groups:
            changes["select_list"] = [*self._select.items, *listed]
        else:
            changes |= ALL_ROWS | {"where_clause": None, "select_list": listed or [integer(1)]}
        figures = ", ".join(figure for figure, _ in self._figures)
        if rows := self._select.rows(f"SELECT {figures} FROM ({{}})", changes, self._values):
            for (_, take), found in zip(self._figures, rows[0], strict=True):
                take(found)


def integer(value: int) -> Node:
    return {"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": {"kind": "INTEGER", "text": str(value)}}


def call_of(name: str, like: Node) -> Node:
    return like | {"function_name": name, "qualified_name": {"path": [name]}}


def _can_try(node: Node) -> bool:
    classes = {part.get("class") for part in nodes(node)}
    return bool(classes & {"FUNCTION", "CAST"}) and "SUBQUERY" not in classes
