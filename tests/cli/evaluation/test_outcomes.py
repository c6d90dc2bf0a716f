import json
from functools import partial

import pytest

from tests.support.in_process import sandbox as sandbox
from toolkiln import Kiln
from toolkiln.cli.evaluation import runs
from toolkiln.cli.evaluation.questions import Question
from toolkiln.cli.evaluation.report import Scored, figures
from toolkiln.llm.protocol import Completion, ModelInfo
from toolkiln.settings import load_settings

# Far more than the test's own time, so that whole calls can be counted from an outcome's seconds.
CALL_SECONDS = 100_000
EARLIER = {
    "format": 1, "id": 1, "question": "Highest age", "models": ["first", "first"], "status": "promoted",
    "right": True, "confirmed": True, "answer": "64", "seconds": 9.0, "prompt_tokens": 5, "reply_tokens": 2,
    "attempts": [],
}  # fmt: skip


class Models:
    def __init__(self, checking=None):
        self.checking, self.prompts = checking, []

    def complete(self, prompt, cancel=None):
        self.prompts.append(prompt)
        text = "{}" if prompt.schema else "def run(df):\n    return df['age'].max()"
        return Completion(text=text, model=self.name(prompt.role), seconds=CALL_SECONDS)

    def name(self, role):
        return self.checking if role == "checking" else "first"

    def info(self, role):
        return self.name(role) and ModelInfo(self.name(role), family=self.name(role))

    def close(self):
        pass


@pytest.fixture
def evaluate(monkeypatch, sandbox, people, orders):
    monkeypatch.setattr(runs, "Kiln", partial(Kiln, sandbox=sandbox))

    def evaluate(model, files=("people.csv",), **options):
        monkeypatch.setattr(runs, "open_model", lambda _: model)
        questions = [
            Question(id=number, file=file, question="Highest age", numbers=[64])
            for number, file in enumerate(files, start=1)
        ]
        return list(runs.evaluate(questions, people.parent, load_settings(), **options))

    return evaluate


def test_earlier_outcomes_are_kept_and_a_tables_questions_come_together(evaluate, tmp_path):
    out, model = tmp_path / "out.jsonl", Models()
    out.write_text("".join(json.dumps(EARLIER | {"id": number}) + "\n" for number in (1, 2, 3)))
    scored = evaluate(model, ["people.csv", "orders.csv", "people.csv"], out=out)
    assert ([one.id for one in scored], model.prompts) == ([1, 3, 2], [])
    assert figures(scored)["median_seconds_to_first_answer"] is None


def test_a_checking_model_has_its_own_outcomes_and_a_replay_keeps_their_cost(evaluate, tmp_path):
    out, replay, model = tmp_path / "out.jsonl", tmp_path / "replies", Models("second")
    out.write_text(json.dumps(EARLIER) + "\n")
    (first,) = evaluate(model, out=out, replay=replay)
    calls = len(model.prompts)
    (replayed,) = evaluate(model, replay=replay)
    assert len(model.prompts) == calls
    for one in (first, replayed):
        assert one.models == ["first", "first", "second"]
        assert 1 <= one.seconds_to_first_answer // CALL_SECONDS < one.seconds // CALL_SECONDS == calls
        assert (one.attempts[0]["language"], one.attempts[0]["model"]) == ("pandas", "first")


def test_the_label_is_judged_both_ways():
    kinds = [(True, True), (True, True), (True, True), (False, True), (True, False), (True, False)]
    scored = [Scored(**EARLIER | {"right": right, "confirmed": confirmed}) for right, confirmed in kinds]
    found = figures(scored)
    assert (found["percent_of_confirmed_wrong"], found["percent_of_right_confirmed"]) == (25, 60)
    assert figures(scored[4:])["percent_of_confirmed_wrong"] is None
