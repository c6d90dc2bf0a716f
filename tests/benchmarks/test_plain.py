from contextlib import closing

import pytest

from benchmarks.plain import ask
from tests.server.calls import MEAN_AGE
from toolkiln.cli.evaluation.questions import Question
from toolkiln.cli.evaluation.report import Scored, figures
from toolkiln.llm import open_model


@pytest.mark.parametrize(
    ("reply", "status", "right"),
    [
        ("```sql\nSELECT avg(age) FROM df;\n```", "promoted", True),
        ("```python\nresult = df['age'].mean()\nprint('Mean:', result)\n```", "promoted", True),
        ("```python\nages = df['age']\nprint(ages.mean())\n```", "promoted", True),
        ("```sql\nSELECT max(age) FROM df\n```", "promoted", False),
        ("```sql\nSELECT avg(years) FROM df\n```", "rejected", False),
    ],
)
def test_one_call_is_run_as_it_is_and_scored(kiln, ollama, people, reply, status, right):
    ollama.script(reply)
    question = Question(id=1, file=people.name, question="Mean age?", numbers=[MEAN_AGE])
    with closing(open_model(kiln.settings)) as model:
        scored = ask(kiln, model, question, people)
    assert (scored.status, scored.right, len(ollama.code_requests)) == (status, right, 1)


def test_the_interval_is_wilson_s():
    fields = {
        "id": 0,
        "question": "",
        "models": [],
        "status": "promoted",
        "answer": "",
        "seconds": 0,
        "prompt_tokens": 0,
    }
    outcomes = [Scored(**fields, reply_tokens=0, right=place < 81, confirmed=False) for place in range(263)]
    found = figures(outcomes)
    # Newcombe (1998), table I: 81 of 263.
    assert [found[f"percent_right{end}"] for end in ("", "_from", "_to")] == [30.8, 25.5, 36.6]
    assert found["percent_of_confirmed_wrong_to"] is None
