"""The commands that list, show, retire, roll back, export and import tools."""

import io
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolkiln.cli.grids import Grid
from toolkiln.cli.options import JsonFlag, ReadOptionsFlag, TablesFlag, input_options
from toolkiln.cli.replies import labelled, print_checks, print_code, print_verification
from toolkiln.cli.terminal import note, print_json, show
from toolkiln.errors import InputError
from toolkiln.running.text import standing

if TYPE_CHECKING:
    from toolkiln.app.inspection import Inspection

ToolName = Annotated[str, typer.Argument(help="The tool's name.")]
_FILE_NOTES = {
    "intact": "",
    "edited": " (edited by hand since; the source above is the one that was checked)",
    "missing": " (gone; a rollback to this version writes it again)",
}


def list_tools(
    query: Annotated[str | None, typer.Argument(help="Words to search for.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most tools to list.")] = 50,
    offset: Annotated[int, typer.Option(min=0, help="How many to skip.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """List the tools in service: newest first, or best match first."""
    from toolkiln.app.kiln import Kiln

    with Kiln() as kiln:
        page = kiln.list_tools(query, limit=limit, offset=offset)
    if as_json:
        print_json(page.model_dump(mode="json"))
        return
    if page.tools:
        rows = [(tool.name, tool.version, tool.label, tool.description) for tool in page.tools]
        show(Grid(["tool", "version", "label", "description"], rows))
    if page.total > len(page.tools):
        note(f"{len(page.tools):,} of {page.total:,} tools. --limit and --offset reach the others.")
    elif not page.total:
        note(
            f"No tool matches {query!r}."
            if query
            else "No tools yet. `toolkiln ask QUESTION FILE` makes one."
        )


def show_tool(
    name: ToolName,
    version: Annotated[int | None, typer.Option(min=1, help="Default: the one in service.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show a tool's source, parameters, checks and versions."""
    from toolkiln.app.kiln import Kiln

    with Kiln() as kiln:
        found = kiln.inspect(name, version)
    if as_json:
        print_json(found.structured())
    else:
        _print_inspection(found)


def _print_inspection(found: "Inspection") -> None:
    show(f"{found.tool.name}, version {found.tool.version}{' (retired)' * found.retired}", "bold")
    labelled("Does", found.tool.description)
    labelled("Question", found.question)
    show()
    print_code(found.source)
    show()
    if found.parameters:
        parameters = [
            (
                each.name,
                each.type,
                "(required)" if each.required else json.dumps(each.default, ensure_ascii=False),
                each.description,
            )
            for each in found.parameters
        ]
        show(Grid(["parameter", "type", "default", "description"], parameters))
        show()
    if found.contract:
        labelled("Needs columns", ", ".join(f"{column.name} ({column.type})" for column in found.contract))
    print_checks(found.checks)
    print_verification(found.verification, found.evidence, found.witnesses)
    for sentence in standing(found.approved, found.exporter, found.definitions):
        show(sentence)
    if found.judged_wrong:
        labelled("What was wrong", found.judged_wrong, "red")
    labelled("Written by", found.model or "the caller")
    labelled("File", found.path + _FILE_NOTES[found.file])
    labelled("Runs", f"{found.uses:,}")
    show()
    versions = [
        (
            f"{each.version}{' (current)' * each.current}",
            each.created_at[:16].replace("T", " "),
            each.verification,
            each.question,
        )
        for each in found.versions
    ]
    show(Grid(["version", "created (UTC)", "label", "question"], versions))


def retire(name: ToolName, as_json: JsonFlag = False) -> None:
    """Take a tool out of service, keeping its history."""
    from toolkiln.app.kiln import Kiln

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
    from toolkiln.app.kiln import Kiln

    with Kiln() as kiln:
        tool = kiln.rollback(name, version)
    if as_json:
        print_json({"tool": tool.model_dump(), "retired": False})
    else:
        show(f"{tool.name} now serves version {tool.version} ({tool.verification}).")


def export(
    names: Annotated[
        list[str] | None, typer.Argument(help="Tools to export. Default: all in service.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: standard output.")
    ] = None,
    server: Annotated[bool, typer.Option("--server", help="Write a small MCP server of its own.")] = False,
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a folder for git, with verdicts and terms.")
    ] = None,
    with_data: Annotated[
        bool, typer.Option("--with-data", help="Add the tools' data to the folder.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite FILE.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write tools to a file for another home, with no rows of data and no local paths."""
    from toolkiln.app.kiln import Kiln

    if folder is None and output and not server and output.expanduser().is_dir():
        folder, output = output, None
    if (folder and (output or server)) or (with_data and not folder):
        raise InputError("--folder goes with neither --output nor --server, and --with-data needs it.")
    with Kiln() as kiln:
        if folder:
            notes = kiln.export_folder(folder, names, with_data=with_data, overwrite=force)
            if as_json:
                print_json({"path": str(folder.expanduser().absolute()), "notes": notes})
            note(" ".join([*notes, f"Wrote {folder}. Use it with: toolkiln import {folder}"]))
            return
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
    file: Annotated[
        Path, typer.Argument(help="A file or folder from `toolkiln export`, or a tool's .py file.")
    ],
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
    from toolkiln.app.kiln import Kiln

    with Kiln() as kiln:
        reports = kiln.import_tools(file, data, replace=replace, **input_options(read, table))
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
