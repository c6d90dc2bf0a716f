"""`toolkiln export` and `toolkiln import`."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from toolkiln.cli.common import JsonFlag, ReadOptionsFlag, TablesFlag, note, print_json, reading, show


def export(
    names: Annotated[
        list[str] | None, typer.Argument(help="Tools to export. Default: all in service.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: standard output.")
    ] = None,
    server: Annotated[bool, typer.Option("--server", help="Write a small MCP server of its own.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite FILE.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write tools to a file for another home, with no rows of data and no local paths."""
    from toolkiln.app import Kiln

    with Kiln() as kiln:
        text = kiln.export_tools(names, output, server=server, overwrite=force)
    if output and as_json:
        print_json({"path": str(output.expanduser().absolute())})
    elif output:
        note(f"Wrote {output}. Use it with: {'python' if server else 'toolkiln import'} {output}")
    elif server and as_json:
        print_json({"source": text})
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # Whatever the console's code page.
        sys.stdout.write(text)


def import_tools(
    file: Annotated[Path, typer.Argument(help="A file from `toolkiln export`, or a tool's .py file.")],
    data: Annotated[
        str | None,
        typer.Option(
            "--data", metavar="FILE", help="Check the tools on this table now, not at their first run."
        ),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Make each a new version of the tool that has its name.")
    ] = False,
    read: ReadOptionsFlag = None,
    table: TablesFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Add exported tools, checked like any other code."""
    from toolkiln.app import Kiln

    with Kiln() as kiln:
        reports = kiln.import_tools(file, data, replace=replace, **reading(read, table))
    if as_json:
        print_json({"tools": [report.model_dump() for report in reports]})
    else:
        for report in reports:
            version = f" (version {report.version})" if report.version else ""
            show(f"{report.status.capitalize()}: {report.name}{version}. {report.detail}")
        if not reports:
            note(f"{file} holds no tools.")
    if any(report.status == "refused" for report in reports):
        raise typer.Exit(1)
