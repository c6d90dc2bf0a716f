"""Where each MCP client keeps its servers, and how to add one there without losing the rest."""

import json
import os
import shutil
import sys
from dataclasses import dataclass
from enum import StrEnum
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from toolkiln.disk import replace_file
from toolkiln.errors import InputError, StorageError
from toolkiln.settings.folders import local_app_data, roaming_app_data
from toolkiln.sources.access import ROOTS_VARIABLE

SERVER_NAME = "toolkiln"
_DESKTOP_CONFIG = Path("Claude", "claude_desktop_config.json")


class Client(StrEnum):
    CLAUDE_DESKTOP = "claude-desktop"
    CLAUDE_CODE = "claude-code"
    CODEAGENT = "codeagent"


@dataclass(frozen=True)
class MergeOutcome:
    changed: bool
    backup: Path | None = None


def config_path(client: Client, platform: str = sys.platform) -> Path:
    home = Path.home()
    if client is Client.CODEAGENT:
        return home / ".codeagent" / "mcp_servers.json"
    if client is Client.CLAUDE_CODE:
        return Path(os.environ.get("CLAUDE_CONFIG_DIR") or home) / ".claude.json"
    if platform == "darwin":
        base = home / "Library" / "Application Support"
    elif platform == "win32":
        return _windows_config()
    else:
        base = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    return base / _DESKTOP_CONFIG


def desktop_packages() -> list[Path]:
    """The private folders of Claude Desktop, where it is installed on Windows as a package."""
    return sorted((local_app_data() / "Packages").glob("Claude_*"))


def _windows_config() -> Path:
    """A packaged app opens its private copy, and the usual file only while it has none."""
    usual = roaming_app_data() / _DESKTOP_CONFIG
    private = [package / "LocalCache" / "Roaming" / _DESKTOP_CONFIG for package in desktop_packages()]
    if written := [path for path in private if path.exists()]:
        return max(written, key=lambda path: path.stat().st_mtime)
    # A new private copy would hide the servers in the usual file.
    return private[0] if private and not usual.exists() else usual


def redirection_warning(home: Path) -> str | None:
    """For a home in AppData, where what a packaged Claude Desktop's servers create is kept from others."""
    app_data = (local_app_data().resolve(), roaming_app_data().resolve())
    if not desktop_packages() or not any(map(home.is_relative_to, app_data)):
        return None
    return (
        f"Windows may keep what Claude Desktop's servers write in {home} in a private copy, which your "
        f"terminal does not see. Move that folder to {Path.home() / '.toolkiln'}, unset TOOLKILN_HOME, and "
        "run `toolkiln install claude-desktop` again."
    )


def server_entry(client: Client, home: Path, roots: list[str]) -> dict[str, Any]:
    """The config entry that starts the server. Clients give it neither a PATH nor a working directory."""
    # -P keeps a toolkiln.py or json.py in the client's working directory from being imported.
    arguments = ["-P", "-m", "toolkiln", "serve"]
    for root in roots:
        arguments += ["--data-root", root]
    environment = {"TOOLKILN_HOME": str(home)}
    if config := os.environ.get("TOOLKILN_CONFIG"):
        environment["TOOLKILN_CONFIG"] = str(Path(config).expanduser().resolve())
    if client is Client.CODEAGENT:
        environment["TOOLKILN_SERVER__IMAGES"] = (
            "false"  # It would paste the base64 into its model's context.
        )
    # Not resolved: following the link would leave the virtual environment.
    entry = {"command": os.path.abspath(sys.executable), "args": arguments, "env": environment}
    return {"type": "stdio", **entry} if client is Client.CLAUDE_CODE else entry


def merge(path: Path, entry: dict[str, Any]) -> MergeOutcome:
    """Adds the entry to a client's config, keeping the variables of an earlier one."""
    path = path.resolve()  # A link into a dotfiles folder stays a link.
    config = _read(path)
    servers = config.setdefault("mcpServers", {})
    earlier = servers.get(SERVER_NAME)
    if isinstance(earlier, dict):
        variables = earlier.get("env")
        entry = earlier | entry | {"env": (variables if isinstance(variables, dict) else {}) | entry["env"]}
    if entry == earlier:
        return MergeOutcome(changed=False)
    servers[SERVER_NAME] = entry
    try:
        backup = back_up(path) if path.exists() else None
        text = json.dumps(config, indent=2, ensure_ascii=False) + "\n"
        replace_file(path, text.encode(errors="backslashreplace"), private=True)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}. It is unchanged.") from None
    return MergeOutcome(changed=True, backup=backup)


def installed_roots(path: Path) -> tuple[list[str], str]:
    """The data roots in an earlier entry's arguments, and those in its variables."""
    entry = _read(path).get("mcpServers", {}).get(SERVER_NAME)
    arguments, variables = (entry.get("args"), entry.get("env")) if isinstance(entry, dict) else (None, None)
    words = [str(word) for word in arguments] if isinstance(arguments, list) else []
    roots = [
        word.removeprefix("--data-root=")
        for before, word in pairwise(["", *words])
        if word.startswith("--data-root=") or before == "--data-root"
    ]
    return roots, str(variables.get(ROOTS_VARIABLE, "")) if isinstance(variables, dict) else ""


def _read(path: Path) -> dict[str, Any]:
    try:
        config = json.loads(path.read_bytes().strip() or b"{}")
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    except ValueError as error:
        raise InputError(
            f"{path} is not valid JSON ({error}), so it was left alone. Mend it first."
        ) from None
    if not isinstance(config, dict) or not isinstance(config.get("mcpServers", {}), dict):
        raise InputError(f'{path} does not have the form {{"mcpServers": {{...}}}}, so it was left alone.')
    return config


def back_up(path: Path) -> Path:
    """Copies the file to a new name, since an earlier backup may be the only copy of the original."""
    names = (path.with_name(f"{path.name}{f'.{number}' if number else ''}.bak") for number in count())
    backup = next(name for name in names if not os.path.lexists(name))
    backup.touch(mode=0o600)  # Configs hold other servers' keys.
    return Path(shutil.copy2(path, backup))
