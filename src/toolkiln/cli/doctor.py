"""`toolkiln doctor`."""

import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

import typer

from toolkiln.cli.client_configs import redirection_warning
from toolkiln.cli.options import JsonFlag
from toolkiln.cli.replies import labelled
from toolkiln.cli.terminal import live_status, print_json
from toolkiln.errors import SettingsError, StorageError, ToolkilnError
from toolkiln.settings import Settings, load_settings
from toolkiln.wording import counted

LOW_SPACE_BYTES = 500_000_000
_ON_WINDOWS = "Windows itself confines nothing: only a Linux container in Docker isolates code here"


@dataclass(frozen=True)
class Diagnosis:
    name: str
    passed: bool
    detail: str  # Of a failure: its cause and its fix.
    warning: str | None = None


def doctor(as_json: JsonFlag = False) -> None:
    """Check the settings, the home, the model and the sandbox, and name the fix for each fault."""
    diagnoses = _diagnose()
    healthy = all(diagnosis.passed for diagnosis in diagnoses)
    if as_json:
        print_json({"ok": healthy, "checks": [asdict(diagnosis) for diagnosis in diagnoses]})
    else:
        for diagnosis in diagnoses:
            verdict, colour = ("ok    ", "green") if diagnosis.passed else ("FAILED", "red")
            labelled(f"{verdict} {diagnosis.name}", diagnosis.detail, colour)
            if diagnosis.warning:
                labelled(f"note   {diagnosis.name}", diagnosis.warning, "yellow")
    if not healthy:
        raise typer.Exit(1)


def _diagnose() -> list[Diagnosis]:
    try:
        settings = load_settings()
    except SettingsError as error:
        return [Diagnosis("settings", False, str(error))]
    diagnoses = [Diagnosis("settings", True, "valid", _missing_roots(settings))]
    checks: dict[str, Callable[[Settings], tuple[str, str | None]]] = {
        "home": _check_home,
        "model": _check_model,
        "sandbox": _check_sandbox,
    }
    with live_status() as say:
        for name, check in checks.items():
            say(f"Checking the {name}")
            try:
                diagnoses.append(Diagnosis(name, True, *check(settings)))
            except (ToolkilnError, OSError) as error:
                diagnoses.append(Diagnosis(name, False, str(error)))
    return diagnoses


def _missing_roots(settings: Settings) -> str | None:
    missing = ", ".join(str(root) for root in settings.data.roots if not root.is_dir())
    return f"data.roots names what is not a folder: {missing}. Correct or remove it." if missing else None


def _check_home(settings: Settings) -> tuple[str, str | None]:
    from toolkiln.registry import Registry

    folders = (
        (settings.home, "TOOLKILN_HOME"),
        (settings.output_dir, "TOOLKILN_HOME"),
        (settings.draft_dir, "paths.draft_dir"),
        (settings.staged_dir, "paths.staged_dir"),
        (settings.active_dir, "paths.active_dir"),
        (settings.registry_listing.parent, "paths.registry"),
        (settings.log_file.parent, "logging.file"),
    )
    for folder, key in folders:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
                probe.write(b"probe")
        except OSError as error:
            raise StorageError(
                f"Cannot write in {folder} ({error.strerror}). Make it a writable folder, or change {key}."
            ) from None
    with closing(Registry(settings)) as registry:
        _, tools = registry.search(None, 1, 0)
    free = shutil.disk_usage(settings.home).free
    low = f"Only {free / 1e6:.0f} MB is free there. `toolkiln clean` removes old output."
    warnings = [low if free < LOW_SPACE_BYTES else None, redirection_warning(settings.home)]
    return f"{settings.home}, {counted(tools, 'tool')}", " ".join(filter(None, warnings)) or None


def _check_model(settings: Settings) -> tuple[str, str | None]:
    from toolkiln.llm.client import ChatModel

    with closing(ChatModel(settings)) as model:
        return model.describe(), model.warning()


def _check_sandbox(settings: Settings) -> tuple[str, str | None]:
    from toolkiln.sandbox.host.sandbox import HostSandbox

    warning = "Generated code runs with all your rights. Set sandbox.mode to auto to confine it."
    with closing(HostSandbox(settings)) as sandbox:
        in_force = sandbox.describe()
    if sys.platform == "win32":
        in_force += f". {_ON_WINDOWS}"
    if settings.sandbox.mode == "unconfined":
        return in_force, warning
    return in_force, _on_a_windows_drive(settings) if in_force.startswith("subprocess") else None


def _on_a_windows_drive(settings: Settings) -> str | None:
    """In WSL, Landlock forgets a rule about a Windows drive, and then refuses what the rule allowed."""
    from toolkiln.sandbox.host.wsl import windows_drives

    needed = (Path(sys.prefix).resolve(), Path(__file__).resolve().parents[1], settings.sandbox_workspace)
    drives = windows_drives()
    there = ", ".join(str(path) for path in needed if any(map(path.is_relative_to, drives)))
    advice = "Code may be refused its own libraries or files there. Move to a folder under ~ in WSL."
    return f"On a Windows drive: {there}. {advice}" if there else None
