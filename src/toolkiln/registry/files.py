"""The readable files of the active folder: `NAME_vN.py` for each version, `NAME.json` for each tool."""

from pathlib import Path

from toolkiln.registry.formats import DamagedStoreError, Format
from toolkiln.registry.history import History


class ToolFiles:
    def __init__(self, folder: Path, stored_format: Format) -> None:
        self.folder = folder
        self.format = stored_format
        self.pending = folder / ".pending"  # The next metadata file, while a change is under way.
        self.scratch = folder / ".partial"

    def metadata(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def read(self, name: str) -> History | None:
        path = self.metadata(name)
        try:
            history = self.format.load(path.read_bytes(), path)
        except FileNotFoundError:
            return None
        if history.name.lower() != name.lower():
            raise DamagedStoreError(f"{path} describes {history.name!r}. Rename it to {history.name}.json.")
        return history

    def read_all(self, listing: Path) -> tuple[list[History], list[str]]:
        """Every tool that can be read, and a sentence on each file that was passed over."""
        histories: dict[str, History] = {}
        problems = []
        for path in sorted(self.folder.glob("*.json")):
            if path == listing or path.name.startswith("."):
                continue
            try:
                history = self.read(path.stem)
            except DamagedStoreError as error:
                problems.append(str(error))
                continue
            if history and histories.setdefault(history.name.lower(), history) is not history:
                problems.append(f"{path} was passed over: another tool's name differs from it only by case.")
        known = {h.file_name(version.version) for h in histories.values() for version in h.versions}
        problems += [
            f"{path} has no metadata beside it. Add it with `toolkiln import`."
            for path in sorted(self.folder.glob("*.py"))
            if path.name not in known
        ]
        return list(histories.values()), problems
