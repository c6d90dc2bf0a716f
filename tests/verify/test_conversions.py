"""Code that converts text must not lose the cells that it cannot read."""

import pytest

from tests.support.in_process import sandbox as sandbox
from tests.verify.test_checks import tool

CHECK = "conversions keep the values"


@pytest.fixture
def calls(tmp_path):
    path = tmp_path / "calls.csv"
    rows = ["0:01:00,12,3", "0:02:00,about 15,refused", "90,9,refused", "0:03:00,10 or so,5"]
    path.write_text("\n".join(["avg. wait,guess,rating", *rows]) + "\n")
    return path


def mean_of(column):
    return tool(f"return pd.to_numeric(df[{column!r}], errors='coerce').mean()")


def failed(reply):
    return {check.name: check.detail for check in reply.checks if not check.passed}


@pytest.mark.parametrize(
    ("column", "said"),
    [("guess", "2 values of 'guess', such as 'about 15'"), ("avg. wait", "Use pd.to_timedelta")],
)
def test_dropped_figures_are_a_doubt(kiln, calls, column, said):
    reply = kiln.generate(f"Mean {column}", calls, code=mean_of(column))
    assert said in failed(reply)[CHECK]


@pytest.mark.parametrize(
    ("question", "column"), [("Mean rating", "rating"), ("Mean guess, skipping non-numeric ones", "guess")]
)
def test_dropped_words_and_expected_losses_only_warn(kiln, calls, question, column):
    reply = kiln.generate(question, calls, code=mean_of(column))
    assert failed(reply) == {}
    assert any("could not read 2 values" in warning for warning in reply.result.warnings)


def test_a_conversion_that_loses_nothing_is_silent(kiln, people):
    reply = kiln.generate("Mean age", people, code=mean_of("age"))
    assert (failed(reply), reply.result.warnings) == ({}, [])


def test_an_abbreviation_without_its_stop_is_pointed_to_its_column(kiln, calls):
    reply = kiln.generate("Count distinct avg. wait", calls, code=tool("return df['avg_wait'].nunique()"))
    assert "if that is the column meant" in failed(reply)["columns exist"]
