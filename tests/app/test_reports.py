"""Reports, and answers saved as files."""

import asyncio
import runpy
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from lxml import html

from tests.cli.running import toolkiln
from toolkiln import Kiln
from toolkiln.app.revisions import _by_period, _differences
from toolkiln.errors import InputError, ToolFailedError
from toolkiln.jobs.batch import run_batch_job
from toolkiln.sandbox.worker.documents.sheets import Column
from toolkiln.sources.access import PathGuard
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.reply import Batch

pytestmark = pytest.mark.slow

TOTAL = "SELECT sum(sales) FROM df"
RATED = "SELECT sum(sales * rate) FROM df JOIN rates USING (region)"
ROWS = "month,region,sales\n2025-01,north,100\n2025-01,west,250\n2025-02,west,40\n2025-02,test,70\n"


@pytest.fixture(autouse=True)
def results_of_the_shared_sandbox(home, share_results):
    share_results(home)


@pytest.fixture
def sales(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rates.csv").write_text("region,rate\nnorth,2\nwest,3\n")
    (path := tmp_path / "sales.csv").write_text(ROWS)
    return path


@pytest.fixture
def review(kiln, sales):
    kiln.generate("Clean", sales, name="clean", code="SELECT * FROM df WHERE region <> 'test'")
    kiln.generate("Total", sales, name="total", code=TOTAL)
    kiln.generate("Rated", sales, name="rated", code=RATED, tables={"rates": "rates.csv"})
    parts = [
        "total",
        {"tool": "total", "title": "West", "where": "region = 'west'"},
        {"tool": "rated", "tables": {"rates": "rates.csv"}},
    ]
    return kiln.combine("review", parts, prepare="clean").tool.name


def figures(reply):
    return list(reply.result.values.values())


def test_a_failing_part_leaves_the_others(kiln, review, sales, monkeypatch):
    assert figures(kiln.run(review, sales)) == [390, 290, 1070]
    assert figures(kiln.run(review, sales, where="month = '2025-01'")) == [350, 250, 950]
    Path("rates.csv").rename("moved.csv")
    reply = kiln.run(review, sales, where="sales < 250 AND region = 'north'")
    assert (figures(reply), reply.result.summary) == ([100], "3 parts, of which 2 failed.")
    assert [part.error and part.error[:12] for part in reply.result.parts[1:]] == [
        None,
        "No row meets",
        "Its table 'r",
    ]
    assert figures(kiln.run(review, sales, tables={"rates": "moved.csv"})) == [390, 290, 1070]

    monkeypatch.setattr("toolkiln.Kiln", lambda **_: kiln)
    monkeypatch.setattr(kiln, "close", lambda: None)
    shown = toolkiln("run", review, sales)
    page = Path(kiln.run(review, sales, save_as="html").result.files[0].path).read_text()
    assert "cannot be read" in page and str(sales.parent) not in page
    assert (shown.code, "Rated (failed)" in shown.out, "290" in shown.out) == (1, True, True)
    kiln.retire("clean")
    with pytest.raises(ToolFailedError, match="could not prepare"):
        kiln.run(review, sales)


def test_versions_stay_pinned_until_they_are_moved(kiln, review, sales):
    kiln.generate("Total", sales, name="total", code="SELECT sum(sales) + count(*) FROM df")
    reply = kiln.run(review, sales)
    assert figures(reply) == [390, 290, 1070] and "keeps to version 1 of total" in reply.result.warnings[-1]
    moved = kiln.combine(review).replaced
    assert (moved.answer, moved.new_answer) == (
        "Total: value = 390; West: value = 290",
        "Total: value = 393; West: value = 292",
    )
    assert moved.signature[0] == "total moves from version 1 to 2."
    assert figures(kiln.run(review, sales)) == [393, 292, 1070]


def test_a_bad_report_is_refused_with_its_cause(kiln, review, sales):
    for name, parts, cause in [
        ("other", ["totl"], "Did you mean 'total'"),
        ("other", [review], "itself a report"),
        ("other", [], "1 to 50"),
        ("other", [{"tool": "total", "filter": "x"}], "filter"),
        ("other", [{"tool": "total", "arguments": {"colour": 1}}], "colour"),
        ("other", [{"tool": "rated", "tables": {"rates": "absent.csv"}}], "absent.csv"),
        ("total", ["total"], "would replace it"),
    ]:
        with pytest.raises(InputError, match=cause):
            kiln.combine(name, parts)
    with pytest.raises(InputError, match="keep their own arguments"):
        kiln.run(review, sales, {"column": "sales"})


def test_late_rows_are_told_once_and_only_to_those_who_may_know(kiln, sales, tmp_path):
    code = "SELECT month, region, sum(sales) AS sales FROM df GROUP BY ALL ORDER BY ALL"
    kiln.generate("Monthly", sales, name="monthly", code=code)
    kiln.combine("review", ["monthly"])
    assert kiln.run("review", sales).result.changes == []
    (open_folder := tmp_path / "open").mkdir()
    (later := open_folder / "sales.csv").write_text(
        ROWS + "2025-01,west,5\n2025-02,north,9\n2025-03,west,90\n"
    )
    assert kiln.run("review", later, guard=PathGuard(kiln.settings, open_folder).guard).result.changes == []
    (told,) = kiln.run("review", later).result.changes
    assert told.endswith("2025-01, west, sales: was 250, now 255; 2025-02, north, sales: was absent, now 9.")
    again = kiln.run("review", later, save_as="html").result
    assert again.changes == [] and "was 250, now 255" in Path(again.files[0].path).read_text()
    north = kiln.run("review", later, where="region = 'north'", save_as="html").result
    assert "was 250" not in Path(north.files[0].path).read_text()


@pytest.mark.parametrize(
    ("columns", "then", "now", "told"),
    [
        ("m store s", [["2025-01", 2, 9], ["2025-01", 1, 5]], [["2025-01", 1, 5], ["2025-01", 2, 9]], None),
        ("m store s", [["2025-01", 2, 9]], [["2025-01", 1, 5], ["2025-01", 2, 9]], "2025-01, store 1, s"),
        ("month s", [["January", 1]], [["January", 2]], None),
        ("year month s", [[2025, "May", 1]], [[2025, "May", 2], [2026, "May", 3]], "2025 May, s"),
        ("m s", [["2025-01", 1], ["Total", 1]], [["2025-01", 2], ["Total", 2]], "2025-01, s"),
        ("m latest s", [["2025-01", "2025-01-05", 1]], [["2025-01", "2025-01-09", 2]], "2025-01, s"),
        ("who first_order s", [["Al", "2025-01-05", 1]], [["Al", "2025-01-05", 2]], None),
        ("region 2025-01", [["west", 1]], [["west", 10**400]], "2025-01, west, value"),
    ],
)
def test_only_a_periods_own_figures_count_as_changed(columns, then, now, told):
    names = columns.split()
    runs = (_by_period(names, [dict(zip(names, row, strict=True)) for row in rows]) for rows in (then, now))
    assert [text.split(":")[0] for text in _differences(*runs)] == ([told] if told else [])


def test_parts_that_differ_in_their_lookup_table_are_not_compared(kiln, sales):
    Path("other.csv").write_text("region,rate\nnorth,5\nwest,7\n")
    code = "SELECT month, sum(sales * rate) FROM df JOIN rates USING (region) GROUP BY 1 ORDER BY 1"
    kiln.generate("Rated", sales, name="rated", code=code, tables={"rates": "rates.csv"})
    kiln.combine(
        "both", [{"tool": "rated", "tables": {"rates": name}} for name in ("rates.csv", "other.csv")]
    )
    assert [kiln.run("both", sales).result.changes for _ in range(2)] == [[], []]


def test_odd_figures_are_shown_as_they_are():
    column = Column("x", [1234567.891, 1.234e-5, 10**400, timedelta(hours=-1)])
    assert list(map(column.text, column.cells)) == ["1,234,567.89", "1.234e-05", str(10**400), "-1:00:00"]


def test_a_remembered_table_obeys_the_callers_roots(kiln, review, sales, tmp_path):
    (open_folder := tmp_path / "open").mkdir()
    (copy := open_folder / "sales.csv").write_text(ROWS)
    reply = kiln.run(review, copy, guard=PathGuard(kiln.settings, open_folder).guard)
    assert figures(reply) == [390, 290] and "outside the data roots" in reply.result.parts[-1].error

    paths = PathGuard(kiln.settings, tmp_path)
    Path("notes.yaml").write_text("region,rate\nnorth,2\n")
    with pytest.raises(InputError, match="not a table file"):
        kiln.combine("other", [{"tool": "rated", "tables": {"rates": "notes.yaml"}}], paths=paths)
    batch = kiln.prepare_batch(review, [str(copy)], None, paths=paths)
    batch = Batch.model_validate_json(batch.model_dump_json())
    (table,) = run_batch_job(batch, "job-1", kiln, lambda _: None, Cancel()).result.tables
    assert 1070 in table.rows[0]


def test_a_report_runs_in_a_batch_and_tests_itself(kiln, review, sales):
    Path("more.csv").write_text(ROWS.replace("250", "260"))
    kiln.run_many(review, [sales, "more.csv"], out="all.csv")
    assert pd.read_csv("all.csv").filter(like="value").values.tolist() == [[390, 290, 1070], [400, 300, 1100]]
    kiln.review(review, "right", data_path=sales)
    assert [found.outcome for found in kiln.test()] == ["passed"]
    Path("rates.csv").write_text("region,rate\nnorth,2\nwest,4\n")
    assert [found.outcome for found in kiln.test()] == ["input_changed"]


@pytest.mark.parametrize("as_folder", [False, True])
def test_an_export_takes_the_pinned_parts_along(
    kiln, sandbox, review, sales, tmp_path, share_results, as_folder
):
    kiln.generate("Total", sales, name="total", code="SELECT max(sales) FROM df")
    kiln.export_folder("shared") if as_folder else kiln.export_tools(review, "shared")
    assert not any(
        str(tmp_path) in file.read_text()
        for file in [Path("shared"), *Path("shared").glob("*/*")]
        if file.is_file()
    )
    share_results(tmp_path / "other")
    with Kiln(tmp_path / "other", sandbox=sandbox) as other:
        assert {one.status for one in other.import_tools("shared")} == {"imported"}
        if as_folder:
            other.run_many(review, [sales], out="all.csv")
            assert pd.read_csv("all.csv").filter(like="value").values.tolist() == [[390, 290, 1070]]
        assert figures(other.run(review, sales)) == [390, 290, 1070]
        assert {one.status for one in other.import_tools("shared")} == {"present"}


def test_an_exported_server_runs_a_report(kiln, review, sales):
    kiln.export_tools(review, "server.py", server=True)
    (tool,) = runpy.run_path("server.py")["TOOLS"]
    _, reply = asyncio.run(tool.call(kiln, {"data_path": "sales.csv"}, PathGuard(kiln.settings).inputs))
    assert list(reply["result"]["values"].values()) == [390, 290, 1070]


def test_a_saved_file_keeps_every_row_and_type_and_text_stays_text(kiln, tmp_path, home):
    texts = ["=1+1", "007", "<script>alert(1)</script>", "<r>x</r>", "https://example.org", "+4912", "a\nb"]
    frame = pd.DataFrame(
        {
            "text": texts * 300,
            "long_id": 12345678901234567,
            "amount": [1234.5, None, 0.25] * 700,
            "day": pd.Timestamp("2025-03-30"),
            "time": pd.Timestamp("2025-03-30 23:30", tz="Europe/Paris"),
            "span": pd.Timedelta(hours=30),
        }
    )
    code = "from decimal import Decimal\ndef run(df):\n    return df.assign(exact=Decimal('0.10'))"
    kiln.generate("All rows", frame, name="rows", code=code)
    saved = kiln.run("rows", frame, save_as=["csv", "parquet", "xlsx", "html"]).result.files
    as_csv, parquet, workbook, page = (file.path for file in saved)
    assert pd.read_csv(as_csv, dtype=str)["text"].tolist() == ["'=1+1", *texts[1:]] * 300
    first = pq.read_table(parquet).to_pylist()[0]
    assert first == frame.iloc[0].to_dict() | {"exact": Decimal("0.10")}
    rows = list(openpyxl.load_workbook(workbook).worksheets[0].iter_rows(values_only=True))[-2100:]
    assert [row[0] for row in rows] == texts * 300
    assert rows[0][1:7] == (
        "12345678901234567",
        1234.5,
        datetime(2025, 3, 30),
        datetime(2025, 3, 30, 23, 30),
        timedelta(hours=30),
        0.1,
    )
    tree = html.parse(page)
    assert tree.xpath("//script") == [] and "first 1,000 of 2,100 rows" in tree.getroot().text_content()

    Path(as_csv).write_text("mine")
    again = [kiln.run("rows", frame, save_as="csv").result.files[0].path for _ in range(2)]
    assert len({as_csv, *again}) == 3 and Path(as_csv).read_text() == "mine"
    with pytest.raises(InputError, match="earlier outputs"):
        kiln.describe(home / "exports" / "*.csv")


def test_a_column_of_mixed_types_is_saved_cell_by_cell(kiln, sales):
    code = "def run(df):\n    return df.iloc[0].to_frame('first')"
    kiln.generate("First row", sales, name="first", code=code)
    as_csv, workbook = kiln.run("first", sales, save_as="csv,xlsx").result.files
    assert "region,north\nsales,100\n" in Path(as_csv.path).read_text()
    rows = [row[:2] for row in openpyxl.load_workbook(workbook.path).active.iter_rows(values_only=True)]
    assert {("region", "north"), ("sales", 100)} <= set(rows)
