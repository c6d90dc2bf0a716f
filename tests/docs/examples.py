"""Follows a page of the manual as a reader would: saves its files, and runs its commands in order.

A block that follows "`NAME.csv`:", or the same for `.sql` or `.py`, is saved under that name. A command in an
`sh` block must succeed. One in a `console` block must print what the page shows, where `…` stands for any
text and spacing is ignored.
"""

import re
import shlex
from pathlib import Path

from tests.cli.running import toolkiln
from tests.test_docs import FENCED, ROOT

SAVED_AS = re.compile(r"`([\w/]+\.(?:csv|sql|py))`:\s*\Z")


class _Borrowed:
    """The shared sandbox, for commands that would start and close their own."""

    def __init__(self, sandbox):
        self._sandbox = sandbox

    def __getattr__(self, name):
        return getattr(self._sandbox, name)

    def close(self):
        pass


def lend(sandbox, monkeypatch):
    monkeypatch.setattr("toolkiln.sandbox.host.sandbox.HostSandbox", lambda _: _Borrowed(sandbox))
    monkeypatch.setenv("COLUMNS", "500")  # So that no path is broken across lines.


def save(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def _blocks(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    for block in FENCED.finditer(text):
        named = SAVED_AS.search(text, 0, block.start())
        yield named and named[1], *block.groups()


def save_files(page):
    for name, _, body in _blocks(page):
        if name:
            save(name, body)


def commands(page):
    """Each command of the page, with the output that is shown for it or None."""
    for _, language, body in _blocks(page):
        lines = body.replace("\\\n", " ")
        if language == "sh":
            yield from ((line, None) for line in lines.splitlines() if line)
        elif language == "console":
            yield from (part.split("\n", 1) for part in re.split(r"^\$ ", lines, flags=re.MULTILINE)[1:])


def is_shown(shown, printed):
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("…"))
    return re.fullmatch(pattern, " ".join(printed.split())) is not None


def follow(page, not_run=()):
    """Runs every command but those that contain one of `not_run`, and returns the outcomes in order."""
    save_files(page)
    outcomes = []
    for line, shown in commands(page):
        if any(part in line for part in not_run):
            continue
        program, *words = shlex.split(line, comments=True)
        assert program == "toolkiln", f"The test neither runs nor excuses: {line}"
        ran = toolkiln(*words)
        if shown is None:
            assert ran.code == 0, f"{line}\n{ran.out}{ran.err}"
        else:
            printed = ran.out or ran.err
            assert is_shown(shown, printed), f"{line}\n{printed}"
        outcomes.append(ran)
    return outcomes
