"""What holds for both providers."""

import functools
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.llm.helpers import asking, eventually
from tests.support.scripted_ollama import (
    CutOff,
    Delay,
    Dies,
    Dropped,
    ErrorLine,
    HttpStatus,
    Repeats,
    ScriptedOllama,
    Thinks,
)
from toolkiln.errors import CancelledError, ModelError
from toolkiln.llm.protocol import PromptTooLongError
from toolkiln.tools.cancel import Cancel


@pytest.fixture(params=["ollama", "openai"])
def opened(request, model_with, ollama):
    return functools.partial(model_with, provider=request.param)


def test_a_reply_keeps_every_character_and_is_counted(opened, ollama):
    text = "年齢 \u2028 \x85 é\n\n  indented\n"
    ollama.script(text)
    completion = opened().complete(asking("A lone surrogate \udcff from a file name"))
    assert (completion.text, completion.model, completion.cut_off) == (text, "scripted:7b", False)
    assert min(completion.prompt_tokens, completion.reply_tokens, completion.seconds) > 0


@pytest.mark.parametrize("reply", ["<think>\n```python\nno\n```</think>\n\nyes", Thinks("no", "yes")])
def test_thoughts_are_left_out(opened, ollama, reply):
    ollama.script(reply)
    assert opened().complete(asking()).text == "yes"


def test_a_cut_off_reply_says_so(opened, ollama):
    ollama.script(CutOff("def run(df"))
    completion = opened().complete(asking())
    assert (completion.text, completion.cut_off) == ("def run(df", True)


@pytest.mark.parametrize(
    "reply",
    [
        Repeats(),
        Repeats(token="\n"),
        ErrorLine("prediction aborted, token repeat limit reached"),  # Later versions of Ollama.
        HttpStatus(500, "prediction aborted, token repeat limit reached"),
    ],
)
def test_a_reply_that_ollama_ends_for_repeating_a_token_is_cut_off_and_no_crash(opened, ollama, reply):
    ollama.script(reply)
    assert opened().complete(asking()).cut_off
    assert len(ollama.requests) == 1


def test_so_is_one_that_ends_twice_at_one_place_but_not_a_broken_connection(opened, ollama):
    ollama.script(Dropped(cleanly=True))
    assert opened().complete(asking()).cut_off
    assert len(ollama.requests) == 2
    ollama.script(Dropped("0" * 100))
    with pytest.raises(ModelError, match="dropped the connection"):
        opened().complete(asking())


def test_passing_faults_are_retried_and_leave_no_trace(opened, ollama):
    ollama.script(HttpStatus(429), HttpStatus(503), Dropped(), Dropped(cleanly=True), ErrorLine(), "whole")
    assert opened(max_retries=5).complete(asking()).text == "whole"
    assert len(ollama.requests) == 6


def test_pauses_grow_and_respect_retry_after(opened, ollama):
    class Recording(Cancel):
        def sleep(self, seconds):
            pauses.append(seconds)

    pauses = []
    waits = [HttpStatus(429, headers={"Retry-After": seconds}) for seconds in (7, 86400)]
    ollama.script(HttpStatus(503), HttpStatus(503), *waits, "done")
    opened(max_retries=4).complete(asking(), Recording())
    assert pauses[0] < pauses[1] < 1
    assert pauses[2:] == [7, 60]


def test_retries_end(opened, ollama):
    ollama.script(HttpStatus(503, "queue full"))
    with pytest.raises(ModelError, match=r"queue full.*Tried 4 times"):
        opened().complete(asking())
    assert len(ollama.requests) == 4


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (HttpStatus(401), "llm.api_key"),
        (HttpStatus(500, "model requires more system memory"), "smaller model"),
    ],
)
def test_a_lasting_refusal_is_not_retried(opened, ollama, fault, advice):
    ollama.script(fault)
    with pytest.raises(ModelError, match=advice):
        opened().complete(asking())
    assert len(ollama.requests) == 1


def test_a_server_that_dies_mid_stream_gives_no_half_reply(opened, ollama):
    ollama.script(Dies())
    with pytest.raises(ModelError, match=r"dropped the connection.*Start"):
        opened().complete(asking())


def test_too_long_a_prompt_is_its_own_error(opened):
    with pytest.raises(PromptTooLongError, match="Shorten"):
        opened().complete(asking("word " * 40_000))


def test_cancelling_cuts_a_silent_call_and_no_other(opened, ollama):
    ollama.script(Delay(600), "second")
    model, cancel = opened(), Cancel()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(model.complete, asking(), cancel)
        eventually(lambda: ollama.requests)
        cancel.request()
        with pytest.raises(CancelledError):
            call.result(timeout=30)
    eventually(lambda: ollama.hang_ups == 1)
    assert model.complete(asking()).text == "second"


def test_a_timeout_names_its_setting(opened, ollama):
    ollama.script(Delay(600))
    with pytest.raises(ModelError, match=r"llm\.timeout_seconds"):
        opened(timeout_seconds=0.05).complete(asking())


def test_a_proxy_does_not_capture_loopback(opened, ollama, monkeypatch):
    with ScriptedOllama() as proxy:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        ollama.script("direct")
        assert opened().complete(asking()).text == "direct"


def test_a_key_is_sent_and_never_shown(opened, ollama, caplog):
    caplog.set_level(logging.DEBUG)
    ollama.script(HttpStatus(503, "bad key sk-secret"), HttpStatus(401, "bad key sk-secret"))
    with pytest.raises(ModelError, match="bad key") as raised:
        opened(api_key="sk-secret").complete(asking())
    assert ollama.headers[0]["Authorization"] == "Bearer sk-secret"
    assert "sk-secret" not in str(raised.value) + caplog.text


def test_a_password_in_the_address_is_sent_and_never_shown(opened, ollama, caplog):
    caplog.set_level(logging.DEBUG)
    ollama.script(HttpStatus(400))
    with pytest.raises(ModelError) as raised:
        opened(base_url=ollama.url.replace("//", "//ada:hunter2@")).complete(asking())
    assert ollama.headers[0]["Authorization"].startswith("Basic ")
    assert "hunter2" not in str(raised.value) + caplog.text


@pytest.mark.parametrize(("level", "logged"), [(logging.DEBUG, True), (logging.INFO, False)])
def test_prompts_and_replies_are_logged_only_for_debugging(opened, ollama, caplog, level, logged):
    caplog.set_level(level, "toolkiln")
    ollama.script("the reply")
    opened().complete(asking("the prompt"))
    assert ("the prompt" in caplog.text, "the reply" in caplog.text) == (logged, logged)


@pytest.mark.parametrize("suffix", ["/", "/v1", "/v1/"])
def test_the_address_may_end_in_v1(opened, ollama, suffix):
    assert opened(base_url=ollama.url + suffix).describe().startswith("scripted:7b, through")
