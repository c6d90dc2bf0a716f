"""Runs a tool or a snippet once."""

import ast
import inspect
import re
import sys
from importlib import import_module
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from toolkiln.sandbox.worker.capture import Capture
from toolkiln.sandbox.worker.faults import SOURCE_NAME, NoAnswerError, describe_fault
from toolkiln.sandbox.worker.results.answer import Answer
from toolkiln.sandbox.worker.results.charts import Charts, close_figures, open_figures
from toolkiln.sandbox.worker.results.limits import MAX_WARNINGS
from toolkiln.sandbox.worker.results.sheet import Sheet
from toolkiln.sandbox.worker.watch import MAIN_TABLE, Watch, with_checks
from toolkiln.wording import quoted

_MODULE_NAMES = {"tool": "toolkiln_tool", "snippet": "toolkiln_snippet"}


def execute(
    *,
    code: str,
    kind: str,
    frame: pd.DataFrame | None,
    tables: dict[str, pd.DataFrame],
    arguments: dict[str, Any],
    output_dir: Path,
    perturbation: str | None = None,
    keep_files: bool = True,
) -> dict[str, Any]:
    """JSON values in the shape of an `Outcome`. File names in it are relative to `output_dir`."""
    inputs = tables if frame is None else {MAIN_TABLE: frame, **tables}
    if perturbation is not None:
        from toolkiln.sandbox.worker.perturb import perturbed

        inputs = {name: perturbed(table, perturbation) for name, table in inputs.items()}
    folder = output_dir if keep_files else None
    capture, charts, sheet = Capture(), Charts(folder), Sheet(folder)
    watch = Watch(code, inputs, arguments, charts)
    # A real module, because dataclasses and type hints look their own module up by name.
    module = sys.modules[_MODULE_NAMES[kind]] = ModuleType(_MODULE_NAMES[kind])
    try:
        with capture.listening(), watch.guarding():
            with watch.watching():
                run = _run_tool if kind == "tool" else _run_snippet
                returned = run(code, vars(module), arguments, watch)
            answer = Answer(sheet, charts)
            if returned is not None:
                answer.add(returned)
            for figure in open_figures():
                charts.add(figure)
            sheet.finish()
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
        "summary": answer.summary() or _no_summary(returned, printed),
        "values": sheet.values,
        "tables": sheet.tables,
        "plots": charts.plots,
        "stdout": printed,
        "warnings": _capped([*watch.warnings(), *capture.warnings, *sheet.warnings, *charts.warnings]),
        "rows_read": len(inputs[MAIN_TABLE]) if frame is not None else None,
    }
    nothing = returned is None and not charts.plots
    seen = watch.observations() | {"returned_none": nothing, "lost_assignments": capture.lost_assignments}
    return {"result": result, "fault": None, "observations": seen}


def _run_tool(code: str, namespace: dict[str, Any], arguments: dict[str, Any], watch: Watch) -> Any:
    exec(_compiled(with_checks(ast.parse(code, SOURCE_NAME), namespace), "exec"), namespace)
    run = namespace.get("run")
    if not callable(run):
        raise NoAnswerError("The code defines no function `run`. Write `def run(df):` and return the answer.")
    tables = dict(watch.handed)
    frame = tables.pop(MAIN_TABLE, None)
    for name in [name for name in tables if name not in inspect.signature(run).parameters]:
        del tables[name]
        watch.notes.append(f"The table {quoted(name)} was not used: the tool has no parameter of that name.")
    return run(frame, **tables, **arguments)


def _run_snippet(code: str, namespace: dict[str, Any], arguments: dict[str, Any], watch: Watch) -> Any:
    namespace |= {"pd": pd, "np": np, **watch.handed, **arguments}
    namespace["__name__"] = "__main__"
    if re.search(r"\bkit\b", code):  # A process that has only pandas loaded should stay that small.
        namespace.setdefault("kit", import_module("toolkiln.kit"))
    tree = with_checks(ast.parse(code, SOURCE_NAME), namespace)
    last = tree.body[-1] if tree.body else None
    expression = None
    if isinstance(last, ast.Expr):
        tree.body.pop()
        expression = _compiled(ast.Expression(last.value), "eval")
    try:
        exec(_compiled(tree, "exec"), namespace)
        return eval(expression, namespace) if expression else None
    except SystemExit as stop:
        if stop.code not in (0, None):
            raise
        return None


def _compiled(source: ast.Module | ast.Expression, mode: str) -> CodeType:
    compiled: CodeType = compile(source, SOURCE_NAME, mode, dont_inherit=True)
    return compiled


def _no_summary(returned: Any, printed: str) -> str:
    if returned is not None:
        return "The result is empty."
    return "The code printed its output and returned no value." if printed else "The code returned no value."


def _capped(warnings: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(warnings))
    rest = len(distinct) - MAX_WARNINGS
    return [*distinct[:MAX_WARNINGS], f"{rest:,} more warnings are not shown."] if rest > 1 else distinct
