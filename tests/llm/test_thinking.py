"""Models that think before they answer."""

import pytest

from tests.llm.helpers import asking
from tests.support.scripted_ollama import CutOff, FakeModel, Hidden, HttpStatus, Repeats, Thinks
from toolkiln.llm.ollama import OllamaProvider
from toolkiln.llm.parsing import thoughts_are_looping
from toolkiln.llm.protocol import PromptTooLongError
from toolkiln.llm.thinking import thinks_by_name
from toolkiln.settings.sections import LlmSettings
from toolkiln.tools.cancel import Cancel

SCHEMA = {"title": "Intent", "type": "object", "properties": {"ok": {"type": "boolean"}}}
CIRCLE = "Wait, the question asks for the mean. But maybe it is the median? Let me check again. "
DRAFT = "".join(f"    df['{column}'] = df['{column}'].astype(float)\n" for column in "abcdefghijkl")


def thinker(name="thinker:8b", **more):
    return FakeModel(name, capabilities=("completion", "thinking"), **more)


def sent(ollama, key):
    return [(body | body.get("options", {})).get(key) for body in ollama.requests]


def test_a_thinking_model_gets_room_for_its_thoughts(model_with, ollama):
    ollama.models = [thinker()]
    ollama.script(Thinks("hmm", "```python\nx = 1\n```"))
    completion = model_with().complete(asking(max_tokens=100))
    (body,) = ollama.requests
    assert completion.text == "```python\nx = 1\n```"
    assert (body["think"], body["options"]["num_predict"], body["options"]["num_ctx"]) == (True, 4196, 8192)


@pytest.mark.parametrize(
    "first",
    [
        Thinks("on and on", CutOff("")),
        Thinks("on and on", CutOff('{"a": {}, "ok')),
        Thinks("hmm", "Prose, not JSON."),
        Thinks("hmm", Repeats("", "\n")),
        Thinks(CIRCLE * 100, {"ok": False}),
    ],
)
def test_a_thinker_without_a_usable_answer_is_asked_again_without_thoughts(model_with, ollama, first):
    ollama.models = [thinker()]
    ollama.script_json("Intent", first, {"ok": True})
    assert model_with().complete(asking(schema=SCHEMA)).text == '{"ok": true}'
    assert (sent(ollama, "think"), sent(ollama, "temperature")) == ([True, False], [0.6, 0])


def test_code_that_thoughts_crowded_out_is_asked_for_again_but_not_code_that_is_too_long(model_with, ollama):
    ollama.models = [thinker()]
    ollama.script(Thinks("on and on", CutOff("def run(")), "whole", Thinks("hmm", CutOff("x = 1; " * 60)))
    model = model_with()
    assert model.complete(asking(max_tokens=100)).text == "whole"
    assert model.complete(asking(max_tokens=100)).cut_off
    assert sent(ollama, "think") == [True, False, True]


def test_a_model_that_turns_out_to_think_is_given_room(model_with, ollama):
    ollama.script(CutOff("<think>on and on"), "<think>on and on</think>answer")
    assert model_with().complete(asking(max_tokens=10)).text == "answer"
    assert (sent(ollama, "num_predict"), sent(ollama, "temperature")) == ([10, 4106], [0, 0.6])


@pytest.mark.parametrize("provider", ["ollama", "openai"])
def test_empty_tags_are_not_thoughts(model_with, ollama, provider):
    ollama.script("<think>\n\n</think>\n\nanswer")
    model = model_with(provider=provider)
    assert [model.complete(asking()).text for _ in range(2)] == ["answer"] * 2
    assert ollama.requests[0] == ollama.requests[1]


@pytest.mark.parametrize("provider", ["ollama", "openai"])
@pytest.mark.parametrize(
    ("name", "llm", "temperature"),
    [
        ("deepseek-r1:70b", {}, 0.6),
        ("gpt-oss:20b", {}, 1),
        ("deepseek-r1:70b", {"temperature": 0.3}, 0.3),
    ],
)
def test_thoughts_are_never_written_at_temperature_zero(model_with, ollama, provider, name, llm, temperature):
    ollama.models = [thinker(name)]
    model = model_with(provider=provider, **llm)
    model.complete(asking())
    model.complete(asking(schema=SCHEMA))
    assert sent(ollama, "temperature") == [temperature] * 2


def test_no_penalty_keeps_a_thinker_from_repeating_a_columns_name(model_with, ollama):
    ollama.models = [thinker("qwen3.5:9b", shown={"parameters": "top_k   20\npresence_penalty   1.5"})]
    model_with().complete(asking())
    assert (sent(ollama, "repeat_penalty"), sent(ollama, "presence_penalty")) == ([1], [0])


@pytest.mark.parametrize("provider", ["ollama", "openai"])
@pytest.mark.parametrize(
    "loop",
    [
        Thinks(CIRCLE * 100, "late"),
        Thinks((CIRCLE + "\n") * 100, "late"),
        f"<think>{CIRCLE * 100}</think>late",
    ],
)
def test_thoughts_that_go_round_are_ended_and_begun_afresh(model_with, ollama, provider, loop):
    ollama.models = [FakeModel("deepseek-r1:70b", capabilities=())]  # It cannot be told not to think.
    ollama.script(loop, Thinks("hmm", "answer"))
    assert model_with(provider=provider).complete(asking()).text == "answer"
    assert sent(ollama, "seed") == [0, 1]


@pytest.mark.parametrize(
    ("thoughts", "loops"),
    [
        ("So. " + CIRCLE * 10 + CIRCLE[:30], True),
        (DRAFT * 4, True),
        ("the " * 300, True),
        ("".join(f"Draft {number}:\n{DRAFT}" for number in range(8)), False),
        ("".join(f"Row {number} is not missing, so it is kept.\n" for number in range(100)), False),
        (DRAFT + "-" * 120, False),
        (CIRCLE * 3, False),
        ("", False),
    ],
    ids=range(8),
)
def test_only_an_unbroken_repeat_is_a_loop_in_thoughts(thoughts, loops):
    assert thoughts_are_looping(thoughts) is loops


@pytest.mark.parametrize(
    ("model", "levels"),
    [
        (thinker("gpt-oss:20b"), ["medium", "low"]),
        (thinker("mine:latest", architecture="gptoss"), ["medium", "low"]),
        (thinker(shown={"thinking": {"values": ["brief", "long"], "default": "long"}}), ["long", "brief"]),
        (thinker(shown={"thinking": {"values": [False, True], "default": False}}), [True, False]),
        (thinker(shown={"thinking": {"values": [True], "default": True}}), [True]),
    ],
)
def test_a_model_is_given_the_thinking_levels_that_it_takes(model_with, ollama, model, levels):
    ollama.models = [model]
    ollama.script(Thinks("on and on", CutOff("")))
    model_with().complete(asking())
    assert sent(ollama, "think") == levels


@pytest.mark.parametrize(("name", "think", "room"), [("qwen3.5:9b", False, 10), ("gpt-oss:20b", "low", 1034)])
def test_with_thinking_off_only_a_model_that_cannot_stop_keeps_room(model_with, ollama, name, think, room):
    ollama.models = [thinker(name)]
    model_with(thinking_tokens=0).complete(asking(max_tokens=10))
    assert (sent(ollama, "think"), sent(ollama, "num_predict")) == ([think], [room])


def test_on_a_slow_server_a_model_thinks_only_if_the_settings_say_so(ollama):
    ollama.models = [thinker()]
    for tokens in (None, 500):
        provider = OllamaProvider(ollama.url, LlmSettings(thinking_tokens=tokens), is_slow=True)
        provider.complete(asking(max_tokens=10), Cancel())
        provider.close()
    assert (sent(ollama, "think"), sent(ollama, "num_predict")) == ([False, True], [10, 510])


@pytest.mark.parametrize("shown_in", ["completion_tokens_details", "total_tokens", ""])
@pytest.mark.parametrize("tokens", [96, 3000])
def test_hidden_thoughts_are_given_room_from_then_on(model_with, ollama, shown_in, tokens):
    ollama.script(Hidden(tokens, shown_in=shown_in))
    model = model_with(provider="openai")
    assert [model.complete(asking(max_tokens=100)).text for _ in range(2)] == [Hidden.text] * 2
    assert sent(ollama, "max_tokens") == [100, 4196, 4196]


@pytest.mark.parametrize("shown_in", ["completion_tokens_details", "total_tokens"])
def test_hidden_thoughts_that_did_no_harm_are_noticed_too(model_with, ollama, shown_in):
    ollama.script(Hidden(20, shown_in=shown_in))
    model = model_with(provider="openai")
    for _ in range(2):
        model.complete(asking(max_tokens=100))
    assert sent(ollama, "max_tokens") == [100, 4196]


def test_a_refusal_to_finish_is_a_sign_of_them(model_with, ollama):
    refusal = HttpStatus(
        400, "Could not finish the message because max_tokens or model output limit was reached."
    )
    ollama.script(lambda body: refusal if body["max_tokens"] < 1000 else "answer")
    assert model_with(provider="openai").complete(asking(max_tokens=100)).text == "answer"


def test_if_the_room_is_not_enough_less_effort_is_asked_for(model_with, ollama):
    ollama.models = ["gpt-5-mini"]
    ollama.script(lambda body: Hidden(500 if body.get("reasoning_effort") == "low" else 9000))
    assert model_with(provider="openai").complete(asking(max_tokens=100)).text == Hidden.text
    assert sent(ollama, "max_tokens") == [4196, 4196]


def test_a_model_that_is_cut_short_for_another_cause_is_not_taken_for_a_thinker(model_with, ollama):
    ollama.script(
        lambda body: HttpStatus(400, "no reasoning_effort") if "reasoning_effort" in body else CutOff()
    )
    model = model_with(provider="openai")
    assert model.complete(asking()).cut_off
    ollama.script("whole")
    model.complete(asking())
    assert ollama.requests[-1] == ollama.requests[0]


@pytest.mark.parametrize(
    "refusal",
    ["This model's maximum context length is 2048 tokens.", "max_tokens is too large: at most 2048."],
)
def test_the_room_shrinks_to_what_the_server_allows(model_with, ollama, refusal):
    ollama.models = ["Qwen/Qwen3.5-9B"]
    ollama.script(lambda body: HttpStatus(400, refusal) if body["max_tokens"] > 2000 else "answer")
    model = model_with(provider="openai")
    assert model.complete(asking(max_tokens=100)).text == "answer"
    assert sent(ollama, "max_tokens") == [4196, 2148, 1124]
    with pytest.raises(PromptTooLongError):
        model.complete(asking("word " * 40_000))


def test_names_that_show_a_thinker():
    thinkers = ["o4-mini", "openai/gpt-5.2", "gemini-3-flash", "Qwen/Qwen3.5-9B", "deepseek-reasoner"]
    others = [
        "gpt-4.1",
        "gpt-5-chat-latest",
        "qwen3-coder:30b",
        "Qwen3-4B-Instruct-2507",
        "grok-4-non-reasoning",
    ]
    assert list(filter(thinks_by_name, thinkers + others)) == thinkers
