"""Gathers the values and tables of one result within the size of a reply."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toolkiln.sandbox.worker.results import limits
from toolkiln.sandbox.worker.results.cell_types import cell_types
from toolkiln.sandbox.worker.results.grids import Grid, plain_column, write_csv
from toolkiln.sandbox.worker.results.plain import Converter, unused
from toolkiln.wording import counted, quoted


class Sheet:
    def __init__(self, folder: Path | None) -> None:
        """Without a folder, what is cut is not written anywhere."""
        self._folder = folder
        self._room = limits.MAX_REPLY_CHARACTERS
        self._tables: dict[str, dict[str, Any]] = {}
        self._overflow: dict[str, Any] = {}
        self.values: dict[str, Any] = {}
        self.lengths: dict[str, int] = {}  # The true length of each list that was cut.
        self.warnings: list[str] = []

    @property
    def tables(self) -> list[dict[str, Any]]:
        return list(self._tables.values())

    def add_scalar(self, name: str, value: Any) -> None:
        if len(self.values) >= limits.MAX_VALUES or self._room <= 0:
            self._overflow[unused(name, self._overflow)] = value
            return
        name = unused(name, self.values)
        convert = Converter(limits.MAX_TEXT_CHARACTERS)
        self.values[name] = plain = convert(value)
        self._room -= len(name) + (len(plain) if isinstance(plain, str) else 20)
        if convert.missing:
            self.warnings.append(f"{quoted(name)} is undefined or missing (NaN), so it is shown as null.")
        if convert.infinite:
            self.warnings.append(f"{quoted(name)} is infinite ({value}), so it is shown as null.")
        if convert.cut:
            self.warnings.append(f"{quoted(name)} was cut to {limits.MAX_TEXT_CHARACTERS:,} characters.")
            self._keep_whole(name, [value])

    def add_list(self, name: str, items: Sequence[Any]) -> None:
        if len(self.values) >= limits.MAX_VALUES:
            self._overflow[unused(name, self._overflow)] = items
            return
        name = unused(name, self.values)
        convert = Converter(limits.MAX_CELL_CHARACTERS)
        self.values[name] = shown = self._fitting(plain_column(items[: limits.MAX_ROWS], convert))
        self._report_losses(quoted(name), convert)
        if len(shown) < len(items):
            self.lengths[name] = len(items)
            self.warnings.append(
                f"{quoted(name)} shows the first {len(shown):,} of {counted(len(items), 'item')}; "
                "the CSV file of the table with that name holds them all."
            )
        if len(shown) < len(items) or convert.cut:
            self._keep_whole(name, items)

    def add_table(self, name: str, grid: Grid) -> None:
        if len(self._tables) >= limits.MAX_TABLES:
            self.warnings.append(
                f"Only the first {limits.MAX_TABLES} tables were kept. Combine them with pd.concat."
            )
            return
        name = unused(name, self._tables)
        convert = Converter(limits.MAX_CELL_CHARACTERS)
        names = grid.names[: limits.MAX_COLUMNS]
        rows = self._fitting(grid.cells(0, limits.MAX_ROWS, convert, len(names)))
        self._report_losses(f"Table {quoted(name)}", convert)
        cuts = [
            f"the first {shown:,} of {counted(total, noun)}"
            for shown, total, noun in ((len(rows), grid.rows, "row"), (len(names), len(grid.names), "column"))
            if shown < total
        ]
        if cuts:
            self.warnings.append(
                f"Table {quoted(name)} shows {' and '.join(cuts)}; its CSV file holds them all."
            )
        self._enter(name, grid, names, rows, write=bool(cuts or convert.cut))

    def finish(self) -> None:
        if self._overflow:
            self.warnings.append(
                f"There is no room for {counted(len(self._overflow), 'more value')}; "
                "they are in the CSV file of the table 'more_values'."
            )
            columns = [list(self._overflow), list(self._overflow.values())]
            grid = Grid(["name", "value"], columns, len(self._overflow))
            self._enter(unused("more_values", self._tables), grid, grid.names, [], write=True)

    def _keep_whole(self, name: str, items: Sequence[Any]) -> None:
        if len(self._tables) < limits.MAX_TABLES + limits.MAX_VALUES:
            self._enter(unused(name, self._tables), Grid([name], [items], len(items)), [name], [], write=True)

    def _enter(self, name: str, grid: Grid, names: list[str], rows: list[Any], *, write: bool) -> None:
        path = f"table_{len(self._tables) + 1}.csv" if write else None
        self._tables[name] = {
            "name": name,
            "columns": names,
            "rows": rows,
            "total_rows": grid.rows,
            "path": path,
        }
        if path and self._folder is not None:
            write_csv(grid, self._folder / path)
            self._tables[name]["cell_types"] = cell_types(grid)

    def _fitting(self, items: list[Any]) -> list[Any]:
        """As many items as the reply still has room for."""
        size = len(str(items))
        while items and size > self._room:
            size -= len(repr(items.pop())) + 2
        self._room -= size
        return items

    def _report_losses(self, subject: str, convert: Converter) -> None:
        if convert.missing:
            amount = counted(convert.missing, "undefined or missing value")
            self.warnings.append(f"{subject} has {amount} (NaN), shown as null.")
        if convert.infinite:
            self.warnings.append(
                f"{subject} has {counted(convert.infinite, 'infinite value')}, shown as null."
            )
        if convert.cut:
            self.warnings.append(
                f"{subject} has {counted(convert.cut, 'text')} cut to {limits.MAX_CELL_CHARACTERS:,} "
                "characters; the CSV file has the whole text."
            )
