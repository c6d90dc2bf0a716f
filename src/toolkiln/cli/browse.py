"""`toolkiln list` and `toolkiln show`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from toolkiln.cli.common import JsonFlag, grid, note, print_json, show
from toolkiln.cli.replies import labelled, print_checks, print_code, print_verification

if TYPE_CHECKING:
    from toolkiln.app import Inspection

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
    from toolkiln.app import Kiln

    with Kiln() as kiln:
        page = kiln.list_tools(query, limit=limit, offset=offset)
    if as_json:
        print_json(page.model_dump(mode="json"))
        return
    if page.tools:
        rows = [(tool.name, tool.version, tool.verification, tool.description) for tool in page.tools]
        show(grid(["tool", "version", "label", "description"], rows))
    if page.total > len(page.tools):
        note(f"{len(page.tools):,} of {page.total:,} tools. --limit and --offset reach the others.")
    elif not page.total:
        note(
            f"No tool matches {query!r}."
            if query
            else "No tools yet. `toolkiln ask QUESTION FILE` makes one."
        )


def show_tool(
    name: Annotated[str, typer.Argument(help="The tool's name.")],
    version: Annotated[int | None, typer.Option(min=1, help="Default: the one in service.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show a tool's source, parameters, checks and versions."""
    from toolkiln.app import Kiln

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
        show(grid(["parameter", "type", "default", "description"], parameters))
        show()
    if found.contract:
        labelled("Needs columns", ", ".join(f"{column.name} ({column.type})" for column in found.contract))
    print_checks(found.checks)
    print_verification(found.verification, found.evidence)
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
    show(grid(["version", "created (UTC)", "label", "question"], versions))
