"""Notes what the answer takes for granted of the data: values sought, mappings, and the size of numbers."""

import ast
import re
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd

from toolkiln.sandbox.worker.results.json_values import JsonConverter
from toolkiln.sandbox.worker.watch.hooks import Record, observe
from toolkiln.tables.file_scales import magnitudes
from toolkiln.tools.baseline import FEW_ROWS, MOST_UNMAPPED

_MOST_SOUGHT = 100
_MOST_SCALED = 50
_SAMPLE = 1000
_LOOKING_UP = ("get", "reindex", "count", "isin")
_UNWATCHED = re.compile(
    r"lambda|\bfor\b|\bdef (?!run\b)|\.(get|reindex|replace|to_numpy)\(|\.values\b|np\.isin|categories="
)


def install() -> None:
    observe(pd.Series, "map", _on_map)


def is_spelled(record: Record, value: Any) -> bool:
    """Whether the code or an argument has this value, rather than working it out from the data."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return False
    text = f"{record.code} {record.arguments}"
    if isinstance(value, str):
        return any(f"{mark}{value}{mark}" in text for mark in "'\"") or repr(value) in text
    return bool(re.search(rf"(?<![\w.]){re.escape(str(value).removesuffix('.0'))}(?:\.0)?(?![\w.])", text))


def note_sought(record: Record, column: str | None, value: Any, rows: int, optional: bool = False) -> None:
    """`rows` have it among those that were tested, which may be only some of the column's."""
    if len(record.sought) < _MOST_SOUGHT:
        earlier, was_optional = record.sought.get((column, value), (None, True))
        if earlier is None and rows <= FEW_ROWS:
            earlier = max((_rows_with(frame, column, value) for frame in record.inputs.values()), default=0)
        record.sought[column, value] = (max(int(rows), earlier or 0), optional and was_optional)


def _rows_with(frame: pd.DataFrame, column: str | None, value: Any) -> int:
    cells = frame.get(column)
    return int((cells == value).sum()) if isinstance(cells, pd.Series) and cells.dtype.kind not in "mM" else 0


def note_unmapped(record: Record, column: Any, missed: list[Any]) -> None:
    if isinstance(column, str) and missed:
        known = [*record.unmapped.get(column, ()), *map(JsonConverter(80), missed)]
        record.unmapped[column] = list(dict.fromkeys(known))[:MOST_UNMAPPED]


def _on_map(record: Record, caller: FrameType, result: Any, args: Any, kwargs: Any) -> None:
    cells, mapping = args[0], args[1] if len(args) > 1 else kwargs.get("func", kwargs.get("arg"))
    if result.hasnans and isinstance(mapping, dict | pd.Series):
        lost = cells[result.isna().to_numpy() & cells.notna().to_numpy()].drop_duplicates()
        note_unmapped(record, cells.name, lost[~lost.isin(list(mapping.keys()))].head(MOST_UNMAPPED).tolist())


def sought(record: Record, used: list[tuple[str, str]]) -> list[dict[str, Any]]:
    """With the texts that no watcher can see sought, as in `lambda cell: cell == "paid"`."""

    def holder(value: Any) -> str | None:
        return next((name for table, name in used if _rows_with(record.inputs[table], name, value)), None)

    columns = {name for frame in record.inputs.values() for name in frame.columns}

    def home(column: str | None, value: Any, rows: int) -> str | None:
        """A column that the code made stands for the one that its texts come from."""
        if column in columns or not isinstance(value, str):
            return column
        return holder(value) or (column if rows else None)

    watched = {value for _, value in record.sought}
    for text, optional in _unwatched_texts(record):
        if text not in watched and text not in columns:
            watched.add(text)
            note_sought(record, holder(text), text, 0, optional)
    return [
        {
            "column": home(column, value, rows),
            "value": JsonConverter(200)(value),
            "rows": rows,
            "optional": optional,
        }
        for (column, value), (rows, optional) in record.sought.items()
    ]


def _unwatched_texts(record: Record) -> Iterator[tuple[str, bool]]:
    """Those that the code compares or looks up, and then the keys of its mappings, which may be absent."""
    if not _UNWATCHED.search(record.code) and not record.unmapped:
        return
    nodes = list(ast.walk(ast.parse(record.code)))
    values = {
        argument.arg: getattr(default, "value", None)
        for node in nodes
        if isinstance(node, ast.arguments)
        for argument, default in zip(reversed(node.args), reversed(node.defaults), strict=False)
    } | record.arguments
    answers = {node.value for node in nodes if isinstance(node, ast.Return)}
    keys = [key for node in nodes if isinstance(node, ast.Dict) and node not in answers for key in node.keys]
    for sides, optional in (([side for node in nodes for side in _looked_for(node)], False), (keys, True)):
        for part in (part for side in sides for part in getattr(side, "elts", [side])):
            value = values.get(part.id) if isinstance(part, ast.Name) else getattr(part, "value", None)
            if isinstance(value, str):
                yield value, optional


def _looked_for(node: ast.AST) -> list[Any]:
    match node:
        case ast.Compare():
            return [node.left, *node.comparators]
        case ast.Call(func=ast.Attribute(attr=name)) if name in _LOOKING_UP:
            return node.args[: 2 if name == "isin" else 1]
        case ast.keyword(arg="categories"):
            return [node.value]
    return []


def scales(record: Record, used: list[tuple[str, str]]) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for table, name in used[:_MOST_SCALED]:
        cells = record.inputs[table][name]
        if cells.ndim == 1 and cells.dtype.kind in "iuf":
            sample = cells.array[:: max(1, len(cells) // _SAMPLE)].to_numpy(dtype=float, na_value=np.nan)
            logs = magnitudes(sample)
            if len(logs) > 1:
                scale = {"mean": float(logs.mean()), "deviation": float(logs.std()), "count": len(logs)}
                scale |= {"high": float(np.sort(logs)[len(logs) * 9 // 10]), "top": float(logs.max())}
                found.setdefault(table, {})[name] = scale
    return found
