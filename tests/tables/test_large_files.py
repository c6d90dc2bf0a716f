"""A file that is read in batches gives the table, the warnings and the doubts that it would give in one."""

import gzip

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from toolkiln.tables import delimited, profiling
from toolkiln.tables.limits import MEGABYTE

pytestmark = pytest.mark.slow

HEADER = "id,zip,price,day,ok,note,units\n"
PADDING = "x" * 1500
ROWS = [
    f'{n},{n % 900:05},{n}.5,{n % 12 + 1:02}/{n % 11 + 1:02}/2024,True,"{PADDING}, {n}",{n % 7}\n'
    for n in range(2200)
]
LINE = 1002


def with_row(row):
    return HEADER + "".join(ROWS[: LINE - 2]) + row + "".join(ROWS[LINE - 2 :])


@pytest.fixture
def in_batches(read, monkeypatch):
    def both_ways(content, name="table.csv", **options):
        whole = read(content, name, **options)
        with monkeypatch.context() as patch:
            patch.setattr(delimited, "BLOCK_BYTES", MEGABYTE)
            batched = read(content, name, **options)
        assert_frame_equal(batched.frame, whole.frame, check_exact=True)
        assert batched.profile == whole.profile
        return batched

    return both_ways


@pytest.mark.parametrize(
    ("row", "phrase"),
    [
        ("5,00001,1.5\n", "fewer"),
        ("5,00001,1.5,01/01/2024,True,x,1,more\n", "more than"),
        ("5,00001,1,5,01/01/2024,True,x,1\n", "shifted"),
        ("\n", "blank"),
        (HEADER, "repeating"),
        ("5,00001,lost,01/01/2024,True,x,1\n", "'lost'"),
        ("5,00001,>900,01/01/2024,True,x,1\n", "bounds"),
        ("5,00001,1.5,soon,True,x,1\n", "'soon'"),
        ("007,00001,1.5,01/01/2024,True,x,1\n", "leading zeros"),
        ('5,00001,1.5,01/01/2024,True,"open,1\n', "quotation mark"),
        ("Total,,500000.0,,,,2997\n", "1 total row"),
        (",,500000.0,,,,2997\n", "1 total row"),
        ("Note: checked up to here,,,,,,\n", "comments"),
    ],
)
def test_one_odd_row_in_the_middle_is_named(in_batches, row, phrase):
    warnings = in_batches(with_row(row)).warnings
    assert any(phrase in warning and f"line {LINE}" in warning for warning in warnings), warnings


def test_a_late_cell_decides_for_the_batches_before_it(in_batches):
    loaded = in_batches(with_row("5,00001,1.5,25/01/2024,,x,0.5\n"))
    assert (loaded.frame["units"][LINE - 2], loaded.frame["day"][11].month, loaded.doubts) == (0.5, 1, [])
    assert in_batches(with_row("")).doubts == ["day_first"]


def test_a_cell_may_span_lines_across_the_end_of_a_batch(in_batches):
    cell = "a,b\n" * 300_000
    text = with_row(f'5,00001,1.5,01/01/2024,True,"{cell}",1\n5,00001,lost,01/01/2024,True,x,1\n')
    loaded = in_batches(gzip.compress(text.encode(), 1), "t.csv.gz")
    assert loaded.frame["note"][LINE - 2] == cell.strip()
    assert any(f"line {LINE + 300_001}" in warning for warning in loaded.warnings)


@pytest.mark.parametrize("label", ["Total", "All shops", ""])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_total_at_the_foot(in_batches, label, end):
    text = "shop,units\n" + f"{PADDING},2\n" * 2200 + f"{label},4400\n\nSource: our books\n"
    assert in_batches(text.replace("\n", end)).frame["units"].sum() == 4400


def test_subtotals_among_many_rows(read):
    sections = (
        "".join(f"s{n},p{part},{n + part}\n" for part in range(9)) + f"s{n} Total,,{9 * n + 36}\n"
        for n in range(3000)
    )
    assert len(read("shop,part,units\n" + "".join(sections)).frame) == 27_000


def test_labels_are_carried_down_across_batches(in_batches):
    text = "shop,note\n" + "".join(f"{'' if n % 1000 else f's{n}'},{PADDING}\n" for n in range(2200))
    assert in_batches(text, fill_down=["shop"]).frame["shop"].value_counts().tolist() == [1000, 1000, 200]


def test_a_late_windows_accent(in_batches):
    loaded = in_batches(with_row("5,00001,1.5,01/01/2024,True,café,1\n").encode("cp1252"))
    assert loaded.frame["note"][LINE - 2] == "café"


def test_very_many_values_are_not_counted(read, monkeypatch, tmp_path):
    monkeypatch.setattr(profiling, "_COUNTED_CELLS", 1000)
    pd.DataFrame({"id": np.arange(600_000), "n": np.arange(600_000) % 3}).to_parquet(tmp_path / "t.parquet")
    identifier, few = read((tmp_path / "t.parquet").read_bytes(), "t.parquet").profile.columns
    assert (identifier.distinct, identifier.maximum, few.distinct) == (None, 599_999, 3)
