"""The three requests that a worker handles: run code, parse a table, and the self-test."""

import os
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from toolkiln.errors import TableError
from toolkiln.sandbox import wire
from toolkiln.sandbox.worker.confinement.selftest import attempt_escapes
from toolkiln.sandbox.worker.execution import execute
from toolkiln.tables.arrow_file import map_arrow, write_arrow
from toolkiln.tables.loaded import LoadedTable
from toolkiln.tables.profiling import profile_table
from toolkiln.tables.reading import read_table
from toolkiln.tools.data import ReadOptions


def isolate_process(folder: str) -> None:
    """Gives this worker its own home, temporary folder and random seeds."""
    os.environ.update(HOME=folder, TMPDIR=folder)
    tempfile.tempdir = folder
    random.seed()
    np.random.seed(list(memoryview(os.urandom(16)).cast("I")))


def handle(request: dict[str, Any], inputs: list[Path], folder: Path) -> bytes:
    """Carries out the request and returns the reply's bytes."""
    action = {"run": _run, "parse": _parse, "self-test": attempt_escapes}[request["do"]]
    try:
        return wire.encoded(action(request, inputs, folder))
    except TableError as error:
        return wire.encoded({"refused": str(error)})
    except MemoryError:
        return b'{"out_of_memory":true}'
    except OSError as error:
        if error.errno not in wire.DISK_FULL_ERRORS:
            raise
        return wire.DISK_FULL_REPLY


def _run(request: dict[str, Any], inputs: list[Path], folder: Path) -> dict[str, Any]:
    zone = request["time_zone"]
    if zone is None:  # Its file comes after the tables.
        inputs, zone = inputs[:-1], f":{inputs[-1]}"
    frames, profile = [], None
    if request["read"]:
        loaded, profile = _read(inputs[0], **request["read"])
        frames.append(loaded.frame)
    try:
        frames += [map_arrow(path) for path in inputs[len(frames) :]]
    except MemoryError:
        raise
    except Exception:
        return {"damaged": True}
    if sys.platform != "win32":  # Only now: how a table is read must not depend on who reads it.
        os.environ["TZ"] = zone
        time.tzset()
    outcome = execute(
        code=request["code"],
        kind=request["kind"],
        language=request["language"],
        frame=frames[0] if request["has_frame"] else None,
        tables=dict(zip(request["tables"], frames[request["has_frame"] :], strict=True)),
        arguments=request["arguments"],
        output_dir=folder,
        perturbation=request["perturbation"],
        keep_files=request["keep_files"],
    )
    return {**outcome, "profile": profile}


def _parse(request: dict[str, Any], inputs: list[Path], folder: Path) -> dict[str, Any]:
    loaded, profile = _read(inputs[0], **request["read"])
    try:
        write_arrow(loaded, folder / "table.arrow")
    except OSError as error:
        if error.errno in wire.DISK_FULL_ERRORS:
            raise
        raise TableError(f"Cannot cache {request['read']['name']}: {error}.") from None
    return {"profile": profile}


def _read(path: Path, name: str, options: dict[str, Any]) -> tuple[LoadedTable, dict[str, Any]]:
    try:
        loaded = read_table(path, ReadOptions(**options), name=name)
        return loaded, profile_table(loaded).model_dump(mode="json")
    except (TableError, MemoryError):
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"[:300]
        raise TableError(
            f"Cannot read {name} as a table ({cause}). Save it again, as CSV or Parquet."
        ) from None
