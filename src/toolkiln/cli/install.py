"""`toolkiln install`: adds the server to an MCP client's config."""

import os
from pathlib import Path
from typing import Annotated

import typer

from toolkiln.cli.client_configs import SERVER_NAME, Client, config_path, merge, server_entry
from toolkiln.cli.common import JsonFlag, note, print_json, show
from toolkiln.errors import InputError
from toolkiln.settings import load_settings

_NEXT_STEP = {
    Client.CLAUDE_DESKTOP: "Quit Claude Desktop and open it again.",
    Client.CLAUDE_CODE: "Start Claude Code again; /mcp shows the server.",
    Client.CODEAGENT: f"CodeAgent reaches it as the server {SERVER_NAME!r}.",
}


def install(
    client: Annotated[Client, typer.Argument(help="The client to add Toolkiln to.")],
    data_root: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Let the client read only this folder. Repeatable."),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The client's config, if it is not in its usual place."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Add Toolkiln to an MCP client's config, keeping the rest and a backup."""
    roots = [root.expanduser().resolve() for root in data_root or ()]
    for root in roots:
        if not root.is_dir():
            raise InputError(f"The data root {root} is not a folder. Check --data-root.")
    settings = load_settings()
    path = (config or config_path(client)).expanduser().absolute()
    merged = merge(path, server_entry(client, settings.home, roots))
    if as_json:
        print_json(
            {"config": str(path), "changed": merged.changed, "backup": merged.backup and str(merged.backup)}
        )
        return
    show(f"Added {SERVER_NAME} to {path}" if merged.changed else f"{path} is already up to date")
    if merged.backup:
        show(f"The earlier file is kept as {merged.backup}")
    # They may be secrets, so they are not copied.
    if unseen := sorted(name for name in os.environ if name.startswith("TOOLKILN_") and "__" in name):
        note(f"The client will not see {', '.join(unseen)}. Put those settings in config.yaml.")
    note(_NEXT_STEP[client])
