"""Writes tools out: as an export file, or as a small MCP server of their own."""

import os
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from pprint import pformat
from string import Template

from toolkiln.app.bundle import bundle_text, shareable
from toolkiln.app.rechecking import is_untried
from toolkiln.errors import InputError
from toolkiln.registry import Registry
from toolkiln.registry.disk import replace_file
from toolkiln.tools.tool import ToolVersion


def export_text(registry: Registry, names: Sequence[str] | None, server: bool) -> str:
    if not names:
        _, total = registry.search(None, 0)
        names = sorted(tool.name for tool in registry.search(None, total)[0])
    tools = list({tool.name: tool for tool in map(registry.get, names)}.values())
    if not tools:
        raise InputError("There are no tools to export. Make one with `toolkiln ask QUESTION FILE`.")
    return _server_text(tools) if server else bundle_text(tools)


def write_export(text: str, path: Path, overwrite: bool, tools_folder: Path) -> None:
    path = Path(os.path.realpath(path))  # A link stays a link.
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and tools_folder.exists() and path.parent.samefile(tools_folder):
        raise InputError(f"{path} is among the stored tools' own files. Choose another folder.")
    if path.exists() and not (overwrite and path.is_file()):
        raise InputError(f"{path} exists. Choose another name, or overwrite it (`--force`).")
    try:
        replace_file(path, text.encode())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


def _server_text(tools: list[ToolVersion]) -> str:
    template = resources.files(__package__).joinpath("server.py.template").read_text(encoding="utf-8")
    return Template(template).substitute(
        name=repr(tools[0].name if len(tools) == 1 else "toolkiln-export"),
        tools="".join(map(_definition, tools)),
    )


def _definition(tool: ToolVersion) -> str:
    """Python source in which every piece of the tool is a literal, so none of it runs in the server."""
    if is_untried(tool):
        raise InputError(f"{tool.name} was imported and has never run. Run it once, then export it.")
    shared = shareable(tool)
    fields = {
        "name": repr(shared.name),
        "version": repr(tool.version),
        "description": repr(shared.description),
        "source": "(\n"
        + "".join(f"    {line!r}\n" for line in shared.source.splitlines(keepends=True))
        + ")",
        "parameters": _literal([p.model_dump(mode="json", exclude_defaults=True) for p in tool.parameters]),
        "contract": _literal([column.model_dump(mode="json") for column in tool.contract]),
        "failed_checks": repr([check.name for check in tool.checks if not check.passed]),
    }
    body = "".join(f"\n{name}={value}," for name, value in fields.items())
    return "    EmbeddedTool(" + body.replace("\n", "\n        ") + "\n    ),\n"


def _literal(value: object) -> str:
    return pformat(value, width=96, sort_dicts=False)
