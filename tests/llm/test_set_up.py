"""Which models set-up downloads, and which it refuses."""

import functools
import sys

import pytest

from tests.llm.helpers import Said, manifest
from tests.llm.stand_ins import Hub, gguf_of, install_stand_in
from toolkiln.cli.setup import _prepare_model
from toolkiln.errors import InputError, SetupError
from toolkiln.llm.private import setup
from toolkiln.llm.private.defaults import GIB
from toolkiln.llm.private.hub import HubModel, remote_files
from toolkiln.settings import load_settings

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a script")
QWEN, GEMMA = "unsloth/Qwen3.5-9B-GGUF", "unsloth/gemma-4-E4B-it-GGUF"
GRANITE = {"config.json": b'{"architectures": ["GraniteForCausalLM"]}', "model.safetensors": b"w" * 10_000}


@pytest.fixture
def hub():
    with Hub(
        {
            QWEN: {"Qwen3.5-9B-Q4_K_M.gguf": gguf_of("qwen35")},
            GEMMA: {"gemma-4-E4B-it-Q4_K_M.gguf": gguf_of("gemma4")},
            "ibm/granite": GRANITE,
        }
    ) as server:
        yield server


@pytest.fixture
def said():
    return Said()


@pytest.fixture
def set_up(folder, hub, said, monkeypatch):
    """`toolkiln setup` on a machine of 16 GB, with no Ollama of the user's."""
    monkeypatch.setenv("OLLAMA_HOST", "127.0.0.1:0")
    monkeypatch.setattr(setup, "usable_memory", lambda: 15 * GIB)
    installer = functools.partial(setup.Installer, hub_endpoint=hub.url, install_executable=install_stand_in)
    monkeypatch.setattr(setup, "Installer", installer)
    settings = load_settings(overrides={"cache_dir": folder.root.parent, "llm.keep_alive_seconds": 10})
    return lambda model=None, checking=None: _prepare_model(settings, said, model, False, checking)


@pytest.mark.slow
def test_a_second_family_comes_with_the_first_where_memory_allows(set_up, folder, hub):
    report = set_up()
    assert report["model"].startswith("qwen3.5:9b, through") and report["model"].endswith("gemma4:e4b checks")
    created = manifest(folder, "qwen3.5:9b")
    assert (created["renderer"], created["parser"], created.get("template")) == ("qwen3.5", "qwen3.5", None)
    sent = hub.sent
    assert (set_up(), set_up(checking="auto"), hub.sent) == (report, report, sent)


@pytest.mark.slow
def test_it_can_be_declined_and_added_later(set_up):
    assert set_up(checking="none")["model"].endswith("no second model checks")
    assert set_up()["model"].endswith("no second model checks")
    assert set_up(checking="auto")["model"].endswith("gemma4:e4b checks")


@pytest.mark.slow
def test_set_up_succeeds_without_it_unless_it_was_asked_for(set_up, hub, said):
    del hub.repositories[GEMMA]
    assert set_up()["model"].endswith("no second model checks")
    assert said[-1].startswith("Going on with one model")
    with pytest.raises(SetupError, match=r"403.*--checking-model"):
        set_up(checking="auto")


@pytest.mark.slow
def test_an_architecture_that_ollama_cannot_convert_is_refused_before_its_weights(
    set_up, hub, folder, tmp_path
):
    with pytest.raises(SetupError, match=r'cannot convert.*"GraniteForCausalLM".*GGUF'):
        set_up("ibm/granite")
    assert hub.sent == len(GRANITE["config.json"])
    for name, content in (GRANITE | {"config.json": b"{}"}).items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(SetupError, match=r"cannot convert.*unknown architecture"):
        set_up(str(tmp_path))
    assert not folder.imported() and not list((folder.models / "blobs").iterdir())


@pytest.mark.slow
def test_a_model_that_does_not_load_is_removed_and_the_next_is_taken(set_up, hub, folder, said):
    hub.repositories[QWEN]["Qwen3.5-9B-Q4_K_M.gguf"] = gguf_of("future")
    assert set_up()["model"].startswith("gemma4:e4b, through")
    assert any("cannot load qwen3.5:9b" in step for step in said)
    with pytest.raises(SetupError, match="cannot load"):
        set_up(QWEN)
    assert [path.name for path in (folder.models / "manifests").iterdir()] == list(folder.imported())
    assert list(folder.imported()) == ["gemma4:e4b"] and not folder.downloads.exists()


@pytest.mark.slow
def test_one_that_only_lacks_memory_is_kept(set_up, hub, caplog):
    hub.repositories["big/one"] = {"one.gguf": gguf_of("huge")}
    assert set_up("big/one")["model"].startswith("one:latest")
    assert "more system memory" in caplog.text


@pytest.mark.parametrize("part", ["mmproj-Q4_K_M.gguf", "big/m-Q4_K_M-00001-of-00002.gguf"])
def test_a_part_of_a_model_is_never_downloaded(set_up, hub, part):
    hub.repositories["a/b"] = {part: b"part", "m-Q8_0.gguf": b"whole"}
    assert [file.name for file in remote_files(HubModel("b", "a/b"), hub.url)] == ["m-Q8_0.gguf"]
    with pytest.raises(InputError, match="only a part"):
        set_up(f"a/b/{part}")
