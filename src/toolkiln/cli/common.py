"""What every command module shares: options, and ways to print."""

from collections.abc import Sequence
from typing import Annotated

import typer

from toolkiln.cli.grids import grid
from toolkiln.cli.replies import print_reply
from toolkiln.cli.terminal import fail, literal, live_status, note, print_json, show
from toolkiln.errors import InputError

__all__ = [
    "JsonFlag",
    "ReadOptionsFlag",
    "TablesFlag",
    "fail",
    "grid",
    "literal",
    "live_status",
    "note",
    "pairs",
    "print_json",
    "print_reply",
    "show",
]

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the structured reply alone.")]
ReadOptionsFlag = Annotated[
    list[str] | None,
    typer.Option(
        "--read",
        metavar="KEY=VALUE",
        help="How to read the file: sheet, delimiter, encoding, header_row, decimal or day_first.",
    ),
]
TablesFlag = Annotated[
    list[str] | None, typer.Option("--table", metavar="NAME=FILE", help="A further table, by parameter name.")
]


def pairs(items: Sequence[str] | None, flag: str) -> dict[str, str]:
    """The values of a repeated `flag KEY=VALUE`."""
    found: dict[str, str] = {}
    for item in items or ():
        key, equals, value = item.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{flag} takes KEY=VALUE, but got {item!r}.")
        if found.setdefault(key.strip(), value) != value:
            raise InputError(f"{flag} gives {key.strip()!r} two values. Keep one.")
    return found
