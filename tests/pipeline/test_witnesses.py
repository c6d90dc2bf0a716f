"""Who is asked for a second solution, and which agreements earn `confirmed`."""

import pytest

from tests.support.in_process import sandbox as sandbox
from tests.support.scripted_ollama import Dies, FakeModel, Likely
from toolkiln import Kiln
from toolkiln.pipeline.generation import Attempt

CODER, CHECKER = "smollm3:3b", "granite3.3:2b"
SQL = "SELECT avg(age) FROM df"
PANDAS = "def run(df):\n    return df['age'].mean()"
WRONG_SQL = "SELECT median(age) FROM df"
WRONG_PANDAS = "def run(df):\n    return df['age'].median()"
MEAN = pytest.approx(514 / 12)


def unsure(code):
    return Likely(code, doubts={"age": 0.3})


@pytest.fixture
def ask(kiln, ollama, people):
    def asking(coder, checker=None, question="Mean age", model=CODER, **options):
        ollama.models = [
            FakeModel(name, name.partition(":")[2]) for name in [model, CHECKER][: 1 + bool(checker)]
        ]
        ollama.script(*coder)
        if checker:
            ollama.script(*checker, model=CHECKER)
        return kiln.generate(question, people, **options)

    return asking


def heard(reply):
    return [(one.by, one.language, one.agreed) for one in reply.witnesses]


def test_another_family_is_asked_in_the_other_language_without_sight_of_the_first(ask, ollama):
    reply = ask([SQL], [PANDAS])
    first, second = ollama.code_requests
    assert (first["model"], first["messages"][-1]["content"][-7:]) == (CODER, "In SQL.")
    assert (second["model"], second["messages"][-1]["content"][-10:]) == (CHECKER, "In Python.")
    assert SQL not in str(second)
    assert reply.verification == "confirmed"


def test_of_two_that_agree_the_one_whose_columns_can_vary_is_kept(ask, kiln, people):
    reply = ask([SQL], [PANDAS])
    assert heard(reply) == [(CODER, "sql", True)]
    later = kiln.run(reply.tool.name, people, {"column": "charges"})
    assert later.result.values == {"value": pytest.approx(5746)}
    assert heard(later) == heard(reply)


def test_a_query_that_says_more_is_kept(ask):
    top = "SELECT region, avg(bmi) AS bmi FROM df GROUP BY 1 ORDER BY 2 DESC LIMIT 1"
    name = "def run(df):\n    return df.groupby('region').bmi.mean().idxmax()"
    reply = ask([top], [name], "Which region has the highest mean bmi?")
    assert reply.result.tables[0].rows == [["north", pytest.approx(27.4)]]
    assert heard(reply) == [(CHECKER, "pandas", True)]


@pytest.mark.parametrize(
    ("coder", "checker", "label"),
    [
        ([unsure(SQL)], [PANDAS], "confirmed"),
        ([unsure(SQL), unsure(PANDAS)], [unsure(PANDAS), unsure(SQL)], "unconfirmed"),
        ([SQL, PANDAS], None, "confirmed"),
        ([SQL, unsure(PANDAS)], None, "unconfirmed"),
        ([unsure("Here: SELECT avg(age)\nFROM df"), PANDAS], None, "unconfirmed"),
        ([PANDAS, "def run(df):\n    return df.age.sum() / len(df)"], None, "unconfirmed"),
        ([SQL, PANDAS], [WRONG_PANDAS, WRONG_SQL], "unconfirmed"),
        ([SQL, Likely(f"{PANDAS}\n\nNote: perhaps.", doubts={"perhaps": 0.1})], None, "confirmed"),
    ],
)
def test_what_small_models_must_show(ask, coder, checker, label):
    reply = ask(coder, checker)
    assert (reply.result.values, reply.verification) == ({"value": MEAN}, label)


@pytest.mark.parametrize(
    ("model", "second", "label"),
    [(CODER, SQL, "unconfirmed"), ("qwen3:32b", SQL, "confirmed"), ("qwen3:32b", PANDAS, "unconfirmed")],
)
def test_without_probabilities_only_a_larger_model_by_two_routes_confirms_itself(
    ask, ollama, model, second, label
):
    ollama.probability = None
    assert ask([PANDAS, second], model=model).verification == label


def test_two_families_outvote_a_doubted_first_solution(ask):
    reply = ask([unsure(WRONG_SQL), PANDAS], [PANDAS])
    assert (reply.result.values, reply.verification) == ({"value": MEAN}, "confirmed")
    assert heard(reply) == [(CODER, "sql", False), (CODER, "pandas", True)]


def test_a_majority_may_leave_out_a_column_that_the_first_solution_used(ask):
    split = "SELECT region, avg(age) FROM df GROUP BY 1"
    reply = ask([split, PANDAS], [PANDAS, SQL], "Mean age, whatever the region")
    assert reply.result.values == {"value": MEAN}


def test_a_doubted_query_gives_way_but_its_answer_is_shown(ask):
    reply = ask([unsure(WRONG_SQL), PANDAS])
    assert (reply.result.values, reply.verification) == ({"value": MEAN}, "unconfirmed")
    assert "42.5" in reply.alternatives[0].summary


def test_a_doubted_query_that_fails_is_written_afresh_in_python(ask, ollama):
    ask([unsure("SELECT avg(age) FROM df > 3"), PANDAS])
    assert ollama.code_requests[1]["messages"][-1]["content"].endswith("Question: Mean age\nIn Python.")


def test_a_yes_from_another_quantity_is_not_confirmed(ask):
    other = "def run(df):\n    return df['age'].max() > 30"
    reply = ask(["SELECT avg(age) > 30 FROM df", "no"], [other, "no"], "Is the mean age over 30?")
    assert (reply.result.values, reply.verification) == ({"value": True}, "unconfirmed")
    assert heard(reply) == [(CHECKER, "pandas", False)]


def test_a_cell_that_reads_no_is_no_verdict(ask):
    look_up = "def run(df):\n    return df.smoker[df.bmi.idxmin()]"
    reply = ask(["SELECT smoker FROM df ORDER BY bmi LIMIT 1"], [look_up], "smoker of the lowest bmi")
    assert reply.verification == "confirmed"


def test_models_do_not_overrule_the_callers_check(ask):
    reply = ask([WRONG_SQL, WRONG_PANDAS], [WRONG_PANDAS, WRONG_SQL], check=PANDAS)
    assert reply.verification == "unconfirmed"
    assert ("caller", "pandas", False) in heard(reply)


def test_the_callers_check_confirms_a_models_code_with_no_further_call(ask, ollama):
    reply = ask([unsure(SQL)], [PANDAS], check=PANDAS)
    assert (reply.verification, heard(reply)) == ("confirmed", [("caller", "pandas", True)])
    assert len(ollama.code_requests) == 1


def test_expected_is_listed_as_a_witness(kiln, people):
    (witness,) = kiln.generate("Mean age", people, code=SQL, expected=42.83).witnesses
    assert (witness.kind, witness.by, witness.agreed) == ("expected", "caller", True)


def test_a_checking_model_that_dies_loses_no_answer(sandbox, ollama, people, monkeypatch):
    monkeypatch.setenv("TOOLKILN_LLM__MAX_RETRIES", "0")
    ollama.models = [CODER, CHECKER]
    ollama.script(SQL, Dies())
    with Kiln(sandbox=sandbox) as kiln:
        reply = kiln.generate("Mean age", people)
    assert (reply.result.values, reply.verification) == ({"value": MEAN}, "unconfirmed")
    assert "model failed" in reply.evidence.detail


def test_witnesses_can_be_passed_in(sandbox, people):
    class Reference:
        def solve(self, step):
            return Attempt(purpose="check", code={"Mean age": SQL}[step.request.query])

    with Kiln(sandbox=sandbox, witnesses=[Reference()]) as kiln:
        assert kiln.generate("Mean age", people, code=PANDAS).verification == "confirmed"
        assert kiln.generate("Mean age", people, code=WRONG_PANDAS).verification == "unconfirmed"


OLDER_SQL = "SELECT count(*) FROM df WHERE age > 40"
OLDER_PANDAS = "def run(df):\n    return (df['age'] > 40).sum()"


@pytest.mark.parametrize(
    ("coder", "checker", "label"),
    [
        (OLDER_SQL, OLDER_PANDAS, "confirmed"),
        (OLDER_SQL, None, "unconfirmed"),
        (Likely(OLDER_SQL, doubts={"age": 0.9}), OLDER_PANDAS, "unconfirmed"),
        (Likely(OLDER_SQL, doubts={"SELECT": 0.3}), OLDER_PANDAS, "unconfirmed"),
        (f"There is no such column, so I use age:\n\n{OLDER_SQL}", OLDER_PANDAS, "unconfirmed"),
        (OLDER_SQL, f"# Assuming that age is meant\n{OLDER_PANDAS}", "unconfirmed"),
    ],
)
def test_an_unnamed_column_needs_two_families_that_do_not_hesitate(ask, coder, checker, label):
    later = OLDER_PANDAS if checker is None else "I cannot."
    reply = ask([coder, later], checker and [checker, "I cannot."], "How many are older than 40?")
    assert reply.verification == label
    assert "does not name 'age'" in " ".join(reply.result.warnings)


def test_an_unnamed_column_is_not_confirmed_once_a_model_has_asked_for_an_absent_one(ask):
    absent = OLDER_PANDAS.replace("age", "seniority")
    reply = ask([OLDER_SQL, OLDER_PANDAS], [absent, OLDER_SQL], "How many are older than 40?")
    assert (reply.result.values, reply.verification) == ({"value": 6}, "unconfirmed")


def test_a_models_reservation_about_a_column_is_passed_on(ask):
    hedged = 'There is no "salary". If you meant charges:\n\nSELECT avg(charges) FROM df'
    reply = ask([hedged, "I cannot.", "I cannot."], question="Mean salary")
    assert "If you meant charges" in " ".join(reply.result.warnings)


def test_two_families_do_not_confirm_against_a_sure_first_solution(ask):
    """Both can fall into one trap of a language."""
    reply = ask([SQL, WRONG_PANDAS], [WRONG_PANDAS, "I cannot."])
    assert reply.verification == "unconfirmed"


def test_nothing_is_confirmed_when_both_families_give_both_answers(ask):
    reply = ask([SQL, unsure(WRONG_PANDAS)], [unsure(WRONG_PANDAS), SQL])
    assert (reply.result.values, reply.verification) == ({"value": MEAN}, "unconfirmed")


def test_only_a_small_checking_model_is_cut_short(ask, ollama):
    ask([SQL], [PANDAS])
    assert ["stop" in request["options"] for request in ollama.code_requests] == [False, True]
