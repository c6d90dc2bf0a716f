"""Runs a tool or a snippet once, and captures what it prints and the Python warnings that it causes."""

import ast
import inspect
import io
import mimetypes
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.errors import ChainedAssignmentError, PerformanceWarning

from toolkiln.sandbox.worker.faults import (
    SOURCE_NAME,
    NoAnswerError,
    describe_fault,
    source_line,
    without_own_paths,
)
from toolkiln.sandbox.worker.perturb import perturbed
from toolkiln.sandbox.worker.results.buffer import MAX_TEXT_CHARACTERS, ResultBuffer
from toolkiln.sandbox.worker.results.builder import ResultBuilder
from toolkiln.sandbox.worker.results.charts import Charts, close_figures, open_figures
from toolkiln.sandbox.worker.results.json_values import encodable
from toolkiln.sandbox.worker.steps.tracing import Tracer
from toolkiln.sandbox.worker.watch.hooks import MAIN_TABLE
from toolkiln.sandbox.worker.watch.numpy_calls import with_checks
from toolkiln.sandbox.worker.watch.watcher import Watch
from toolkiln.tables.arrow_file import StoredTable
from toolkiln.wording import lost_assignment, quoted, shortened

if TYPE_CHECKING:
    from toolkiln.sandbox.worker.sql.session import Session

MAX_WARNINGS = 30
_MODULE_NAMES = {"tool": "toolkiln_tool", "snippet": "toolkiln_snippet"}

_IGNORED_CATEGORIES = (
    DeprecationWarning, PendingDeprecationWarning, FutureWarning, ImportWarning, ResourceWarning,
    SyntaxWarning, EncodingWarning, PerformanceWarning,
)  # fmt: skip
_IGNORED_TEXTS = (
    "has match groups", "is deprecated", "joblib will operate in serial mode", "physical cores",
    "will drop timezone information",
)  # fmt: skip
_DRAWING = ("matplotlib", "seaborn")


def execute(
    *,
    code: str,
    kind: str,
    frame: pd.DataFrame | None,
    tables: dict[str, pd.DataFrame],
    arguments: dict[str, Any],
    output_dir: Path,
    streamed: dict[str, StoredTable] | None = None,
    memory_bytes: int = 0,
    language: str = "pandas",
    where: Sequence[str] = (),
    perturbation: str | None = None,
    keep_files: bool = True,
    describe_until: float | None = None,
) -> dict[str, Any]:
    """JSON values in the shape of an `Outcome`. File names in it are relative to `output_dir`."""
    inputs = tables if frame is None else {MAIN_TABLE: frame, **tables}
    if perturbation is not None:
        inputs = {name: perturbed(table, perturbation) for name, table in inputs.items()}
    folder = output_dir if keep_files else None
    capture, charts, buffer = Capture(), Charts(folder), ResultBuffer(folder)
    watch = Watch(code, inputs, arguments, charts, streamed or {})
    watch.note_reading()
    # A real module, because dataclasses and type hints look their own module up by name.
    module = sys.modules[_MODULE_NAMES[kind]] = ModuleType(_MODULE_NAMES[kind])
    try:
        with capture.capturing(), ExitStack() as stack:
            sql = _open_sql(watch, output_dir, memory_bytes, stack) if language == "sql" or where else None
            if sql and where:
                watch, sql = _filtered(watch, sql, where), sql if language == "sql" else None
                if sql:
                    sql.turn_to(watch)
            tracer = Tracer(watch)
            stack.enter_context(watch.guarding())
            if re.search("to_excel|ExcelWriter|openpyxl|xlsxwriter", code):
                _prepare_excel()
            with watch.watching():
                if sql and kind == "tool":
                    returned = _defined_run(code, vars(module), "db", tracer)(sql.db, **arguments)
                elif sql:
                    returned = sql.select(code, arguments)
                else:
                    run = _run_tool if kind == "tool" else _run_snippet
                    returned = run(code, vars(module), arguments, watch, tracer)
            builder = ResultBuilder(buffer, charts, sql.fetched if sql else None)
            if returned is not None:
                builder.add(returned)
            for figure in open_figures():
                charts.add(figure)
            buffer.finish()
        tracer.finish()
        if sql:
            sql.describe(describe_until)
    except BaseException as error:  # SystemExit and the like are the code's faults too.
        columns = [name for table in inputs.values() for name in table.columns]
        fault = describe_fault(error, columns, output_dir) | {"stdout": capture.printed.text()}
        return {
            "result": None,
            "fault": fault,
            "observations": watch.observations() | {"returned_none": False},
        }
    finally:
        close_figures()
        sys.modules.pop(_MODULE_NAMES[kind], None)
    printed = capture.printed.text()
    result = {
        "summary": builder.summary() or _fallback_summary(returned, printed),
        "values": buffer.values,
        "tables": buffer.tables,
        "plots": charts.plots,
        "files": charts.files,
        "stdout": printed,
        "warnings": _capped_warnings(
            [*watch.warnings(), *capture.warnings, *buffer.warnings, *charts.warnings]
        ),
        **watch.shown(),
    }
    nothing = returned is None and not charts.plots
    seen = watch.observations() | {"returned_none": nothing, "lost_assignments": capture.lost_assignments}
    if kind == "tool":
        seen |= watch.dependences()
    return {"result": result, "fault": None, "observations": seen}


@cache
def _prepare_excel() -> None:
    """Keeps pandas' two workbook writers from what the sandbox refuses, such as removing a scratch file."""
    mimetypes.knownfiles.clear()  # The system's MIME tables, which openpyxl would read on import.
    with suppress(ImportError):
        import_module("openpyxl.worksheet._writer").WorksheetWriter.cleanup = lambda _: None
    with suppress(ImportError):  # pandas prefers this one where it is installed.
        book = import_module("xlsxwriter").Workbook
        opened = book.__init__
        book.__init__ = lambda self, filename=None, options=None: opened(
            self, filename, {**(options or {}), "in_memory": True}
        )


def _open_sql(watch: Watch, folder: Path, memory_bytes: int, stack: ExitStack) -> "Session":
    from toolkiln.sandbox.worker.sql.session import Session  # Only a call in SQL pays for DuckDB.

    session = Session(watch, folder, memory_bytes)
    stack.enter_context(session.explaining())
    return session


def _filtered(whole: Watch, session: "Session", where: Sequence[str]) -> Watch:
    from toolkiln.sandbox.worker.sql.row_filter import filtered

    watch = filtered(whole, session, where)
    watch.note_reading()
    return watch


def _prepared(
    code: str, namespace: dict[str, Any], tracer: Tracer, snippet: bool = False
) -> tuple[CodeType, CodeType | None]:
    """The code, and a snippet's last expression apart. Code that cannot be traced runs all the same."""

    def compiled(tree: ast.Module) -> tuple[CodeType, CodeType | None]:
        last = with_checks(tree, namespace).body[-1] if tree.body else None
        expression = None
        if snippet and isinstance(last, ast.Expr):
            tree.body.pop()
            expression = _compiled(ast.Expression(last.value), "eval")
        return _compiled(tree, "exec"), expression

    try:
        return compiled(tracer.traced(ast.parse(code, SOURCE_NAME), namespace))
    except Exception:  # A fault of the code's own is raised again below.
        tracer.give_up()
    return compiled(ast.parse(code, SOURCE_NAME))


def _defined_run(code: str, namespace: dict[str, Any], first: str, tracer: Tracer) -> Any:
    exec(_prepared(code, namespace, tracer)[0], namespace)
    run = namespace.get("run")
    if not callable(run):
        raise NoAnswerError(
            f"The code defines no function `run`. Write `def run({first}):` and return the answer."
        )
    return run


def _run_tool(
    code: str, namespace: dict[str, Any], arguments: dict[str, Any], watch: Watch, tracer: Tracer
) -> Any:
    run = _defined_run(code, namespace, MAIN_TABLE, tracer)
    tables = dict(watch.copies)
    frame = tables.pop(MAIN_TABLE, None)
    for name in [name for name in tables if name not in inspect.signature(run).parameters]:
        del tables[name]
        watch.notes.append(f"The table {quoted(name)} was not used: the tool has no parameter of that name.")
    return run(frame, **tables, **arguments)


def _run_snippet(
    code: str, namespace: dict[str, Any], arguments: dict[str, Any], watch: Watch, tracer: Tracer
) -> Any:
    namespace |= {"pd": pd, "np": np, **watch.copies, **arguments}
    namespace["__name__"] = "__main__"
    if re.search(r"\bkit\b", code):  # A process that has only pandas loaded should stay that small.
        namespace.setdefault("kit", import_module("toolkiln.kit"))
    body, expression = _prepared(code, namespace, tracer, snippet=True)
    try:
        exec(body, namespace)
        return eval(expression, namespace) if expression else None
    except SystemExit as stop:
        if stop.code not in (0, None):
            raise
        return None


def _compiled(source: ast.Module | ast.Expression, mode: str) -> CodeType:
    compiled: CodeType = compile(source, SOURCE_NAME, mode, dont_inherit=True)
    return compiled


def _fallback_summary(returned: Any, printed: str) -> str:
    if returned is not None:
        return "The result is empty."
    return "The code printed its output and returned no value." if printed else "The code returned no value."


def _capped_warnings(warnings: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(warnings))
    rest = len(distinct) - MAX_WARNINGS
    return [*distinct[:MAX_WARNINGS], f"{rest:,} more warnings are not shown."] if rest > 1 else distinct


class OutputBuffer(io.TextIOBase):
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
        self.printed = OutputBuffer()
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
    def capturing(self) -> Iterator[None]:
        with warnings.catch_warnings(), redirect_stdout(self.printed), redirect_stderr(self.printed):
            warnings.simplefilter("always")
            warnings.showwarning = self._on_warning
            yield

    def _on_warning(self, message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        text = " ".join(str(message).split())
        if issubclass(category, _IGNORED_CATEGORIES) or any(words in text for words in _IGNORED_TEXTS):
            return
        origin = sys._getframe(1)
        if len(self._warnings) >= MAX_WARNINGS or _is_about_drawing(origin):
            return
        line = source_line(origin)
        where = f" (line {line})" if line else ""
        if issubclass(category, ChainedAssignmentError):
            self._warnings[where] = self._lost[line] = lost_assignment(line)
        else:
            shown = without_own_paths(shortened(text, 400))
            self._warnings.setdefault(text, f"{category.__name__}{where}: {shown}")


def _is_about_drawing(frame: FrameType | None) -> bool:
    while frame is not None and frame.f_globals.get("__name__") in ("warnings", "_py_warnings"):
        frame = frame.f_back
    return frame is not None and str(frame.f_globals.get("__name__")).startswith(_DRAWING)
