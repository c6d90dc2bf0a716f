"""One run of SQL: its connection, the queries that it made, and their answers and faults."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import duckdb

from toolkiln.sandbox.worker.faults import NoAnswerError
from toolkiln.sandbox.worker.results.tables import ColumnTable
from toolkiln.sandbox.worker.sql import connection, watcher
from toolkiln.sandbox.worker.sql.answers import answer
from toolkiln.sandbox.worker.sql.probes import Prober
from toolkiln.sandbox.worker.sql.queries import parse
from toolkiln.sandbox.worker.sql.steps import Narrator
from toolkiln.sandbox.worker.sql.time_zone import time_zone
from toolkiln.sandbox.worker.sql.views import create_views, sql_names
from toolkiln.sandbox.worker.watch.hooks import Record
from toolkiln.wording import listed, quoted

# DuckDB's advice to change a setting, which the locks forbid, and what works instead.
_ADVICE = {
    r"Use TRY\S+ to return NULL for this expression, or SET .*": "Divide by nullif(x, 0) to skip such rows.",
    r"Install the 'tzdata' package, or SET .*": "Cast the column to TIMESTAMP before fetching it.",
}
_MOST_TOLD = 10
# Probes may take this long, or so many times as long as the answer took if that is more.
_PROBE_SECONDS, _PROBE_FACTOR = 30, 10
_NOISE = re.compile(
    r"^[A-Za-z ]+ Error: "  # The exception's name says it.
    r"|\s*(?:Candidate functions|Stack Trace):.*"
    r'|Did you mean "(?:pg|sqlite|duckdb|pragma)_\w+"\?'  # Its own tables.
    r"|\n\s*\^+\s*$",
    re.DOTALL,
)


class Session:
    def __init__(self, record: Record, folder: Path, memory_bytes: int) -> None:
        watcher.install()
        self._started = time.monotonic()
        self._sizes: list[int] = []  # Of the relations that were returned.
        self._names = {table: sql_names(frame.columns) for table, frame in record.inputs.items()}
        self._zone, name = time_zone(record)
        self.db = connection.connect(name, folder if record.streamed else None, memory_bytes)
        self.turn_to(record)

    def turn_to(self, record: Record) -> None:
        """Shows SQL this record's tables from now on."""
        self._record = record
        create_views(self.db, record.inputs, record.streamed)

    def select(self, text: str, arguments: dict[str, Any]) -> duckdb.DuckDBPyRelation:
        """The relation of a snippet, which must be one SELECT."""
        statements = self.db.extract_statements(text)
        if len(statements) != 1:
            raise NoAnswerError(
                f"The SQL has {len(statements)} statements. Write one SELECT; WITH names its steps."
            )
        kind = statements[0].type
        if kind == duckdb.StatementType.MULTI:  # A PIVOT, which first looks up its columns, or its parent.
            with suppress(duckdb.ParserException):  # Only a query can stand in brackets.
                self.db.extract_statements(f"FROM ({statements[0].query.strip().rstrip(';')}\n)")
                kind = duckdb.StatementType.SELECT
        if kind != duckdb.StatementType.SELECT:
            raise NoAnswerError(f"The SQL must be a SELECT, but DuckDB reads it as {kind.name}.")
        return self.db.sql(text, params=arguments or None)

    def fetched(self, thing: Any, key: str) -> Any:
        """A relation's answer. Anything else is returned as it is."""
        if isinstance(thing, duckdb.DuckDBPyConnection):
            raise NoAnswerError("The result is the connection. Return db.sql(...), not db.execute(...).")
        if not isinstance(thing, duckdb.DuckDBPyRelation):
            return thing
        columns = {name for names in self._names.values() for name in names.values()}
        found = answer(thing, parse(self.db, thing.sql_query()), columns, self._zone, key)
        self._sizes.append(found.rows if isinstance(found, ColumnTable) else 1)
        return found

    def describe(self, deadline: float | None) -> None:
        """Puts each query's steps among those of the Python around it. It runs last, as it runs queries."""
        prober, now = Prober(self.db), time.monotonic()
        deadline = deadline and min(
            deadline, now + max(_PROBE_SECONDS, _PROBE_FACTOR * (now - self._started))
        )
        account, queries = self._record.account, self._record.queries
        steps, told = account.steps, 0
        account.steps = []
        is_whole_answer = len(queries) == len(self._sizes) == 1 and len(steps) == len(self._record.inputs)
        for number, ((text, _), (tree, values, place)) in enumerate(queries.items()):
            account.steps += steps[told:place]
            told = place
            try:
                if number < _MOST_TOLD:
                    with prober.until(deadline) if deadline else nullcontext():
                        Narrator(self._record, prober, values).tell(
                            tree, self._sizes[0] if is_whole_answer else None
                        )
                    continue
            except Exception:  # The answer must come, whatever is made of its query.
                pass
            account.undescribed(text, None)
        account.steps += steps[told:]
        if prober.is_cut_short:
            self._record.notes.append(
                "The answer is complete, but row counts and cautions may be missing: "
                "looking for them took too much time or memory."
            )

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Rewords DuckDB's errors for the code's author."""
        try:
            yield
        except duckdb.Error as error:
            if isinstance(error, duckdb.OutOfMemoryException) or "bad_alloc" in str(error):
                raise MemoryError from None
            message = str(error)
            for pattern, advice in _ADVICE.items():
                message = re.sub(pattern, advice, message)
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
