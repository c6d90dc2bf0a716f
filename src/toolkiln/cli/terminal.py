"""Writes to the terminal. Text is always shown as it is, never read as markup or escape codes."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console, RenderableType
from rich.text import Text

from toolkiln.wording import printable

_WIDTH_WHEN_PIPED = 400
_quiet = False
_live_screens: list[Console] = []  # Only the console that shows a spinner can print above it.


def literal(text: object, style: str = "") -> Text:
    return Text(printable(str(text)), style=style)


def console(*, stderr: bool = False) -> Console:
    if stderr and _live_screens:
        return _live_screens[-1]
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _WIDTH_WHEN_PIPED
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def show(content: RenderableType = "", style: str = "") -> None:
    """To standard output. The terminal wraps the lines, so that paths and commands can be copied."""
    shown = literal(content, style) if isinstance(content, str) else content
    console().print(shown, soft_wrap=isinstance(shown, Text))


def print_json(content: Any) -> None:
    # ASCII, so that it is valid in any code page and holds no control character.
    print(json.dumps(content, default=str), flush=True)


def note(text: str, style: str = "") -> None:
    """To standard error, unless -q was given."""
    if not _quiet:
        console(stderr=True).print(literal(text, style), soft_wrap=True)


def fail(text: str) -> None:
    console(stderr=True).print(Text.assemble(("Error: ", "bold red"), literal(text)), soft_wrap=True)


@contextmanager
def quietly(quiet: bool) -> Iterator[None]:
    global _quiet
    before, _quiet = _quiet, quiet
    try:
        yield
    finally:
        _quiet = before


class Status:
    """Call it with each step as the step starts. A terminal shows a spinner, then how long the step took."""

    def __init__(self, screen: Console, spin: Callable[[Text], None] | None) -> None:
        self._screen = screen
        self._spin = spin
        self._step: str | None = None
        self._started = self._reported = 0.0

    def __call__(self, step: str) -> None:
        if _quiet or step == self._step:
            return
        self.finish()
        self._step, self._started = step, time.monotonic()
        self._reported = self._started
        if self._spin:
            self._spin(literal(step))
        else:
            self._screen.print(literal(step), soft_wrap=True)

    def detail(self, text: str) -> None:
        """How far the step has got. A pipe gets a line every ten seconds."""
        if self._spin:
            self._spin(Text.assemble(literal(self._step or ""), "  ", literal(text, "cyan")))
        elif not _quiet and time.monotonic() - self._reported >= 10:
            self._reported = time.monotonic()
            self._screen.print(literal(f"  {text}"), soft_wrap=True)

    def finish(self) -> None:
        if self._spin and self._step is not None:
            seconds = time.monotonic() - self._started
            self._screen.print(literal(f"{seconds:6.1f} s  {self._step}", "dim"), soft_wrap=True)
        self._step = None


@contextmanager
def live_status() -> Iterator[Status]:
    """Progress on standard error."""
    screen = Console(file=sys.stderr, markup=False, emoji=False, highlight=False)
    if _quiet or not screen.is_terminal or screen.is_dumb_terminal:
        yield Status(screen, None)
        return
    from rich.live import Live
    from rich.spinner import Spinner

    spinner = Spinner("dots")
    status = Status(screen, lambda text: spinner.update(text=text))
    with Live(spinner, console=screen, transient=True, redirect_stdout=False, refresh_per_second=8):
        _live_screens.append(screen)
        try:
            yield status
        finally:
            _live_screens.pop()
            status.finish()
