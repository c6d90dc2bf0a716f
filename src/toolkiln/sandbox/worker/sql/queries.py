"""Reads a query's syntax tree, as DuckDB's own parser gives it."""

import json
from collections.abc import Iterator
from typing import Any

import duckdb

Node = dict[str, Any]


def parse(db: duckdb.DuckDBPyConnection, text: str) -> Node:
    """The outermost node of a SELECT. Empty for any other statement."""
    (serialised,) = db.cursor().execute("SELECT json_serialize_sql(?::VARCHAR)", [text]).fetchall()[0]
    statements = json.loads(serialised).get("statements")
    return dict(statements[-1]["node"]) if statements else {}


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
