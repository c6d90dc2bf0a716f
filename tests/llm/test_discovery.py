import pytest

from tests.llm.helpers import asking
from tests.support.scripted_ollama import FakeModel, ScriptedOllama
from toolkiln.errors import ModelError, SettingsError
from toolkiln.llm.choice import ListedModel, ranked, small_model_warning
from toolkiln.llm.client import users_address
from toolkiln.llm.private.defaults import GIB, suited_to, suited_to_check


def test_each_role_gets_its_preferred_model(model_with, ollama):
    ollama.models = [FakeModel("huge:400b", "400B"), "qwen2.5-coder:32b", "deepseek-r1:70b"]
    model = model_with()
    assert model.complete(asking(role="reasoning")).model == "deepseek-r1:70b"
    assert model.complete(asking(role="coding")).model == "qwen2.5-coder:32b"


def test_otherwise_the_best_local_chat_model_serves(model_with, ollama):
    ollama.models = [
        FakeModel("gpt-oss:120b-cloud", "120B"),
        FakeModel("renamed:latest", "671B", listing={"remote_host": "https://example.invalid"}),
        FakeModel("qwen3-embedding:8b", "80B"),
        FakeModel("vectors:latest", "70B", capabilities=("embedding",)),
        FakeModel("qwen2.5-coder:14b-base", "14B"),
        FakeModel("llama3.1:8b", "8.0B"),
        FakeModel("qwen2.5-coder:7b", "7.6B"),
        FakeModel("smollm2:135m", "134.52M"),
    ]
    assert {model_with().name(role) for role in ("reasoning", "coding")} == {"qwen2.5-coder:7b"}
    del ollama.models[5:]
    with pytest.raises(ModelError, match="`ollama pull qwen"):
        model_with().name("coding")


def test_a_model_too_large_for_the_memory_comes_last():
    models = [ListedModel("big:70b", 70, 40 * GIB), ListedModel("small:8b", 8, 5 * GIB)]
    assert ranked(models, "coding", 16 * GIB)[0].name == "small:8b"
    assert ranked(models, "coding", None)[0].name == "big:70b"


def test_base_url_then_ollama_host_then_the_usual_address(model_with, monkeypatch, no_base_url):
    with (
        ScriptedOllama(["set"]) as given,
        ScriptedOllama(["host"]) as host,
        ScriptedOllama(["usual"]) as usual,
    ):
        assert model_with(usual.url).name("coding") == "usual"
        monkeypatch.setenv("OLLAMA_HOST", host.url.removeprefix("http://"))
        assert model_with(usual.url).name("coding") == "host"
        assert model_with(usual.url, base_url=given.url).name("coding") == "set"
        given.stop()
        with pytest.raises(ModelError, match="Cannot reach"):
            model_with(usual.url, base_url=given.url).name("coding")


def test_with_no_model_nothing_is_downloaded_and_a_later_one_is_found(model_with, no_base_url, tmp_path):
    with pytest.raises(ModelError, match=r"`toolkiln setup`.*`ollama serve`"):
        model_with().complete(asking())
    with ScriptedOllama([]) as usual:
        model = model_with(usual.url)
        with pytest.raises(ModelError, match=r"`ollama pull.*`toolkiln setup`"):
            model.complete(asking())
        usual.models = ["pulled:7b"]
        assert model.complete(asking()).model == "pulled:7b"
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("variable", "address"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8080", "http://127.0.0.1:8080"),
        ("[::]:99", "http://[::1]:99"),
        ('"box"', "http://box:11434"),
        ("https://box/ollama/", "https://box/ollama"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, variable, address):
    monkeypatch.setenv("OLLAMA_HOST", variable)
    assert users_address() == address


def test_a_garbled_ollama_host_is_named(monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "box:port")
    with pytest.raises(SettingsError, match="OLLAMA_HOST"):
        users_address()


@pytest.mark.parametrize(
    ("gib", "cores", "best", "checker"),
    [
        (4, 8, "qwen2.5-coder:1.5b", None),
        (7.6, 8, "gemma4:e2b", None),
        (11.6, 4, "qwen3.5:9b", None),
        (15.3, 4, "qwen3.5:9b", "gemma4:e4b"),
        (31, 8, "gemma4:26b", "qwen3.5:9b"),
        (62, 8, "gemma4:26b", "qwen3.5:9b"),
        (62, 16, "qwen3.5:27b", "gemma4:26b"),
    ],
)
def test_the_models_to_download_suit_the_machine(gib, cores, best, checker):
    names = [model.name for model in suited_to(int(gib * GIB), cores)]
    assert (names[0], names[-1]) == (best, "smollm2:1.7b")
    assert next((model.name for model in suited_to_check(best, int(gib * GIB))), None) == checker


@pytest.mark.parametrize(
    "best_first",
    [
        {
            "qwen3.5:27b": 27.8,
            "gemma4:26b": 25.8,
            "qwen3.5:9b": 9.7,
            "gemma4:e4b": 8,
            "gemma4:e2b": 5.1,
            "qwen3.5:4b": 4.7,
        },
        {
            "qwen3.5:27b": 27.8,
            "qwen3-coder:30b": 30.5,
            "gpt-oss:20b": 20.9,
            "qwen2.5-coder:14b": 14.8,
            "gemma3:27b": 27.4,
        },
        {"qwen3.5:9b": 9.7, "qwen2.5-coder:7b": 7.6, "qwen3:14b": 14.8, "gemma-7b-it": 8.5, "llama2:13b": 13},
    ],
)
def test_a_current_model_beats_an_older_one_of_its_size(best_first):
    models = [ListedModel(name, billions) for name, billions in reversed(best_first.items())]
    assert [model.name for model in ranked(models, "coding", None)] == list(best_first)


def test_only_small_models_are_called_weak():
    names = ["smollm2:1.7b", "smollm2-135m-instruct:latest", "qwen2.5-coder:7b", "gpt-4.1", "qwen3:30b-a3b"]
    assert [bool(small_model_warning(name)) for name in names] == [True, True, False, False, False]
