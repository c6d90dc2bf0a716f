"""Starts the command in its arguments and ends at once, so that the worker is outside our group and tree.

`launch.py` runs this file in a bare interpreter, so it imports only the standard library.
"""

import struct
import subprocess
import sys
from typing import Any

TIED = "tied"  # Printed if the worker will be killed with the server.
_EXTENDED_LIMITS, _LIMITS_BYTES, _FLAGS_AT = 9, 144, 16  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, in 64 bits.
_MAY_BREAK_AWAY, _KILL_ON_CLOSE = 0x800 | 0x1000, 0x2000


def start(command: list[str], **options: Any) -> "subprocess.Popen[bytes]":
    """In a session of its own. On Windows, outside every job object that allows it."""
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        try:
            return subprocess.Popen(
                command, creationflags=flags | subprocess.CREATE_BREAKAWAY_FROM_JOB, **options
            )
        except PermissionError:
            return subprocess.Popen(command, creationflags=flags, **options)
    return subprocess.Popen(command, start_new_session=True, **options)


def ends_its_members(job_flags: int) -> bool:
    """Whether a job object keeps all that its processes start, and kills them when its owner lets go."""
    return bool(job_flags & _KILL_ON_CLOSE) and not job_flags & _MAY_BREAK_AWAY


def _job_flags() -> int:
    """Those of the innermost job object that this process is in, or 0."""
    if sys.platform == "win32":
        import ctypes

        limits = ctypes.create_string_buffer(_LIMITS_BYTES)
        query = ctypes.windll.kernel32.QueryInformationJobObject
        if query(None, _EXTENDED_LIMITS, limits, len(limits), None):
            return int(struct.unpack_from("I", limits, _FLAGS_AT)[0])
    return 0


if __name__ == "__main__":
    if ends_its_members(_job_flags()):
        print(TIED, flush=True)
    start(sys.argv[1:], stdin=sys.stdin, stdout=sys.stdout, stderr=sys.stderr)
