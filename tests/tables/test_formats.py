import bz2
import gzip
import io
import json
import lzma
import zipfile
from datetime import date, datetime, time
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlwt
from pandas.testing import assert_frame_equal

from tests.support.tables import workbook, written
from toolkiln.errors import TableError

FRAME = pd.DataFrame(
    {
        "name": ["Ada", "NA", "Çy"],
        "zip": ["00501", "90210", "10001"],
        "n": [1, 2, 3],
        "x": [1.234, None, 5.678],
        "ok": [True, False, True],
        "day": pd.to_datetime(["2024-01-05", "2024-02-06", "2024-03-07"]).as_unit("us"),
    }
)
CSV = FRAME.to_csv(index=False).encode()
AS_JSON = FRAME.assign(day=FRAME["day"].astype("str"))


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.csv", content)
    return buffer.getvalue()


def old_workbook():
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for row, cells in enumerate([list(FRAME), *FRAME.itertuples(index=False)]):
        for column, cell in enumerate(cells):
            style = xlwt.easyxf(num_format_str="yyyy-mm-dd" if isinstance(cell, datetime) else "General")
            sheet.write(row, column, None if pd.isna(cell) else cell, style)
    return written(book.save)


FORMATS = {
    "t.csv.gz": lambda: gzip.compress(CSV),
    "t.csv.bz2": lambda: bz2.compress(CSV),
    "t.csv.xz": lambda: lzma.compress(CSV),
    "t.zip": lambda: zipped(t=CSV),
    "t.xlsx": lambda: written(FRAME.to_excel, index=False, engine="openpyxl"),
    "really-xlsx.csv": lambda: written(FRAME.to_excel, index=False, engine="openpyxl"),
    "really-csv.xls": lambda: CSV,
    "t.xls": old_workbook,
    "t.ods": lambda: written(FRAME.to_excel, index=False, engine="odf"),
    "t.parquet": lambda: written(FRAME.to_parquet),
    "filtered.parquet": lambda: written(FRAME.set_axis([7, 3, 9]).to_parquet),
    "indexed.parquet": lambda: written(FRAME.set_index("name").to_parquet),
    "t.arrow": lambda: written(FRAME.to_feather),
    "records.json": lambda: AS_JSON.to_json(orient="records"),
    "columns.json": AS_JSON.to_json,
    "split.json": lambda: AS_JSON.to_json(orient="split"),
    "table.json": lambda: AS_JSON.to_json(orient="table", index=False),
    "lists.json": lambda: json.dumps(AS_JSON.to_dict("list")),
    "wrapped.json": lambda: f'{{"ok": true, "result": {{"items": {AS_JSON.to_json(orient="records")}}}}}',
    "t.jsonl": lambda: AS_JSON.to_json(orient="records", lines=True),
    "t.jsonl.gz": lambda: gzip.compress(AS_JSON.to_json(orient="records", lines=True).encode()),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_frame(read, name):
    loaded = read(FORMATS[name](), name)
    assert_frame_equal(loaded.frame, FRAME)
    assert loaded.warnings == []


def test_sheets(read):
    content = workbook(Cover=[["Read me"]], Sales=[["a", "b"], [1, 2]], Costs=[["c", "d"], [3, 4]], Spare=[])
    loaded = read(content, "t.xlsx")
    assert loaded.warnings == [
        "Read sheet 'Sales'. The workbook also has 'Cover', 'Costs'; set read_options.sheet to read another."
    ]
    for sheet in ("Costs", "costs", 3, "3"):
        chosen = read(content, "t.xlsx", sheet=sheet)
        assert (list(chosen.frame), chosen.read_as["sheet"], chosen.warnings) == (["c", "d"], "Costs", [])
    with pytest.raises(TableError, match="Did you mean 'Costs'"):
        read(content, "t.xlsx", sheet="Cost")
    with pytest.raises(TableError, match="'Spare' is empty"):
        read(content, "t.xlsx", sheet="Spare")


def test_a_sheet_laid_out_as_a_report(read):
    rows = [
        [],
        [None, "Sales"],
        [],
        [None, "area", "shop", 2024],
        [None, "North", "A", 1.125],
        [None, None, "B", "2,5"],
    ]
    loaded = read(workbook("B5:B6", data=[*rows, [None, "Total", None, 3.625]]), "t.xlsx")
    assert loaded.frame.to_dict("list") == {
        "area": ["North", "North"],
        "shop": ["A", "B"],
        "2024": [1.125, 2.5],
    }
    assert loaded.read_as["header_row"] == 4


def test_a_name_merged_down_a_header_of_two_rows(read):
    rows = [["Sales"], [], ["shop", "north", None], [None, "low", "high"], ["A", 1, 2], ["B", 3, 4]]
    assert list(read(workbook("A3:A4", data=rows), "t.xlsx").frame) == ["shop", "north low", "north high"]


def test_error_cells_and_uncomputed_formulas_are_named(read):
    loaded = read(workbook(data=[["a", "b"], [1, "#DIV/0!"], [2, "=A3*2"], [3, 6]]), "t.xlsx")
    assert loaded.frame["b"].isna().tolist() == [True, True, False]
    assert "'#DIV/0!' in cell B2" in loaded.warnings[1]
    assert ("cell B3" in loaded.warnings[0], loaded.doubts) == (True, ["formula"])


def test_an_archive_of_several_tables_lists_them(read):
    with pytest.raises(TableError, match=r"'a\.csv', 'b\.csv'"):
        read(zipped(a=CSV, b=CSV), "t.zip")


def test_an_option_that_does_not_apply_is_named(read):
    assert "sheet was ignored" in read(CSV, sheet="Sales").warnings[0]


def test_nested_json(read):
    records = [
        {"id": 2**60 + 1, "at": {"city": "Oslo"}, "tags": ["a", 1]},
        {"id": None, "at": None, "tags": {"k": []}},
    ]
    loaded = read(json.dumps(records), "t.json")
    assert loaded.frame.iloc[0].to_dict() == {"id": 2**60 + 1, "at.city": "Oslo", "tags": ["a", 1]}


def test_json_records_by_key(read):
    frame = read('{"ada": {"age": 36}, "ben": {"age": 41}}', "t.json").frame
    assert frame.to_dict("list") == {"key": ["ada", "ben"], "age": [36, 41]}


def test_what_json_loses_is_named(read):
    assert "line 3" in read('{"a": 1}\n{"a": 2}\n{"a": \n', "t.jsonl").warnings[0]
    assert "repeated" in read('[{"a": 1, "a": 2}]', "t.json").warnings[0]
    two_lists = '{"x": [{"a": 1}], "y": [{"b": 1}, {"b": 2}]}'
    assert "also has 'x'" in read(two_lists, "t.json").warnings[0]
    assert list(read(two_lists, "t.json", sheet="x").frame) == ["a"]


def test_parquet_types_survive_the_cache_and_are_profiled(read):
    table = pa.table(
        {
            "category": pa.array(["b", None, "b"]).dictionary_encode(),
            "small": pa.array([200, 100, 3], pa.uint8()),
            "gap": [1, None, 3],
            "money": [Decimal("1.10"), None, Decimal("2.35")],
            "flag": [True, None, False],
            "day": [date(2024, 1, 5), None, date(1500, 1, 1)],
            "zoned": pa.array([0, None, 10**9], pa.timestamp("ms", "Europe/Oslo")),
            "span": pa.array([1, None, 3], pa.duration("s")),
            "clock": [time(9, 30), None, time(10)],
            "list": [[1, 2], None, []],
            "struct": [{"on": date(2024, 1, 5)}, None, {"on": None}],
            "bytes": [b"ok", None, b"\xff"],
            "nothing": [None, None, None],
        }
    )
    loaded = read(written(lambda sink: pyarrow.parquet.write_table(table, sink)), "t.parquet")
    first = loaded.frame.iloc[0]
    assert (first["money"], first["list"], first["struct"], first["clock"]) == (
        1.1,
        [1, 2],
        {"on": "2024-01-05"},
        "09:30:00",
    )
    assert (loaded.frame["small"] * 2).tolist() == [400, 200, 6]
    profile = loaded.profile
    assert " ".join(column.type for column in profile.columns) == (
        "text integer number number boolean date date duration text other other text number"
    )
    assert [column.missing for column in profile.columns] == [1, 0, *[1] * 10, 3]
    assert profile == profile.model_validate_json(profile.model_dump_json())


def test_a_profile_lists_frequent_values_first(read):
    profile = read("team,n\nred,5\nblue,\nblue,-inf\n").profile
    team, number = profile.columns
    assert (profile.rows, team.values, team.lists_every_value) == (3, ["blue", "red"], True)
    assert (number.missing, number.minimum, number.maximum) == (1, "-inf", 5)


def test_a_table_without_rows_survives_the_cache(read):
    loaded = read("a,b\n")
    assert loaded.profile.rows == 0
