"""What a worker can be asked to do, whichever way it was started and confined."""

import importlib
import os
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolkiln.errors import TableError
from toolkiln.sandbox import wire
from toolkiln.sandbox.disk import FULL, FULL_REPLY
from toolkiln.sandbox.worker.confinement.attempts import attempt_escapes

if TYPE_CHECKING:
    from toolkiln.tables.loaded import LoadedTable


def load_libraries(everything: bool) -> None:
    import pandas as pd
    import pyarrow as pa

    from toolkiln.sandbox.worker.warming import warm_up

    pd.set_option("mode.max_threads", 1)
    pa.set_cpu_count(1)
    pa.set_io_thread_count(1)
    warm_up(full=everything)
    for module in ("arrow_file", "profiling", "reading"):
        importlib.import_module(f"toolkiln.tables.{module}")


def make_own(folder: str) -> None:
    """Undoes what a worker would otherwise share with every other one."""
    os.environ.update(HOME=folder, TMPDIR=folder)
    tempfile.tempdir = folder
    random.seed()
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(list(memoryview(os.urandom(16)).cast("I")))


def reply_to(request: dict[str, Any], inputs: list[Path], folder: Path) -> bytes:
    action = {"run": _run, "parse": _parse, "self-test": attempt_escapes}[request["do"]]
    try:
        return wire.encoded(action(request, inputs, folder))
    except TableError as error:
        return wire.encoded({"refused": str(error)})
    except MemoryError:
        return b'{"out_of_memory":true}'
    except OSError as error:
        if error.errno not in FULL:
            raise
        return FULL_REPLY


def _run(request: dict[str, Any], inputs: list[Path], folder: Path) -> dict[str, Any]:
    from toolkiln.sandbox.worker.execution import execute
    from toolkiln.tables.arrow_file import map_arrow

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
        frame=frames[0] if request["has_frame"] else None,
        tables=dict(zip(request["tables"], frames[request["has_frame"] :], strict=True)),
        arguments=request["arguments"],
        output_dir=folder,
        perturbation=request["perturbation"],
        keep_files=request["keep_files"],
    )
    return {**outcome, "profile": profile}


def _parse(request: dict[str, Any], inputs: list[Path], folder: Path) -> dict[str, Any]:
    from toolkiln.tables.arrow_file import write_arrow

    loaded, profile = _read(inputs[0], **request["read"])
    try:
        write_arrow(loaded, folder / "table.arrow")
    except OSError as error:
        if error.errno in FULL:
            raise
        raise TableError(f"Cannot cache {request['read']['name']}: {error}.") from None
    return {"profile": profile}


def _read(path: Path, name: str, options: dict[str, Any]) -> tuple["LoadedTable", dict[str, Any]]:
    from toolkiln.tables.profiling import profile_table
    from toolkiln.tables.reading import read_table
    from toolkiln.tools.data import ReadOptions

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
