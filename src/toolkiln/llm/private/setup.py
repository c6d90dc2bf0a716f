"""Gives a machine a private Ollama with one model in it."""

import os
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from filelock import FileLock

from toolkiln.errors import InputError, SetupError
from toolkiln.llm.private import importing
from toolkiln.llm.private.catalogue import HubModel, ollama_name, suited_to, usable_memory
from toolkiln.llm.private.download import UnavailableError, bytes_present, download, remote_files
from toolkiln.llm.private.folder import Folder
from toolkiln.llm.private.keeper import is_held
from toolkiln.llm.private.lease import leased
from toolkiln.llm.private.program import install_ollama
from toolkiln.settings import Settings
from toolkiln.tools.cancel import Cancel

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/([\w./-]+\.gguf))?", re.ASCII)


class Reporter(Protocol):
    def __call__(self, step: str) -> None: ...

    def detail(self, text: str) -> None:
        """How far the current step has got."""


@dataclass
class Installer:
    settings: Settings
    say: Reporter
    hub_endpoint: str | None = None  # None: Hugging Face, or the mirror in HF_ENDPOINT.
    install_program: Callable[[Folder, Callable[[str], None]], None] = install_ollama

    @property
    def folder(self) -> Folder:
        return Folder.inside(self.settings.cache_dir)

    def set_up(self, model: str | None = None, *, force: bool = False) -> str:
        """`model` is a path or a name on the hub; None chooses one. Returns the model's name in Ollama."""
        source = _source(model) if model else None
        lock = self.folder.root / "setup.lock"
        self.folder.root.mkdir(parents=True, exist_ok=True)
        if is_held(lock):
            self.say("Waiting for another `toolkiln setup` to finish")
        with FileLock(lock):
            name = None if force else self._already_imported(source)
            if name:
                return name
            if force or not self.folder.program:
                self.install_program(self.folder, self.say)
            if isinstance(source, Path):
                files = importing.local_files(source)
                self._require_space(
                    _space_to_import({key: path.stat().st_size for key, path in files.items()})
                )
                return self._import(ollama_name(files.get("model.gguf", source).name), _origin(source), files)
            return self._first_available(
                [source] if source else suited_to(usable_memory(), os.cpu_count() or 1)
            )

    def _already_imported(self, source: Path | HubModel | None) -> str | None:
        for name, origin in reversed(self.folder.imported().items()):
            if source is None or origin == _origin(source):
                self.folder.record_import(name, origin)
                return name
        return None

    def _first_available(self, models: list[HubModel]) -> str:
        for model in models[:-1]:
            try:
                return self._from_hub(model)
            except UnavailableError as error:
                self.say(f"{error} Trying the next best model.")
        try:
            return self._from_hub(models[-1])
        except UnavailableError as error:
            raise SetupError(
                f"{error} Name another model, or a local folder or GGUF file, with --model. "
                "A gated model needs HF_TOKEN."
            ) from None

    def _from_hub(self, model: HubModel) -> str:
        self.say(f"Looking up {model.repository} on Hugging Face")
        remote = remote_files(model, self.hub_endpoint)
        downloads = self.folder.downloads
        total = sum(file.size for file in remote)
        present = sum(bytes_present(file, downloads) for file in remote)
        self._require_space(total - present + _space_to_import({file.name: file.size for file in remote}))
        resuming = f", of which {_size(present)} is already here" if present else ""
        self.say(f"Downloading {model.origin} ({_size(total)}{resuming}) into {downloads}")
        files: dict[str, Path] = {}
        finished = 0

        def progress(arrived: int) -> None:
            self.say.detail(
                f"{_size(finished + arrived)} of {_size(total)} ({(finished + arrived) / total:.0%})"
            )

        for file in remote:
            files[file.name] = download(file, downloads, progress)
            finished += file.size
        name = self._import(model.name, model.origin, files)
        shutil.rmtree(downloads, ignore_errors=True)
        return name

    def _import(self, name: str, origin: str, files: Mapping[str, Path]) -> str:
        slow = " and quantising it, which takes minutes" if importing.needs_quantising(files) else ""
        self.say(f"Importing {name} into the private Ollama{slow}")
        with leased(self.folder, self.settings.llm.keep_alive_seconds, Cancel()) as url:
            try:
                importing.import_model(url, name, files, self.say.detail)
            finally:
                importing.remove_unused_blobs(self.folder)
        self.folder.record_import(name, origin)
        return name

    def _require_space(self, needed: int) -> None:
        free = shutil.disk_usage(self.folder.root).free
        if free < needed:
            raise SetupError(
                f"Set-up needs {_size(needed)} in {self.folder.root} while it runs, and {_size(free)} "
                "is free. Make room, set cache_dir to a larger disk, or name a smaller model with --model."
            )


def _source(model: str) -> Path | HubModel:
    path = Path(model).expanduser()
    if path.exists():
        importing.local_files(path)  # Refuses what is no model before anything is downloaded.
        return Path(os.path.abspath(path))
    if named := _HUB_NAME.fullmatch(model):
        return HubModel(ollama_name(model.rpartition("/")[2]), named[1], named[2])
    raise InputError(
        f"There is no file or folder {model!r}, and it is not a Hugging Face name such as "
        "Qwen/Qwen2.5-Coder-7B-Instruct-GGUF."
    )


def _origin(source: Path | HubModel) -> str:
    """For local files it includes their age, so that changed weights are imported again."""
    if isinstance(source, HubModel):
        return source.origin
    newest = max(path.stat().st_mtime_ns for path in importing.local_files(source).values())
    return f"{source.resolve()} as of {newest}"


def _space_to_import(sizes: Mapping[str, int]) -> int:
    """Ollama copies the files; of safetensors it also writes two converted copies and a quantised one."""
    return int(sum(sizes.values()) * (3.4 if importing.needs_quantising(sizes) else 1.1))


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"
