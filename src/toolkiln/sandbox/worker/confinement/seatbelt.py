"""Confinement on macOS, by a Seatbelt profile that the worker applies to itself."""

import ctypes
import fcntl
import os
from collections.abc import Sequence

F_GETPATH = 50
MAX_PATH = 1024


class SeatbeltJail:
    def __init__(self, readable: Sequence[str]) -> None:
        self._readable = readable
        self._folder = ""

    def prepare(self, folder: str) -> None:
        self._folder = folder

    def lock(self, inputs: list[int], spills: bool = False) -> None:
        text = profile(self._readable, [path_of(descriptor) for descriptor in inputs], self._folder)
        if spills:  # DuckDB fails if it cannot remove its files.
            text += f"\n(allow file-write-unlink (subpath {_literal(self._folder)}))"
        error = ctypes.c_char_p()
        system = ctypes.CDLL("/usr/lib/libSystem.B.dylib")
        if system.sandbox_init(os.fsencode(text), ctypes.c_uint64(0), ctypes.byref(error)) != 0:
            raise OSError(f"Seatbelt refused the profile: {error.value!r}")


def profile(readable: Sequence[str], inputs: Sequence[str], folder: str) -> str:
    """The Seatbelt rules. They deny by default, which covers the network, processes and Mach services."""
    rules = [
        "(version 1)",
        "(deny default)",
        "(allow signal (target self))",
        '(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os"))',
        '(allow sysctl-read (sysctl-name "kern.hostname" "kern.version" "kern.usrstack64"))',
        "(allow file-read-metadata)",
        '(allow file-read-data file-write-data (literal "/dev/null"))',
        *(f"(allow file-read* file-map-executable (subpath {_literal(path)}))" for path in readable),
        *(f"(allow file-read* (literal {_literal(path)}))" for path in inputs),
        f"(allow file-read* file-write-data (subpath {_literal(folder)}))",
        f"(allow file-write-create (require-all (subpath {_literal(folder)}) (vnode-type REGULAR-FILE)))",
    ]
    return "\n".join(rules)


def path_of(descriptor: int) -> str:
    """An open file's real path. Opening /dev/fd/N on macOS would share the descriptor's offset."""
    return os.fsdecode(fcntl.fcntl(descriptor, F_GETPATH, bytes(MAX_PATH)).partition(b"\0")[0])


def _literal(path: str) -> str:
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'
