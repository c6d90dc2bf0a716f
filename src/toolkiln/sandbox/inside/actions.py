"""What a worker can be asked to do, whichever way it was started and confined."""

import importlib
import os
import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolkiln.errors import ToolkilnError
from toolkiln.sandbox import wire
from toolkiln.sandbox.inside.attempts import attempt_escapes


def load_libraries(everything: bool) -> None:
    import pandas as pd
    import pyarrow as pa

    from toolkiln import runtime

    pd.set_option("mode.max_threads", 1)
    pa.set_cpu_count(1)
    pa.set_io_thread_count(1)
    runtime.warm_up(full=everything)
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
    with suppress(MemoryError):
        action = {"run": _run, "parse": _parse, "self-test": attempt_escapes}[request["do"]]
        return wire.encoded(action(request, inputs, folder))
    return b'{"out_of_memory":true}'


def _run(request: dict[str, Any], inputs: list[Path], folder: Path) -> dict[str, Any]:
    from toolkiln import runtime
    from toolkiln.tables.arrow_file import map_arrow

    try:
        frames = [map_arrow(path) for path in inputs]
    except MemoryError:
        raise
    except Exception:
        return {"damaged": True}
    return runtime.execute(
        code=request["code"],
        kind=request["kind"],
        frame=frames.pop(0) if request["has_frame"] else None,
        tables=dict(zip(request["tables"], frames, strict=True)),
        arguments=request["arguments"],
        output_dir=folder,
        perturbation=request["perturbation"],
        keep_files=request["keep_files"],
    )


def _parse(request: dict[str, Any], inputs: list[Path], folder: Path) -> dict[str, Any]:
    from toolkiln.tables import profile_table, read_table
    from toolkiln.tables.arrow_file import write_arrow
    from toolkiln.tools.data import ReadOptions

    name = request["name"]
    try:
        loaded = read_table(inputs[0], ReadOptions(**request["options"]), name=name)
        write_arrow(loaded, folder / "table.arrow")
        return {"profile": profile_table(loaded).model_dump(mode="json")}
    except ToolkilnError as error:
        return {"refused": str(error)}
    except MemoryError:
        raise
    except OSError as error:
        return {"refused": f"Cannot read {name}: {error}. Check the file, and the free space in the home."}
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"[:300]
        return {"refused": f"Cannot read {name} as a table ({cause}). Save it again, as CSV or Parquet."}
