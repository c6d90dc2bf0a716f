"""Turns what a user typed into checked sources and options. Runs in the host, and parses no file."""

import errno
import json
import os
import re
import stat
import sys
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from toolkiln.errors import InputError, TableError, did_you_mean
from toolkiln.sources.earlier_outputs import is_earlier_output
from toolkiln.sources.fetcher import SERVERS, split_address
from toolkiln.sources.kept import RESULTS, is_pasted
from toolkiln.sources.listing import list_files, refuse_parts_of_tables
from toolkiln.sources.parquet_folder import is_parquet_table
from toolkiln.sources.stack import MAX_STACKED_FILES, file_source
from toolkiln.tables.limits import TABLE_SUFFIXES
from toolkiln.tools.data import DataSource, Inputs, ReadOptions, SourceKind

_MAX_PATH_CHARACTERS = 4096
_MAX_NEIGHBOURS = 2000
_SHARE_OR_DEVICE = re.compile(r"[\\/]([\\/]|\?\?[\\/])")  # On Windows.

Guard = Callable[[Path], None]


class HiddenError(InputError):
    """A guard refused a hidden file or folder."""


class NotAFileError(TableError):
    """A path names a folder, or nothing. It may yet be a pattern."""


class OutsideError(InputError):
    """A path is outside the roots. The message may use the typed path, never a link's target."""

    def __init__(self, wording: Callable[[Path | None], str], typed: Path | None = None) -> None:
        super().__init__(wording(typed))
        self.wording = wording


def real_path(place: str | Path, guard: Guard | None) -> Path:
    """`place` with its links resolved, if the guard allows both where it leads and the links' own names."""
    if guard is None:
        return Path(os.path.realpath(place))
    typed = Path(place).absolute()
    if sys.platform == "win32" and any(_SHARE_OR_DEVICE.match(str(form)) for form in (place, typed)):
        # By its name first: to resolve it, Windows would sign in to that host as the user.
        guard(Path(os.path.abspath(place)))
    path = Path(os.path.realpath(place))
    for step in (typed, *typed.parents) if path != typed and f"{os.sep}." in str(typed) else ():
        if os.path.islink(step):
            try:
                guard(Path(os.path.realpath(step.parent), step.name))
            except HiddenError:
                raise
            except InputError:  # A link from elsewhere may lead to a file that is allowed.
                pass
    try:
        guard(path)
    except OutsideError as refusal:
        raise OutsideError(refusal.wording, Path(os.path.abspath(typed))) from None
    return path


def refusal_of(path: Path, guard: Guard | None) -> InputError | None:
    try:
        if guard:
            real_path(path, guard)
    except InputError as refusal:
        return refusal
    return None


def resolve_path(text: str | Path, search: Sequence[Path] = (), *, guard: Guard | None = None) -> Path:
    """The regular file that `text` names. `guard` checks each candidate before any error mentions it."""
    typed = as_path(text)
    places = [typed] if typed.is_absolute() else [at / typed for at in (*search, working_folder()) if at]
    allowed: list[Path] = []
    refusals: list[InputError] = []
    for place in places:
        # macOS and its users spell accents in different ways.
        spellings = [str(place), *(unicodedata.normalize(form, str(place)) for form in ("NFC", "NFD"))]
        for position, spelling in enumerate(dict.fromkeys(spellings)):
            try:
                path = real_path(spelling, guard)
            except InputError as refusal:
                refusals.append(refusal)
                continue
            if _is_usable(path):
                return path
            if position == 0 and path not in allowed:
                allowed.append(path)
    if refusals and not allowed:
        raise refusals[0]
    raise _not_found(typed, allowed, guard)


def open_inputs(
    data_path: Any,
    read_options: ReadOptions | Mapping[str, Any] | str | None = None,
    tables: Mapping[str, Any] | str | None = None,
    *,
    search: Sequence[Path] = (),
    guard: Guard | None = None,
    keep: Callable[[Any], str] | None = None,
) -> Inputs:
    """With `keep`, which stores data and gives its URI, a table may also be given as data."""

    def source(given: Any, options: Any) -> DataSource:
        checked = read_options_of(options)
        return locate(keep(given) if keep and is_pasted(given) else given, checked, search, guard)

    data = source(data_path, read_options)
    further = {}
    for name, entry in _as_object(tables, "tables", '{"prices": "prices.csv"}').items():
        if not isinstance(name, str) or not name.isidentifier():
            raise InputError(f"{name!r} in tables must be a parameter name, such as 'prices'.")
        if isinstance(entry, DataSource):
            further[name] = entry if entry.parts else source(entry.data_path, entry.options)
        elif isinstance(entry, str | os.PathLike | list) or is_pasted(entry):
            further[name] = source(entry, None)
        elif isinstance(entry, Mapping) and "path" in entry and set(entry) <= {"path", "read_options"}:
            further[name] = source(entry["path"], entry.get("read_options"))
        elif keep and isinstance(entry, Mapping) and set(entry) - {"read_options"} == {"data"}:
            further[name] = source(keep(entry["data"]), entry.get("read_options"))
        else:
            raise InputError(f'tables.{name} must be a path, or {{"path": ..., "read_options": {{...}}}}.')
    return Inputs(data=data, tables=further)


def locate(given: Any, options: ReadOptions, search: Sequence[Path], guard: Guard | None) -> DataSource:
    """The source that a path, a folder, a pattern, a list of those, or a URI names."""
    if uri := as_uri(given):
        return one_source(uri, options)
    if (items := _as_list(given)) is not None:
        return _stack_of([locate(item, options, search, guard) for item in items], options)
    try:
        path = resolve_path(given, search, guard=guard)
    except NotAFileError:
        folders = [at for at in (*search, working_folder()) if at]
        found = list_files(as_path(given), folders, partial(refusal_of, guard=guard), bool(options.table))
        if found is None:
            raise
        refuse_parts_of_tables(found)
        _check_count(len(found.names), given)
        files = [_stackable(Path(name), guard) for name in found.names]
        if not (files := [file for file in files if not is_earlier_output(file)]):
            raise only_earlier_outputs(found.names[0]) from None
        parts = _named_parts(files, found.folder)
        return DataSource(
            path=found.folder.joinpath(*found.pattern), options=options, kind="stack", parts=parts
        )
    return one_source(path, options)


def one_source(found: Path | str, options: ReadOptions) -> DataSource:
    """For a path that has been resolved and checked, or a URI."""
    if isinstance(found, str):
        kind: SourceKind = "kept" if found.startswith(RESULTS) else "server"
        return DataSource(path=Path(found.rpartition("/")[2]), options=options, kind=kind, uri=found)
    if found.is_dir():
        return DataSource(path=found, options=options, kind="parquet")
    return file_source(found, options)


def as_uri(given: object) -> str | None:
    text = given.strip() if isinstance(given, str) else ""
    if text[: len(SERVERS)].lower() == SERVERS:
        connection, table = split_address(text)
        return SERVERS + connection + (f"/{table}" if table else "")
    return text if text.startswith(RESULTS) else None


def only_earlier_outputs(example: str) -> InputError:
    return InputError(
        f"Only Toolkiln's earlier outputs were found, such as {example}. "
        "To read them as data, name each file."
    )


def _as_list(given: object) -> list[str | os.PathLike[str]] | None:
    """A reply's `data_path` is text, so there a list is JSON."""
    if isinstance(given, str) and given.startswith('["'):
        with suppress(ValueError, RecursionError):
            given = json.loads(given)
    if isinstance(given, list | tuple) and given and all(isinstance(one, str | os.PathLike) for one in given):
        return list(given)
    return None


def _stack_of(sources: list[DataSource], options: ReadOptions) -> DataSource:
    if other := next((one for one in sources if one.kind not in ("file", "database", "stack")), None):
        raise InputError(f"Only files can be stacked. Give {other.name} by itself, or in `tables`.")
    if sources[0].kind == "stack" and not sources[1:]:
        return sources[0]
    files = list(dict.fromkeys(path for one in sources for path in one.user_paths))
    _check_count(len(files), "that list")
    try:
        folder = Path(os.path.commonpath([file.parent for file in files]))
    except ValueError:  # They are on several drives.
        folder = files[0].parent
    uri = json.dumps([one.data_path for one in sources], ensure_ascii=False)
    return DataSource(path=folder, options=options, kind="stack", uri=uri, parts=_named_parts(files, folder))


def _check_count(count: int, given: object) -> None:
    if count > MAX_STACKED_FILES:
        raise InputError(
            f"There are {count:,} files in {given}, and one table can have {MAX_STACKED_FILES:,}. Give a "
            "narrower pattern, or run a batch, which answers for each file."
        )


def _stackable(path: Path, guard: Guard | None) -> Path:
    """A file that cannot be read stops the whole, since a total without it would look right."""
    advice = "To leave it out, give a pattern that matches only the other files."
    if refusal := refusal_of(path, guard):
        raise InputError(f"{path} cannot be stacked. {refusal} {advice}")
    try:
        if not _is_usable(path):
            raise TableError(f"A file of the folder, or the target of a link in it, is gone: {path}.")
    except TableError as error:
        raise TableError(f"{error} {advice}") from None
    return path


def _named_parts(files: list[Path], folder: Path) -> tuple[tuple[str, Path], ...]:
    names = ((file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix() for file in files)
    return tuple(zip((name.encode(errors="backslashreplace").decode() for name in names), files, strict=True))


def as_path(text: object) -> Path:
    if not isinstance(text, str | os.PathLike) or not str(text).strip():
        raise InputError("No file was named. Give the path of a table, such as 'sales.csv'.")
    typed = os.fspath(text)
    if "\0" in typed or "\n" in typed.strip() or len(typed) > _MAX_PATH_CHARACTERS:
        raise InputError("That is not a path. Give a pasted table as `data`, or save it to a file.")
    if isinstance(text, str):
        typed = typed.strip()
        if len(typed) > 2 and typed[0] == typed[-1] and typed[0] in "\"'":  # Windows' "Copy as path".
            typed = typed[1:-1]
    scheme, separator, _ = typed.partition("://")
    if typed.lower().startswith("file:/"):
        typed = _from_file_url(typed)
    elif separator and scheme.replace("+", "").replace("_", "").isalnum() and len(scheme) > 1:
        raise InputError(
            f"{scheme}:// addresses are not fetched. Download the file and give its path. For a database, "
            "the user sets data.connections.NAME, and its tables are then db://NAME/TABLE."
        )
    try:
        os.fsencode(typed)
    except UnicodeEncodeError:
        raise InputError(f"{typed!r} holds characters that no file name can.") from None
    return Path(os.path.expanduser(typed))


def _from_file_url(url: str) -> str:
    from urllib.request import url2pathname  # Slow to import, and rarely needed.

    # People paste names with '#' and '?' unescaped, and a file has neither fragment nor query.
    parts = urlsplit(url.replace("#", "%23").replace("?", "%3F").replace("[", "%5B").replace("]", "%5D"))
    if parts.netloc.lower() not in ("", "localhost"):
        raise InputError(
            f"{url!r} names the machine {parts.netloc!r}. A local file is written file:///folder/name."
        )
    return url2pathname(parts.path)


def working_folder() -> Path | None:
    try:
        return Path.cwd()
    except OSError:  # It has been deleted.
        return None


def _is_usable(path: Path) -> bool:
    """False when nothing is there; raises when something is, but cannot be a table."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        if error.errno == errno.EINVAL:  # Windows, of a name with * or ?.
            return False
        raise TableError(
            f"Cannot open {path}: {error.strerror}. Check the path and its permissions."
        ) from None
    if stat.S_ISDIR(status.st_mode):
        if not is_parquet_table(path):
            raise NotAFileError(f"{path} is a folder. Give the path of one table file.")
        return True
    if not stat.S_ISREG(status.st_mode):
        kinds = {stat.S_IFIFO: "pipe", stat.S_IFSOCK: "socket"}
        kind = kinds.get(stat.S_IFMT(status.st_mode), "device")
        raise TableError(f"{path} is a {kind}, not a regular file. Save the table to a file first.")
    if status.st_size == 0:
        raise TableError(f"{path} is empty, so it holds no table. Save or download it again.")
    if not os.access(path, os.R_OK):
        raise TableError(f"Cannot open {path}: permission denied. Make it readable, or copy it.")
    return True


def _not_found(typed: Path, tried: list[Path], guard: Guard | None) -> TableError:
    hint = did_you_mean(typed.name, [name for path in tried for name in _tables_beside(path, guard)])
    if typed.is_absolute():
        return NotAFileError(f"File not found: {typed}.{hint or ' Check the path.'}")
    places = ", ".join(str(path) for path in tried)
    return NotAFileError(f"File not found: {typed}. Looked for {places}.{hint or ' Give its full path.'}")


def _tables_beside(path: Path, guard: Guard | None) -> list[str]:
    try:
        with os.scandir(path.parent) as entries:
            names = [entry.name for entry in islice(entries, _MAX_NEIGHBOURS)]
    except OSError:
        return []
    visible = []
    for name in names:
        if name != path.name and name.lower().endswith(TABLE_SUFFIXES):
            try:
                real_path(path.parent / name, guard)
            except InputError:
                continue
            visible.append(name)
    return visible


def _as_object(value: object, argument: str, example: str) -> Mapping[str, Any]:
    if isinstance(value, str):
        try:
            value = json.loads(value.strip() or "null")
        except (ValueError, RecursionError):
            raise InputError(f"{argument} is not valid JSON. Give an object such as {example}.") from None
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise InputError(f"{argument} must be an object such as {example}.")
    return value


def _choice(key: str, choice: Any) -> Any:
    """Lists and objects come as text from a command line, and from some clients."""
    if not isinstance(choice, str) or key not in (
        "types",
        "rename",
        "skip_rows",
        "fill_down",
        "allow_missing",
    ):
        return choice
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(choice), list | dict):
            return parsed
    return choice if key in ("types", "rename") else choice.split(",")


def read_options_of(value: object) -> ReadOptions:
    if isinstance(value, ReadOptions):
        return value
    options = _as_object(value, "read_options", '{"delimiter": ";"}')
    known = ReadOptions.model_fields
    for key in options:
        if key not in known:
            raise InputError(
                f"Unknown read_options key {key!r}.{did_you_mean(str(key), known)} "
                f"The keys are {', '.join(known)}."
            )
    try:
        # Forms in MCP clients send an empty string for a field that was left alone.
        return ReadOptions.model_validate(
            {key: _choice(key, choice) for key, choice in options.items() if choice != ""}
        )
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0])
        raise InputError(
            f"read_options.{key} cannot be {options[key]!r}. {problem['msg'].removeprefix('Value error, ')}. "
            f"{known[key].description}"
        ) from None
