"""Installs conda-forge's build of Ollama, with no need for conda or administrator rights."""

import asyncio
import shutil
from collections.abc import Callable

from toolkiln.errors import SetupError
from toolkiln.llm.private.folder import Folder

CHANNEL = "conda-forge"
# The series that import and chat were checked against. Builds for CUDA are gigabytes.
SPEC = "ollama 0.24.* cpu*"


def install_ollama(folder: Folder, say: Callable[[str], None]) -> None:
    try:
        asyncio.run(_install(folder, say))
    except Exception as error:  # rattler's errors share no base class.
        cause = " ".join(str(error).split())[:300]
        raise SetupError(
            f"Cannot install Ollama from {CHANNEL} ({cause}). Check the network and run "
            "`toolkiln setup` again, or install Ollama yourself from ollama.com."
        ) from None


async def _install(folder: Folder, say: Callable[[str], None]) -> None:
    import rattler

    say(f"Looking up Ollama in {CHANNEL}")
    cache = folder.downloads / "packages"
    records = await rattler.solve(
        [CHANNEL],
        [SPEC],
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    say(f"Downloading Ollama from {CHANNEL} ({megabytes:.0f} MB) into {folder.prefix}")
    # Installed beside its place and then moved, so that an interruption never leaves half a program.
    staging = folder.prefix.with_suffix(".partial")
    shutil.rmtree(staging, ignore_errors=True)
    await rattler.install(
        records, staging, cache_dir=cache, show_progress=False, alternative_target_prefix=folder.prefix
    )
    shutil.rmtree(folder.prefix, ignore_errors=True)
    staging.rename(folder.prefix)
    shutil.rmtree(cache, ignore_errors=True)
