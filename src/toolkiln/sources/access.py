"""The rules for paths that an MCP client or a model names, as opposed to the user."""

import json
import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from toolkiln.errors import InputError
from toolkiln.settings import Settings
from toolkiln.sources.database_file import DATABASE_SUFFIXES
from toolkiln.sources.fetcher import SERVERS, split_address
from toolkiln.sources.kept import MAKE_AGAIN, RESULTS, keep_pasted
from toolkiln.sources.locate import HiddenError, OutsideError, open_inputs, working_folder
from toolkiln.tables.limits import TABLE_SUFFIXES
from toolkiln.tools.data import Inputs
from toolkiln.tools.tool import Evidence
from toolkiln.wording import command_line

if TYPE_CHECKING:
    from toolkiln.app.inspection import Inspection
    from toolkiln.tools.reply import Reply

Labelled = TypeVar("Labelled", "Reply", "Inspection")

SOURCE_SUFFIXES = (*TABLE_SUFFIXES, *DATABASE_SUFFIXES)
ROOTS_VARIABLE = "TOOLKILN_DATA__ROOTS"
# Where macOS and Windows keep other programs' settings. They are hidden without a dot.
_SYSTEM_HIDDEN = ("~/Library/Application Support", "~/AppData/Roaming", "~/AppData/Local/Packages")


class Grants(Protocol):
    """The result tables that the present caller has been given."""

    def grant_tables(self, uris: list[str]) -> None: ...

    def has_table(self, uri: str) -> bool: ...


class PathGuard:
    """Allows reading under `folders`: the data roots or, with none, the folder the program started in."""

    def __init__(self, settings: Settings, start: Path | None = None) -> None:
        self.roots = list(dict.fromkeys(_real(root) for root in settings.data.roots))
        self.settings = settings
        self.grants: Grants | None = None  # None: there is one caller, and every table is theirs.
        self._config = config_file(settings)
        own = (
            *(settings.home, settings.output_dir, settings.home / "jobs", settings.sandbox_workspace),
            *(settings.draft_dir, settings.staged_dir, settings.active_dir, settings.registry_listing),
            *(settings.log_file, self._config),
        )
        self._own = [_real(path) for path in own]
        self._system_hidden = [_real(folder) for folder in _SYSTEM_HIDDEN]
        start = start or working_folder()
        self.folders = self.roots or ([_real(start)] if start and self._is_safe_default(_real(start)) else [])

    def inputs(self, data_path: Any, read_options: Any = None, tables: Any = None) -> Inputs:
        """Resolves a call's paths, and raises `InputError` if any of them may not be read."""
        inputs = open_inputs(
            data_path, read_options, tables, search=self.folders, guard=self.guard, keep=self.keep
        )
        self.require_allowed(inputs)
        return inputs

    def keep(self, data: Any) -> str:
        """Stores pasted data, and gives the URI under which this caller may read it."""
        uri = keep_pasted(self.settings, data)
        if self.grants:
            self.grants.grant_tables([uri])
        return uri

    def require_given(self, data_path: str) -> None:
        """Another client's table is refused exactly as one that does not exist."""
        if data_path.startswith(RESULTS) and self.grants and not self.grants.has_table(data_path):
            raise InputError(
                f"No reply of this server has given you that table, or it has long expired. {MAKE_AGAIN}"
            )

    def allows_name(self, path: Path) -> bool:
        """Whether a file that a folder or a pattern turned up may be read."""
        return self._is_table_name(path) and self.allows([path])

    def require_allowed(self, inputs: Inputs) -> None:
        """What `guard` cannot tell from a path alone."""
        for source in inputs.sources:
            self.require_given(source.data_path)
        for path in (path for one in inputs.sources if one.kind != "parquet" for path in one.user_paths):
            if not self._is_table_name(path):
                raise InputError(
                    f"{path} is not a table file, going by its name. Give a CSV, TSV, Excel, Parquet "
                    "or JSON file. Under a data root (--data-root), a table may have any name."
                )

    def guard(self, path: Path) -> None:
        """Raises unless the resolved `path` may be read. The error reveals nothing about the disk."""
        inside = [folder for folder in self.folders if path.is_relative_to(folder)]
        if self.roots and not inside:
            raise OutsideError(self._outside)
        # A root that was put inside one of these folders, or a hidden one, opens that part of it on purpose.
        for own in self._own:
            if _is_within(path, own) and not any(_is_within(folder, own) for folder in inside):
                raise InputError(
                    "That path is in Toolkiln's own home, which clients may not read. Copy it elsewhere."
                )
        if not inside:
            raise OutsideError(self._outside)
        if all(self._is_hidden(path, below=folder) for folder in inside):
            raise HiddenError(
                "That path is a hidden file or inside a hidden folder, which clients may not read. "
                "Copy the file to a name and a folder that are not hidden."
            )

    def allows(self, paths: Iterable[Path]) -> bool:
        try:
            for path in paths:
                self.guard(path)
        except InputError:
            return False
        return True

    def may_know(self, data_path: str) -> bool:
        """Whether what an earlier answer's `data_path` names is open to this guard's callers."""
        if data_path.startswith(SERVERS):
            return split_address(data_path)[0] in self.settings.data.connections
        if data_path.startswith(RESULTS):
            return self.grants is not None and self.grants.has_table(data_path)
        return self.allows(map(Path, json.loads(data_path) if data_path.startswith('["') else [data_path]))

    def without_outside_evidence(self, labelled: Labelled) -> Labelled:
        """Removes the evidence and check details if they come from a file that may not be read."""
        evidence = labelled.evidence
        if evidence is None or not evidence.data_path or self.may_know(evidence.data_path):
            return labelled
        # A note or a definition may quote that data.
        hidden: dict[str, Any] = {
            "approved": labelled.approved and labelled.approved.model_copy(update={"note": ""}),
            "definitions": {},
        }
        if getattr(labelled, "judged_wrong", None):
            hidden["judged_wrong"] = ""
        return labelled.model_copy(
            update=hidden
            | {
                "evidence": Evidence(detail="It was checked on a file outside this server's data roots."),
                "checks": [check.model_copy(update={"detail": ""}) for check in labelled.checks],
            }
        )

    def _is_safe_default(self, folder: Path) -> bool:
        """Whether a folder may be opened, or proposed, without a person having chosen it."""
        return not (
            folder == folder.parent
            or any(_is_within(home, folder) for home in _homes())
            or any(_is_within(folder, own) for own in self._own)
            or self._is_hidden(folder, below=Path(folder.anchor))
        )

    def how_to_allow(self, folder: Path | None = None) -> str:
        if os.environ.get(ROOTS_VARIABLE):  # It wins over the config file.
            return f"To allow a folder, the user can add it to {ROOTS_VARIABLE} and start this program again."
        script = shutil.which("toolkiln", path=os.path.dirname(sys.executable))
        # In full, since the user's shell may have another PATH and another home than this process.
        words = [script] if script else [sys.executable, "-m", "toolkiln"]
        words += ["allow", str(folder or "FOLDER"), "--config", str(self._config)]
        command = command_line(words)
        return (
            f"To allow {'its folder' if folder else 'a folder of tables'}, the user can run `{command}` "
            "and start this program again. Toolkiln's own server also takes --data-root."
        )

    def _outside(self, typed: Path | None) -> str:
        folders = ", ".join(map(str, self.folders))
        if self.roots:
            return (
                f"That path is outside the data roots ({folders}), once links are followed. "
                f"Name a file under a root. {self.how_to_allow()}"
            )
        rule = (
            f"only the folder that this program was started in ({folders}) may be read, with no link out"
            if self.folders
            else "nothing may be read, as this program was started in /, a home or a hidden folder"
        )
        folder = typed and _folder_of(typed)
        if folder and (
            self.allows([folder]) or not self._is_safe_default(folder) or not is_sendable(str(folder))
        ):
            folder = None
        return f"That path is outside the data roots. None is set, so {rule}. {self.how_to_allow(folder)}"

    def _is_table_name(self, path: Path) -> bool:
        return is_sendable(str(path)) and (bool(self.roots) or path.name.lower().endswith(SOURCE_SUFFIXES))

    def _is_hidden(self, path: Path, below: Path) -> bool:
        return any(part.startswith(".") for part in path.parts[len(below.parts) :]) or any(
            _is_within(path, folder) and not _is_within(below, folder) for folder in self._system_hidden
        )


def config_file(settings: Settings) -> Path:
    return _real(os.environ.get("TOOLKILN_CONFIG") or settings.home / "config.yaml")


def is_sendable(name: str) -> bool:
    """Whether JSON can carry the name. A file's name need not be valid Unicode."""
    return name.encode(errors="replace").decode() == name


def _folder_of(typed: Path) -> Path:
    """The folder of a typed path or pattern. Goes by the name alone, so as to reveal nothing on disk."""
    fixed = Path(*takewhile(lambda part: not {"*", "?"} & set(part), typed.parts))
    return fixed.parent if fixed.name.lower().endswith(SOURCE_SUFFIXES) else fixed


def _homes() -> list[Path]:
    """The home folders. A client may start a server with another HOME than the account's."""
    homes = ["~", "/home", "/Users"]
    if sys.platform != "win32":
        import pwd

        with suppress(KeyError):
            homes.append(pwd.getpwuid(os.getuid()).pw_dir)
    return [_real(home) for home in homes]


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _is_within(path: Path, folder: Path) -> bool:
    """Ignores case, as macOS does when it opens a file."""
    return f"{path}{os.sep}".casefold().startswith(f"{folder}{os.sep}".casefold())
