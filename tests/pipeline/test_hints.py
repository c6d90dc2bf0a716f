import json
from pathlib import Path

import pytest

from tests.pipeline.test_checks import tool
from tests.question.test_reading import column
from toolkiln.pipeline.hints import likely_column
from toolkiln.question import read_question
from toolkiln.tools.data import Profile


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("monthly_ticket_revneue", "monthly_ticket_revenue"),
        ("monthly_ticket_rev", "monthly_ticket_revenue"),
        ("monthlyticketrevenue", "monthly_ticket_revenue"),
        ("monthly_ticket_refunds", None),
        ("weekly_ticket_revenue", None),
    ],
)
def test_a_slip_is_told_from_another_thing(written, meant):
    reading = read_question("Total", {"df": Profile(rows=9, columns=[column("monthly_ticket_revenue")])})
    assert likely_column(written, reading) == meant


def test_a_name_that_a_kit_result_lacks_is_not_blamed_on_the_table(kiln, people):
    code = tool("return kit.correlation(df, 'age', 'bmi')['strength']")
    reason = kiln.generate("Correlation of age and bmi", people, code=code).reason
    assert "It has: r" in reason
    assert "no column" not in reason


def test_a_model_that_ignores_a_hint_gets_fresh_starts_from_then_on(kiln, ollama, people):
    failing = [tool(f"return df['age'].{slip}()") for slip in ("avg", "avg", "average")]
    ollama.script(*failing, tool("return df['age'].mean()"))
    record = json.loads(Path(kiln.generate("Mean age", people).record_path).read_text())
    assert [one["purpose"] for one in record["attempts"]][:4] == ["first", "hinted", "fresh", "fresh"]
