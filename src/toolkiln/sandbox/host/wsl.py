"""The Windows drives that WSL mounts. They are another kind of file system than the self-test's canary."""

import os
import platform
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

MOUNTS = Path("/proc/self/mounts")
_KINDS = ("9p", "drvfs", "virtiofs")
_LOOKED_AT = 50


def windows_drives() -> list[Path]:
    """Empty anywhere but in WSL."""
    if "microsoft" not in platform.release().lower():
        return []
    try:
        mounts = [line.split() for line in os.fsdecode(MOUNTS.read_bytes()).splitlines()]
    except OSError:
        return []
    return [
        Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), place))
        for _, place, kind, *_ in mounts
        if kind in _KINDS and re.search("/[A-Za-z]$", place)
    ]


def readable_samples(drive: Path) -> list[Path]:
    """The drive's top folder and one file, if this process can open them. Nothing is read or written."""
    if not _opens(drive):
        return []
    for folder in (drive / "Windows", drive):
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in islice(entries, _LOOKED_AT):
                if entry.is_file(follow_symlinks=False) and _opens(Path(entry)):
                    return [drive, Path(entry)]
    return [drive]


def _opens(path: Path) -> bool:
    try:
        os.close(os.open(path, os.O_RDONLY))
    except OSError:
        return False
    return True
