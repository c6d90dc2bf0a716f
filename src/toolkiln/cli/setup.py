"""`toolkiln setup`."""

import shutil
from contextlib import closing
from typing import Annotated

import typer

from toolkiln.cli.options import JsonFlag
from toolkiln.cli.replies import labelled
from toolkiln.cli.terminal import Status, live_status, note, print_json
from toolkiln.errors import InputError
from toolkiln.llm.choice import small_model_warning
from toolkiln.llm.protocol import NoModelError
from toolkiln.settings import Settings, load_settings


def setup(
    model: Annotated[
        str | None,
        typer.Option(
            help="A GGUF file, a safetensors folder, or OWNER/NAME on Hugging Face. Default: by memory."
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Install the private Ollama and its model even if a model works.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Make sure that there is a model and a sandbox, downloading only what is missing."""
    report = prepare_machine(load_settings(), model, force)
    if as_json:
        print_json(report)
        return
    print_report(report)
    note("Ready. Try `toolkiln demo`, or `toolkiln ask QUESTION FILE`.")


def prepare_machine(settings: Settings, model: str | None = None, force: bool = False) -> dict[str, str]:
    from toolkiln.sandbox.host.modes import prepare_sandbox

    with live_status() as say:
        report = _prepare_model(settings, say, model, force)
        return report | {"sandbox": prepare_sandbox(settings, say)}


def print_report(report: dict[str, str]) -> None:
    labelled("Model", report["model"])
    labelled("Sandbox", report["sandbox"])
    if "warning" in report:
        labelled("Warning", report["warning"], "yellow")


def _prepare_model(settings: Settings, say: Status, wanted: str | None, force: bool) -> dict[str, str]:
    from toolkiln.llm.client import ChatModel

    chosen_server = bool(settings.llm.base_url) or settings.llm.provider != "ollama"
    if chosen_server and (wanted or force):
        raise InputError(
            "--model and --force are for the private Ollama, which is not used while llm.base_url or "
            "llm.provider is set. Unset them first."
        )
    installed = _install(settings, say, wanted, force) if wanted or force else None
    with closing(ChatModel(settings)) as model:
        try:
            model.name("coding")
        except NoModelError:
            # A download cannot supply a server or a model that the settings name.
            if chosen_server or settings.llm.models.coding or settings.llm.models.reasoning:
                raise
            if shutil.which("ollama"):
                say("Your own Ollama is stopped or has no chat model, so a private one is set up beside it")
            installed = _install(settings, say, None, False)
        report = {"model": model.describe()}
        in_use = model.name("coding")
    if installed and installed != in_use:
        return report | {"warning": f"{installed} is imported, but {in_use} comes first. See docs/models.md."}
    return report | ({"warning": warning} if (warning := small_model_warning(in_use)) else {})


def _install(settings: Settings, say: Status, wanted: str | None, force: bool) -> str:
    from toolkiln.llm.private.setup import Installer

    return Installer(settings, say).set_up(wanted, force=force)
