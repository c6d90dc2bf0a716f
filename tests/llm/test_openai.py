import functools

import pytest

from tests.llm.helpers import asking
from tests.support.scripted_ollama import Handler, HttpStatus, ScriptedOllama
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


def test_a_server_that_ignores_the_schema_is_given_it_in_the_prompt(openai, ollama):
    def ignoring(body):
        return {"ok": True} if '"boolean"' in body["messages"][-1]["content"] else {"fine": "yes"}

    ollama.script_json("Intent", ignoring)
    ollama.script(ignoring)
    model, prompt = openai(), asking(schema=SCHEMA | {"required": ["ok"]})
    assert [model.complete(prompt).text for _ in range(2)] == ['{"ok": true}'] * 2
    assert len(ollama.requests) == 3


class ClosedList(Handler):
    """As Anthropic's: chat takes a bearer token, but the list of models wants headers of its own."""

    def do_GET(self):
        self._send(401, {"type": "error", "error": {"message": "Invalid bearer token"}})


def test_where_the_list_is_closed_the_model_itself_is_asked(openai):
    with ScriptedOllama(["claude-sonnet-4-5"], handler=ClosedList) as server:

        def described(name):
            return openai(base_url=server.url, api_key="key", models={"coding": name}).describe()

        assert described("claude-sonnet-4-5").startswith("claude-sonnet-4-5, through")
        assert [body["max_tokens"] for body in server.requests] == [16]
        with pytest.raises(ModelError, match="does not offer the model 'claude-typo'"):
            described("claude-typo")
        with pytest.raises(ModelError, match=r"Set llm\.models\.coding"):
            described(None)
        server.script(HttpStatus(401, "Invalid API key"))
        with pytest.raises(ModelError, match=r"llm\.api_key"):
            described("claude-sonnet-4-5")


def test_an_alias_that_the_list_lacks_is_accepted_and_a_listed_model_is_not_called(openai):
    class Dated(Handler):
        def do_GET(self):
            self._send(200, {"data": [{"id": "model-20260101"}]})

    with ScriptedOllama(["model", "model-20260101"], handler=Dated) as server:
        for name in ("model-20260101", "model"):
            assert openai(base_url=server.url, models={"coding": name}).describe().startswith(name)
        assert [body["model"] for body in server.requests] == ["model"]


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
