"""Set-up and the private server's life, with real processes and a stand-in for the program."""

import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.cli.running import toolkiln
from tests.llm.helpers import Said, asking, eventually, gone, manifest
from tests.llm.stand_ins import GGUF, Hub, install_stand_in
from tests.support.scripted_ollama import ScriptedOllama
from toolkiln.errors import InputError, ModelError
from toolkiln.llm.private.importing import CHATML
from toolkiln.llm.private.installation import read_json
from toolkiln.llm.private.provider import running_server
from toolkiln.llm.private.setup import Installer
from toolkiln.llm.private.supervisor import is_locked
from toolkiln.settings import load_settings
from toolkiln.tools.cancel import Cancel

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a script")
SMOL = {
    "config.json": b'{"architectures": ["LlamaForCausalLM"]}',
    "model.safetensors": b"weights",
    "tokenizer_config.json": b'{"chat_template": "<|im_start|>"}',
    "onnx/model.onnx": b"not wanted",
}
BORROWER = """
import sys, time
from pathlib import Path
from toolkiln.llm.private.installation import Installation
from toolkiln.llm.private.provider import running_server
from toolkiln.tools.cancel import Cancel
with running_server(Installation(Path(sys.argv[1])), 0.2, Cancel()) as url:
    print(url, flush=True)
    time.sleep(600)
"""


@pytest.fixture
def ready(folder):
    install_stand_in(folder)
    (folder.models / "manifests").mkdir(parents=True)
    (folder.models / "manifests" / "mine:7b").touch()
    folder.record_import("mine:7b", "a test")
    return folder


@pytest.fixture
def installer(folder):
    with Hub({"HuggingFaceTB/SmolLM2-1.7B-Instruct": SMOL}) as hub:
        settings = load_settings(overrides={"cache_dir": folder.root.parent, "llm.keep_alive_seconds": 2})
        yield Installer(settings, Said(), hub.url, install_stand_in)


def test_the_windows_package_s_back_ends_are_where_ollama_looks(ready):
    """Its recipe installs them in Library/lib/ollama. Ollama searches lib/ollama beside ollama.exe."""
    packaged = ready.prefix / "Library" / "lib" / "ollama"
    packaged.mkdir(parents=True)
    (packaged / "ggml-cpu-haswell.dll").write_bytes(b"whole")
    interrupted = ready.prefix / "Library" / "bin" / "lib" / "ollama.partial"
    interrupted.mkdir(parents=True)
    (interrupted / "ggml-cpu-haswell.dll").write_bytes(b"wh")
    with running_server(ready, 0.2, Cancel()):
        assert (interrupted.with_name("ollama") / "ggml-cpu-haswell.dll").read_bytes() == b"whole"


def test_set_up_falls_back_cleans_up_and_is_not_repeated(installer, folder, model_with):
    assert installer.set_up() == "smollm2:1.7b"
    said = "\n".join(installer.say)
    assert said.index("Qwen2.5-Coder") < said.rindex("HTTP 403") < said.index("Downloading HuggingFaceTB")
    created = manifest(folder, "smollm2:1.7b")
    assert (created["quantize"], created["template"]) == ("q4_K_M", CHATML)
    assert created["files"] == ["config.json", "model.safetensors", "tokenizer_config.json"]
    assert not folder.downloads.exists()
    assert [blob.name for blob in (folder.models / "blobs").iterdir()] == ["sha256-f00df00d"]
    assert model_with().complete(asking("0")).model == "smollm2:1.7b"

    installer.say.clear()
    assert (installer.set_up(), installer.say) == ("smollm2:1.7b", [])


@pytest.mark.slow
def test_a_local_file_or_folder_is_imported_and_left_alone(installer, folder, model_with, tmp_path):
    gguf = tmp_path / 'My "Coder" 7B.gguf'
    gguf.write_bytes(GGUF)
    weights = tmp_path / "llama"
    weights.mkdir()
    for name in ("config.json", "model.safetensors"):
        (weights / name).write_bytes(SMOL[name])
    assert installer.set_up(str(gguf)) == "my-coder-7b:latest"
    assert installer.set_up(str(weights)) == model_with().name("coding") == "llama:latest"
    assert manifest(folder, "my-coder-7b:latest").keys() == {
        "model",
        "files",
        "layer",
        "template",
        "parameters",
    }
    assert manifest(folder, "llama:latest").keys() == {"model", "files", "layer", "quantize"}

    installer.say.clear()
    installer.set_up(str(gguf))
    assert (model_with().name("coding"), installer.say, gguf.read_bytes()) == ("my-coder-7b:latest", [], GGUF)


@pytest.mark.slow
def test_a_checking_model_is_added_beside_the_one_in_use(ready, model_with, tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLKILN_CACHE_DIR", str(ready.root.parent))
    monkeypatch.setenv("OLLAMA_HOST", "127.0.0.1:0")
    monkeypatch.setenv("OLLAMA_MAX_LOADED_MODELS", "1")
    for name in ("smollm3", "smollm2", "granite"):
        (tmp_path / f"{name}.gguf").write_bytes(GGUF)
    alone = toolkiln("setup", "--json", "--model", tmp_path / "smollm3.gguf").json
    assert alone["model"].endswith("no second model checks") and "another family" in alone["warning"]
    model = model_with()
    with pytest.raises(ModelError, match="no checking model"):
        model.complete(asking("0", "checking"))

    related = toolkiln("setup", "--json", "--checking-model", tmp_path / "smollm2.gguf").json
    assert "smollm2:latest is imported, but is not chosen" in related["warning"]
    assert "writes the code" in toolkiln("setup", "--checking-model", tmp_path / "smollm3.gguf").err

    monkeypatch.setenv("TOOLKILN_LLM__MODELS__CHECKING", "granite:latest")
    with monkeypatch.context() as without_own, pytest.raises(ModelError, match="setup --checking-model"):
        without_own.delenv("OLLAMA_HOST")
        model_with().info("checking")
    pair = toolkiln("setup", "--json", "--checking-model", tmp_path / "granite.gguf").json
    assert pair["model"].endswith("granite:latest checks") and "warning" not in pair
    used = [model.complete(asking("0", role)).model for role in ("coding", "checking")]
    assert used == ["smollm3:latest", "granite:latest"]


def test_a_checking_model_is_not_downloaded_for_the_users_own_ollama(folder, monkeypatch):
    monkeypatch.setenv("TOOLKILN_CACHE_DIR", str(folder.root.parent))
    with ScriptedOllama(["theirs:7b"]) as theirs:
        monkeypatch.setenv("OLLAMA_HOST", theirs.url)
        assert "`ollama pull`" in toolkiln("setup", "--checking-model", "a/b").err
    assert not folder.root.exists()


def test_what_is_no_model_is_refused_before_any_download(installer, folder, people):
    for text, cause in ((people, "not a GGUF"), (people.parent, "no model"), ("./typo", "no file or folder")):
        with pytest.raises(InputError, match=cause):
            installer.set_up(str(text))
    assert not folder.root.exists()


def test_the_users_ollama_comes_first(ready, model_with):
    with ScriptedOllama(["theirs:1b"]) as usual:
        assert model_with(usual.url).name("coding") == "theirs:1b"
        usual.models = []
        assert model_with(usual.url).name("coding") == "mine:7b"
    with pytest.raises(ModelError, match="has only mine:7b"):
        model_with(models={"coding": "other"}).name("coding")
    assert not ready.server_file.exists()


@pytest.mark.slow
def test_it_is_shared_outlasts_a_long_call_ends_when_idle_and_starts_again(ready, model_with):
    models = [model_with(keep_alive_seconds=1, max_retries=0) for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        (pid,) = set(pool.map(lambda model, wait: model.complete(asking(wait)).text, models, ["0", "0", "2"]))
    eventually(lambda: gone(int(pid)))
    assert models[0].complete(asking("0")).text != pid


@pytest.mark.slow
def test_calls_shorter_than_the_supervisors_poll_keep_it_alive(ready, model_with):
    model = model_with(keep_alive_seconds=2)
    assert len({(model.complete(asking("0")).text, time.sleep(0.37)) for _ in range(10)}) == 1


@pytest.mark.slow
def test_it_ends_after_its_starter_is_killed(ready):
    with subprocess.Popen([sys.executable, "-c", BORROWER, ready.root], stdout=subprocess.PIPE) as starter:
        try:
            assert starter.stdout.readline().startswith(b"http://127.0.0.1:")
            running = read_json(ready.server_file)
        finally:
            starter.kill()
    eventually(lambda: gone(running["pid"]) and gone(running["keeper"]))


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["pid", "keeper"])
def test_it_is_replaced_after_a_crash_and_leaves_no_orphan(ready, model_with, victim):
    model = model_with(keep_alive_seconds=4)
    first = int(model.complete(asking("0")).text)
    pid = read_json(ready.server_file)[victim]
    psutil.Process(pid).kill()
    eventually(lambda: gone(pid))
    assert int(model.complete(asking("0")).text) != first
    assert gone(first)


@pytest.mark.slow
def test_it_ends_when_the_cache_is_deleted(ready, model_with):
    pid = int(model_with().complete(asking("0")).text)
    shutil.rmtree(ready.root)
    eventually(lambda: gone(pid))


def test_a_broken_program_is_reported_with_its_last_words(ready, model_with):
    ready.executable.write_text("#!/bin/sh\necho missing library >&2\nexit 1\n")
    with pytest.raises(ModelError, match=r"missing library.*setup --force"):
        model_with(keep_alive_seconds=1).complete(asking("0"))
    assert not is_locked(ready.supervisor_lock)
