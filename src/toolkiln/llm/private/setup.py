"""Sets up the private Ollama: installs it, and downloads and imports a model."""

import asyncio
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from filelock import FileLock

from toolkiln.errors import InputError, SetupError
from toolkiln.llm.choice import usable_memory
from toolkiln.llm.private import importing
from toolkiln.llm.private.defaults import suited_to, suited_to_check
from toolkiln.llm.private.hub import (
    HubModel,
    UnavailableError,
    bytes_present,
    download,
    ollama_name,
    remote_files,
)
from toolkiln.llm.private.installation import Installation
from toolkiln.llm.private.provider import running_server
from toolkiln.llm.private.supervisor import is_locked
from toolkiln.llm.private.support import UnusableError, require_convertible, require_loadable
from toolkiln.settings import Settings
from toolkiln.tools.cancel import Cancel

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/([\w./-]+\.gguf))?", re.ASCII)
CHANNEL = "conda-forge"
# The series that import and chat were checked against. Builds for CUDA are gigabytes.
SPEC = "ollama 0.24.* cpu*"


def install_ollama(ollama: Installation, say: Callable[[str], None]) -> None:
    """Installs conda-forge's build of Ollama, with no need for conda or administrator rights."""
    try:
        asyncio.run(_install(ollama, say))
    except Exception as error:  # rattler's errors share no base class.
        cause = " ".join(str(error).split())[:300]
        raise SetupError(
            f"Cannot install Ollama from {CHANNEL} ({cause}). Check the network and run "
            "`toolkiln setup` again, or install Ollama yourself from ollama.com."
        ) from None


async def _install(ollama: Installation, say: Callable[[str], None]) -> None:
    import rattler

    say(f"Looking up Ollama in {CHANNEL}")
    cache = ollama.downloads / "packages"
    records = await rattler.solve(
        [CHANNEL],
        [SPEC],
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    say(f"Downloading Ollama from {CHANNEL} ({megabytes:.0f} MB) into {ollama.prefix}")
    # Installed beside its place and then moved, so that an interruption never leaves half a program.
    staging = ollama.prefix.with_suffix(".partial")
    shutil.rmtree(staging, ignore_errors=True)
    await rattler.install(
        records, staging, cache_dir=cache, show_progress=False, alternative_target_prefix=ollama.prefix
    )
    shutil.rmtree(ollama.prefix, ignore_errors=True)
    staging.rename(ollama.prefix)
    shutil.rmtree(cache, ignore_errors=True)


class Reporter(Protocol):
    def __call__(self, step: str) -> None: ...

    def detail(self, text: str) -> None:
        """Reports the progress of the current step."""


@dataclass
class Installer:
    settings: Settings
    say: Reporter
    hub_endpoint: str | None = None  # None: Hugging Face, or the mirror in HF_ENDPOINT.
    install_executable: Callable[[Installation, Callable[[str], None]], None] = install_ollama
    for_checking: bool = False  # Then the model goes beside the one in use, not in its place.

    @property
    def ollama(self) -> Installation:
        return Installation.inside(self.settings.cache_dir)

    @property
    def _flag(self) -> str:
        return "--checking-model" if self.for_checking else "--model"

    def set_up(self, model: str | None = None, *, force: bool = False) -> str:
        """`model` is a path or a name on the hub; None chooses one. Returns the model's name in Ollama."""
        source = _source(model) if model else None
        lock = self.ollama.root / "setup.lock"
        self.ollama.root.mkdir(parents=True, exist_ok=True)
        if is_locked(lock):
            self.say("Waiting for another `toolkiln setup` to finish")
        with FileLock(lock):
            name = None if force else self._already_imported(source)
            if name:
                return name
            if force or not self.ollama.executable:
                self.install_executable(self.ollama, self.say)
            if isinstance(source, Path):
                return self._from_disk(source)
            return self._first_available(
                [source] if source else suited_to(usable_memory(), os.cpu_count() or 1)
            )

    def add_default_checker(self, coder: str) -> str:
        """Adds the best default model of another family that fits beside `coder`. Returns its name."""
        models = suited_to_check(coder, usable_memory())
        if not models:
            raise SetupError(
                f"No model that `setup` knows is suited to check {coder} in this machine's memory. "
                "Name one with --checking-model."
            )
        with FileLock(self.ollama.root / "setup.lock"):
            present = (model.name for model in models if model.name in self.ollama.imported())
            return next(present, None) or self._first_available(models)

    def _already_imported(self, source: Path | HubModel | None) -> str | None:
        for name, origin in reversed(self.ollama.imported().items()):
            if source is None or origin == _origin(source):
                self._require_another(name)
                self.ollama.record_import(name, origin, in_use=not self.for_checking)
                return name
        return None

    def _require_another(self, name: str) -> None:
        if self.for_checking and [name] == list(self.ollama.imported())[-1:]:
            raise InputError(
                f"{name} is the name of the model that writes the code. "
                "Give --checking-model a model of another family, in a file of another name."
            )

    def _first_available(self, models: list[HubModel]) -> str:
        for model in models[:-1]:
            try:
                return self._from_hub(model)
            except (UnavailableError, UnusableError) as error:
                self.say(f"{error} Trying the next best model.")
        try:
            return self._from_hub(models[-1])
        except UnavailableError as error:
            raise SetupError(
                f"{error} Name another model, or a local folder or GGUF file, with {self._flag}. "
                "A gated model needs HF_TOKEN."
            ) from None

    def _from_disk(self, source: Path) -> str:
        files = importing.local_files(source)
        name = ollama_name(files.get("model.gguf", source).name)
        if importing.needs_quantising(files):
            with self._server() as url:
                require_convertible(url, source.name, files["config.json"])
        self._require_space(_space_to_import({key: path.stat().st_size for key, path in files.items()}))
        return self._import(name, _origin(source), files)

    def _from_hub(self, model: HubModel) -> str:
        self._require_another(model.name)
        self.say(f"Looking up {model.repository} on Hugging Face")
        remote = remote_files(model, self.hub_endpoint)
        downloads = self.ollama.downloads
        if config := next((file for file in remote if file.name == "config.json"), None):
            with self._server() as url:
                require_convertible(url, model.repository, download(config, downloads, lambda _: None))
        total = sum(file.size for file in remote)
        present = sum(bytes_present(file, downloads) for file in remote if file != config)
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
        try:
            name = self._import(model.name, model.origin, files)
        except UnusableError:
            shutil.rmtree(downloads, ignore_errors=True)  # The next model needs the room.
            raise
        shutil.rmtree(downloads, ignore_errors=True)
        return name

    def _import(self, name: str, origin: str, files: Mapping[str, Path]) -> str:
        self._require_another(name)
        slow = " and quantising it, which takes minutes" if importing.needs_quantising(files) else ""
        self.say(f"Importing {name} into the private Ollama{slow}")
        with self._server() as url:
            importing.import_model(url, name, files, self.say.detail)
            self.say.detail("loading it")
            require_loadable(url, name, self.ollama.log)
        self.ollama.record_import(name, origin, in_use=not self.for_checking)
        return name

    @contextmanager
    def _server(self) -> Iterator[str]:
        with running_server(self.ollama, self.settings.llm.keep_alive_seconds, Cancel()) as url:
            try:
                yield url
            finally:
                importing.remove_unused_blobs(self.ollama)

    def _require_space(self, needed: int) -> None:
        free = shutil.disk_usage(self.ollama.root).free
        if free < needed:
            raise SetupError(
                f"Set-up needs {_size(needed)} in {self.ollama.root} while it runs, and {_size(free)} "
                f"is free. Make room, set cache_dir to a larger disk, "
                f"or name a smaller model with {self._flag}."
            )


def _source(model: str) -> Path | HubModel:
    path = Path(model).expanduser()
    if model.endswith(".gguf") and not importing.is_whole_gguf(path.name):
        raise InputError(
            f"{path.name} is only a part of a model. Name a GGUF file that holds all of its text weights, "
            "or join the parts with llama.cpp's `llama-gguf-split --merge`."
        )
    if path.exists():
        importing.local_files(path)  # Refuses what is no model before anything is downloaded.
        return Path(os.path.abspath(path))
    if named := _HUB_NAME.fullmatch(model):
        return HubModel(ollama_name(model.rpartition("/")[2]), named[1], named[2])
    raise InputError(
        f"There is no file or folder {model!r}, and it is not a Hugging Face name such as "
        "unsloth/Qwen3.5-9B-GGUF."
    )


def _origin(source: Path | HubModel) -> str:
    """Identifies a source. For local files it has their last change, so new weights are imported again."""
    if isinstance(source, HubModel):
        return source.origin
    newest = max(path.stat().st_mtime_ns for path in importing.local_files(source).values())
    return f"{source.resolve()} as of {newest}"


def _space_to_import(sizes: Mapping[str, int]) -> int:
    """The disk space needed. Ollama copies the files, and also converts and quantises safetensors."""
    return int(sum(sizes.values()) * (3.4 if importing.needs_quantising(sizes) else 1.1))


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"
