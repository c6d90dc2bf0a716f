"""Tables that stay readable at any width: no digit is ever cut off or wrapped."""

import json
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from toolkiln.cli.terminal import literal

_GAP = 3
_NARROWEST_TEXT = 24


def cell_text(value: object) -> str:
    """Floats get six significant digits, but never lose a digit before the point; --json has them all."""
    if value is None:
        return "null"
    if isinstance(value, float):
        if 1e4 <= abs(value) < 1e15:
            return f"{value:.2f}".removesuffix(".00")
        rounded = f"{value:.6g}"
        # 0.9999999 shown as 1 would claim a perfect fit.
        return f"{value:.12g}" if abs(value) < 10 and float(rounded).is_integer() else rounded
    if isinstance(value, list | tuple):
        return f"[{', '.join(_item_text(item) for item in value)}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else str(value)


class Grid:
    """A table for Rich. Columns that do not fit continue below, with the row labels repeated."""

    def __init__(self, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        self.headers = list(headers)
        self.rows = [list(row) for row in rows]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for number, columns in enumerate(self._pages(options.max_width)):
            if number:
                yield Text()
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for index in columns:
                numeric = self._is_numeric(index)
                table.add_column(
                    literal(self.headers[index]),
                    justify="right" if numeric else "left",
                    overflow="fold",
                    no_wrap=self._width(index) <= _NARROWEST_TEXT,
                )
            for row in self.rows:
                table.add_row(*(_cell(row[index]) for index in columns))
            for line in console.render_lines(table, options, pad=False):
                text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
                text.rstrip()
                yield text

    def _pages(self, width: int) -> Iterator[list[int]]:
        needs = [min(self._width(index), _NARROWEST_TEXT) + _GAP for index in range(len(self.headers))]
        labels = self._label_columns()
        page = list(labels)
        for index in range(len(labels), len(needs)):
            if page != labels and sum(needs[each] for each in page) + needs[index] - _GAP > width:
                yield page
                page = list(labels)
            page.append(index)
        if needs:
            yield page

    def _label_columns(self) -> list[int]:
        """The first column, and the second too where the first alone does not tell the rows apart."""
        repeats = len({cell_text(row[0]) for row in self.rows if row}) < len(self.rows)
        return [0, 1] if repeats and len(self.headers) > 1 else [0]

    def _width(self, index: int) -> int:
        cells = [literal(self.headers[index]), *(_cell(row[index]) for row in self.rows)]
        return max(cell_len(cell.plain.expandtabs()) for cell in cells)

    def _is_numeric(self, index: int) -> bool:
        present = [row[index] for row in self.rows if row[index] is not None]
        return bool(present) and all(type(value) in (int, float) for value in present)


def _cell(value: object) -> Text:
    return value if isinstance(value, Text) else literal(cell_text(value), "dim" if value is None else "")


def _item_text(item: object) -> str:
    return json.dumps(item, ensure_ascii=False) if isinstance(item, str) else cell_text(item)
