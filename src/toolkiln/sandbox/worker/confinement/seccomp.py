"""The allow-list of system calls, assembled to BPF here so that no system library is needed."""

import errno
import struct

from toolkiln.sandbox.worker.confinement.syscalls import NUMBERS

Instruction = tuple[int, int, int, int]  # Operation, jump if true, jump if false, constant.
INSTRUCTION = struct.Struct("<HBBI")
# By platform.machine(): the audit architecture, and the column of the table of numbers.
ARCHITECTURES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}

LOAD, AND, JUMP_EQUAL, JUMP_ANY_BIT, RETURN = 0x20, 0x54, 0x15, 0x45, 0x06
NUMBER_AT, ARCHITECTURE_AT, ARGUMENTS_AT = 0, 4, 16
ALLOW: Instruction = (RETURN, 0, 0, 0x7FFF0000)
KILL: Instruction = (RETURN, 0, 0, 0x80000000)
OWN_PID = 0x7FFFFFF1  # Above any real pid; each worker puts its own in its place.

CLONE_THREAD = 0x10000
O_ACCMODE, O_TRUNC, O_TMPFILE = 0o3, 0o1000, 0o20000000
# Duplicating, and getting or setting flags. Not owners or leases, which signal, and not locks.
FCNTL_COMMANDS = (0, 1, 2, 3, 4, 1030)
IOCTL_REQUESTS = (0x5421, 0x5450, 0x5451)  # FIONBIO, FIONCLEX, FIOCLEX
MADVISE_ADVICE = (0, 1, 2, 3, 4, 8, 14, 15, 22, 23)  # Access patterns, freeing, huge pages, populating.


def _refuse(code: int = errno.EPERM) -> Instruction:
    return (RETURN, 0, 0, 0x00050000 | code)


def _argument(index: int) -> Instruction:
    """Its low 32 bits, which is all that the kernel reads of the arguments tested here."""
    return (LOAD, 0, 0, ARGUMENTS_AT + 8 * index)


def _one_of(index: int, values: tuple[int, ...], code: int = errno.EPERM) -> list[Instruction]:
    tests = [(JUMP_EQUAL, len(values) - position, 0, value) for position, value in enumerate(values)]
    return [_argument(index), *tests, _refuse(code), ALLOW]


def _opening(flags: int) -> list[Instruction]:
    """Refuses nameless files, which the host could not count, and truncation without write access,
    which Landlock before version 3 lets through."""
    return [
        _argument(flags),
        (JUMP_ANY_BIT, 4, 0, O_TMPFILE),
        (AND, 0, 0, O_ACCMODE | O_TRUNC),
        (JUMP_EQUAL, 2, 0, O_TRUNC),
        (JUMP_EQUAL, 1, 0, O_TRUNC | O_ACCMODE),
        ALLOW,
        _refuse(),
    ]


# Every other call in NUMBERS is allowed outright.
CONDITIONS: dict[str, list[Instruction]] = {
    "open": _opening(flags=1),
    "openat": _opening(flags=2),
    "clone": [_argument(0), (JUMP_ANY_BIT, 0, 1, CLONE_THREAD), ALLOW, _refuse()],
    "clone3": [_refuse(errno.ENOSYS)],  # Its flags cannot be inspected; libc then falls back to clone.
    "kill": _one_of(0, (OWN_PID,)),
    "tgkill": _one_of(0, (OWN_PID,)),
    "prlimit64": _one_of(0, (0,)),
    "fcntl": _one_of(1, FCNTL_COMMANDS),
    "ioctl": _one_of(1, IOCTL_REQUESTS, errno.ENOTTY),
    "madvise": _one_of(2, MADVISE_ADVICE, errno.EINVAL),
}


class Filter:
    def __init__(self, machine: str) -> None:
        architecture, column = ARCHITECTURES[machine]
        # Under another architecture's convention the numbers mean other calls.
        program = [
            (LOAD, 0, 0, ARCHITECTURE_AT),
            (JUMP_EQUAL, 1, 0, architecture),
            KILL,
            (LOAD, 0, 0, NUMBER_AT),
        ]
        for name, numbers in NUMBERS.items():
            if (number := numbers[column]) is not None:
                body = CONDITIONS.get(name, [ALLOW])
                program += [(JUMP_EQUAL, 0, len(body), number), *body]
        program.append(_refuse())
        self._code = b"".join(INSTRUCTION.pack(*instruction) for instruction in program)

    def for_process(self, pid: int) -> bytes:
        return self._code.replace(struct.pack("<I", OWN_PID), struct.pack("<I", pid))
