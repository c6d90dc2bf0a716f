import contextlib

import pytest

from tests.llm.helpers import eventually, gone
from toolkiln.llm.client import ChatModel
from toolkiln.llm.private.installation import Installation, read_json
from toolkiln.settings import load_settings


@pytest.fixture
def model_with(tmp_path, monkeypatch):
    """Opens a model that pauses only briefly, has an empty cache and never looks at Ollama's usual port."""
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    with contextlib.ExitStack() as opened:

        def open_one(usual_address="http://127.0.0.1:0", **llm):
            settings = load_settings(overrides={"llm": llm, "cache_dir": tmp_path / "cache"})
            model = ChatModel(settings, usual_address=usual_address, first_pause=0.005)
            return opened.enter_context(contextlib.closing(model))

        yield open_one


@pytest.fixture
def no_base_url(monkeypatch):
    monkeypatch.delenv("TOOLKILN_LLM__BASE_URL")


@pytest.fixture
def folder(tmp_path, no_base_url):
    folder = Installation.inside(tmp_path / "cache")
    yield folder
    running = read_json(folder.server_file)
    folder.server_file.unlink(missing_ok=True)
    eventually(lambda: all(gone(running[key]) for key in ("pid", "keeper") if running))
