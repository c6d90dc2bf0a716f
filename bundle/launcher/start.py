"""The extension's entry point. Its arguments are the chosen folders.

Nothing may be installed yet, so the launcher uses only the standard library.
"""

import os
import sys

import installation
from stand_in import StandIn


def data_roots(chosen: list[str]) -> list[str]:
    """A host passes its placeholder when nothing was chosen, and a drive may have been unplugged."""
    roots = [folder for folder in chosen if os.path.isabs(folder) and os.path.isdir(folder)]
    for folder in set(chosen) - set(roots):
        print(f"Not a folder, so not a data root: {folder!r}", file=sys.stderr)
    return roots


def main() -> int:
    # Without a root, the server would open the folder that it starts in, unless that is the top one.
    os.chdir(os.path.abspath(os.sep))
    words = ["serve", "--extension", *(f"--data-root={root}" for root in data_roots(sys.argv[1:]))]
    if not installation.is_complete():
        return StandIn([sys.executable, "-P", "-m", "toolkiln", *words]).run()
    installation.compile_in_background()
    from toolkiln.cli import main as toolkiln

    toolkiln(words)
    return 0


if __name__ == "__main__":
    sys.exit(main())
