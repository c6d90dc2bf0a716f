"""Looks into a home while other processes add and remove files, which makes `Path.glob` raise."""

import glob
from contextlib import suppress


def matching(folder, pattern):
    return [
        folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True)
    ]


def stored_bytes(folder, pattern="**"):
    contents = []
    for path in matching(folder, pattern):
        with suppress(FileNotFoundError):
            if path.is_file():
                contents.append(path.read_bytes())
    return b"\n".join(contents)
