import pytest

from tests.support.in_process import sandbox as sandbox
from toolkiln import Kiln


def returning(expression):
    return f"def run(df):\n    return {expression}"


MEAN = returning("df['age'].mean()")


def test_a_majority_overrules_the_first_solution(kiln, ollama, people):
    ollama.script(returning("df['age'].iloc[1:].mean()"), MEAN)
    reply = kiln.generate("Mean age", people)
    assert reply.verification == "confirmed"
    assert reply.result.values["value"] == pytest.approx(514 / 12)
    assert kiln.run(reply.tool.name, people).result.values == reply.result.values


def test_without_a_majority_every_answer_is_shown_and_none_is_reused(kiln, ollama, people):
    ollama.script(MEAN, returning("df['age'].iloc[1:].mean()"), returning("df['age'].iloc[2:].mean()"), MEAN)
    reply = kiln.generate("Mean age", people)
    assert reply.verification == "unconfirmed"
    assert len(reply.alternatives) == 2
    assert kiln.generate("Mean age", people).status == "promoted"


def test_agreement_by_luck_fails_on_the_perturbed_copy(kiln, ollama, people):
    ollama.script(returning("df['charges'].iloc[8]"), returning("df['charges'].max()"))
    reply = kiln.generate("Highest charges", people)
    assert ".max()" in reply.code
    assert len(ollama.code_requests) == 3


def test_confirmation_can_be_switched_off(sandbox, ollama, people, monkeypatch):
    monkeypatch.setenv("TOOLKILN_VALIDATION__CONFIRM", "false")
    ollama.script(MEAN)
    with Kiln(sandbox=sandbox) as kiln:
        assert kiln.generate("Mean age", people).verification == "unconfirmed"
    assert len(ollama.code_requests) == 1


def test_expected_confirms_or_rejects_supplied_code(kiln, people):
    assert kiln.generate("Mean age", people, code=MEAN, expected=50).status == "rejected"
    assert kiln.generate("Mean age", people, code=MEAN).verification == "unconfirmed"
    assert kiln.generate("Mean age", people, code=MEAN, expected=42.83).verification == "confirmed"


def test_expected_does_not_outweigh_a_failed_check(kiln, people):
    noisy = returning("df['age'].mean() + np.random.rand() / 1000")
    assert kiln.generate("Mean age", people, code=noisy, expected=42.83).verification == "unconfirmed"


def test_the_model_is_never_told_the_expected_answer(kiln, ollama, people):
    ollama.script(returning("df['age'].iloc[1:].mean()"), MEAN)
    assert kiln.generate("Mean age", people, expected=42.833).verification == "confirmed"
    assert "42.83" not in str(ollama.requests)


SAME_ANSWER = [
    ("Mean age", "df.age.mean()", "{'mean_age': df.age.mean(), 'n': len(df)}"),
    ("How many people are there?", "len(df)", "df['name'].nunique()"),
    ("Age of Ada", "df.loc[df['name'] == 'Ada', 'age'].item()", "df.set_index('name').age['Ada']"),
    (
        "Who has the highest age?",
        "df.set_index('name').age.idxmax()",
        "df[df.age == df.age.max()][['name', 'age', 'bmi']]",
    ),
    (
        "Which region has the highest mean bmi?",
        "df.groupby('region').bmi.mean().idxmax()",
        "{'region': (m := df.groupby('region').bmi.mean()).idxmax(), 'mean': m.max()}",
    ),
    (
        "Count by region and smoker",
        "pd.crosstab(df.region, df.smoker)",
        "df.groupby(['smoker', 'region']).size()",
    ),
]


@pytest.mark.parametrize(("question", "first", "second"), SAME_ANSWER)
def test_a_second_solution_of_another_shape_confirms(kiln, ollama, people, question, first, second):
    ollama.script(returning(first), returning(second))
    assert kiln.generate(question, people).verification == "confirmed"
    assert len(ollama.code_requests) == 2


def test_a_month_agrees_with_its_last_day(kiln, ollama, orders):
    by_period = "df.groupby(df.date.dt.to_period('Q').dt.asfreq('M')).value.sum()"
    ollama.script(returning(by_period), returning("df.resample('QE', on='date').value.sum()"))
    assert kiln.generate("Total value by quarter", orders).verification == "confirmed"
    assert len(ollama.code_requests) == 2


def test_a_look_up_agrees_with_a_join(kiln, ollama, people, tmp_path):
    zones = tmp_path / "zones.csv"
    zones.write_text("region,tax\nnorth,1\nsouth,2\neast,4\n")
    look_up = "df.region.map(zones.set_index('region').tax).sum()"
    ollama.script(returning("df.merge(zones).tax.sum()"), returning(look_up))
    assert (
        kiln.generate("Total tax, joined on region", people, tables={"zones": zones}).verification
        == "confirmed"
    )
    assert len(ollama.code_requests) == 2


def test_a_bare_chart_costs_no_second_solution(kiln, ollama, people):
    ollama.script(returning("df.bmi.plot.hist()"))
    reply = kiln.generate("Histogram of bmi", people)
    assert (reply.verification, reply.alternatives, len(ollama.code_requests)) == ("unconfirmed", [], 1)


@pytest.mark.parametrize(
    ("question", "expression", "label"),
    [
        ("How many have an age under 50?", "len(df['age'].where(df['age'] < 50))", "unconfirmed"),
        ("How many distinct names?", "df['name'].nunique()", "confirmed"),
    ],
)
def test_a_filter_that_keeps_every_row_is_not_confirmed(kiln, ollama, people, question, expression, label):
    ollama.script(returning(expression))
    reply = kiln.generate(question, people)
    assert (reply.result.values, reply.verification) == ({"value": 12}, label)
