import io
import shlex

import pytest
from rich.cells import cell_len
from rich.console import Console

from toolkiln.cli.grids import Grid, cell_text
from toolkiln.cli.replies import print_reply, run_command
from toolkiln.cli.terminal import live_status
from toolkiln.tools.reply import Reply
from toolkiln.tools.result import Result, Table

AWKWARD = "[/bold] [red]x :smile: \x1b[2J\x9b\r\u202e"
AS_SHOWN = "[/bold] [red]x :smile: \\x1b[2J\\x9b\\r\\u202e"


def test_text_is_never_markup_or_an_escape(capsys):
    table = Table(name=AWKWARD, columns=[AWKWARD], rows=[[AWKWARD]], total_rows=1)
    result = Result(
        summary=AWKWARD, values={AWKWARD: AWKWARD}, tables=[table], warnings=[AWKWARD], stdout=AWKWARD
    )
    print_reply(Reply(status="rejected", reason=AWKWARD, code=f"# {AWKWARD}", result=result), with_code=True)
    with live_status() as say:
        say(AWKWARD)
    captured = capsys.readouterr()
    assert (captured.out.count(AS_SHOWN), captured.err.count(AS_SHOWN)) == (9, 2)


def test_a_wide_table_loses_no_digit_in_a_narrow_terminal():
    numbers = [1234567.25 + index for index in range(12)]
    screen = Console(file=io.StringIO(), width=50)
    screen.print(Grid(["地域", *(f"measure_{index}" for index in range(12))], [["北", *numbers]]))
    text = screen.file.getvalue()
    assert [float(word) for word in text.split() if word[0].isdigit()] == numbers
    assert text.count("地域") == text.count("北") > 1
    assert max(map(cell_len, text.splitlines())) <= 50


def test_a_continued_table_still_tells_its_rows_apart():
    screen = Console(file=io.StringIO(), width=30)
    screen.print(
        Grid(["one", "other", "difference", "significant"], [["a", "b", 1, True], ["a", "c", 2, False]])
    )
    assert screen.file.getvalue().splitlines()[-1].split() == ["a", "c", "False"]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (32.204207968, "32.2042"),
        (3.3195e-36, "3.3195e-36"),
        (123456789.0, "123456789"),
        (0.99999996, "0.99999996"),
        (2.0, "2"),
        (10**20, "100000000000000000000"),
        (["a, b", 0.123456789, None], '["a, b", 0.123457, null]'),
    ],
)
def test_numbers_are_short_but_never_misleading(value, text):
    assert cell_text(value) == text


def test_a_cut_table_says_where_the_rest_is(capsys):
    table = Table(name="t", columns=["n"], rows=[[n] for n in range(80)], total_rows=5000, path="/all.csv")
    print_reply(Reply(status="ok", result=Result(tables=[table])))
    assert "The first 50 of 5,000 rows. All are in /all.csv" in capsys.readouterr().out


def test_the_command_that_runs_it_again_survives_a_shell():
    call = {
        "name": "t",
        "data_path": "/it's here.csv",
        "arguments": {"who": "$(x) y", "by": ["a", "b"], "n": None},
    }
    assert shlex.split(run_command(call))[3:] == [
        *("/it's here.csv", "--arg", "who=$(x) y", "--arg", 'by=["a", "b"]')
    ]
