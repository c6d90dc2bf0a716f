import gzip
import io
import random
import zipfile

import openpyxl
import pytest

from toolkiln.errors import TableError
from toolkiln.tables.limits import ALWAYS_UNPACKED_BYTES, MAX_CELL_CHARACTERS, MAX_COLUMNS, MEGABYTE

PROSE = (
    "It was late, and the shop had closed for the night.\nNobody came.\n\n"
    "We waited by the door, talked for a while, and then went home along the river.\n"
)
NOT_TABLES = {
    "empty": ("", "empty"),
    "blank": ("\ufeff \n\n", "empty"),
    "separators": (",,\n,,\n", "empty"),
    "junk": (random.Random(1).randbytes(5000), "binary"),
    "little junk": (random.Random(2).randbytes(64), "binary|not a table"),
    "zeros": (bytes(5000), "empty|binary"),
    "picture": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0", "binary"),
    "pdf": ("%PDF-1.7\n1 0 obj\n", "PDF"),
    "prose": (PROSE, "plain text"),
    "titled prose": ("Notes\n\n" + PROSE, "plain text"),
    "prose without commas": ("This is not a table at all.\nIt is a note to myself.\n", "plain text"),
    "even prose": ("Dear Ann, thank you for writing.\nWe are well, and the dog is too.\n", "plain text"),
    "one line": ("hello world", "plain text"),
    "markdown": ("# Title\n\nSome words\n\n- one\n- two\n", "plain text"),
    "python": ("import os\n\ndef add(a, b):\n    return a + b\n\nprint(add(1, 2))\n", "source code"),
    "c": ('#include <stdio.h>\nint main(void) {\n  printf("%d", 1);\n  return 0;\n}\n', "source code"),
    "settings": ("HOST=example\nPORT=80\nNAME=shop\n", "settings"),
    "yaml": ("name: shop\nitems:\n  - a\nport: 80\n", "settings"),
    "html": ("<!DOCTYPE html>\n<html><body>Sign in, please</body></html>\n", "HTML"),
    "xml": ("<rows>\n<row a='1'/>\n<row a='2'/>\n</rows>\n", "XML"),
    "json settings": ('{"name": "shop", "port": 80}', "not a table"),
    "cut json": ('[{"a": 1},\n{"a"', "not valid JSON.*line 2"),
    "deep json": ("[" * 100_000, "nested too deeply"),
    "cut gzip": (gzip.compress(b"a,b\n1,2\n" * 50)[:-12], "damaged"),
    "cut zip": (b"PK\x03\x04" + bytes(40), "damaged"),
    "cut parquet": (b"PAR1\x15\0\x15", "damaged"),
    "cut xls": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "damaged"),
}


@pytest.mark.parametrize("name", ["table.csv", "table.txt"])
@pytest.mark.parametrize("case", NOT_TABLES)
def test_what_is_no_table_is_refused(read, case, name):
    content, message = NOT_TABLES[case]
    with pytest.raises(TableError, match=f"Cannot read {name}: .*(?:{message})"):
        read(content, name)


def test_an_option_overrules_the_judgement(read):
    assert len(read("This is not a table at all.\nIt is a note to myself.\n", header_row=0).frame) == 2


@pytest.mark.slow
def test_a_gzip_bomb(read):
    with pytest.raises(TableError, match="too large when unpacked"):
        read(gzip.compress(b"a,b\n" + b"1,2\n" * (MEGABYTE // 4)) * 5000, "t.csv.gz")


def test_a_workbook_bomb(read):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", b" " * (ALWAYS_UNPACKED_BYTES + 1))
    with pytest.raises(TableError, match="too large when unpacked"):
        read(buffer.getvalue(), "t.xlsx")


def test_a_sheet_with_one_cell_in_the_far_corner(read):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["BZ1048576"] = 1
    book.save(buffer)
    with pytest.raises(TableError, match=r"BZ1048576.*limit"):
        read(buffer.getvalue(), "t.xlsx")


def test_too_many_columns(read):
    with pytest.raises(TableError, match=f"limit is {MAX_COLUMNS:,}"):
        read((",".join(["1"] * (MAX_COLUMNS + 1)) + "\n") * 2)


def test_cell_length(read):
    assert len(read("a,b\n1," + "x" * 200_000 + "\n").frame["b"][0]) == 200_000
    with pytest.raises(TableError, match="on line 3 is longer than the limit"):
        read("a,b\n1,x\n2," + "x" * (MAX_CELL_CHARACTERS + 1) + "\n")


def test_a_delimiter_that_cannot_be_one(read):
    with pytest.raises(TableError, match=r"read_options\.delimiter"):
        read("a,b\n1,2\n", delimiter="ab")


def test_a_format_that_is_read_whole_has_a_limit(read, monkeypatch):
    monkeypatch.setattr("toolkiln.tables.unpacking.MAX_WHOLE_BYTES", 5)
    with pytest.raises(TableError, match=r"too large.*CSV or Parquet"):
        read('[{"a": 1}]', "t.json")
