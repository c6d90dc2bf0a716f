import json
import re
from itertools import pairwise
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from tests.support.in_process import sandbox as sandbox
from tests.support.scripted_ollama import CutOff, Dies
from toolkiln import Kiln
from toolkiln.errors import InputError, ModelError
from toolkiln.pipeline.runner import generate
from toolkiln.sources.locate import open_inputs
from toolkiln.tools.reply import Request

MEAN_AGE = 'def run(df):\n    return df["age"].mean()'


def record_of(reply):
    return json.loads(Path(reply.record_path).read_text())


def test_success_promotes_a_confirmed_tool_and_leaves_a_record(kiln, ollama, people, home):
    ollama.script(f"Here you are:\n```python\n{MEAN_AGE}\n```\nHope that helps!")
    stages = []
    reply = kiln.generate("What is the mean age?", people, on_progress=lambda step: stages.append(step.stage))

    assert (reply.status, reply.verification) == ("promoted", "confirmed")
    assert reply.result.values == {"value": pytest.approx(514 / 12)}
    assert stages == [
        "profile",
        "match",
        "intent",
        "code",
        "validate",
        "execute",
        "confirm",
        "promote",
    ]
    assert kiln.run(reply.tool.name, people, {"column": "charges"}).result.values["value"] == pytest.approx(
        5746
    )
    record = record_of(reply)
    assert Path(reply.record_path).parent == home / "output" / "active"
    assert not list((home / "output" / "draft").iterdir())
    assert record["question"] == "What is the mean age?"
    assert [attempt["purpose"] for attempt in record["attempts"]] == ["first", "independent"]
    assert record["result"]["values"] == reply.result.values
    assert {"code", "validate"} <= set(record["timings"])


def test_repair_is_told_what_would_work(kiln, ollama, people):
    ollama.script(
        'def run(df):\n    return df["chrages"].max()', 'def run(df):\n    return df["charges"].max()'
    )
    reply = kiln.generate("Highest charges", people)
    assert reply.result.values == {"value": 11200}
    assert 'Use "charges"' in ollama.code_requests[1]["messages"][-1]["content"]


def test_five_failed_repairs_promote_nothing(kiln, ollama, people, home):
    ollama.script(*(f"def run(df):\n    raise ValueError({number})" for number in range(9)))
    reply = kiln.generate("Mean age", people)
    assert reply.status == "rejected"
    assert "after 5 repairs" in reply.reason
    assert len(ollama.code_requests) == 6
    assert kiln.list_tools().total == 0
    assert Path(reply.record_path).parent == home / "output" / "draft"
    assert [attempt["purpose"] for attempt in record_of(reply)["attempts"]][:3] == [
        "first",
        "hinted",
        "fresh",
    ]


def test_prose_that_repeats_stops_early(kiln, ollama, people):
    ollama.script("The mean age is about forty.")
    reply = kiln.generate("Mean age", people)
    assert reply.status == "rejected"
    assert "circles" in reply.reason
    assert "no code" in reply.reason
    assert len(ollama.code_requests) == 3


def test_a_cut_off_reply_is_never_run_though_it_parses(kiln, ollama, people):
    ollama.script(CutOff('def run(df):\n    return df["age"]'), CutOff(), MEAN_AGE)
    reply = kiln.generate("Mean age", people)
    assert reply.result.values == {"value": pytest.approx(514 / 12)}
    first, _, third = (request["options"]["num_predict"] for request in ollama.code_requests[:3])
    assert third > first


def test_a_dying_model_is_a_setup_fault_and_uses_no_repair(sandbox, ollama, people, home, monkeypatch):
    monkeypatch.setenv("TOOLKILN_LLM__MAX_RETRIES", "0")
    ollama.script(Dies())
    with Kiln(sandbox=sandbox) as kiln, pytest.raises(ModelError):
        kiln.generate("Mean age", people)
    (record,) = (home / "output" / "draft").iterdir()
    assert json.loads(record.read_text())["attempts"] == []


def test_a_model_that_dies_during_confirmation_loses_no_answer(sandbox, ollama, people, monkeypatch):
    monkeypatch.setenv("TOOLKILN_LLM__MAX_RETRIES", "0")
    ollama.script(MEAN_AGE, Dies())
    with Kiln(sandbox=sandbox) as kiln:
        reply = kiln.generate("Mean age", people)
    assert (reply.status, reply.verification) == ("promoted", "unconfirmed")


@pytest.mark.parametrize("question", ["", "  ?  ", "x" * 9000])
def test_an_unusable_question_is_refused_before_any_model_call(kiln, ollama, people, question):
    with pytest.raises(InputError, match="question"):
        kiln.generate(question, people)
    assert ollama.requests == []


@pytest.mark.parametrize("name", ["df", "data"])
def test_a_script_that_opens_its_own_file_becomes_a_tool(kiln, ollama, people, name):
    ollama.script(f'```python\n{name} = pd.read_csv("people.csv")\nprint(np.median({name}["age"]))\n```')
    reply = kiln.generate("Median age", people)
    assert reply.result.values == {"value": 42.5}
    assert [attempt["purpose"] for attempt in record_of(reply)["attempts"]] == ["first", "independent"]


@pytest.mark.parametrize(
    ("question", "code", "answer"),
    [
        ("Mean age to 1 d.p.", "def run(df):\n    return round(df.age.mean(), 1)", 42.8),
        (
            "Count the distinct bmi in tens",
            "def tens(bmi):\n    return round(bmi / 100, 1)\n"
            "def run(df):\n    return df.bmi.map(tens).nunique()",
            2,
        ),
        (
            "Count age between 30 and 50",
            "LOW, WIDTH = 30, 20\nTOP = 50\nHIGH = max(TOP, LOW + WIDTH)\n"
            "def run(df):\n    return df.age.between(LOW, HIGH).sum()\nprint(run(df))",
            5,
        ),
    ],
)
def test_editing_keeps_the_meaning_of_right_code(kiln, ollama, people, question, code, answer):
    ollama.script(f"```python\n{code}\n```")
    assert kiln.generate(question, people).result.values == {"value": answer}


def test_a_column_that_the_table_lacks_is_refused_with_what_it_holds(kiln, ollama, people):
    ollama.script('def run(df):\n    return df["salary"].mean()')
    reply = kiln.generate("What is the average salary?", people)
    assert reply.status == "rejected"
    assert re.search(r"salary.*bmi.*region", reply.reason)


@pytest.mark.parametrize(
    ("question", "answer", "column"),
    [
        ("What is the average salary?", 'df["charges"].mean()', "charges"),
        ("What is the average salary by region?", 'df.groupby("region")["charges"].mean()', "charges"),
        ("Correlate age with salary", 'df["age"].corr(df["charges"])', "charges"),
        ("Mean age by nationality", 'df.groupby("region")["age"].mean()', "region"),
        ("Mean age by group", 'df.groupby("region")["age"].mean()', "region"),
    ],
)
def test_a_guessed_column_is_named_and_never_confirmed(kiln, ollama, people, question, answer, column):
    ollama.script(f"def run(df):\n    return {answer}")
    reply = kiln.generate(question, people)
    warning = f"The question does not name {column!r}; check that this is what you meant."
    assert (reply.verification, reply.result.warnings) == ("unconfirmed", [warning])
    assert f"does not name {column!r}" in reply.evidence.detail


def test_a_majority_for_a_guessed_column_wins_but_is_not_confirmed(kiln, ollama, people):
    ollama.script(
        *(f'def run(df):\n    return df["{name}"].mean()' for name in ("bmi", "charges", "charges"))
    )
    reply = kiln.generate("What is the average premium?", people)
    assert (reply.verification, reply.result.values) == ("unconfirmed", {"value": pytest.approx(5746)})


def test_the_expected_answer_confirms_a_guessed_column(kiln, ollama, people):
    ollama.script('def run(df):\n    return df["charges"].mean()')
    assert kiln.generate("What is the average premium?", people, expected=5746).verification == "confirmed"


@pytest.mark.parametrize(
    ("question", "answer", "label"),
    [
        ("Events per year of follow up", 'df["status"].sum() / df["follow_up"].sum()', "confirmed"),
        ("Mean dose per month", 'df.groupby(df["seen"].dt.month)["dose"].mean()', "confirmed"),
        ("What share are married?", 'df["status"].mean()', "unconfirmed"),
    ],
)
def test_a_flag_and_the_only_date_need_no_naming(kiln, ollama, tmp_path, question, answer, label):
    path = tmp_path / "trial.csv"
    rows = (f"2024-0{day % 3 + 1}-{day},{day / 7},{int(day % 4 > 0)},{day * 1.5}" for day in range(13, 29))
    path.write_text("\n".join(["seen,follow_up,status,dose", *rows]))
    ollama.script(f"def run(df):\n    return {answer}")
    assert kiln.generate(question, path).verification == label


def test_a_term_that_the_question_defines_raises_no_alarm(kiln, ollama, tmp_path):
    path = tmp_path / "orders.csv"
    path.write_text("sales,discount\n10,1\n20,4\n35,2\n")
    ollama.script('def run(df):\n    return (df["sales"] - df["discount"]).sum()')
    reply = kiln.generate("Revenue means sales less discount. What is the total revenue?", path)
    assert (reply.result.values, reply.result.warnings) == ({"value": 58}, [])
    assert reply.verification == "confirmed"


def test_a_fresh_start_has_other_examples_than_the_attempt_before_it(kiln, ollama, people):
    ollama.script(*(f"def run(df):\n    raise ValueError({number})" for number in range(9)))
    attempts = record_of(kiln.generate("Mean age", people))["attempts"]
    fresh = [(before, after) for before, after in pairwise(attempts) if after["purpose"] == "fresh"]
    assert [set(before["examples"]) & set(after["examples"]) for before, after in fresh] == [set(), set()]


def test_further_tables_are_shown_to_the_model_and_handed_to_its_code(kiln, ollama, people, tmp_path):
    zones = tmp_path / "zones.csv"
    zones.write_text("region,tax\nnorth,1\nsouth,2\neast,4\n")
    ollama.script('def run(df):\n    return df.merge(zones, on="region")["tax"].sum()')
    reply = kiln.generate("Total tax over all people", people, tables={"zones": zones})
    assert reply.result.values == {"value": 28}
    assert "Columns of zones" in ollama.code_requests[0]["messages"][1]["content"]


def test_a_checkpointed_generation_resumes_without_repeating_model_calls(kiln, ollama, people):
    def crash(_):
        raise SystemExit

    class CrashesOnSecondSolution:
        def name(self, role):
            return model.name(role)

        def complete(self, prompt, cancel=None):
            return crash(prompt) if len(ollama.code_requests) == 1 else model.complete(prompt, cancel)

    ollama.script(MEAN_AGE)
    model = kiln._services.model
    request = Request(query="Mean age", inputs=open_inputs(people))
    where = {"checkpointer": InMemorySaver(), "thread_id": "job"}
    crashing = Kiln(sandbox=kiln._services.sandbox, model=CrashesOnSecondSolution())
    with crashing, pytest.raises(SystemExit):
        generate(request, crashing._services, **where)
    calls = len(ollama.requests)

    assert generate(request, kiln._services, **where).verification == "confirmed"
    assert generate(request, kiln._services, **where).status == "promoted"
    assert len(ollama.requests) == calls + 1


def test_a_word_that_names_one_column_does_not_vouch_for_another(kiln, ollama, tmp_path):
    path = tmp_path / "stays.csv"
    path.write_text("ward_days,days_waited\n3,10\n5,12\n8,31\n")
    ollama.script("def run(df):\n    return (df['ward_days'] - df['days_waited']).mean()")
    warnings = kiln.generate("Mean of ward days", path).result.warnings
    assert any("does not name 'days_waited'" in warning for warning in warnings)


def test_a_second_file_that_was_not_given_is_not_replaced_by_the_first(kiln, ollama, people):
    ollama.script(
        "def run(df):\n    other = pd.read_csv('other.csv')\n    return df.merge(other)['age'].mean()"
    )
    assert kiln.generate("Mean age", people).status == "rejected"


def test_pandas_that_runs_out_of_memory_is_followed_by_a_request_for_sql(confined, ollama, people):
    greedy = "import numpy as np\ndef run(df):\n    return df['age'].mean() + np.zeros(10**10).sum()"
    ollama.script(greedy, "SELECT avg(age) FROM df")
    with Kiln(sandbox=confined) as kiln:
        reply = kiln.generate("Run an ANOVA of age", people)
    first, second = record_of(reply)["attempts"][:2]
    assert (first["asked_in"], first["out_of_memory"]) == ("pandas", True)
    assert (second["purpose"], second["asked_in"], reply.status) == ("fresh", "sql", "promoted")
