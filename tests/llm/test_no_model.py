"""The way out that a generation offers when it has no model."""

import json

import pytest

from tests.cli.running import toolkiln
from tests.support.in_process import sandbox as sandbox
from toolkiln import Kiln
from toolkiln.errors import ModelError


@pytest.mark.parametrize(
    ("fault", "fix"),
    [
        ("not set up", "setup"),
        ("stopped", "ollama serve"),
        ("empty", "ollama pull"),
        ("absent", "pull absent"),
    ],
)
def test_the_error_names_its_fix_and_offers_code_once(ollama, sandbox, people, monkeypatch, fault, fix):
    ollama.models = [] if fault == "empty" else ["other:7b"]
    if fault in ("not set up", "stopped"):
        ollama.stop()
    if fault == "not set up":
        monkeypatch.delenv("TOOLKILN_LLM__BASE_URL")
        monkeypatch.setenv("OLLAMA_HOST", ollama.url)
        monkeypatch.setenv("TOOLKILN_CACHE_DIR", str(people.parent / "cache"))
    if fault == "absent":
        monkeypatch.setenv("TOOLKILN_LLM__MODELS__CODING", "absent")
    with Kiln(sandbox=sandbox) as kiln:
        with pytest.raises(ModelError, match=rf"{fix}.*`code`.*SELECT.*`check`") as raised:
            kiln.generate("Mean age?", people)
        assert str(raised.value).count("`code`") == 1
        assert kiln.generate("Mean age?", people, code="def run(df):\n    return df.age.mean()").result


@pytest.mark.slow
def test_commands_that_take_no_code_do_not_offer_it(ollama, people, monkeypatch):
    monkeypatch.setenv("TOOLKILN_LLM__MODELS__CODING", "absent")
    questions = people.with_name("questions.jsonl")
    questions.write_text(json.dumps({"id": 1, "file": people.name, "question": "Top age", "numbers": [64]}))
    for words in (["doctor"], ["setup"], ["eval", questions]):
        ran = toolkiln(*words)
        assert ran.code == 1 and "absent" in ran.out + ran.err and "`code`" not in ran.out + ran.err
