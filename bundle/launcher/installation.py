"""Fills the bundle's environment. Servers may do so at once, since uv locks it."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = json.loads((ROOT / "build.json").read_bytes())
WHEEL = ROOT / BUILD["wheel"]
# Beside the wheel, whose folder is new in each build.
_COMPLETE, _COMPILED = WHEEL.with_name("complete"), WHEEL.with_name("compiled")
_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class InstallError(Exception):
    pass


def is_complete() -> bool:
    # A host's own `uv sync` removes the wheel's package, which is no dependency.
    return _COMPLETE.exists() and find_spec("toolkiln") is not None


def install() -> None:
    """Takes a moment, and no network, if the host has installed the dependencies."""
    for mark in list(ROOT.glob("wheels/**/complete")):  # Also another build's, which may be put back.
        mark.unlink(missing_ok=True)
    _uv("sync", "--inexact")
    _uv("pip", "install", "--python", sys.executable, "--no-deps", "--no-index", str(WHEEL))


def mark_complete() -> None:
    _COMPLETE.touch()
    _COMPILED.unlink(missing_ok=True)
    compile_in_background()


def compile_in_background() -> None:
    """uv writes no bytecode and confined code cannot, so a tool would wait for its imports to compile."""
    if not _COMPILED.exists():
        nothing = subprocess.DEVNULL
        command = [sys.executable, __file__]
        subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=nothing, creationflags=_NO_WINDOW)


def _uv(*words: str) -> None:
    # A file and not a pipe, so that the download goes on if the host ends this server.
    with tempfile.TemporaryFile() as log:
        status = subprocess.call(
            [os.environ.get("UV", "uv"), *words, "--quiet", "--color=never"],
            cwd=ROOT,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            creationflags=_NO_WINDOW,
        )
        if status:
            log.seek(0)
            said = " ".join(log.read().decode(errors="replace").split())
            raise InstallError(said[:1000] or f"uv ended with status {status}.")


def _compile() -> None:
    import compileall
    import re
    import sysconfig

    from filelock import FileLock, Timeout

    if sys.platform != "win32":
        os.nice(19)
    with suppress(Timeout), FileLock(f"{_COMPILED}.lock", blocking=False):
        tests = re.compile(r"site-packages.*[/\\]tests[/\\]")
        compileall.compile_dir(sysconfig.get_path("purelib"), rx=tests, quiet=2)
        _COMPILED.touch()


if __name__ == "__main__":
    _compile()
