"""Keeps the rows of the main table that meet a caller's `where`, before the tool sees it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import duckdb
import numpy as np

from toolkiln.sandbox.worker.faults import NoAnswerError, TextAmountError, WhereError
from toolkiln.sandbox.worker.sql.probes import Prober
from toolkiln.sandbox.worker.sql.queries import (
    NO_VALUE,
    Node,
    expression_text,
    nodes,
    operands,
    parse,
    value_of,
)
from toolkiln.sandbox.worker.sql.session import Session
from toolkiln.sandbox.worker.sql.steps import Narrator
from toolkiln.sandbox.worker.steps.account import shown
from toolkiln.sandbox.worker.watch.hooks import MAIN_TABLE
from toolkiln.sandbox.worker.watch.watcher import Watch
from toolkiln.wording import listed, quoted

_ALL_ROWS = f"SELECT * FROM {MAIN_TABLE}"
_EXAMPLE = "such as region = 'west' AND amount > 100"
_MOST_EXPLAINED = 8
_FRACTION = re.compile(r"-?\d*\.\d*[1-9]\d*")
# How far a cell is from a value, for text, numbers and times. Only one of them binds.
_DISTANCES = (
    "-jaro_winkler_similarity(lower({0}), lower({1}))",
    "abs({0} - TRY_CAST({1} AS DOUBLE))",
    "abs(epoch({0}::TIMESTAMP) - epoch({1}::TIMESTAMP))",
)


def filtered(whole: Watch, session: Session, texts: Sequence[str]) -> Watch:
    """The record for a run on the matching rows. `whole` gets the filter's steps, cautions and warnings."""
    try:
        with session.explaining():
            each = [expression_text(session.db, _query(session.db, text)["where_clause"]) for text in texts]
            query = _query(session.db, condition := " AND ".join(each))
            with whole.watching():
                session.db.sql(f"{_ALL_ROWS} WHERE {condition}")
            if (kind := session.db.sql(f"SELECT {condition} FROM {MAIN_TABLE}").types[0]) != "BOOLEAN":
                raise WhereError(f"`where` gives a {kind}, not true or false. Write a condition, {_EXAMPLE}.")
            _refuse_rounding(session.db, query["where_clause"])
            kept = _matches(session.db, condition, whole.rows(MAIN_TABLE))
    except (duckdb.Error, NoAnswerError, TextAmountError) as error:
        hint = f" The columns are {listed(whole.inputs[MAIN_TABLE].columns)}. Text goes in single quotes."
        raise WhereError(f"`where` cannot be used. {error}{hint * ('not found' in str(error))}") from None
    if not kept.any():
        near = " ".join(_nearest(session.db, query["where_clause"]))
        raise WhereError(f"No row meets `where`: {' and '.join(texts)}. {near}".strip())
    Narrator(whole, Prober(session.db), {}).tell(query, int(kept.sum()))
    whole.account.steps[-1]["rows"] = int(kept.sum())
    # The tool's own run tells of copies among the rows that it counts.
    whole.account.cautions = {
        text: kind for text, kind in whole.account.cautions.items() if kind != "duplicates"
    }
    streamed = dict(whole.streamed)
    if MAIN_TABLE in streamed:
        streamed[MAIN_TABLE] = streamed[MAIN_TABLE].only(kept)
        frame = streamed[MAIN_TABLE].head()
    else:
        frame = whole.inputs[MAIN_TABLE][kept].reset_index(drop=True)
    return Watch(
        whole.code, whole.inputs | {MAIN_TABLE: frame}, whole.arguments, whole.charts, streamed, whole=whole
    )


def _query(db: duckdb.DuckDBPyConnection, text: str) -> Node:
    """The SELECT of the matching rows, if DuckDB's parser finds one condition and nothing else."""
    statement = f"{_ALL_ROWS} WHERE {text}\n"
    query = parse(db, statement) if len(db.extract_statements(statement)) == 1 else {}
    if _without_places(query | {"where_clause": None}) != _without_places(parse(db, _ALL_ROWS)):
        raise WhereError(f"`where` must be one SQL condition and nothing else, {_EXAMPLE}.")
    for node in nodes(query["where_clause"]):
        if node.get("class") in ("STAR", "POSITIONAL_REFERENCE", "PARAMETER") or node.get("type") in (
            "TABLE_FUNCTION",
            "SHOW_REF",
        ):
            raise WhereError(f"`where` can use only the tables' columns, by name, and values, {_EXAMPLE}.")
    return query


def _without_places(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _without_places(part) for key, part in tree.items() if "location" not in key}
    return list(map(_without_places, tree)) if isinstance(tree, list) else tree


def _matches(db: duckdb.DuckDBPyConnection, condition: str, rows: int) -> np.ndarray:
    """By row number, as a subquery may change the order in which rows come out."""
    numbered = f'SELECT *, row_number() OVER () - 1 AS "row #" FROM {MAIN_TABLE}'
    kept = np.zeros(rows, bool)
    for batch in db.sql(
        f'SELECT "row #" FROM ({numbered}) AS {MAIN_TABLE} WHERE {condition}'
    ).to_arrow_reader():
        kept[batch[0].to_numpy()] = True
    return kept


def _refuse_rounding(db: duckdb.DuckDBPyConnection, condition: Node) -> None:
    """Beside whole numbers, DuckDB takes '2.4' for 2."""
    for test in nodes(condition, within_query=True):
        sides = operands(test) if str(test.get("type")).startswith("COMPARE_") else []
        texts = [text for side in sides if isinstance(text := value_of(side, {}), str)]
        cells = [expression_text(db, side) for side in sides if value_of(side, {}) is NO_VALUE]
        if cells and (text := next(filter(_FRACTION.fullmatch, texts), None)):
            kind = str(db.sql(f"SELECT {cells[0]} FROM {MAIN_TABLE}").types[0])
            if kind.endswith(("INT", "INTEGER")):
                raise WhereError(f"In `where`, '{text}' would be rounded. Leave out its quotes.")


def _nearest(db: duckdb.DuckDBPyConnection, condition: Node) -> Iterator[str]:
    """For each comparison with a value that no row meets, the cell that comes closest."""
    tests = [
        node
        for node in nodes(condition, within_query=True)
        if str(node.get("type")).startswith("COMPARE_") or node.get("function_name") in ("~~", "~~*")
    ]
    met = 0
    for test in tests[:_MOST_EXPLAINED]:
        values = [side for side in operands(test) if value_of(side, {}) is not NO_VALUE]
        cells = [expression_text(db, side) for side in operands(test) if side not in values]
        if len(cells) != 1 or not values:
            continue
        if db.sql(f"{_ALL_ROWS} WHERE {expression_text(db, test)} LIMIT 1").count("*").fetchall() == [(1,)]:
            met += 1
            continue
        if value_of(values[0], {}) is None:
            yield "Nothing equals NULL: write IS NULL."
            continue
        for distance in _DISTANCES:
            with suppress(duckdb.Error):
                by = distance.format(cells[0], expression_text(db, values[0]))
                ((near,),) = db.sql(f"SELECT arg_min({cells[0]}, {by})::VARCHAR FROM {MAIN_TABLE}").fetchall()
                is_text = distance == _DISTANCES[0]
                if near is not None:
                    near = quoted(near) if is_text else near.removesuffix(" 00:00:00")
                    yield f"The value of {cells[0]} nearest to {shown(value_of(values[0], {}))} is {near}."
                break
    if met == len(tests) > 1:
        yield "Each part is met by some row, but none meets them all."
