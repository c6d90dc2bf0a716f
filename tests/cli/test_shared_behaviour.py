"""What every command shares: help, options, errors and the log."""

import logging
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.running import toolkiln
from toolkiln import __version__
from toolkiln.cli.commands import COMMANDS, build_app
from toolkiln.cli.logs import logging_to
from toolkiln.cli.options import key_values
from toolkiln.cli.terminal import note
from toolkiln.errors import InputError

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"


def test_the_page_has_every_command_and_option():
    from typer.main import get_command

    shared, *sections = re.split(r"^### ", PAGE.read_text(), flags=re.M)
    documented = {section.split()[0].strip("`"): section for section in sections}
    assert documented.keys() == COMMANDS.keys()
    for name, command in get_command(build_app(list(COMMANDS))).commands.items():
        shown = [each for each in command.params if not getattr(each, "hidden", False)]
        options = {each.opts[0] for each in shown if each.opts[0].startswith("--")}
        written = set(re.findall(r"--[a-z-]+", shared + documented[name]))
        assert options <= written, name
        assert "--json" in options or name in ("serve", "work")  # These two give no result.


def test_help_lists_the_commands_and_a_typo_gets_the_nearest():
    assert set(COMMANDS) <= set(toolkiln("--help").out.split())
    typo = toolkiln("docter")
    assert (typo.code, "doctor" in typo.err) == (2, True)
    assert toolkiln("--version").out == f"toolkiln {__version__}\n"


def test_listing_tools_imports_nothing_heavy():
    ran = subprocess.run(
        [sys.executable, "-Ximporttime", "-m", "toolkiln", "list"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert (ran.returncode, "typer" in imported) == (0, True)
    assert not imported & {"pandas", "numpy", "langgraph", "fastmcp", "mcp", "httpx", "rattler"}


def test_shared_options_work_on_either_side_of_the_command():
    assert toolkiln("--json", "list").json == toolkiln("list", "--json").json == {"tools": [], "total": 0}
    assert "No tools yet" in toolkiln("list").err
    assert toolkiln("-q", "list").err == ""


def test_a_failure_is_a_message_and_with_json_also_an_object():
    plain, structured = toolkiln("show", "nothing"), toolkiln("show", "nothing", "--json")
    assert (plain.code, plain.out, structured.code) == (1, "", 1)
    assert plain.err == f"Error: {structured.json['error']}\n"
    assert "nothing" in plain.err


def test_bad_settings_stop_a_command_with_the_nearest_key(home):
    (home / "config.yaml").write_text("llm: {temprature: 1}")
    ran = toolkiln("list")
    assert (ran.code, "Did you mean 'llm.temperature'" in ran.err) == (1, True)


@pytest.mark.parametrize(
    ("flag", "shown"),
    [
        ("quiet", "error"),
        (None, "warning error progress"),
        ("verbose", "info warning error progress"),
        ("debug", "debug info warning error progress"),
    ],
)
def test_verbosity_changes_the_screen_but_not_the_file(flag, shown, capsys, home):
    with logging_to(**{name: name == flag for name in ("quiet", "verbose", "debug")}):
        for level in ("debug", "info", "warning", "error"):
            getattr(logging.getLogger("toolkiln.test"), level)(level)
        note("progress")

    def last_words(text):
        return [line.split()[-1] for line in text.splitlines()]

    captured = capsys.readouterr()
    assert (captured.out, last_words(captured.err)) == ("", shown.split())
    assert last_words((home / "logs" / "toolkiln.log").read_text()) == ["info", "warning", "error"]


def test_the_log_holds_no_secret_and_no_escape(capsys, home, monkeypatch):
    monkeypatch.setenv("TOOLKILN_LLM__API_KEY", "sk-first")
    monkeypatch.setenv("TOOLKILN_SERVER__TOKEN", "second-token")
    with logging_to(quiet=False, verbose=False, debug=False):
        logging.getLogger("a.library").error("%s \x1b[2J", "sk-first", exc_info=ValueError("second-token"))
    for text in (capsys.readouterr().err, (home / "logs" / "toolkiln.log").read_text()):
        assert "*** \\x1b[2J" in text
        assert "ValueError: ***" in text


def test_a_log_that_cannot_be_written_stops_nothing(capsys, home):
    (home / "logs").touch()
    with logging_to(quiet=False, verbose=False, debug=False):
        logging.getLogger("toolkiln").warning("still here")
    assert capsys.readouterr().err == "WARNING still here\n"


def test_pairs_keep_values_whole_and_refuse_what_is_unclear():
    assert key_values(["delimiter= ", "filter=a=b"], "--arg") == {"delimiter": " ", "filter": "a=b"}
    for items in (["word"], ["=1"], ["a=1", "a=2"]):
        with pytest.raises(InputError, match="--arg"):
            key_values(items, "--arg")
