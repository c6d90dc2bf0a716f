import json

import pytest

from tests.cli.running import toolkiln
from tests.llm.helpers import asking
from tests.support.scripted_ollama import FakeModel
from toolkiln.errors import ModelError
from toolkiln.jobs.settings import ProcessSettings, StoredSettings
from toolkiln.llm.choice import ListedModel, able_to_check
from toolkiln.llm.client import is_remote
from toolkiln.llm.families import family_of
from toolkiln.llm.protocol import ModelInfo
from toolkiln.llm.replay import ReplayingModel
from toolkiln.settings import load_settings

QWEN = FakeModel("qwen2.5-coder:7b", "7.6B", architecture="qwen2")
SMOL = FakeModel("smollm3:3b", "3.1B", architecture="smollm3")
GRANITE = FakeModel("granite3.3:2b", "2.5B", architecture="granite")
LLAMA = FakeModel("llama3.1:8b", "8.0B", architecture="llama")
BIG_QWEN = FakeModel("qwen2.5-coder:32b", "32.8B", architecture="qwen2")


@pytest.mark.parametrize(
    ("name", "architecture", "family"),
    [
        ("smollm2:1.7b", "llama", "smollm"),
        ("mistral:7b", "llama", "mistral"),
        ("devstral:24b", "llama", "mistral"),
        ("llama3.1:8b", "llama", "llama"),
        ("dolphin3:8b", "llama", ""),
        ("ollama-model", "llama", ""),
        ("mine:latest", "qwen3moe", "qwen"),
        ("deepseek-r1:32b", "qwen2", "deepseek+qwen"),
        ("deepseek-r1:70b", "llama", "deepseek+llama"),
        ("hf.co/smol-lab/Phi-4-GGUF:Q4_K_M", "phi3", "phi"),
        ("gpt-oss:20b", "gptoss", "gpt"),
        ("o4-mini", "", "gpt"),
        ("gemini-2.5-pro", "", "gemma"),
    ],
)
def test_a_family_is_who_trained_the_model(name, architecture, family):
    assert family_of([name], architecture) == family


@pytest.mark.parametrize(
    ("coder", "other", "checks"),
    [
        (SMOL, GRANITE, True),
        (QWEN, LLAMA, True),
        (LLAMA, FakeModel("mistral:7b", "7.2B", architecture="llama"), True),
        (BIG_QWEN, FakeModel("phi4:14b", "14.7B", architecture="phi3"), True),
        (FakeModel("gpt-oss:120b", "116.8B"), BIG_QWEN, True),
        (SMOL, FakeModel("smollm2:1.7b", "1.7B", architecture="llama"), False),
        (QWEN, FakeModel("qwen3:8b", "8.2B", architecture="qwen3"), False),
        (QWEN, FakeModel("deepseek-r1:14b", "14.8B", architecture="qwen2"), False),
        (QWEN, FakeModel("mine:latest", "8.0B", architecture="llama"), False),
        (FakeModel("mine:latest", "7.2B", architecture="llama"), QWEN, False),
        (LLAMA, FakeModel("mistral:copy", "8.0B", architecture="llama"), False),
        (SMOL, FakeModel("mistral:copy", "1.7B", parent="smollm2:1.7b"), False),
        (SMOL, FakeModel("mistral:copy", "1.7B", facts={"general.basename": "SmolLM2"}), False),
        (BIG_QWEN, LLAMA, False),
        (QWEN, FakeModel("llama2:13b", "13B"), False),
        (QWEN, FakeModel("gpt-oss:120b-cloud", "120B"), False),
        (QWEN, FakeModel("granite:latest", "8B", capabilities=("embedding",)), False),
        (QWEN, FakeModel("gemma3:27b", "27B", listing={"size": 1 << 50}), False),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_only_an_able_model_of_another_family_is_chosen(model_with, ollama, coder, other, checks):
    ollama.models = [coder, other]
    checker = model_with(models={"coding": coder.name, "reasoning": coder.name}).info("checking")
    assert (checker and checker.name) == (other.name if checks else None)


def test_a_copy_has_the_family_of_the_model_with_its_digest(model_with, ollama):
    ollama.models = [FakeModel(name, listing={"digest": "d1"}) for name in ("smollm2:1.7b", "mine:latest")]
    assert model_with(models={"coding": "mine"}).info("coding").family == "smollm"


def test_it_must_fit_in_memory_beside_both_other_models():
    coder, reasoner, other = (ListedModel(name, 8, 5) for name in ("coder", "reasoner", "other"))
    assert able_to_check([other], coder, coder, 16) == [other]
    assert able_to_check([other, reasoner], coder, reasoner, 16) == [reasoner]
    assert able_to_check([other], coder, coder, 12) == []


def test_the_best_one_answers_in_the_checking_role(model_with, ollama, tmp_path):
    ollama.models = [QWEN, FakeModel("gemma3:4b", "4.3B"), FakeModel("phi4:7b"), SMOL]
    ollama.script("second", model="phi4:7b")
    model = ReplayingModel(model_with(), tmp_path)
    assert model.info("coding") == ModelInfo(QWEN.name, "qwen", 7.6)
    assert model.info("checking") == ModelInfo("phi4:7b", "phi", 7)
    assert model.complete(asking(role="checking")).text == "second" != model.complete(asking()).text


def test_one_that_was_removed_is_replaced(model_with, ollama):
    ollama.models = [QWEN, LLAMA, SMOL]
    model = model_with()
    assert model.info("checking").name == LLAMA.name
    ollama.models.remove(LLAMA)
    assert model.info("checking").name == SMOL.name


@pytest.mark.parametrize("provider", ["ollama", "openai"])
def test_a_named_one_is_used_whatever_it_is_unless_it_is_the_coder(model_with, ollama, provider):
    ollama.models = [BIG_QWEN, QWEN, FakeModel("phi4:14b", "14.7B")]

    def checked_by(name):
        return model_with(provider=provider, models={"coding": BIG_QWEN.name, "checking": name})

    model = checked_by(QWEN.name)
    assert model.complete(asking(role="checking")).model == QWEN.name
    assert not model.info("checking").is_independent_of(model.info("coding"))
    assert "same family" in model.warning()
    assert checked_by("phi4:14b").warning() is None
    assert checked_by(BIG_QWEN.name).info("checking") is None
    with pytest.raises(ModelError, match=r"'absent'.*llm\.models\.checking"):
        checked_by("absent").describe()


def test_a_named_one_that_is_missing_is_an_error(model_with, ollama, monkeypatch):
    monkeypatch.setenv("TOOLKILN_LLM__MODELS__CHECKING", "absent:7b")
    with pytest.raises(ModelError, match="`ollama pull absent:7b`"):
        model_with().info("checking")


def test_an_endpoint_that_may_cost_money_is_never_given_one(model_with, ollama):
    ollama.models = [QWEN, LLAMA]
    model = model_with(provider="openai", models={"coding": QWEN.name})
    assert model.info("checking") is None
    with pytest.raises(ModelError, match=r"llm\.models\.checking"):
        model.complete(asking(role="checking"))


def test_a_checking_model_in_the_cloud_makes_the_prompts_remote(ollama):
    assert not is_remote(load_settings(overrides={"llm.models.checking": "gpt-oss:20b"}))
    assert is_remote(load_settings(overrides={"llm.models.checking": "gpt-oss:120b-cloud"}))


@pytest.mark.slow
def test_doctor_says_which_model_checks_or_what_one_would_gain(ollama):
    def diagnosis(*models):
        ollama.models = list(models)
        return next(
            check for check in toolkiln("doctor", "--json").json["checks"] if check["name"] == "model"
        )

    pair, alone = diagnosis(SMOL, GRANITE), diagnosis(SMOL)
    assert pair["detail"].endswith("granite3.3:2b checks") and pair["warning"] is None
    assert alone["passed"] and "catches more wrong answers" in alone["warning"]


@pytest.mark.parametrize("context", [None, 4096])
def test_a_job_keeps_its_checking_model_and_whether_the_context_was_set(context):
    settings = load_settings(overrides={"llm.models.checking": "phi4", "llm.context_tokens": context})
    stored = StoredSettings(**json.loads(ProcessSettings(settings).storable.model_dump_json()))
    llm = stored.with_secrets({}).llm
    assert (llm.models.checking, llm.context_tokens) == ("phi4", context)
