"""One run of SQL: its connection, the queries that it made, and their answers and faults."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, tzinfo
from typing import Any

import duckdb
import pandas as pd

from toolkiln.sandbox.worker.faults import NoAnswerError
from toolkiln.sandbox.worker.sql import connection
from toolkiln.sandbox.worker.sql.answers import answer
from toolkiln.sandbox.worker.sql.queries import parse
from toolkiln.sandbox.worker.sql.views import create_views, sql_names, zone_name
from toolkiln.sandbox.worker.watch.hooks import Record
from toolkiln.wording import listed, quoted

_DIVISION_ADVICE = re.compile(r"Use TRY\(\.\.\.\) to return NULL for this expression, or SET .*")
_NOISE = re.compile(
    r"^[A-Za-z ]+ Error: "  # The exception's name says it.
    r"|\s*Candidate functions:.*"
    r"|\n\s*\^+\s*$",
    re.DOTALL,
)


class Session:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._names = {table: sql_names(frame.columns) for table, frame in record.inputs.items()}
        self._zone = self._time_zone()
        self.db = connection.connect(zone_name(self._zone))
        create_views(self.db, record.inputs)

    def select(self, text: str, arguments: dict[str, Any]) -> duckdb.DuckDBPyRelation:
        """The relation of a snippet, which must be one SELECT."""
        statements = self.db.extract_statements(text)
        if len(statements) != 1:
            raise NoAnswerError(
                f"The SQL has {len(statements)} statements. Write one SELECT; WITH names its steps."
            )
        kind = statements[0].type
        if kind != duckdb.StatementType.SELECT:
            pivot = " A PIVOT must list its columns: ON x IN (...)." if "pivot" in text.lower() else ""
            raise NoAnswerError(f"The SQL must be a SELECT, not a {kind.name} statement.{pivot}")
        return self.db.sql(text, params=arguments or None)

    def fetched(self, thing: Any, key: str) -> Any:
        """A relation's answer. Anything else is returned as it is."""
        if isinstance(thing, duckdb.DuckDBPyConnection):
            raise NoAnswerError("The result is the connection. Return db.sql(...), not db.execute(...).")
        if not isinstance(thing, duckdb.DuckDBPyRelation):
            return thing
        columns = {name for names in self._names.values() for name in names.values()}
        return answer(thing, parse(self.db, thing.sql_query()), columns, self._zone, key)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Rewords DuckDB's errors for the code's author."""
        try:
            yield
        except duckdb.Error as error:
            if isinstance(error, duckdb.OutOfMemoryException) or "bad_alloc" in str(error):
                raise MemoryError from None
            message = _DIVISION_ADVICE.sub("Divide by nullif(x, 0) to leave such rows out.", str(error))
            error.args = (" ".join([*_NOISE.sub("", message).split(), *self._hints(error)]),)
            raise

    def _hints(self, error: duckdb.Error) -> Iterator[str]:
        if isinstance(error, duckdb.CatalogException) and "Table with name" in str(error):
            yield (
                f"The tables are {listed(self._names)}."
                if self._names
                else "No table was given: pass data_path."
            )
        if isinstance(error, duckdb.BinderException):
            for names in self._names.values():
                if renamed := [f"{quoted(old)} is {quoted(new)}" for old, new in names.items() if old != new]:
                    yield f"SQL ignores case, so here {', '.join(renamed)}."

    def _time_zone(self) -> tzinfo:
        """That of the tables' own times, in which pandas too would read their hours and days.

        A connection has one zone. Where columns differ, those that the code names decide.
        """
        record = self._record
        zones = [
            (name, kind.tz)
            for frame in record.inputs.values()
            for name, kind in frame.dtypes.items()
            if isinstance(kind, pd.DatetimeTZDtype)
        ]
        written = f"{record.code} {record.arguments}".lower()
        named = [
            (name, zone)
            for name, zone in zones
            if re.search(rf"(?<!\w){re.escape(name.lower())}(?!\w)", written)
        ]
        distinct = {zone_name(zone): zone for _, zone in named or zones}
        if len(distinct) > 1 and named:
            record.notes.append(
                f"The columns {listed(name for name, _ in named)} are in different time zones, "
                "so SQL reads their dates and hours in UTC."
            )
        return next(iter(distinct.values())) if len(distinct) == 1 else UTC
