"""Which files a client may name, and which stored things it may see."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from toolkiln.errors import InputError, SettingsError
from toolkiln.settings import Settings
from toolkiln.tables.locate import TABLE_SUFFIXES, open_inputs
from toolkiln.tools.data import Inputs

# Where macOS and Windows keep other programs' settings. Both are hidden without a dot.
_SYSTEM_HIDDEN = ("~/Library/Application Support", "~/AppData/Roaming")


class Access:
    def __init__(self, settings: Settings) -> None:
        self.roots = list(dict.fromkeys(_real(root) for root in settings.data.roots))
        self._hidden = [_real(folder) for folder in _SYSTEM_HIDDEN]
        config = _real(os.environ.get("TOOLKILN_CONFIG") or settings.home / "config.yaml")
        own = (
            *(settings.home, settings.output_dir, settings.home / "jobs", settings.sandbox_workspace),
            *(settings.draft_dir, settings.staged_dir, settings.active_dir, settings.registry_listing),
            *(settings.log_file, config),
        )
        self._own = [_real(path) for path in own]

    def require_roots_exist(self) -> None:
        for root in self.roots:
            if not root.is_dir():
                raise SettingsError(
                    f"The data root {root} is not a folder. Check --data-root and data.roots."
                )

    def inputs(self, data_path: str, read_options: Any = None, tables: Any = None) -> Inputs:
        inputs = open_inputs(data_path, read_options, tables, search=self.roots, guard=self.guard)
        self.require_table_names(inputs)
        return inputs

    def allows_name(self, path: Path) -> bool:
        return is_sendable(str(path)) and (bool(self.roots) or path.name.lower().endswith(TABLE_SUFFIXES))

    def require_table_names(self, inputs: Inputs) -> None:
        for source in (inputs.data, *inputs.tables.values()):
            if not self.allows_name(source.path):
                raise InputError(
                    f"{source.path} is not a table file, going by its name. Give a CSV, TSV, Excel, Parquet "
                    "or JSON file. Under a data root (--data-root), a table may have any name."
                )

    def guard(self, path: Path) -> None:
        """`path` has its links resolved. A refusal tells neither where it led nor whether it exists."""
        roots = [root for root in self.roots if path.is_relative_to(root)]
        if self.roots and not roots:
            raise InputError(
                f"That path is outside the data roots ({', '.join(map(str, self.roots))}), once links are "
                "followed. Call list_data_files to see what can be read, or copy the file under a root."
            )
        # A root that was put inside one of these folders on purpose opens that part of it.
        for own in self._own:
            if _is_within(path, own) and not any(_is_within(root, own) for root in roots):
                raise InputError(
                    "That path is in Toolkiln's own home, which clients may not read. Copy it elsewhere."
                )
        if not roots and self._is_hidden(path):
            raise InputError(
                "That path is a hidden file or inside a hidden folder, which clients may not read. "
                "Copy the file elsewhere, or start the server with its folder as --data-root."
            )

    def allows(self, paths: Iterable[Path]) -> bool:
        try:
            for path in paths:
                self.guard(path)
        except InputError:
            return False
        return True

    def shows(self, paths: Iterable[Path]) -> bool:
        """Whether what was computed from these files, perhaps by another process, may be shown."""
        return not self.roots or self.allows(paths)

    def _is_hidden(self, path: Path) -> bool:
        dotted = any(part.startswith(".") for part in path.parts)
        return dotted or any(_is_within(path, folder) for folder in self._hidden)


def is_sendable(name: str) -> bool:
    """A file's name need not be valid text, and JSON cannot carry one that is not."""
    return name.encode(errors="replace").decode() == name


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _is_within(path: Path, folder: Path) -> bool:
    """Ignores case, as macOS does when it opens a file."""
    return f"{path}{os.sep}".casefold().startswith(f"{folder}{os.sep}".casefold())
