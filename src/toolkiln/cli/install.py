"""`toolkiln install`: adds the server to an MCP client's config."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from toolkiln.cli.allow import data_root as checked_root
from toolkiln.cli.client_configs import (
    SERVER_NAME,
    Client,
    config_path,
    installed_roots,
    merge,
    redirection_warning,
    server_entry,
)
from toolkiln.cli.options import JsonFlag
from toolkiln.cli.terminal import note, print_json, show
from toolkiln.errors import InputError
from toolkiln.settings import load_settings
from toolkiln.sources.access import ROOTS_VARIABLE, PathGuard

_NEXT_STEP = {
    Client.CLAUDE_DESKTOP: "Quit Claude Desktop and open it again.",
    Client.CLAUDE_CODE: "Start Claude Code again; /mcp shows the server.",
    Client.CODEAGENT: f"CodeAgent reaches it as the server {SERVER_NAME!r}.",
}


def install(
    client: Annotated[Client, typer.Argument(help="The client to add Toolkiln to.")],
    data_root: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="A folder that the client may read. Repeatable. Asked for if left out."
        ),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The client's config, if it is not in its usual place."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Add Toolkiln to an MCP client's config, keeping the rest and a backup."""
    settings = load_settings()
    path = (config or config_path(client)).expanduser().absolute()
    earlier, variable = installed_roots(path)
    roots = [str(checked_root(root)) for root in data_root or ()] or earlier
    configured = [str(root) for root in settings.data.roots]
    if os.environ.get(ROOTS_VARIABLE):  # The client will not see this shell's variables.
        roots, configured = roots or configured, []
    inherited = [variable] if variable else configured
    if not roots and not inherited:
        roots = [str(_ask_for_folder(client, PathGuard(settings).folders))]
    merged = merge(path, server_entry(client, settings.home, roots))
    readable = list(dict.fromkeys([*inherited, *roots]))
    if as_json:
        backup = merged.backup and str(merged.backup)
        print_json({"config": str(path), "changed": merged.changed, "backup": backup, "roots": readable})
        return
    show(f"Added {SERVER_NAME} to {path}" if merged.changed else f"{path} is already up to date")
    show(f"It may read the tables in {', '.join(readable)}")
    if merged.backup:
        show(f"The earlier file is kept as {merged.backup}")
    # They may be secrets, so they are not copied.
    names = set(os.environ) - {ROOTS_VARIABLE}
    if unseen := sorted(name for name in names if name.startswith("TOOLKILN_") and "__" in name):
        note(f"The client will not see {', '.join(unseen)}. Put those settings in config.yaml.")
    if client is Client.CLAUDE_DESKTOP and (warning := redirection_warning(settings.home)):
        note(warning)
    if client is Client.CODEAGENT and sys.platform == "win32":
        note("On Windows it ends a job with each call. Leave `toolkiln work` running to carry jobs on.")
    note(_NEXT_STEP[client])


def _ask_for_folder(client: Client, here: list[Path]) -> Path:
    """Asks which folder to allow. With no answer, as in a script, takes the server's default folder."""
    default = f" [{here[0]}]" if here else ""
    print(f"Which folder of tables may the client read?{default} ", end="", file=sys.stderr, flush=True)
    try:
        answer = sys.stdin.readline() if sys.stdin else ""
    except OSError:
        answer = ""
    if not answer:
        print(file=sys.stderr)
    if typed := answer.strip().strip("\"'"):  # A folder that is dragged into a terminal arrives in quotes.
        return checked_root(typed)
    if not here:
        raise InputError(f"No folder was given. Run `toolkiln install {client} --data-root FOLDER`.")
    return here[0]
