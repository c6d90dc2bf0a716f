import json
from pathlib import Path

import pytest

from tests.support.in_process import sandbox as sandbox
from tests.verify.test_checks import tool
from toolkiln.verify.hints import likely_column


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("monthly_ticket_revneue", "monthly_ticket_revenue"),
        ("monthly_ticket_rev", "monthly_ticket_revenue"),
        ("monthlyticketrevenue", "monthly_ticket_revenue"),
        ("monthly_ticket_refunds", None),
        ("monthly_ticket_revenue_2", None),
    ],
)
def test_a_misspelling_is_told_from_another_thing(written, meant):
    assert likely_column(written, ["monthly_ticket_revenue"]) == meant


def test_a_name_that_a_kit_result_lacks_is_not_blamed_on_the_table(kiln, people):
    code = tool("return kit.correlation(df, 'age', 'bmi')['strength']")
    reason = kiln.generate("Correlation of age and bmi", people, code=code).reason
    assert "It has: r" in reason
    assert "no column" not in reason


def test_a_model_that_ignores_a_hint_gets_fresh_starts_from_then_on(kiln, ollama, people):
    failing = [tool(f"return df['age'].{method}()") for method in ("avg", "avg", "average")]
    ollama.script(*failing, tool("return df['age'].mean()"))
    record = json.loads(Path(kiln.generate("Mean age", people).record_path).read_text())
    assert [one["purpose"] for one in record["attempts"]][:4] == ["first", "hinted", "fresh", "fresh"]


@pytest.fixture
def parcels(tmp_path):
    path = tmp_path / "parcels.csv"
    rows = ["air,red,1,2,5", "air,,2,4,6", "sea,red,3,,7", "sea,blue,4,8,9", "sea,blue,10,20,13"]
    path.write_text("\n".join(["route,label,weight,fee,draw", *rows]) + "\n")
    return path


def test_a_column_with_another_number_is_never_offered_in_place_of_an_absent_one(kiln, ollama, tmp_path):
    path = tmp_path / "years.csv"
    path.write_text("shop,sales_2023\na,1\nb,2\n")
    ollama.script(tool("return df['sales_2024'].mean()"))
    assert kiln.generate("Mean sales_2024", path).status == "rejected"
    assert not any('Use "sales_2023"' in str(request["messages"]) for request in ollama.requests)


def test_a_verdict_from_an_undefined_statistic_is_not_confirmed(kiln, parcels):
    code = tool("p = stats.shapiro(df['fee']).pvalue\nreturn {'p_value': p, 'normal': p > 0.05}")
    reply = kiln.generate("Is fee normal?", parcels, code=code, expected=False)
    assert reply.verification == "unconfirmed"
    assert [check.name for check in reply.checks if not check.passed] == ["statistics are defined"]


def test_a_row_that_is_looked_up_keeps_its_gap(kiln, ollama, parcels):
    ollama.script(tool("return df[df['weight'] == 3].iloc[0][['route', 'fee']].to_dict()"))
    assert kiln.generate("Route and fee for weight 3", parcels).result.values == {"route": "sea", "fee": None}
