import pytest

from toolkiln import Kiln
from toolkiln.question import read_question
from toolkiln.tools.result import Result, Table
from toolkiln.verify.agreement import agree
from toolkiln.verify.expected import contains


def returning(expression):
    return f"def run(df):\n    return {expression}"


MEAN = returning("df['age'].mean()")


def test_the_second_solution_sees_other_examples_and_not_the_first(kiln, ollama, people):
    ollama.script(MEAN, returning("df['age'].sum() / len(df)"))
    assert kiln.generate("Mean age", people).verification == "confirmed"
    first, second = ({m["content"] for m in request["messages"][1:-1]} for request in ollama.code_requests)
    assert first and second and not first & second
    assert MEAN not in second


def test_a_majority_overrules_the_first_solution(kiln, ollama, people):
    ollama.script(returning("df['age'].iloc[1:].mean()"), MEAN)
    reply = kiln.generate("Mean age", people)
    assert reply.verification == "confirmed"
    assert reply.result.values["value"] == pytest.approx(514 / 12)
    assert kiln.run(reply.tool.name, people).result.values == reply.result.values


def test_solutions_that_saw_no_example_of_the_method_cannot_outvote_one_that_did(kiln, ollama, people):
    # The cookbook has two examples of it. The second goes to a try that fails.
    wrong = returning("np.log(df['bmi']).mean()")
    ollama.script(returning("stats.gmean(df['bmi'])"), "No idea.", wrong)
    reply = kiln.generate("Geometric mean of bmi", people)
    assert reply.verification == "unconfirmed"
    assert "gmean" in reply.code
    assert reply.alternatives


def test_every_fresh_start_has_an_example_of_the_method(kiln, ollama, people):
    ollama.script(*(returning(f"stats.gmean(df['bmi'], bad={number})") for number in range(6)))
    assert kiln.generate("Geometric mean of bmi", people).status == "rejected"
    shown = [" ".join(m["content"] for m in request["messages"][1:5]) for request in ollama.code_requests]
    assert len(shown) == 6
    assert all("gmean(x)" in text or "np.exp" in text for text in shown)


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


def test_a_rate_agrees_with_the_same_rate_in_percent(kiln, ollama, people):
    rate = "(df['smoker'] == 'yes').mean()"
    ollama.script(returning(rate), returning(f"{rate} * 100"))
    reply = kiln.generate("What is the smoker rate?", people)
    assert (reply.verification, reply.result.values) == ("confirmed", {"value": pytest.approx(1 / 3)})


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
    assert (
        kiln.generate("Mean age by region", people, code=MEAN, expected=42.83).verification == "unconfirmed"
    )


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


def values(**named):
    return Result(values=named)


def table(*rows):
    return Result(tables=[Table(name="t", columns=["a", "b"], rows=list(rows), total_rows=len(rows))])


@pytest.mark.parametrize(
    ("left", "right", "same"),
    [
        (values(value=1.23456), values(mean=1.23), True),
        (values(value=0.004), values(value=0.0), False),
        (values(value=1), values(value=True), False),
        (values(value=0.5), values(value=50.0), False),
        (values(a=1, b=2), values(a=2, b=1), False),
        (values(a=1, b=2), values(a=1), False),
        (values(value="x"), table(["x", 5]), True),
        (values(value="x"), table(["x", 5], ["y", 3]), False),
        (values(x=5, y=3), table(["y", 3], ["x", 5]), True),
        (values(x=3, y=5), table(["y", 3], ["x", 5]), False),
        (table(["x", 5], ["y", 3]), table(["x", 3], ["y", 5]), False),
        (values(**{"by.x": 3, "by.y": 5}), table(["y", 3], ["x", 5]), False),
        (table(["x", 5], ["y", 3]), table([3, "y"], [5, "x"]), True),
        (
            table([1, 2]),
            Result(tables=[Table(name="t", columns=["b", "a"], rows=[[1, 2]], total_rows=1)]),
            False,
        ),
        (table(["2024-03", 5]), table(["2024-03-15", 5]), False),
        (values(value="x"), values(best="y", mean=5.0), False),
        (values(value=0.05), values(p_value=0.01, alpha=0.05), False),
        (values(value=10**400), values(value=1.5), False),
        (values(value=[]), values(value=[]), True),
        (values(value=0.3), values(r=0.3, p_value=0.01, n=12), True),
        (values(value=12), values(r=0.3, p_value=0.01, n=12), False),
        (values(statistic=-2.0, pvalue=0.04), values(statistic=2.0, p_value=0.04, n=9), True),
        (values(statistic=2.0, p_value=0.04, n=9), values(statistic=2.1, p_value=0.03, n=9), False),
    ],
)
def test_agreement(left, right, same):
    assert agree(left, right) == agree(right, left) == same


@pytest.mark.parametrize(
    ("result", "expected", "held"),
    [
        (values(value=32.2042), 32.2, True),
        (values(value=32.2042), "32.20", True),
        (values(value=32.2042), 32, False),
        (values(value=32.2042), 32.21, False),
        (values(value=32.24), "32.20", False),
        (values(value=32.04), 32.0, True),
        (values(value=12345680.0), 12345678.9, False),
        (values(value=1234.52), "$1,234.5", True),
        (values(value=True), "yes", True),
        (values(value=1.5), 10**400, False),
        (values(value=1.5), "[" * 5000, False),
        (values(**{"by.x": 3, "by.y": 5}), {"x": 5}, False),
        (values(value=0.049), 0.1, False),
        (values(value=1), True, False),
        (values(value="North"), "north", True),
        (values(north=5), "north", True),
        (values(value="northeast"), "north", False),
        (table(["x", 5], ["y", 3]), {"x": 5, "y": 3}, True),
        (table(["x", 5], ["y", 3]), {"x": 3}, False),
        (table(["x", 5], ["y", 3]), "[3, 5]", True),
        (values(value=[3]), [3, 3], False),
    ],
)
def test_contains(result, expected, held):
    assert contains(result, expected, read_question("", {})) == held


def test_two_solutions_that_overlook_a_column_do_not_outvote_one_that_uses_it(kiln, ollama, people):
    ollama.script(returning("df.loc[df['bmi'].idxmin(), 'age']"), returning("df['age'].min()"))
    reply = kiln.generate("What is the age of the one with the lowest body mass index?", people)
    assert (reply.result.values, reply.verification) == ({"value": 26}, "unconfirmed")
    assert reply.alternatives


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
