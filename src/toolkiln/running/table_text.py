"""Renders as much of a table as fits, and says what is left out and how to get it."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache

from toolkiln.running.markdown import as_call, cut, inline, plain, row, span
from toolkiln.tools.result import Table
from toolkiln.wording import counted, shortened

_CELL_LIMITS = (500, 150, 50)
_FEW_ROWS = 5  # To show this many, cells are cut and then columns are left out.
_NAMES_LEFT_OUT = 8


def table_text(table: Table, room: int, most_rows: int | None) -> str:
    """Without `most_rows` it keeps every column, and names no call: its reader may have no `run_code`."""
    rows = table.rows[:most_rows]
    lines = [table.columns, *rows]

    @cache
    def whole(place: int, column: int) -> str:
        return plain(lines[place][column])

    @cache
    def shown(cell: str, limit: int) -> str:
        return inline(cut(cell, limit))

    def text(height: int, width: int, limit: int) -> str:
        grid = [
            [whole(place, column) for column in range(min(width, len(line)))]
            for place, line in enumerate(lines[: height + 1])
        ]
        head, *body = (row([shown(cell, limit) for cell in cells]) for cells in grid)
        is_cut = any(cut(cell, limit) != cell for cells in grid for cell in cells)
        has_grid = table.columns and (height or not table.total_rows)
        paragraphs = [
            _title(table, height, width) + (":" if has_grid else "."),
            "\n".join([head, row(["---"] * width), *body]) if has_grid else "",
            _the_rest(table, height, width, is_cut, can_call=most_rows is not None),
        ]
        return "\n\n".join(filter(None, paragraphs))

    def most(count: int, render: Callable[[int], str]) -> int:
        """The largest number that fits, but at least one. All may fit where fewer, with a note, do not."""
        if count < 2 or len(render(count)) <= room:
            return count
        return max(1, bisect_left(range(1, count), True, key=lambda number: len(render(number)) > room))

    width, limit, few = len(table.columns), _CELL_LIMITS[0], min(len(rows), _FEW_ROWS)
    if most_rows is not None:
        limit = next((one for one in _CELL_LIMITS if len(text(few, width, one)) <= room), _CELL_LIMITS[-1])
        width = most(width, lambda number: text(few, number, limit))
    return text(most(len(rows), lambda number: text(number, width, limit)), width, limit)


def _title(table: Table, height: int, width: int) -> str:
    title = f"Table {span(shortened(table.name, 100))}, {counted(table.total_rows, 'row')}"
    shown = [f"the first {height:,} shown" if height else "none shown"] * (height < table.total_rows)
    shown += [f"only the first {counted(width, 'column')}"] * (width < len(table.columns))
    if table.path:
        shown.append(f"all are in {span(table.path)}")
    return f"{title} ({'; '.join(shown)})" if shown else title


def _the_rest(table: Table, height: int, width: int, is_cut: bool, *, can_call: bool) -> str:
    sentences = []
    if names := [span(shortened(name, 30)) for name in table.columns[width:]]:
        more = ", …" * (len(names) > _NAMES_LEFT_OUT)
        sentences.append(f"Columns left out: {', '.join(names[:_NAMES_LEFT_OUT])}{more}.")
    more_rows = height < table.total_rows
    if table.uri and can_call and (more_rows or names or is_cut):
        code = f"SELECT * FROM df OFFSET {height}" if more_rows else "SELECT * FROM df"
        sentences.append(
            f"For the rest, call `run_code` with {span(as_call({'data_path': table.uri, 'code': code}))}."
        )
        if names or is_cut:
            sentences.append("Select fewer columns, or one cell, to see what was cut.")
    elif table.uri:
        sentences.append(f"As a `data_path`, all of it is {span(table.uri)}.")
    elif not table.path and (height < len(table.rows) or names or is_cut):
        sentences.append("The structured result has more.")
    return " ".join(sentences)
