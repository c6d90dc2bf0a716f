"""Reads the filter as the kernel would, so that the one for another architecture is checked too."""

import re
import struct
from pathlib import Path

import pytest

from toolkiln.sandbox.worker.confinement.seccomp import NUMBERS, Filter

PID = 4242
ALLOW, EPERM, ENOSYS, KILL = 0x7FFF0000, 0x50001, 0x50026, 0x80000000
AUDIT = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
HEADERS = {
    "x86_64": Path("/usr/include/x86_64-linux-gnu/asm/unistd_64.h"),
    "aarch64": Path("/usr/include/asm-generic/unistd.h"),
}


def verdict(machine, number, *arguments, audit=None):
    call = struct.pack("<IIQ6Q", number, audit or AUDIT[machine], 0, *arguments, *[0] * (6 - len(arguments)))
    program = list(struct.iter_unpack("<HBBI", Filter(machine).for_process(PID)))
    position = held = 0
    while True:
        operation, if_true, if_false, constant = program[position]
        position += 1
        if operation == 0x06:
            return constant
        if operation == 0x20:
            (held,) = struct.unpack_from("<I", call, constant)
        elif operation == 0x54:
            held &= constant
        else:
            position += if_true if {0x15: held == constant, 0x45: held & constant}[operation] else if_false


@pytest.fixture(params=AUDIT)
def machine(request):
    return request.param


@pytest.fixture
def numbers(machine):
    if not HEADERS[machine].exists():
        pytest.skip("the kernel's headers are not installed")
    found = re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", HEADERS[machine].read_text())
    return {
        name.replace("fstatat", "newfstatat").replace("newnew", "new"): int(number) for name, number in found
    }


def test_numbers_match_the_kernels_headers(machine, numbers):
    for name, pair in NUMBERS.items():
        assert pair[machine == "aarch64"] in (numbers.get(name), None), name


def test_calls_are_judged_by_their_arguments(machine, numbers):
    for expected, name, *arguments in [
        (ALLOW, "read"),
        (ALLOW, "clone", 0x3D0F00),
        (EPERM, "clone", 17),
        (ENOSYS, "clone3"),
        (ALLOW, "kill", PID),
        (EPERM, "kill", 0),
        (EPERM, "tgkill", PID + 1),
        (ALLOW, "openat", 0, 0, 0o1101),
        (EPERM, "openat", 0, 0, 0o1000),
        (EPERM, "openat", 0, 0, 0o20000002),
        (EPERM, "prlimit64", 1),
        *(
            (EPERM, name)
            for name in ("socket", "execve", "ptrace", "io_uring_setup", "openat2", "unshare", "bpf")
        ),
    ]:
        assert verdict(machine, numbers[name], *arguments) == expected, (name, arguments)


def test_other_calling_conventions_get_nowhere(machine):
    assert verdict(machine, 3, audit=0x40000003) == KILL
    assert verdict(machine, 0x40000000) == EPERM
