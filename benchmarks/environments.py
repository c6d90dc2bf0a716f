"""Gives another project a Python of its own, so that its dependencies never meet Toolkiln's."""

import subprocess
import sys
import venv
from collections.abc import Sequence
from pathlib import Path


def python_with(requirements: Sequence[str], folder: Path) -> Path:
    python, done, wanted = folder / "bin" / "python", folder / "installed", " ".join(requirements)
    if not done.exists() or done.read_text() != wanted:
        print(f"Installing {wanted} into {folder}", file=sys.stderr)
        venv.create(folder, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "-qq", *requirements], check=True)
        done.write_text(wanted)
    return python
