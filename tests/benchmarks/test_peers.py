import pytest

from benchmarks import peers
from tests.support.scripted_ollama import Delay
from toolkiln.evaluation.questions import Question
from toolkiln.settings import load_settings

MEAN_AGE = 'def run(df):\n    return df["age"].mean()'

pytestmark = pytest.mark.slow


def outcomes(table, known):
    question = Question(id=1, file=table.name, question="What is the mean age?", numbers=[known])
    return list(peers.ask_toolkiln(question, table, load_settings()))


def test_a_confirmed_wrong_answer_counts_as_one_with_no_warning(ollama, people):
    ollama.script(MEAN_AGE)
    assert [one.outcome for one in outcomes(people, 514 / 12)] == ["right"] * 2
    assert [one.outcome for one in outcomes(people, 99)] == ["wrong, no warning"] * 2


def test_an_asking_that_was_not_made_is_not_reported(ollama, people, monkeypatch, capsys):
    monkeypatch.setattr(peers, "CAP_SECONDS", 1)
    ollama.script(Delay(60, MEAN_AGE))
    peers.report(outcomes(people, 514 / 12))
    assert capsys.readouterr().out.splitlines()[1:] == [
        "| Toolkiln | 1 | 1 | 0 | 0 | 0 | 0 | 1 | 1 s |",
        "| Toolkiln | 2 | 0 | 0 | 0 | 0 | 0 | 0 |  |",
    ]
