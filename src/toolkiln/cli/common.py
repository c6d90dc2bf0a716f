"""What `toolkiln eval` prints with."""

from toolkiln.cli.grids import Grid as grid
from toolkiln.cli.options import JsonFlag
from toolkiln.cli.terminal import note, print_json, show

__all__ = ["JsonFlag", "grid", "note", "print_json", "show"]
