"""Holds what the code prints, and the Python warnings that bear on its answer."""

import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from types import FrameType
from typing import Any

from pandas.errors import ChainedAssignmentError, PerformanceWarning

from toolkiln.sandbox.worker.faults import source_line, without_own_paths
from toolkiln.sandbox.worker.results.limits import MAX_TEXT_CHARACTERS, MAX_WARNINGS
from toolkiln.sandbox.worker.results.plain import encodable
from toolkiln.wording import shortened

_NOISE = (
    DeprecationWarning, PendingDeprecationWarning, FutureWarning, ImportWarning, ResourceWarning,
    SyntaxWarning, EncodingWarning, PerformanceWarning,
)  # fmt: skip
_HARMLESS = ("has match groups", "is deprecated", "joblib will operate in serial mode", "physical cores")
_DRAWING = ("matplotlib", "seaborn")


class Printed(io.TextIOBase):
    """Keeps the start and the end of what is written, since an answer is usually printed last."""

    encoding = "utf-8"
    _HALF = MAX_TEXT_CHARACTERS // 2

    def __init__(self) -> None:
        self._head = ""
        self._tail = ""
        self._written = 0

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        room = self._HALF - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[max(room, len(text) - self._HALF) :])[-self._HALF :]
        self._written += len(text)
        return len(text)

    @property
    def left_out(self) -> int:
        return self._written - len(self._head) - len(self._tail)

    def text(self) -> str:
        gap = f"\n[… {self.left_out:,} characters left out …]\n" if self.left_out else ""
        return encodable(self._head + gap + self._tail)


class Capture:
    def __init__(self) -> None:
        self.printed = Printed()
        self._warnings: dict[str, str] = {}
        self._lost: dict[int | None, str] = {}

    @property
    def lost_assignments(self) -> list[str]:
        return list(self._lost.values())

    @property
    def warnings(self) -> list[str]:
        cut = [f"The printed output was cut to {MAX_TEXT_CHARACTERS:,} characters."]
        return [*self._warnings.values(), *(cut if self.printed.left_out else [])]

    @contextmanager
    def listening(self) -> Iterator[None]:
        with warnings.catch_warnings(), redirect_stdout(self.printed), redirect_stderr(self.printed):
            warnings.simplefilter("always")
            warnings.showwarning = self._note
            yield

    def _note(self, message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        text = " ".join(str(message).split())
        if issubclass(category, _NOISE) or any(words in text for words in _HARMLESS):
            return
        origin = sys._getframe(1)
        if len(self._warnings) >= MAX_WARNINGS or _is_about_drawing(origin):
            return
        line = source_line(origin)
        where = f" (line {line})" if line else ""
        if issubclass(category, ChainedAssignmentError):
            self._warnings[where] = self._lost[line] = (
                f"An assignment{where} changed a temporary copy, so it had no effect on the table. "
                "Write df.loc[rows, column] = value, or df[column] = df[column].method(...)."
            )
        else:
            shown = without_own_paths(shortened(text, 400))
            self._warnings.setdefault(text, f"{category.__name__}{where}: {shown}")


def _is_about_drawing(frame: FrameType | None) -> bool:
    while frame is not None and frame.f_globals.get("__name__") in ("warnings", "_py_warnings"):
        frame = frame.f_back
    return frame is not None and str(frame.f_globals.get("__name__")).startswith(_DRAWING)
