"""Expands files, folders and patterns into one list."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from toolkiln.batch.earlier_outputs import is_earlier_output
from toolkiln.errors import InputError
from toolkiln.sources.locate import Guard, real_path, resolve_path
from toolkiln.tables.limits import TABLE_SUFFIXES

MAX_FILES = 1_000_000
Items = str | Path | Iterable[str | Path]
_WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class FoundFiles:
    """The files to run, and Toolkiln's own earlier outputs, which are left out."""

    names: list[str]
    earlier_outputs: list[str]  # Met in a folder or by a pattern, and left out of `names`.


def file_names(items: Items, search: Sequence[Path] = (), guard: Guard | None = None) -> FoundFiles:
    """Lists each file once, in order. A named file that is unusable stays in, so that it is reported."""
    is_data: dict[str, bool] = {}
    for item in [items] if isinstance(items, str | os.PathLike) else items:
        for name, is_named in _expand(item, search, guard):
            if is_named or name not in is_data:
                path = Path(name)
                is_data[name] = is_named or not is_earlier_output(path) or bool(_refusal(path, guard))
            if len(is_data) > MAX_FILES:
                raise InputError(f"A batch takes at most {MAX_FILES:,} files. Split it by folder.")
    if not is_data:
        raise InputError("No file was named. Give files, folders or patterns such as 'exports/*.csv'.")
    if not any(is_data.values()):
        raise InputError(
            f"Only Toolkiln's earlier outputs were found, such as {next(iter(is_data))}. "
            "To read them as data, name each file."
        )
    return FoundFiles(
        [name for name in is_data if is_data[name]], [name for name in is_data if not is_data[name]]
    )


def _expand(item: str | Path, search: Sequence[Path], guard: Guard | None) -> Iterator[tuple[str, bool]]:
    """Each file, and whether `item` is its name rather than a folder or a pattern."""
    try:
        yield str(resolve_path(item, search, guard=guard)), True
        return
    except InputError:
        if not isinstance(item, str | os.PathLike) or not str(item).strip() or "\0" in str(item):
            raise
    typed = Path(os.path.expanduser(item))
    first = next(
        (index for index, part in enumerate(typed.parts) if _WILDCARD.search(part)), len(typed.parts)
    )
    # First as a folder, which may have brackets in its name.
    readings: list[tuple[Path, Sequence[str]]] = [(typed, ("**", "*"))]
    if first < len(typed.parts):
        readings.append((Path(*typed.parts[:first]), typed.parts[first:]))
    refusal, allowed = None, []
    for start, pattern in readings:
        for place in [start] if start.is_absolute() else [folder / start for folder in (*search, Path.cwd())]:
            if refused := _refusal(place, guard):
                refusal = refusal or refused
                continue
            folder = Path(os.path.realpath(place))
            allowed.append(folder)
            if os.path.isdir(folder) and (names := list(_walk(folder, pattern, guard))):
                yield from ((name, False) for name in names)
                return
    if refusal and not allowed:
        raise refusal
    if first < len(typed.parts) or any(map(os.path.isdir, allowed)):
        raise InputError(f"No table file was found for {str(item)!r}. Check the folder and the pattern.")
    yield str(next((path for path in allowed if os.path.lexists(path)), allowed[-1])), True


def _refusal(path: Path, guard: Guard | None) -> InputError | None:
    try:
        if guard:
            real_path(path, guard)
    except InputError as refusal:
        return refusal
    return None


def _walk(folder: Path, pattern: Sequence[str], guard: Guard | None) -> Iterator[str]:
    """Like a shell's globbing, but `**` follows no link, and no folder is listed that the guard refuses."""
    part, rest = pattern[0], pattern[1:]
    try:
        with os.scandir(folder) as entries:
            listed = sorted((entry.name, entry.is_dir(), entry.is_symlink()) for entry in entries)
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Check its permissions.") from None
    if part == "**":
        yield from _walk(folder, rest or ("*",), guard)
    for name, is_folder, is_link in listed:
        # Office keeps a "~$" lock file beside each open workbook.
        if (name.startswith((".", "~$")) and name[0] != part[0]) or not fnmatch(name, part):
            continue
        if name.startswith(".") and _refusal(folder / name, guard):
            continue
        path = os.path.realpath(folder / name) if is_link else os.path.join(folder, name)
        if is_folder and (rest or part == "**"):
            if not (is_link and part == "**") and not _refusal(Path(path), guard):
                yield from _walk(Path(path), pattern if part == "**" else rest, guard)
        elif not is_folder and not rest and part != "**" and _is_wanted(name, part):
            # A refused link is listed under its own name, so that its target stays undisclosed.
            yield os.path.join(folder, name) if is_link and _refusal(Path(path), guard) else path


def _is_wanted(name: str, pattern: str) -> bool:
    """Whether a match is kept: a pattern that ends in `*` takes only tables, and `*.log` any match."""
    return name.lower().endswith(TABLE_SUFFIXES) or not pattern.endswith("*")
