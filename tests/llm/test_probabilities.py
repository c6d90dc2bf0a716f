import pytest

from tests.llm.helpers import asking
from tests.support.scripted_ollama import HttpStatus, Likely, Thinks
from toolkiln.errors import ModelError
from toolkiln.llm.parsing import answer_tokens
from toolkiln.llm.replay import ReplayingModel

DOUBTS = {"age": 0.25, "hmm": 0.01}


@pytest.mark.parametrize("provider", ["ollama", "openai"])
@pytest.mark.parametrize(
    "reply",
    [
        Likely("SELECT age", 0.9, DOUBTS),
        Thinks("hmm", Likely("SELECT age", 0.9, DOUBTS)),
        Likely("<think>hmm</think>\n\nSELECT age", 0.9, DOUBTS),
    ],
)
def test_the_answers_tokens_come_with_their_probabilities(model_with, ollama, provider, reply):
    ollama.script(reply)
    tokens = model_with(provider=provider).complete(asking()).tokens
    assert tokens == [("SELECT", pytest.approx(0.9)), (" age", pytest.approx(0.25))]


@pytest.mark.parametrize("provider", ["ollama", "openai"])
def test_a_server_that_gives_none_still_answers(model_with, ollama, provider):
    ollama.probability = None
    ollama.script("plain")
    completion = model_with(provider=provider).complete(asking())
    assert (completion.text, completion.tokens) == ("plain", [])


@pytest.mark.parametrize("second", [{"token": "b", "logprob": None}, {"token": "b", "logprob": 0.0}, "b"])
def test_probabilities_that_say_nothing_are_dropped(second):
    assert answer_tokens([{"token": "a", "logprob": 0.0}, second]) == []


@pytest.mark.parametrize(
    "refusal",
    [
        HttpStatus(400, "`logprobs` is not supported with this model at this temperature"),
        HttpStatus(403, "You are not allowed to request logprobs from this model"),
        HttpStatus(422, "Extra inputs are not permitted"),
        HttpStatus(500, "Logprobs are not implemented"),
    ],
)
def test_an_endpoint_that_refuses_them_is_asked_for_them_once(model_with, ollama, refusal):
    ollama.script(lambda body: refusal if "logprobs" in body else "fine")
    model = model_with(provider="openai", max_retries=0)
    assert [model.complete(asking()).text for _ in range(2)] == ["fine", "fine"]
    assert ["logprobs" in body for body in ollama.requests] == [True, False, False]
    assert "temperature" in ollama.requests[-1]


def test_a_refusal_of_something_else_does_not_cost_the_probabilities(model_with, ollama):
    ollama.script(HttpStatus(400, "filtered"), HttpStatus(400, "filtered"), Likely("fine"))
    model = model_with(provider="openai")
    with pytest.raises(ModelError, match="filtered"):
        model.complete(asking())
    assert model.complete(asking()).tokens


def test_a_replay_keeps_them(model_with, ollama, tmp_path):
    ollama.script(Likely("SELECT age", 0.9), "another")
    model = ReplayingModel(model_with(), tmp_path)
    first = model.complete(asking())
    assert first.tokens and model.complete(asking()) == first
