"""`toolkiln retire`, `rollback` and `rebuild`."""

from contextlib import closing
from dataclasses import asdict
from typing import Annotated

import typer

from toolkiln.cli.common import JsonFlag, print_json, show
from toolkiln.wording import counted

ToolName = Annotated[str, typer.Argument(help="The tool's name.")]


def retire(name: ToolName, as_json: JsonFlag = False) -> None:
    """Take a tool out of service, keeping its history."""
    from toolkiln.app import Kiln

    with Kiln() as kiln:
        tool = kiln.retire(name)
    if as_json:
        print_json({"tool": tool.model_dump(), "retired": True})
    else:
        show(f"Retired {tool.name}. `toolkiln rollback {tool.name}` brings it back.")


def rollback(
    name: ToolName,
    version: Annotated[
        int | None, typer.Argument(help="Default: the one before, or a retired tool's last.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Serve an earlier version again, bring back a retired tool, or undo an edit of its file."""
    from toolkiln.app import Kiln

    with Kiln() as kiln:
        tool = kiln.rollback(name, version)
    if as_json:
        print_json({"tool": tool.model_dump(), "retired": False})
    else:
        show(f"{tool.name} now serves version {tool.version} ({tool.verification}).")


def rebuild(as_json: JsonFlag = False) -> None:
    """Build the index again from the tools' files."""
    from toolkiln.registry import Registry
    from toolkiln.settings import load_settings

    with closing(Registry(load_settings())) as registry:
        rebuilt = registry.rebuild_index()
    if as_json:
        print_json(asdict(rebuilt))
        return
    show(f"Indexed {counted(rebuilt.tools, 'tool')}.")
    for problem in rebuilt.problems:
        show(problem, "yellow")
