import functools

import pytest

from tests.llm.helpers import asking
from tests.support.scripted_ollama import CutOff, HttpStatus, Thinks
from toolkiln.errors import ModelError, SettingsError

SCHEMA = {"title": "Intent", "type": "object", "properties": {"ok": {"type": "boolean"}}}


@pytest.fixture
def openai(model_with):
    return functools.partial(model_with, provider="openai")


def test_a_schema_is_sent_as_the_response_format(openai, ollama):
    assert openai(temperature=1).complete(asking(schema=SCHEMA)).text == '{"ok": false}'
    assert ollama.requests[0]["temperature"] == 0


def test_what_a_server_refuses_is_given_up_for_good(openai, ollama):
    def strict(body):
        if "max_tokens" in body:
            return HttpStatus(
                400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
            )
        return HttpStatus(400, "'temperature' does not support 0") if "temperature" in body else "fine"

    ollama.script(strict)
    model = openai()
    assert [model.complete(asking(max_tokens=9)).text for _ in range(2)] == ["fine", "fine"]
    assert len(ollama.requests) == 4
    assert ollama.requests[-1]["max_completion_tokens"] == 9


def test_without_schema_support_the_schema_goes_into_the_prompt(openai, ollama):
    ollama.script_json("Intent", HttpStatus(400, "This response_format type is unavailable"))
    ollama.script({"ok": True})
    assert openai().complete(asking(schema=SCHEMA)).text == '{"ok": true}'
    assert ollama.requests[-1]["response_format"] == {"type": "json_object"}
    assert '"boolean"' in ollama.requests[-1]["messages"][-1]["content"]


def test_a_model_that_turns_out_to_think_is_given_room_once(openai, ollama):
    ollama.script(Thinks("on and on", CutOff("")))
    assert openai().complete(asking(max_tokens=10)).cut_off
    assert [body["max_tokens"] for body in ollama.requests] == [10, 4106]


def test_one_of_several_models_is_never_picked_for_the_user(openai, ollama):
    ollama.models = ["cheap", "costly"]
    with pytest.raises(ModelError, match=r"llm\.models\.coding.*cheap, costly"):
        openai().complete(asking())
    assert openai(models={"coding": "cheap"}).name("reasoning") == "cheap"
    with pytest.raises(ModelError, match="Did you mean 'cheap'"):
        openai(models={"coding": "chep"}).describe()


def test_the_address_is_required(openai, no_base_url):
    with pytest.raises(SettingsError, match=r"llm\.base_url"):
        openai().complete(asking())
