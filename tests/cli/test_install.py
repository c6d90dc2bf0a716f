import io
import json
import shutil
import stat
import sys
from pathlib import Path

import mcp
import pytest

from tests.cli.running import toolkiln
from tests.server.calls import answer, refusal
from toolkiln.cli.client_configs import Client, config_path


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for name in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)


def entry_in(path):
    return json.loads(path.read_text())["mcpServers"]["toolkiln"]


@pytest.mark.parametrize(
    ("client", "platform", "place"),
    [
        ("claude-desktop", "darwin", "Library/Application Support/Claude/claude_desktop_config.json"),
        ("claude-desktop", "win32", "AppData/Roaming/Claude/claude_desktop_config.json"),
        ("claude-desktop", "linux", ".config/Claude/claude_desktop_config.json"),
        ("claude-code", "linux", ".claude.json"),
        ("codeagent", "linux", ".codeagent/mcp_servers.json"),
    ],
)
def test_each_client_s_config_is_found(tmp_path, client, platform, place):
    assert config_path(Client(client), platform) == tmp_path / place


@pytest.mark.parametrize(
    ("existing", "chosen"),
    [("", "private"), ("usual", "usual"), ("private", "private"), ("usual private", "private")],
)
def test_a_packaged_claude_desktop_gets_the_config_that_it_opens(tmp_path, existing, chosen):
    package = tmp_path / "AppData/Local/Packages/Claude_pzs8sxrjxfjjc"
    package.mkdir(parents=True)
    places = {
        "usual": tmp_path / "AppData/Roaming/Claude/claude_desktop_config.json",
        "private": package / "LocalCache/Roaming/Claude/claude_desktop_config.json",
    }
    for name in existing.split():
        places[name].parent.mkdir(parents=True)
        places[name].write_text("{}")
    assert config_path(Client.CLAUDE_DESKTOP, "win32") == places[chosen]


@pytest.mark.parametrize(
    ("packaged", "place", "warned"),
    [
        (True, "AppData/Local/toolkiln", True),
        (True, ".toolkiln", False),
        (False, "AppData/Local/toolkiln", False),
    ],
)
def test_a_home_that_a_package_would_redirect_is_pointed_out(tmp_path, monkeypatch, packaged, place, warned):
    (tmp_path / "AppData/Local/Packages" / ("Claude_pzs8sxrjxfjjc" if packaged else "Other")).mkdir(
        parents=True
    )
    (tmp_path / "tables").mkdir()
    monkeypatch.setenv("TOOLKILN_HOME", str(tmp_path / place))
    monkeypatch.setattr("toolkiln.cli.doctor._check_sandbox", lambda settings: ("not tried", None))
    assert ("private copy" in toolkiln("install", "claude-desktop", "--data-root", "tables").err) == warned
    assert ("private copy" in toolkiln("doctor", "--json").out) == warned


@pytest.mark.parametrize("client", list(Client))
def test_a_new_entry_has_absolute_paths_and_no_secret(client, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOOLKILN_LLM__API_KEY", "sk-very-secret")
    ran = toolkiln("install", client.value, "--data-root", ".")
    entry = entry_in(config_path(client))
    assert ran.code == 0
    assert Path(entry["command"]) == Path(sys.executable)
    assert entry["args"][-2:] == ["--data-root", str(tmp_path)]
    assert entry["env"]["TOOLKILN_HOME"] == str(home)
    assert ("TOOLKILN_SERVER__IMAGES" in entry["env"]) == (client is Client.CODEAGENT)
    assert "TOOLKILN_LLM__API_KEY" in ran.err
    assert "sk-very-secret" not in json.dumps(entry) + ran.out + ran.err


def test_the_rest_is_kept_with_its_mode_link_and_every_backup(tmp_path):
    real = tmp_path / "dotfiles.json"
    mine = {
        "command": "old",
        "args": ["serve", "--data-root", "/data"],
        "env": {"MINE": "1"},
        "disabled": False,
    }
    original = json.dumps({"theme": "sombre é", "mcpServers": {"other": {"command": "x"}, "toolkiln": mine}})
    real.write_text(original)
    real.chmod(0o640)
    (tmp_path / ".claude.json").symlink_to(real)

    first = json.loads(toolkiln("install", "claude-code", "--json").out)
    config, entry = json.loads(real.read_text()), entry_in(real)
    assert (config["theme"], config["mcpServers"]["other"]) == ("sombre é", {"command": "x"})
    assert (entry["env"]["MINE"], entry["disabled"], entry["args"][-2:]) == (
        "1",
        False,
        ["--data-root", "/data"],
    )
    assert (tmp_path / ".claude.json").is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640

    assert json.loads(toolkiln("install", "claude-code", "--json").out)["changed"] is False
    toolkiln("install", "claude-code", "--data-root", str(tmp_path))
    assert "/data" not in entry_in(real)["args"]
    assert Path(first["backup"]).read_text() == original
    assert len(list(tmp_path.glob("*.bak"))) == 2


@pytest.mark.parametrize("content", [b'{"mcpServers": {,}}', b"[]", b'{"mcpServers": []}', b"\xff\xfe\xfd"])
def test_a_config_that_is_not_understood_is_left_alone(tmp_path, content):
    path = tmp_path / ".claude.json"
    path.write_bytes(content)
    ran = toolkiln("install", "claude-code")
    assert ran.code == 1
    assert "left alone" in " ".join(ran.err.split())
    assert path.read_bytes() == content


@pytest.fixture
def tables(tmp_path, people):
    folder = tmp_path / "my tables"
    folder.mkdir()
    shutil.copy(people, folder)
    return folder


@pytest.mark.parametrize("client", list(Client))
def test_it_asks_for_a_folder_once(client, tables, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("~/my tables\n"))
    for asked in (True, False):
        ran = toolkiln("install", client.value, "--json")
        assert (ran.json["roots"], "Which folder" in ran.err) == ([str(tables)], asked)
        assert entry_in(config_path(client))["args"][-3:] == ["serve", "--data-root", str(tables)]


@pytest.mark.parametrize("typed", ["", "\n"])
def test_with_no_answer_it_takes_the_working_folder_but_never_the_home(tables, monkeypatch, typed):
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed * 2))
    ran = toolkiln("install", "codeagent")
    assert ran.code == 1
    assert "toolkiln install codeagent --data-root FOLDER" in " ".join(ran.err.split())
    assert not config_path(Client.CODEAGENT).exists()
    monkeypatch.chdir(tables)
    assert toolkiln("install", "codeagent", "--json").json["roots"] == [str(tables)]


def test_roots_of_the_config_are_enough_and_those_of_the_shell_are_written(tables, monkeypatch):
    toolkiln("allow", tables)
    assert toolkiln("install", "codeagent", "--json").json["roots"] == [str(tables)]
    assert "--data-root" not in entry_in(config_path(Client.CODEAGENT))["args"]
    monkeypatch.setenv("TOOLKILN_DATA__ROOTS", str(tables))
    toolkiln("install", "codeagent")
    assert entry_in(config_path(Client.CODEAGENT))["args"][-2:] == ["--data-root", str(tables)]


@pytest.mark.slow
async def test_a_newcomer_can_ask_about_a_file_at_once(tables, people, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"{tables}\n"))
    assert toolkiln("install", "claude-desktop").code == 0
    entry = entry_in(config_path(Client.CLAUDE_DESKTOP))
    async with mcp.Client(mcp.StdioServerParameters(**entry, cwd="/")) as client:
        (listed,) = (await answer(client, "list_data_files"))["files"]
        reply = await answer(client, "run_code", code="df.age.max()", data_path="people.csv")
        assert "outside the data roots" in await refusal(client, "describe_data", data_path=str(people))
    assert (listed["path"], reply["result"]["values"]) == (str(tables / "people.csv"), {"value": 64})
