"""Worker processes from the outside: their command, environment and scratch folder, memory and end.

psutil is imported late: Linux does not need it, and the Docker image does not hold it.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from filelock import BaseFileLock, FileLock

from toolkiln.errors import SandboxError

Confinement = Literal["landlock", "seatbelt", "none"]
START_SECONDS = 300.0
REQUIRED_PACKAGES = (
    "toolkiln",
    "duckdb",
    "pandas",
    "pyarrow",
    "pydantic",
    "python_calamine",
    "lxml",
    "narwhals",
    "pyreadstat",
    "xlrd",
    "charset_normalizer",
)
# What the interpreter needs to start and to find the user's fonts, and nothing that could be a secret.
INHERITED = (
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "PYTHONHOME",
    "SYSTEMROOT",
    "WINDIR",
    "HOME",
    "USERPROFILE",
    *(["TZ"] if sys.platform == "win32" else []),  # Elsewhere the zone comes with each call.
)
ENVIRONMENT = {
    "LC_CTYPE": "C.UTF-8",
    "PYTHONUTF8": "1",
    "PYTHONHASHSEED": "0",  # The order of a set, and so of some answers, is the same on every run.
    "MPLBACKEND": "Agg",
    # With one thread the server is safe to fork, and with one allocator the memory limit holds.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "NUMEXPR_NUM_THREADS": "1",
    "JOBLIB_MULTIPROCESSING": "0",
    "LOKY_MAX_CPU_COUNT": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    "MALLOC_ARENA_MAX": "1",
    # One heap, in huge pages, leaves a fork and an exit about half as many page tables to go through.
    "PYTHONMALLOC": "malloc",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
BOOTSTRAP = (
    "import importlib, json, sys; setup = json.loads(sys.argv[1]); "
    "sys.path += [entry for entry in setup['path'] if entry not in sys.path]; "
    "importlib.import_module(setup['module']).main(setup)"
)


@dataclass(frozen=True)
class WorkerSetup:
    workspace: Path
    font_cache: Path
    libraries: Sequence[str]
    confinement: Confinement
    # Starts with pandas alone. The first call that needs more is run again once all is loaded.
    on_demand: bool = True
    # False: each worker is a fresh interpreter, for systems where forking after the imports is unsafe.
    preload: bool = sys.platform == "linux"


class ScratchFolder:
    """One host's folder in the workspace. It holds a lock, so others can tell when it was abandoned."""

    def __init__(self, workspace: Path) -> None:
        calls = workspace / "calls"
        workspace.mkdir(mode=0o700, parents=True, exist_ok=True)
        calls.mkdir(mode=0o700, exist_ok=True)
        # The outer lock keeps a sweep from taking a folder that is not locked yet.
        with _lock(workspace / "calls.lock"):
            # Only folders as we make them, since the workspace may hold a user's too.
            for other in [lock.parent for lock in calls.glob("tmp????????/lock")]:
                with suppress(OSError):
                    with _lock(other / "lock").acquire(blocking=False):
                        pass
                    shutil.rmtree(other)
            self.path = Path(tempfile.mkdtemp(dir=calls)).resolve()
            self._lock = _lock(self.path / "lock")
            self._lock.acquire()

    def close(self) -> None:
        self._lock.release()
        shutil.rmtree(self.path, ignore_errors=True)


def _lock(path: Path) -> BaseFileLock:
    return FileLock(path, thread_local=False)


def command(module: str, setup: WorkerSetup, scratch: Path) -> list[str]:
    libraries = [name.partition(".")[0] for name in setup.libraries]
    options = {
        "module": f"toolkiln.sandbox.worker.{module}",
        "path": _import_folders([*REQUIRED_PACKAGES, *libraries]),
        "libraries": libraries,
        "confinement": setup.confinement,
        "preload": setup.preload,
        "scratch": str(scratch),
        "host": os.getpid(),
    }
    return [sys.executable, "-P", "-s", "-c", BOOTSTRAP, json.dumps(options)]


def environment(setup: WorkerSetup, scratch: Path) -> dict[str, str]:
    font_cache = setup.font_cache
    try:
        font_cache.mkdir(parents=True, exist_ok=True)
    except OSError:
        font_cache = scratch / "matplotlib"
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    folders = dict.fromkeys(("HOME", "TMPDIR", "TEMP"), str(scratch))
    return {**folders, **inherited, **ENVIRONMENT, "PATH": os.defpath, "MPLCONFIGDIR": str(font_cache)}


def start_failure(log: Path) -> SandboxError:
    try:
        lines = log.read_text(errors="replace").strip().splitlines()
    except OSError:
        lines = []
    cause = lines[-1][:500] if lines else "it gave no reason"
    return SandboxError(f"The sandbox's worker did not start ({cause}). Run `toolkiln doctor`.")


def _import_folders(packages: Sequence[str]) -> list[str]:
    """The folders that this process would import the packages from, found without importing them."""
    folders = []
    for name in packages:
        with suppress(ImportError, ValueError):
            spec = find_spec(name)
            if spec and spec.origin and spec.has_location:
                folders.append(str(Path(spec.origin).parents[1 if spec.submodule_search_locations else 0]))
    return list(dict.fromkeys(folders))


def resident_bytes(pid: int) -> int:
    import psutil

    try:
        return int(psutil.Process(pid).memory_info().rss)
    except psutil.Error:
        return 0


def kill_tree(pid: int) -> None:
    """Kills children too: on Windows a virtual environment's python.exe only starts the real one."""
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [*parent.children(recursive=True), parent]:
            with suppress(psutil.Error):
                process.kill()
