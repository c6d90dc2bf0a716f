"""The version of the stored format, and the steps that bring older files up to it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from toolkiln.errors import StorageError
from toolkiln.registry.history import History

Upgrade = Callable[[dict[str, Any]], dict[str, Any]]

# UPGRADES[0] turns a format 1 metadata file into format 2, and so on. Only ever append. A change
# to the index alone appends a step that returns its input: an older index is refilled from the files.
UPGRADES: tuple[Upgrade, ...] = ()


class NewerStoreError(StorageError):
    def __init__(self, path: Path, found: int, known: int) -> None:
        super().__init__(
            f"{path} was written by a newer Toolkiln (format {found}; this release reads up to {known}) and "
            "has been left untouched. Install that version from its folder, wheel or git URL, "
            "or use another TOOLKILN_HOME."
        )


class DamagedStoreError(StorageError):
    pass


@dataclass(frozen=True)
class Format:
    upgrades: Sequence[Upgrade] = UPGRADES

    @property
    def number(self) -> int:
        return len(self.upgrades) + 1

    def dump(self, history: History) -> bytes:
        content = {"format": self.number, **history.model_dump(mode="json")}
        return (json.dumps(content, indent=1, ensure_ascii=False) + "\n").encode()

    def load(self, stored: bytes, path: Path) -> History:
        try:
            content = json.loads(stored)
            found = content["format"]
            if not isinstance(found, int) or found < 1:
                raise ValueError("its format is not a positive whole number")
            if found > self.number:
                raise NewerStoreError(path, found, self.number)
            for upgrade in self.upgrades[found - 1 :]:
                content = upgrade(content)
            history = History.model_validate(content)
            if not history.versions:
                raise ValueError("it lists no version")
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            raise DamagedStoreError(
                f"{path} is damaged ({cause}) and has been left untouched. Restore it from a backup, or move "
                "it away and add the tool's .py file again with `toolkiln import`."
            ) from None
        return history
