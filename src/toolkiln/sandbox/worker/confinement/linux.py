"""Confinement on Linux: Landlock for files, seccomp for everything else, and no capabilities."""

import ctypes
import os
import platform
import signal
import stat
import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from toolkiln.sandbox.worker.confinement import seccomp

PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_SET_NO_NEW_PRIVS = 1, 4, 38
SECCOMP_MODE_FILTER = 2
CAPABILITY_VERSION_3 = 0x20080522
CAP_DAC_READ_SEARCH = 1 << 2

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # The same on every architecture.
RULE_PATH_BENEATH = 1
WRITE_FILE, READ_FILE, READ_DIR, MAKE_REG, TRUNCATE = 1 << 1, 1 << 2, 1 << 3, 1 << 8, 1 << 14
# How many kinds of file access each version of Landlock knows. What is not handled stays allowed.
FILE_RIGHTS = {1: 13, 2: 14, 3: 15, 4: 15}
LATEST_FILE_RIGHTS = 16


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes | None) -> int:
    values = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result = int(getattr(_libc(), function)(*values))
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{function}({arguments[0]!r}): {os.strerror(code)}")
    return result


def landlock_version() -> int:
    """0 where the kernel lacks Landlock, or something above us forbids it."""
    try:
        return _call("syscall", CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def die_with(parent: int) -> None:
    """Has the kernel kill this process when its parent's thread ends. The fork server has only one."""
    _call("prctl", PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    if os.getppid() != parent:
        os._exit(1)


def offer_to_oom_killer() -> None:
    """Asks the kernel to kill this worker first, rather than the server, when memory runs out."""
    with suppress(OSError), open("/proc/self/oom_score_adj", "wb", buffering=0) as score:
        score.write(b"1000")


def refuse_tracing() -> None:
    """Keeps the user's other processes from reading this one's memory and descriptors."""
    _call("prctl", PR_SET_DUMPABLE, 0, 0, 0, 0)


def address_space() -> int:
    with open("/proc/self/statm", "rb", buffering=0) as statm:
        return int(statm.read(64).split()[0]) * os.sysconf("SC_PAGE_SIZE")


class LinuxJail:
    """Made once in the fork server; each worker prepares and locks its own copy."""

    def __init__(self, readable: Sequence[str]) -> None:
        self._handled = (1 << FILE_RIGHTS.get(landlock_version(), LATEST_FILE_RIGHTS)) - 1
        self._readable = readable
        self._filter = seccomp.Filter(platform.machine())
        self._ruleset = -1

    def prepare(self, folder: str) -> None:
        attributes = struct.pack("Q", self._handled)
        self._ruleset = _call("syscall", CREATE_RULESET, attributes, len(attributes), 0)
        for path in (*self._readable, "/proc/self/maps", "/proc/self/statm"):
            self._allow_path(path, READ_FILE | READ_DIR)
        self._allow_path(os.devnull, READ_FILE | WRITE_FILE | TRUNCATE)
        # No removal: a deleted file that is still open would take up space where the host cannot count it.
        self._allow_path(folder, READ_FILE | READ_DIR | WRITE_FILE | MAKE_REG | TRUNCATE)
        _call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _drop_capabilities()
        _install(self._filter.for_process(os.getpid()))

    def lock(self, inputs: list[int], spills: bool = False) -> None:
        if spills:  # DuckDB fails if it cannot remove its files. They stay, where the host counts them.
            _install(seccomp.pretending_to_unlink(platform.machine()))
        for descriptor in inputs:
            self._allow(descriptor, READ_FILE)
        _call("syscall", RESTRICT_SELF, self._ruleset, 0)
        os.close(self._ruleset)

    def _allow_path(self, path: str, access: int) -> None:
        try:
            descriptor = os.open(path, os.O_PATH)
        except (FileNotFoundError, PermissionError):
            return
        is_folder = stat.S_ISDIR(os.fstat(descriptor).st_mode)
        self._allow(descriptor, access if is_folder else access & ~READ_DIR)
        os.close(descriptor)

    def _allow(self, descriptor: int, access: int) -> None:
        rule = struct.pack("=Qi", access & self._handled, descriptor)
        _call("syscall", ADD_RULE, self._ruleset, RULE_PATH_BENEATH, rule, 0)


def _install(code: bytes) -> None:
    instructions = ctypes.create_string_buffer(code, len(code))
    program = struct.pack("HP", len(code) // seccomp.INSTRUCTION.size, ctypes.addressof(instructions))
    _call("prctl", seccomp.PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0, 0)


def _drop_capabilities() -> None:
    """Root keeps only the right to read a table that another user owns; Landlock still decides which."""
    header = struct.pack("Ii", CAPABILITY_VERSION_3, 0)
    for kept in (CAP_DAC_READ_SEARCH, 0):
        if _libc().capset(header, struct.pack("6I", kept, kept, 0, 0, 0, 0)) == 0:
            return
    raise OSError(ctypes.get_errno(), "capset failed")
