"""One plain sentence about a result, built from its values."""

from collections.abc import Mapping, Sequence
from typing import Any

from toolkiln.wording import counted, shortened

_MOST_SHOWN = 6
_MOST_TABLES = 3


def summarise(
    values: Mapping[str, Any], lengths: Mapping[str, int], tables: Sequence[dict[str, Any]], plots: int
) -> str:
    """`lengths` holds the true length of each list that was cut."""
    parts = []
    if list(values) == ["value"]:
        parts.append(f"The result is {_shown(values['value'], lengths.get('value'))}")
    elif values:
        first = list(values.items())[:_MOST_SHOWN]
        pairs = [f"{_one_line(name)} = {_shown(value, lengths.get(name))}" for name, value in first]
        parts.append(_listed(pairs, len(values)))
    if len(tables) > _MOST_TABLES:
        parts.append(counted(len(tables), "table"))
    else:
        parts += [_about(table, in_full=len(tables) == 1 and not values) for table in tables]
    if plots:
        parts.append(counted(plots, "chart"))
    return "; ".join(parts) + "." if parts else ""


def _about(table: dict[str, Any], *, in_full: bool) -> str:
    columns, rows, total = [_one_line(name) for name in table["columns"]], table["rows"], table["total_rows"]
    if in_full and len(columns) == 2 and rows:
        pairs = [f"{_shown(key)} = {_shown(value)}" for key, value in rows[:_MOST_SHOWN]]
        heading = columns[1] if columns[0] == "index" else f"{columns[1]} by {columns[0]}"
        return f"{heading}: {_listed(pairs, total)}"
    if in_full and total == len(rows) == 1:
        pairs = [f"{name} = {_shown(value)}" for name, value in zip(columns, rows[0], strict=True)]
        return _listed(pairs[:_MOST_SHOWN], len(pairs))
    subject = "A table" if in_full else f"table {_one_line(table['name'])}"
    return f"{subject} of {counted(total, 'row')} ({_listed(columns[:_MOST_SHOWN], len(columns))})"


def _listed(shown: Sequence[str], total: int) -> str:
    return ", ".join(shown) + (f" and {total - len(shown):,} more" if total > len(shown) else "")


def _shown(value: Any, length: int | None = None) -> str:
    if value is None:
        return "undefined"
    if isinstance(value, float):
        # Six significant digits, without ever rounding away the units or the cents.
        return f"{value:.2f}".rstrip("0").rstrip(".") if 1e4 <= abs(value) < 1e15 else f"{value:.6g}"
    if isinstance(value, list):
        return f"[{_listed([_shown(item) for item in value[:_MOST_SHOWN]], length or len(value))}]"
    return _one_line(str(value))


def _one_line(text: str) -> str:
    return shortened(" ".join(text[:1000].split()), 120)
