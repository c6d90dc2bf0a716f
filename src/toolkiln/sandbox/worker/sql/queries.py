"""Reads a query's syntax tree, as DuckDB's own parser gives it."""

import json
from collections.abc import Iterator
from typing import Any

import duckdb

Node = dict[str, Any]


def parse(db: duckdb.DuckDBPyConnection, text: str) -> Node:
    """The outermost node of a SELECT. Empty for any other statement."""
    (serialised,) = db.cursor().execute("SELECT json_serialize_sql(?::VARCHAR)", [text]).fetchall()[0]
    try:
        statements = json.loads(serialised).get("statements")
    except RecursionError:  # A sum of hundreds of terms, which DuckDB can still run.
        return {}
    return dict(statements[-1]["node"]) if statements else {}


def expression_text(db: duckdb.DuckDBPyConnection, node: Node) -> str:
    select = parse(db, "SELECT 1") | {"select_list": [node | {"alias": ""}]}
    serialised = json.dumps({"error": False, "statements": [{"node": select}]})
    (text,) = db.cursor().execute("SELECT json_deserialize_sql(?::JSON)", [serialised]).fetchall()[0]
    return str(text).removeprefix("SELECT ")


def nodes(tree: Any) -> Iterator[Node]:
    waiting = [tree]
    while waiting:
        part = waiting.pop()
        if isinstance(part, dict):
            yield part
            waiting += reversed(part.values())
        elif isinstance(part, list):
            waiting += reversed(part)


def column_name(node: Node) -> str | None:
    return str(node["column_names"][-1]) if node.get("class") == "COLUMN_REF" else None
