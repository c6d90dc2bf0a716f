import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolkiln.running.markdown import cut
from toolkiln.running.text import lean_text, reply_text
from toolkiln.tools.reply import Alternative, Reply
from toolkiln.tools.result import Caution, PartResult, Result, Step, Table
from toolkiln.tools.tool import Check, Evidence
from toolkiln.tools.tool import Testimony as Said

PATH = "/" + "long folder/" * 14 + "people.csv"
NAME = "n" * 64
URI = "toolkiln://results/" + "0" * 32
STEPS = [Step(text="Read 12 rows"), Step(text="Took the mean of bmi")]


def reply_of(result, status="promoted", arguments=None, again=None, **fields):
    arguments = arguments or {"region": "north"}
    usual = {
        "tool": {"name": NAME, "version": 1, "description": "Mean. " * 60, "input_schema": {}},
        "verification": "confirmed",
        "evidence": Evidence(data_path=PATH, arguments=arguments, detail="Two agreed."),
        "witnesses": [Said(kind="solution", language="sql", by="a model " * 10, agreed=True)],
        "checks": [Check(name="syntax", passed=True)],
        "code": "def run(df): ...",
        "data_path": PATH,
        "run_again": {"name": NAME, "data_path": PATH, "arguments": arguments, "version": 1} | (again or {}),
    }
    return Reply(status=status, result=result, arguments=arguments, **usual | fields)


def number(**fields):
    return Result(**{"summary": "The result is 26.5.", "values": {"value": 26.5}, "steps": STEPS} | fields)


def table_of(cell, width, height=200, name="result"):
    columns = [f"column {place}" for place in range(width)]
    return Table(name=name, columns=columns, rows=[[cell] * width] * height, total_rows=height, uri=URI)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (reply_of(number(steps=STEPS * 30, rows_read=12)), "Rows read: 12."),
        (reply_of(number(), arguments={"ids": list(range(500))}), "It takes `ids`."),
        (reply_of(number(), "reused", arguments={"region": "north" * 30}), "north" * 30),
        (reply_of(number(), "ok", again={"tables": {"b": PATH}, "where": "a or " * 200}), "used a filter"),
        (reply_of(number(), "ok", data_path="/other.csv"), "when checked. This run used another file."),
        (reply_of(number(), "ok", data_path=None), "on one table, not on each"),
        (reply_of(number(), approved={"at": "2026-01-01", "via": "cli", "note": "Good. " * 99}), "Approved"),
        (reply_of(number(), definitions=dict.fromkeys(["load", "net"], "it " * 99)), "force: load, net."),
        (reply_of(number(), edits=["Added the import of numpy."]), "Added the import of numpy."),
        (reply_of(number(), edits=["Added the import of numpy."] * 30), "The code was edited."),
        (reply_of(number(summary="Half are above 26.5.")), "Half are above"),
    ],
)
def test_one_number_fits_whatever_comes_with_it(reply, said):
    text = lean_text(reply, 50)
    assert len(text) <= 500
    assert all(part in text for part in (said, "value: 26.5", "**confirmed**", NAME, "`run_tool`"))


def test_the_exact_call_is_given_where_it_fits():
    assert '"data_path":"/a.csv"' in lean_text(
        reply_of(number(), again={"data_path": "/a.csv"}, witnesses=[]), 50
    )


@pytest.mark.parametrize("tables", [[], [table_of(1.5, 3)]], ids=["number", "table"])
def test_nothing_against_an_answer_is_dropped_and_it_does_not_crowd_out_the_rest(tables):
    doubts = [f"Doubt {place} " + "is long " * 80 + "and ends." for place in range(7)]
    cautions = [Caution(kind="tie", text=doubts[0]), Caution(kind="changed", text=doubts[1])]
    reply = reply_of(
        number(tables=tables, cautions=cautions, warnings=[doubts[2]]),
        verification="unconfirmed",
        evidence=Evidence(detail=doubts[3]),
        checks=[Check(name="filter", passed=False, detail=doubts[4])],
        alternatives=[Alternative(summary=doubts[5], code=doubts[6])],
        witnesses=[Said(kind="expected", by="caller", agreed=False)],
    )
    text = lean_text(reply, 50)
    assert all(part in text for part in (*doubts, "did not agree", "def run(df)", "Steps: Read 12 rows"))
    assert text.count("| 1.5 | 1.5 | 1.5 |") == 50 * len(tables)


@settings(deadline=None, max_examples=60)
@given(
    cell=st.sampled_from(
        [1234567.125, 10**200, "word " * 200, "|*" * 500, "12345," * 160, [1.25] * 99, None]
    ),
    width=st.integers(1, 100),
    height=st.integers(1, 200),
    steps=st.integers(0, 80),
    count=st.integers(1, 3),
)
def test_any_table_fits_and_says_what_is_left_out(cell, width, height, steps, count):
    table = table_of(cell, width, height).model_copy(update={"path": PATH if count == 1 else None})
    text = lean_text(
        reply_of(Result(summary="a = 1, " * 200, tables=[table] * count, steps=STEPS * steps)), 50
    )
    assert len(text) <= 3000
    for shown in text.split("Table `result`")[1:]:
        head, _, *rows = re.findall(r"^\| (.*) \|$", shown, re.MULTILINE)
        columns = head.count("column ")
        assert rows and f"{height} row" in shown and URI in shown
        assert (
            (f"the first {len(rows)} shown" in shown)
            == (f"OFFSET {len(rows)}" in shown)
            == (len(rows) < height)
        )
        assert (f"Columns left out: `column {columns}`" in shown) == (columns < width)
        assert ("what was cut" in shown) == ("more characters" in "".join(rows) or columns < width)


@pytest.mark.parametrize(
    "text", [str(10**200), "123456," * 40 + "123456", "-1.25e-07 " * 40, "id=123456789" * 20]
)
def test_a_cut_leaves_no_half_of_a_number(text):
    numbers = r"-?\d[\d.e-]*"
    for limit in range(1, 100):
        kept, _, note = cut(text, limit).partition("…")
        assert set(re.findall(numbers, kept)) <= set(re.findall(numbers, text)) and "more characters" in note


def test_a_small_table_is_whole_beside_a_large_one():
    text = lean_text(reply_of(Result(tables=[table_of(1.5, 20), table_of(2.5, 2, 30, "small")])), 50)
    assert len(text) <= 3000 and text.count("| 2.5 | 2.5 |") == 30


def test_each_part_of_a_report_has_room():
    parts = [PartResult(title=f"Part {at}", tool="t", version=1, tables=[at], steps=STEPS) for at in range(8)]
    text = lean_text(reply_of(Result(parts=parts, tables=[table_of(1234.5, 8)] * 8), "ok"), 50)
    assert len(text) <= 500 + 8 * 1500
    assert all("Steps:" in part and part.count("\n| 1234.5") >= 10 for part in text.split("### ")[1:])


def test_the_full_text_keeps_every_row_and_names_no_tool_that_its_reader_may_lack():
    text = reply_text(Reply(status="ok", result=Result(tables=[table_of(1.5, 2)])))
    assert text.count("| 1.5 | 1.5 |") == 200 and "run_code" not in text
