"""JSON and JSON Lines, in the shapes that programs and web services write tables in."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from toolkiln.errors import TableError
from toolkiln.tables.body import Body
from toolkiln.tables.declared import json_cells
from toolkiln.tables.grid import LARGEST_EXACT, Grid, Rows, add_values, grid_of_values
from toolkiln.tables.limits import check_shape
from toolkiln.tables.report import Report
from toolkiln.wording import counted, listed, quoted

Columns = dict[str, list[Any]]


def read_json(data: bytes, lines: bool, report: Report) -> Rows:
    try:
        table = _table_in(_parsed(data.decode(), lines, report), report.options.sheet, report)
        if isinstance(table, Grid):  # A list of lists, whose header has yet to be found.
            return Body(lambda: iter([table]), report)
        return _rows(table)
    except RecursionError:
        raise TableError("its JSON is nested too deeply to be a table.") from None


def _parsed(text: str, lines: bool, report: Report) -> Any:
    repeated: list[str] = []

    def as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        merged = dict(pairs)
        if len(merged) < len(pairs):
            keys = [key for key, _ in pairs]
            repeated.append(
                next(key for key, kept in zip(keys, [*merged, None], strict=False) if key != kept)
            )
        return merged

    decode = json.JSONDecoder(object_pairs_hook=as_object, strict=False).decode
    report.read_as["format"] = "json"
    try:
        document = decode(text)
        document = [document] if lines and isinstance(document, dict) else document
    except json.JSONDecodeError as error:
        repeated.clear()
        document = _parsed_lines(text, decode, report)
        if document is None:
            raise TableError(
                f"it is not valid JSON: {error.msg.removesuffix(' at')} at line {error.lineno}, column "
                f"{error.colno}. Look there for a comment, a spare comma or an end that was cut off."
            ) from None
    if repeated:
        report.warn(
            f"A key is repeated in {counted(len(repeated), 'object')}, such as {quoted(repeated[0])}. "
            "The last value was kept."
        )
    return document


def _parsed_lines(text: str, decode: Callable[[str], Any], report: Report) -> list[Any] | None:
    records, broken = [], []
    # Not splitlines(): JSON strings may hold U+2028.
    for number, line in enumerate(text.split("\n" if "\n" in text else "\r"), 1):
        if line.strip():
            try:
                record = decode(line.strip("\ufeff\x1e, \r"))
            except json.JSONDecodeError:
                record = None
            if isinstance(record, dict | list):
                records.append(record)
            elif not records:
                return None
            else:
                broken.append((number, line))
    if not records or len(broken) > max(1, len(records) / 10):
        return None
    report.read_as["format"] = "jsonl"
    if broken:
        number, line = broken[0]
        report.warn(
            f"Skipped {counted(len(broken), 'line')} of invalid JSON (line {number}: {quoted(line)})."
        )
    return records


def _table_in(document: Any, chosen: str | int | None, report: Report) -> Columns | Grid:
    if isinstance(document, list) and document:
        return _from_list(document, report)
    if isinstance(document, dict) and document:
        values = list(document.values())
        rows = document.get("data") or document.get("rows", [])
        if isinstance(document.get("columns"), list) and _holds(rows, list):
            return grid_of_values([document["columns"], *rows], first=0)
        if lists := _record_lists(document):
            return _from_list(lists[_chosen_list(lists, chosen, report)], report)
        if _holds(values, list) and len(set(map(len, values))) == 1:
            return document
        if _holds(values, dict) and len(values) > 1 and set(values[0]) & set(values[1]):
            return _from_keyed(document)
    raise TableError(
        'its JSON is not a table. Give a list of records such as [{"name": "Ada", "age": 36}], '
        "an object of equally long lists, or one record a line."
    )


def _holds(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)


def _from_list(items: list[Any], report: Report) -> Columns | Grid:
    if _holds(items, list) and any(items):
        return grid_of_values(items)
    records = [item for item in items if isinstance(item, dict)]
    if not records:
        return {"value": items}
    if len(records) < len(items):
        position = next(at for at, item in enumerate(items, 1) if not isinstance(item, dict))
        skipped = counted(len(items) - len(records), "item")
        report.warn(
            f"Skipped {skipped} of the list for not being an object, the first being number {position}."
        )
    return _flattened(records)


def _flattened(records: list[dict[str, Any]], prefix: str = "") -> Columns:
    """An object inside a record becomes columns such as address.city; a list stays whole."""
    keys = dict.fromkeys(key for record in records for key in record)
    check_shape(len(records), len(keys))
    columns: Columns = {}
    for key in keys:
        values = [record.get(key) for record in records]
        found = {prefix + key: values}
        if any(values) and all(value is None or type(value) is dict for value in values):
            inner = _flattened([value or {} for value in values], f"{prefix}{key}.")
            if not any(name.removeprefix(prefix) in keys for name in inner):
                found = inner
        columns.update(found)
        check_shape(len(records), len(columns))
    return columns


def _from_keyed(document: dict[str, dict[str, Any]]) -> Columns:
    """Either columns by row number, as pandas writes by default, or records by their key."""
    inner = list(dict.fromkeys(key for part in document.values() for key in part))
    if all(key.isdecimal() for key in inner) and not all(key.isdecimal() for key in document):
        check_shape(len(inner), len(document) + 1)
        columns = {name: [part.get(key) for key in inner] for name, part in document.items()}
        numbered = inner == [str(row) for row in range(len(inner))]
        return columns if numbered or "key" in columns else {"key": inner, **columns}
    columns = _flattened(list(document.values()))
    return {"_key" if "key" in columns else "key": list(document), **columns}


def _record_lists(document: dict[str, Any], prefix: str = "") -> dict[str, list[Any]]:
    lists = {}
    for key, value in document.items():
        if _holds(value, dict) or (_holds(value, list) and key in ("data", "rows", "values")):
            lists[prefix + key] = value
        elif isinstance(value, dict) and key != "schema" and len(document) < 50:
            lists.update(_record_lists(value, f"{prefix}{key}."))
    return lists


def _chosen_list(lists: dict[str, list[Any]], chosen: str | int | None, report: Report) -> str:
    names = list(lists)
    if chosen is None:
        name = max(names, key=lambda key: len(lists[key]))
        if others := [other for other in names if other != name]:
            report.warn(
                f"Read the list {quoted(name)}. The file also has {listed(others, 5)}; "
                "set read_options.sheet to read another."
            )
    elif isinstance(chosen, int) and 1 <= chosen <= len(names):
        name = names[chosen - 1]
    elif (name := str(chosen)) not in lists:
        raise TableError(
            f"it has no list {quoted(name)}. Set read_options.sheet to one of {listed(names, 20)}."
        )
    report.read_as.update(sheet=name, sheets=names)
    return name


def _rows(table: Columns) -> Rows:
    if not table:
        raise TableError("its records are empty, so it holds no table.")
    records = np.arange(1, len(next(iter(table.values()))) + 1)
    check_shape(len(records), len(table))
    grid = Grid([], records, np.empty(0), "record")
    for values in table.values():
        kinds = set(map(type, values))
        if kinds & {list, dict}:
            grid.columns.append(json_cells(values))
        elif float in kinds and kinds <= {float, int, type(None)} and _fit_floats(values):
            grid.columns.append(pa.array(values, pa.float64(), from_pandas=True))
        else:
            add_values(grid, values)
    return Rows(list(table), lambda: iter([grid]))


def _fit_floats(values: list[Any]) -> bool:
    return all(type(value) is not int or abs(value) < LARGEST_EXACT for value in values)
