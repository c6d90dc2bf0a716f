"""`toolkiln allow`: adds a folder to `data.roots` in the config file."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from toolkiln.cli.client_configs import back_up
from toolkiln.cli.options import JsonFlag
from toolkiln.cli.terminal import note, print_json, show
from toolkiln.disk import replace_file
from toolkiln.errors import InputError, SettingsError, StorageError
from toolkiln.settings import load_settings
from toolkiln.sources.access import ROOTS_VARIABLE, config_file

_DATA_SECTION = re.compile(r"^data(\.roots)?:.*\n([ \t-].*\n|\n)*", re.MULTILINE)


def allow(
    folder: Annotated[Path, typer.Argument(help="A folder of tables.")],
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Toolkiln's config file, if not this home's.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Let MCP clients and LangChain tools read a folder, by adding it to data.roots."""
    root = data_root(folder)
    path = config.expanduser().resolve() if config else config_file(load_settings())
    try:
        roots = _add_root(path, str(root))
    except OSError as error:
        raise StorageError(f"Cannot change {path}: {error.strerror}. Check its permissions.") from None
    if as_json:
        print_json({"config": str(path), "roots": roots})
        return
    show(f"The data roots in {path} are now: {', '.join(roots)}")
    if os.environ.get(ROOTS_VARIABLE):
        note(f"{ROOTS_VARIABLE} is set, and wins over that file. Unset it, or add the folder there.")
    note("They hold for every server with this config file, HTTP too, from its next start.")


def data_root(folder: str | Path) -> Path:
    root = Path(os.path.realpath(os.path.expanduser(folder)))
    if not os.path.isdir(root):
        raise InputError(f"The data root {root} is not a folder. Give the folder that holds your tables.")
    return root


def _add_root(path: Path, root: str) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
        config: dict[str, Any] = yaml.safe_load(text) or {}
        data = config["data"] = config.get("data") or {}
        earlier = config.pop("data.roots", None) or data.get("roots") or []
        if isinstance(earlier, str):
            earlier = yaml.safe_load(earlier) if earlier.startswith("[") else earlier.split(os.pathsep)
        roots = list(map(str, earlier))
    except (yaml.YAMLError, ValueError, AttributeError, TypeError):
        raise SettingsError(
            f"{path} is not a valid config file, so it was left alone. Mend it first."
        ) from None
    if root in roots:
        return roots
    data["roots"] = roots = [*roots, root]
    rewritten = _with_data(text, config)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if rewritten.count("#") < text.count("#"):
        note(f"Some comments could not be kept. The earlier file is {back_up(path)}")
    replace_file(path, rewritten.encode(), private=True)
    return roots


def _with_data(text: str, config: dict[str, Any]) -> str:
    """Rewrites only the `data` section where it can, since PyYAML drops comments."""
    rest = _DATA_SECTION.sub("", text + "\n").rstrip()
    edited = (rest and rest + "\n") + yaml.safe_dump({"data": config["data"]}, allow_unicode=True)
    try:
        if yaml.safe_load(edited) == config:
            return edited
    except yaml.YAMLError:
        pass
    return yaml.safe_dump(config, allow_unicode=True, sort_keys=False)
