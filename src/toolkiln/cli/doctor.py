"""`toolkiln doctor`."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass

import typer

from toolkiln.cli.options import JsonFlag
from toolkiln.cli.replies import labelled
from toolkiln.cli.terminal import live_status, print_json
from toolkiln.errors import SettingsError, StorageError, ToolkilnError
from toolkiln.settings import Settings, load_settings
from toolkiln.wording import counted

LOW_SPACE_BYTES = 500_000_000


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
    warning = f"Only {free / 1e6:.0f} MB is free there. `toolkiln clean` removes old output."
    return (
        f"{settings.home}, {counted(tools, 'tool')}",
        warning if free < LOW_SPACE_BYTES else None,
    )


def _check_model(settings: Settings) -> tuple[str, str | None]:
    from toolkiln.llm.client import ChatModel

    with closing(ChatModel(settings)) as model:
        return model.describe(), model.warning()


def _check_sandbox(settings: Settings) -> tuple[str, str | None]:
    from toolkiln.sandbox.host.sandbox import HostSandbox

    warning = "Generated code runs with all your rights. Set sandbox.mode to auto to confine it."
    with closing(HostSandbox(settings)) as sandbox:
        return sandbox.describe(), warning if settings.sandbox.mode == "unconfined" else None
