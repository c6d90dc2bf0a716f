"""The requests that a worker handles: run code, parse a table, write a document, and the self-test."""

import errno
import io
import os
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from toolkiln.errors import TableError
from toolkiln.sandbox import wire
from toolkiln.sandbox.worker.confinement.selftest import attempt_escapes
from toolkiln.sandbox.worker.execution import execute
from toolkiln.sandbox.worker.parsing import Reading
from toolkiln.sandbox.worker.perturb import COPIED_ROWS
from toolkiln.sandbox.worker.results.whole_tables import whole_tables
from toolkiln.sandbox.worker.watch.hooks import MAIN_TABLE
from toolkiln.tables.arrow_file import StoredTable


def isolate_process(folder: str) -> None:
    """Gives this worker its own home, temporary folder and random seeds."""
    os.environ.update(HOME=folder, TMPDIR=folder)
    tempfile.tempdir = folder
    random.seed()
    np.random.seed(list(memoryview(os.urandom(16)).cast("I")))


def handle(request: dict[str, Any], inputs: list[Path], folder: Path) -> bytes:
    """Carries out the request and returns the reply's bytes."""
    action = {"run": _run, "parse": _parse, "write": _write, "self-test": attempt_escapes}[request["do"]]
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
    # The rest of the time limit is kept for sending the answer. A warm-up has no limits.
    describe_until = time.monotonic() + 0.8 * request["limits"]["seconds"] if "limits" in request else None
    zone = request["time_zone"]
    if zone is None:  # Its file comes after the tables.
        inputs, zone = inputs[:-1], f":{inputs[-1]}"
    stored, profile = [], None
    if request["read"]:
        sink = io.BytesIO()
        profile = Reading(inputs[:1], folder, 0, **request["read"]).into(sink).model_dump(mode="json")
        stored.append(StoredTable(sink.getbuffer()))
    names = [MAIN_TABLE] * request["has_frame"] + request["tables"]
    try:
        stored += map(StoredTable.mapped, inputs[len(stored) :])
        tables = dict(zip(names, stored, strict=True))
        streams = request["language"] == "sql" and request["perturbation"] is None
        streamed = {name: table for name, table in tables.items() if streams and table.is_large}
        frames = {
            name: table.head() if name in streamed else _frame(table, name, request)
            for name, table in tables.items()
        }
    except MemoryError:
        raise
    except Exception as error:
        if getattr(error, "errno", None) == errno.ENOMEM:
            raise MemoryError from None
        return {"damaged": True}
    if sys.platform != "win32":  # Only now: how a table is read must not depend on who reads it.
        os.environ["TZ"] = zone
        time.tzset()
    outcome = execute(
        code=request["code"],
        kind=request["kind"],
        language=request["language"],
        where=request.get("where", ()),
        frame=frames.pop(MAIN_TABLE) if request["has_frame"] else None,
        tables=frames,
        streamed=streamed,
        memory_bytes=request["limits"]["memory_bytes"] if streamed else 0,
        arguments=request["arguments"],
        output_dir=folder,
        perturbation=request["perturbation"],
        keep_files=request["keep_files"],
        describe_until=describe_until,
    )
    if outcome["result"] and request.get("keep_tables", True):  # A warm-up goes this way too.
        outcome["whole_tables"] = whole_tables(outcome["result"], folder, request.get("limits", {}))
    return {**outcome, "profile": profile}


def _frame(table: StoredTable, name: str, request: dict[str, Any]) -> pd.DataFrame:
    if not table.is_large:
        return table.frame()
    return table.sample(COPIED_ROWS) if request["perturbation"] else table.frame(request["columns"].get(name))


def _write(request: dict[str, Any], inputs: list[Path], folder: Path) -> dict[str, Any]:
    from toolkiln.sandbox.worker.documents.writing import write  # Few calls need its libraries.

    return write(request, inputs, folder)


def _parse(request: dict[str, Any], inputs: list[Path], folder: Path) -> dict[str, Any]:
    told = 0

    def tell(share: float) -> None:
        nonlocal told
        if int(100 * share) not in (told, 100):
            told = int(100 * share)
            (folder / wire.PROGRESS_FILE).write_text(str(told))

    reading = Reading(inputs, folder, request["limits"]["memory_bytes"], **request["read"], on_progress=tell)
    with open(folder / "table.arrow", "wb") as sink:
        return {"profile": reading.into(sink).model_dump(mode="json")}
