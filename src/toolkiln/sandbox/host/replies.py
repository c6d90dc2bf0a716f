"""Turns a worker's untrusted reply into a validated outcome, and keeps the files it names."""

import re
import shutil
import time
from pathlib import Path
from typing import Any
from uuid import uuid4

from pydantic_core import from_json

from toolkiln.sandbox.host import faults
from toolkiln.sandbox.host.task import Answer
from toolkiln.tools.result import Outcome, Result

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def message_in(answer: Answer) -> dict[str, Any]:
    """Empty when the reply is not a JSON object."""
    try:
        message = from_json(answer.reply, allow_inf_nan=False)
    except ValueError:
        return {}
    return message if isinstance(message, dict) else {}


def outcome_in(message: dict[str, Any]) -> Outcome:
    try:
        outcome = Outcome.model_validate(message)
    except ValueError:
        return Outcome(fault=faults.garbled())
    return outcome if (outcome.result is None) != (outcome.fault is None) else Outcome(fault=faults.garbled())


def keep_files(result: Result, files: dict[str, Path], output_dir: Path) -> None:
    """Moves charts and full tables out of the worker's folder. A path that it did not fill is dropped."""
    left = dict(files)
    plots = []
    for plot in result.plots:
        file = left.pop(plot.path, None)
        if file and _is_png(file):
            plot.path = _moved(file, output_dir / "plots", ".png")
            plots.append(plot)
        else:
            result.warnings.append("A chart was dropped because the code left no PNG file for it.")
    result.plots = plots
    for table in result.tables:
        if table.path is not None:
            file = left.pop(table.path, None)
            table.path = _moved(file, output_dir / "tables", ".csv") if file else None


def forget_files(result: Result) -> None:
    """For a run that saves nothing: charts stay listed, under names that lead nowhere."""
    for plot in result.plots:
        plot.path = ""
    for table in result.tables:
        table.path = None


def _is_png(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(PNG_SIGNATURE)) == PNG_SIGNATURE


def _moved(file: Path, folder: Path, suffix: str) -> str:
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", file.stem)[:40]
    target = folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{stem}-{uuid4().hex[:12]}{suffix}"
    folder.mkdir(parents=True, exist_ok=True)
    # A copy, so that the file has the user's usual permissions rather than those the code chose.
    try:
        shutil.copyfile(file, target)
    except BaseException:
        target.unlink(missing_ok=True)  # A table that a full disk cut short would pass for a whole one.
        raise
    file.unlink()
    return str(target)
