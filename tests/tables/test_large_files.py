"""Large files take quicker ways through the reader, which must notice whatever the plain way does."""

import gzip

import pytest
from pandas.testing import assert_frame_equal

from toolkiln.tables.clean_csv import read_clean_csv
from toolkiln.tables.limits import MEGABYTE
from toolkiln.tools.data import DataSource

HEADER = "id,zip,price,day,ok,note,units\n"
PADDING = "x" * 500
ROWS = [
    f'{n},{n % 900:05},{n}.5,2024-01-{n % 28 + 1:02},True,"{PADDING}, {n}",{n % 7}\n' for n in range(2200)
]
LINE = 1002


def with_row(row):
    text = HEADER + "".join(ROWS[: LINE - 2]) + row + "".join(ROWS[LINE - 2 :])
    assert len(text) > MEGABYTE
    return text


def test_a_clean_file_takes_the_short_cut_to_the_same_table(read, tmp_path):
    text = with_row("5,00001,,2024-01-01,False, padded ,\n")
    quick, plain = read(text), read(text, delimiter=",")
    assert read_clean_csv(tmp_path / "table.csv", ".csv") is not None
    assert_frame_equal(quick.frame, plain.frame, check_exact=True)
    assert (quick.read_as, quick.warnings) == (plain.read_as, [])


@pytest.mark.parametrize(
    ("row", "phrase"),
    [
        ("5,00001,1.5\n", "fewer"),
        ("5,00001,1.5,2024-01-01,True,x\n", "fewer"),
        ("5,00001,1.5,2024-01-01,True,x,1,more\n", "more than"),
        ("\n", "blank"),
        (HEADER, "repeating"),
        ("5,00001,lost,2024-01-01,True,x,1\n", "'lost'"),
        ("5,00001,1.5,soon,True,x,1\n", "'soon'"),
        ("007,00001,1.5,2024-01-01,True,x,1\n", "leading zeros"),
        ('5,00001,1.5,2024-01-01,True,"open,1\n', "quotation mark"),
    ],
)
def test_one_odd_row_in_the_middle_is_named(read, row, phrase):
    warnings = read(with_row(row)).warnings
    assert any(phrase in warning and f"line {LINE}" in warning for warning in warnings), warnings


def test_lines_are_counted_past_cells_that_span_them(read):
    text = with_row('5,00001,1.5,2024-01-01,True,"a\nb\nc",1\n5,00001,lost,2024-01-01,True,x,1\n')
    assert f"line {LINE + 3}" in read(gzip.compress(text.encode(), 1), "t.csv.gz").warnings[0]


@pytest.mark.parametrize("label", ["Total", "All shops", ""])
def test_a_total_at_the_foot(read, label):
    text = "shop,units\n" + f"{PADDING},2\n" * 2200 + f"{label},4400\n"
    assert read(text).frame["units"].sum() == 4400


@pytest.mark.parametrize("row", ["", "\n"])
def test_both_quick_ways_work_under_confinement(sandbox, tmp_path, row):
    path = tmp_path / "large.csv"
    path.write_text(with_row(row))
    assert sandbox.profile(DataSource(path=path)).rows == len(ROWS)


def test_a_late_windows_accent(read):
    loaded = read(with_row("5,00001,1.5,2024-01-01,True,café,1\n").encode("cp1252"))
    assert loaded.frame["note"][LINE - 2] == "café"
