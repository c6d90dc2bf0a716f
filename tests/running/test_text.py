import json
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from toolkiln.running.text import reply_text, result_text
from toolkiln.tools.reply import Alternative, Reply
from toolkiln.tools.result import Plot, Result, Table
from toolkiln.tools.tool import Check, Evidence

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
FAILED = Check(name="filter", passed=False, detail="Nothing filters on smoker.")


def test_a_generation_says_everything_in_text():
    again = {"name": "mean_age", "data_path": "/data/b.csv", "arguments": {"value": "age"}}
    text = reply_text(
        Reply(
            status="promoted",
            tool={"name": "mean_age", "version": 2, "description": "Mean.", "input_schema": {}},
            verification="confirmed",
            evidence=Evidence(data_path="/data/a.csv", arguments={"value": "bmi"}, detail="Two agreed."),
            checks=[Check(name="syntax", passed=True), FAILED],
            result=Result(
                summary="It is 42.8.",
                values={"mean_age": 42.833333333333336},
                warnings=["First.", "Second."],
                plots=[Plot(path="/out/p_1.png")],
                stdout="hello",
                rows_read=1200,
            ),
            data_path="/data/b.csv",
            arguments={"value": "age"},
            run_again=again,
            code="def run(df): ...",
            alternatives=[Alternative(summary="It is 40.", code="def other(): ...")],
        )
    )
    assert text.startswith("It is 42.8.")
    for part in (
        "mean_age: 42.8333333333",
        '**confirmed** (independent evidence agreed). Earned on `/data/a.csv` with `{"value": "bmi"}`',
        "This run used another file and other arguments.",
        *("Rows read: 1200", "- First.\n- Second.", "/out/p_1.png", "hello", FAILED.detail, "passed: syntax"),
        *("It is 40.", "def other", "def run(df)", "`mean_age` (version 2)"),
    ):
        assert part in text
    assert json.loads(re.search(r"`run_tool` with:\s+```json\n(.*)\n", text)[1]) == again


def test_a_running_job_gives_its_stage_provisional_answer_and_next_call():
    text = reply_text(Reply(status="running", job_id="j1", stage="confirm", result=Result(values={"n": 12})))
    for part in ("stage: confirm", '`get_job` with `{"job_id": "j1"}`', "Provisional", "n: 12"):
        assert part in text


def test_a_rejection_and_a_cancellation_say_that_nothing_was_saved():
    rejected = Reply(status="rejected", reason="No such column.", checks=[FAILED], record_path="/r.json")
    for part in ("rejected", "no tool was saved", "No such column.", FAILED.detail, "/r.json"):
        assert part in reply_text(rejected)
    assert "`j1` was cancelled" in reply_text(Reply(status="cancelled", job_id="j1"))


def test_a_reused_tool_says_which_arguments_it_ran_with():
    tool = {"name": "mean_age", "version": 1, "description": "Mean age.", "input_schema": {}}
    assert 'ran with `{"value": "bmi"}`' in reply_text(
        Reply(status="reused", tool=tool, arguments={"value": "bmi"})
    )


def test_a_reason_keeps_names_as_code_and_nothing_else_as_markup():
    text = reply_text(Reply(status="rejected", reason="`run(df)` lacks `<b>` and *a*"))
    assert "<code>run(df)</code> lacks `&lt;b&gt;` and *a*" in MARKDOWN.render(text)


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0.1 + 0.2, "0.3"),
        (3.2e-300, "3.2e-300"),
        (1000000000000.4, "1000000000000.4"),
        (12345678.91, "12345678.91"),
        (2**63 + 1, "9223372036854775809"),
        (None, "null"),
    ],
)
def test_numbers_keep_their_digits(value, shown):
    assert result_text(Result(values={"v": value})) == f"- v: {shown}"


def test_what_is_left_out_is_counted():
    table = Table(name="t", columns=["a"], rows=[["x" * 400]] * 200, total_rows=5000, path="/t.csv")
    values = {"long": list(range(5000))} | {f"v{n}": n for n in range(5000)}
    text = result_text(Result(values=values, tables=[table], warnings=["Kept."]))
    assert len(text) < 40_000 and "Kept." in text
    assert f"5,000 rows (the first {text.count('x' * 400)} shown; all are in `/t.csv`)" in text
    assert f"{5000 - text.count('- v'):,} more values" in text and "more characters" in text


def rendered(text):
    """The kinds of markup that a renderer finds, and the text it shows."""
    summary = Result(
        summary=text,
        values={text: text},
        warnings=[text],
        stdout=text,
        tables=[Table(name=text, columns=[text], rows=[[text]], total_rows=1)],
    )
    tokens = MARKDOWN.parse(result_text(summary))
    flat = [part for token in tokens for part in token.children or [token]]
    return [t.type for t in flat if t.type != "text"], [t.content for t in flat if t.type == "text"]


PIECES = [*"\\`*_[]()<>|~&#!-+=.:; \na1", "```", "<b>", "&amp;", "![a](b)", "1. ", "\x1b[2J", "\u202e", "---"]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join).filter(str.strip))
@example("![x](http://example.invalid/x.png)")
@example("```\n# Heading")
@example("__init__ *a* ~~b~~ | c")
@example("1. first")
@example("- - -")
@example("<1@example.invalid>")
def test_users_text_stays_text(text):
    markup, shown = rendered(text)
    assert markup == rendered("plain")[0]
    assert not re.search("[\x1b\u202e]", "".join(shown))
    if text.isprintable():
        assert shown[0] == text.strip()
