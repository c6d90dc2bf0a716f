"""How each breach of a limit is put to the user."""

import signal

from toolkiln.sandbox.host.task import MB, Limits
from toolkiln.tools.result import Fault


def out_of_time(limits: Limits) -> Fault:
    return Fault(
        kind="timeout",
        message=f"Timed out: stopped at the time limit of {limits.seconds:g} seconds. "
        "Look for an endless loop, or raise sandbox.timeout_seconds.",
    )


def out_of_memory(limits: Limits) -> Fault:
    return Fault(
        kind="memory",
        message=f"Out of memory: stopped at the memory limit of {limits.memory_bytes // MB} MB. "
        "Work on less data at a time, or raise sandbox.memory_limit_mb.",
    )


def too_many_files(limits: Limits) -> Fault:
    return Fault(
        kind="output",
        message=f"Stopped at the output limit of {limits.output_files} files and "
        f"{limits.output_bytes // MB} MB. Return less, or raise sandbox.output_limit_files "
        "or sandbox.output_limit_mb.",
    )


def reply_too_long(limits: Limits) -> Fault:
    return Fault(
        kind="output",
        message=f"The result is over the limit of {limits.reply_bytes // MB} MB. "
        "Return a summary, or a DataFrame, which is saved as a file.",
    )


def garbled() -> Fault:
    return Fault(kind="crash", message="The worker sent something other than a result, so it was discarded.")


def ended(status: int, limits: Limits) -> Fault:
    """For a worker that ended without a reply. A negative status is a signal."""
    if status >= 0:
        how = f"exited with status {status}"
    else:
        name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
        if name == "SIGXCPU":
            return out_of_time(limits)
        if name == "SIGXFSZ":
            return too_many_files(limits)
        how = f"was ended by {name}"
    return Fault(
        kind="crash",
        message=f"The worker crashed: it {how} before it gave a result. A library can do that when "
        "memory runs out (see sandbox.memory_limit_mb), and code that exits or starts many threads does.",
    )
