"""Reads files as the sandbox's workers do."""

import io
from dataclasses import dataclass

import openpyxl
import pandas as pd

from toolkiln.tables.arrow_file import StoredTable
from toolkiln.tables.reading import read_table
from toolkiln.tools.data import Profile, ReadOptions


@dataclass
class Loaded:
    frame: pd.DataFrame
    profile: Profile

    @property
    def warnings(self):
        return self.profile.warnings

    @property
    def read_as(self):
        return self.profile.read_as

    @property
    def doubts(self):
        return [doubt.kind for doubt in self.profile.doubts]


def load(path, variant=(), **options):
    sink = io.BytesIO()
    profile = read_table(path, ReadOptions(**options), sink, variant=variant)
    return Loaded(StoredTable(sink.getvalue()).frame(), profile)


def stored(path, folder):
    with (folder / "stored.arrow").open("wb") as sink:
        read_table(path, ReadOptions(), sink)
    return StoredTable.mapped(folder / "stored.arrow")


def written(write, **options):
    buffer = io.BytesIO()
    write(buffer, **options)
    return buffer.getvalue()


def workbook(merge=None, formats=None, hidden=(), **sheets):
    """`formats` is by column letter."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in (merge or "").split():
            sheet.merge_cells(cells)
        for letter, code in (formats or {}).items():
            for cell in sheet[letter][1:]:
                cell.number_format = code
        for row in hidden:
            sheet.row_dimensions[row].hidden = True
    return written(book.save)
