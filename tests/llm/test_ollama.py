from itertools import permutations

import pytest

from tests.llm.helpers import asking
from tests.support.scripted_ollama import CutOff, FakeModel, HttpStatus
from toolkiln.errors import ModelError
from toolkiln.llm.protocol import PromptTooLongError

SCHEMA = {"title": "Intent", "type": "object", "properties": {"ok": {"type": "boolean"}}}
TOO_LONG = HttpStatus(400, "the input length exceeds the context length")


def contexts(ollama):
    return [body["options"]["num_ctx"] for body in ollama.requests]


def test_a_request_forbids_truncation_and_carries_the_options(model_with, ollama):
    prompt = asking(max_tokens=200, seed=3)
    model_with(temperature=0.4, threads=2).complete(prompt)
    (body,) = ollama.requests
    assert (body["truncate"], body["shift"], body["messages"]) == (False, False, prompt.messages)
    assert "think" not in body
    assert body["options"] == {
        "repeat_penalty": 1,
        "temperature": 0.4,
        "seed": 3,
        "num_ctx": 4096,
        "num_predict": 200,
        "num_thread": 2,
    }


def test_structured_output_is_always_at_temperature_zero(model_with, ollama):
    assert model_with(temperature=1).complete(asking(schema=SCHEMA, temperature=0.7)).text == '{"ok": false}'
    assert (ollama.requests[0]["format"], ollama.requests[0]["options"]["temperature"]) == (SCHEMA, 0)


@pytest.mark.parametrize(
    ("size", "llm", "context"),
    [
        ("7.6B", {}, 4096),
        ("13.9B", {}, 12288),
        ("32.8B", {"context_tokens": 4096}, 4096),
        ("32.8B", {"max_context_tokens": 8192}, 8192),
        ("3.1B", {"context_tokens": 16384}, 16384),
    ],
)
def test_the_first_context_follows_the_models_size_unless_it_is_set(model_with, ollama, size, llm, context):
    ollama.models = [FakeModel("any:latest", size)]
    model_with(**llm).complete(asking())
    assert contexts(ollama) == [context]


def test_a_refused_prompt_grows_the_context_for_good(model_with, ollama):
    ollama.script(TOO_LONG, TOO_LONG, "fits")
    model = model_with()
    assert model.complete(asking()).text == "fits"
    model.complete(asking())
    assert contexts(ollama) == [4096, 8192, 16384, 16384]


def test_a_plainly_long_prompt_gets_its_context_at_once(model_with, ollama):
    model_with().complete(asking("word " * 4000))
    assert contexts(ollama) == [8192]


def test_a_reply_that_fills_the_context_is_asked_for_again(model_with, ollama):
    ollama.script(CutOff("x" * 4100), "whole")
    assert model_with(context_tokens=1024).complete(asking(max_tokens=2000)).text == "whole"
    assert contexts(ollama) == [1024, 2048]


def test_the_context_never_passes_the_models_own_or_the_setting(model_with, ollama):
    ollama.script(TOO_LONG)
    with pytest.raises(PromptTooLongError, match=r"5,000 tokens.*llm\.max_context_tokens"):
        model_with(max_context_tokens=5000).complete(asking())
    ollama.models = [FakeModel("short:1b", context_length=2048)]
    with pytest.raises(PromptTooLongError, match=r"2,048 tokens.*larger context"):
        model_with().complete(asking())
    assert contexts(ollama) == [4096, 5000, 2048]


def test_a_missing_model_names_the_command(model_with, ollama):
    model = model_with(models={"coding": "absent:7b"})
    with pytest.raises(ModelError, match="`ollama pull absent:7b`"):
        model.complete(asking())
    with pytest.raises(ModelError, match="`ollama pull absent:7b`"):
        model.describe()


def test_a_stopped_server_names_the_command(model_with, ollama):
    ollama.stop()
    with pytest.raises(ModelError, match="`ollama serve`"):
        model_with().complete(asking())


def test_another_kind_of_server_is_named_as_such(model_with, ollama):
    with pytest.raises(ModelError, match=r"does not speak.*llm\.provider"):
        model_with(base_url=f"{ollama.url}/elsewhere").complete(asking())


def test_a_reply_that_goes_round_in_a_loop_is_ended(model_with, ollama):
    turn = "    df['age'] = df['age'].fillna(0)\n    df = df.copy()\n"
    ollama.script("def run(df):\n" + turn * 200, "def run(df):\n" + turn * 3 + "    return df\n")
    model = model_with()
    looping, sound = model.complete(asking()), model.complete(asking())
    assert looping.cut_off and looping.text.count(turn) < 200
    assert not sound.cut_off and sound.text.rstrip().endswith("return df")


def test_a_loop_that_varies_its_order_is_ended_and_a_long_literal_is_not(model_with, ollama):
    shuffled = [column for order in permutations("abcde") for column in order]
    loop = "".join(f"    df['{column}'] = df['{column}'].astype(int)\n" for column in shuffled)
    literal = "".join(f"    '{column}',\n" for column in shuffled)
    ollama.script(f"def run(df):\n{loop}", f"ORDER = [\n{literal}]\n")
    model = model_with()
    looping, sound = model.complete(asking()), model.complete(asking())
    assert looping.cut_off and len(looping.text) < len(loop)
    assert not sound.cut_off
