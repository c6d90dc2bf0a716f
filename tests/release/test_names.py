"""Names that the release showed its users. Change `names.json` only with an upgrade step in CHANGELOG.md."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.release.names import COLLECTORS

RELEASED = json.loads((Path(__file__).parent / "names.json").read_text())
# Removed, as CHANGELOG.md says. tests/prompts shows that overrides which have them still work.
del RELEASED["templates"]["place.jinja"], RELEASED["templates"]["spec.jinja"]
RELEASED["templates"]["question.jinja"] = RELEASED["templates"]["question.jinja"].replace("keys", "")


@pytest.mark.parametrize("kind", RELEASED)
def test_released_names_remain_and_nothing_new_is_required(kind):
    today = COLLECTORS[kind]()
    assert set(RELEASED[kind]) <= set(today)
    for owner, words in RELEASED[kind].items():
        then, now = set(words.split()), set(today[owner].split())
        assert {word for word in then if not {word, f"{word}?"} & now} == set(), owner
        if kind in ("signatures", "mcp_names", "commands") and owner != "resources":
            assert {word for word in now - then if not word.endswith("?")} == set(), owner


def test_positional_parameters_keep_their_places():
    today = COLLECTORS["signatures"]()
    for name, words in RELEASED["signatures"].items():
        then = [word.rstrip("?") for word in words.split() if not word.startswith("*")]
        assert [word.rstrip("?") for word in today[name].split()][: len(then)] == then, name


def test_the_package_runs_as_a_module():
    assert subprocess.check_output([sys.executable, "-m", "toolkiln", "--version"]).startswith(b"toolkiln ")
