"""What a probe calls: a rewritten solution that shows what its answer rests on. See `verify.probes`."""

import functools
import hashlib
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from toolkiln.sandbox.worker.results.buffer import MAX_ROWS
from toolkiln.sandbox.worker.results.json_values import SEQUENCES, JsonConverter, is_scalar
from toolkiln.sandbox.worker.results.tables import ColumnTable, column_table, json_column


class Recorder:
    """Notes each test behind a yes or no as [site, operator, left, right, rows].

    A test for whether rows exist has the operator "exists", and their number as `rows`.
    """

    def __init__(self) -> None:
        self._claims: list[list[Any]] = []

    def reporting(self, run: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(run)
        def report(*args: Any, **kwargs: Any) -> Any:
            run(*args, **kwargs)
            return self._claims

        return report

    def compared(self, site: int, name: str, left: Any, right: Any, rows: Callable[[], Any] | None) -> Any:
        """`rows` gives the mask of the rows that would decide the comparison of a maximum or minimum."""
        outcome = getattr(operator, name)(left, right)
        if is_scalar(outcome):
            self._claims.append([site, name, left, right, int(np.sum(rows())) if rows else None])
        else:
            sides = [
                side.loc[outcome.index] if isinstance(side, pd.Series) else side for side in (left, right)
            ]
            pairs = zip(*(side.flat[: MAX_ROWS + 1] for side in np.broadcast_arrays(*sides)), strict=True)
            self._claims += [[site, name, *pair, None] for pair in pairs]
        return outcome

    def quantified(self, site: int, name: str, cells: Any, **options: Any) -> Any:
        """For `any`, the rows that meet the condition; for `all`, those that break it."""
        if hasattr(cells, "ngroups"):
            counts = list(cells.agg(_deciding, name))
        else:
            cells = cells if hasattr(cells, name) else np.array([bool(cell) for cell in cells], dtype=bool)
            if np.ndim(getattr(cells, name)(**options)):
                return getattr(cells, name)(**options)  # A step on the way to the verdict.
            counts = [_deciding(cells, name)]
        self._exists(site, *counts)
        return getattr(cells, name)(**options)

    def empty(self, site: int, rows: Any) -> Any:
        self._exists(site, len(rows))
        return rows.empty

    def is_unique(self, site: int, cells: Any) -> Any:
        self._exists(site, cells.duplicated().sum())
        return cells.is_unique

    def contains(self, site: int, item: Any, holder: Any) -> bool:
        cells = holder.index if isinstance(holder, pd.Series) else holder
        self._exists(site, sum(cell is not pd.NA and bool(cell == item) for cell in cells))
        return item in holder

    def truth(self, site: int, value: Any) -> Any:
        """A count that is used as a yes or no. Behind any other value lies something unknown."""
        is_count = isinstance(value, int | np.integer) and not isinstance(value, bool)
        self._exists(site, value if is_count else None)
        return value

    def queried(self, relation: Any) -> None:
        """The query has a further column for each of its tests."""
        for row in relation.fetchall()[: MAX_ROWS + 1]:
            self._claims += [list(cell.values()) for cell in row if isinstance(cell, dict) and "site" in cell]

    def _exists(self, site: int, *counts: Any) -> None:
        self._claims += [[site, "exists", None, None, count] for count in counts]


def _deciding(cells: Any, name: str) -> int:
    known = pd.Series(np.ravel(cells)).dropna().astype(bool)
    return int((known if name == "any" else ~known).sum())


def digesting(run: Callable[..., Any]) -> Callable[..., Any]:
    """Makes `run` return each table or list as one row of hashes, which stand for all its rows."""

    @functools.wraps(run)
    def digest(*args: Any, **kwargs: Any) -> Any:
        return _digested(run(*args, **kwargs))

    return digest


def _digested(thing: Any) -> Any:
    if hasattr(thing, "fetchall"):
        rows = thing.fetchall()
        cells = [[row[place] for row in rows] for place in range(len(thing.columns))]
        return _hashes(ColumnTable(thing.columns, cells, len(rows)))
    if isinstance(thing, pd.Series | pd.DataFrame):
        return _hashes(column_table(thing))
    if hasattr(thing, "to_dict"):  # A kit result.
        thing = thing.to_dict()
    if isinstance(thing, Mapping):
        if len(thing) > MAX_ROWS // 2 and all(map(is_scalar, thing.values())):
            return _hashes(ColumnTable(["key", "value"], [list(thing), list(thing.values())], len(thing)))
        return {key: _digested(part) for key, part in thing.items()}
    if isinstance(thing, (*SEQUENCES, set)) and all(
        is_scalar(x) or isinstance(x, dict | tuple) for x in thing
    ):
        return _hashes(column_table(pd.DataFrame(list(thing))))
    return thing


def _hashes(table: ColumnTable) -> pd.DataFrame:
    """The order of the rows and of the columns changes none of them. A column of numbers gives a number."""
    columns = [json_column(column, JsonConverter()) for column in table.columns]
    rows = sorted(zip(*(map(_spelt, column) for column in columns), strict=True), key=sorted)
    hashes: list[int | str] = []
    for place, column in enumerate(columns):
        digest = hashlib.sha256(repr([row[place] for row in rows]).encode()).hexdigest()
        hashes.append(f"#{digest}" if any(isinstance(cell, str) for cell in column) else int(digest[:12], 16))
    return pd.DataFrame([hashes], columns=table.names)


def _spelt(cell: Any) -> str:
    if isinstance(cell, float):  # Sums differ in their last digits, with the order of adding.
        return str(int(cell)) if cell.is_integer() else f"{cell:.9g}"
    return str(cell).removesuffix("T00:00:00")
