"""`toolkiln setup`."""

import shutil
from contextlib import closing
from typing import Annotated

import typer

from toolkiln.cli.options import JsonFlag
from toolkiln.cli.replies import labelled
from toolkiln.cli.terminal import Status, live_status, note, print_json
from toolkiln.errors import InputError, SetupError
from toolkiln.llm.protocol import NoModelError
from toolkiln.settings import Settings, load_settings

AUTO, NONE = "auto", "none"


def setup(
    model: Annotated[
        str | None,
        typer.Option(
            help="A GGUF file, a safetensors folder, or OWNER/NAME on Hugging Face. Default: by memory."
        ),
    ] = None,
    checking_model: Annotated[
        str | None,
        typer.Option(
            help="A second model, of another family, to check the first: given as for --model, "
            "or auto or none. Default: auto if setup chooses the first."
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Install the private Ollama and its model even if a model works.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Make sure that there is a model and a sandbox, downloading only what is missing."""
    report = prepare_machine(load_settings(), model, force, checking_model)
    if as_json:
        print_json(report)
        return
    print_report(report)
    note("Ready. Try `toolkiln demo`, or `toolkiln ask QUESTION FILE`.")


def prepare_machine(
    settings: Settings, model: str | None = None, force: bool = False, checking_model: str | None = NONE
) -> dict[str, str]:
    from toolkiln.sandbox.host.modes import prepare_sandbox

    with live_status() as say:
        report = _prepare_model(settings, say, model, force, checking_model)
        return report | {"sandbox": prepare_sandbox(settings, say)}


def print_report(report: dict[str, str]) -> None:
    labelled("Model", report["model"])
    labelled("Sandbox", report["sandbox"])
    if "warning" in report:
        labelled("Warning", report["warning"], "yellow")


def _prepare_model(
    settings: Settings, say: Status, wanted: str | None, force: bool, checking: str | None
) -> dict[str, str]:
    from toolkiln.llm.client import ChatModel

    if _has_chosen_server(settings) and (wanted or force or checking not in (None, NONE)):
        raise InputError(
            "--model, --checking-model and --force are for the private Ollama, which is not used while "
            "llm.base_url or llm.provider is set. Unset them first."
        )
    installed = _install(settings, say, wanted, force) if wanted or force else None
    in_use = _coding_model(settings, say)
    if in_use is None:
        in_use = installed = _install(settings, say, None, False)
    added = None
    if checking and checking != NONE:
        added = _add_checking_model(settings, say, checking, in_use)
    elif checking is None and installed == in_use and not wanted:
        added = _offer_checking_model(settings, say, in_use)
    with closing(ChatModel(settings)) as model:
        report = {"model": model.describe()}
        in_use, checker, warning = model.name("coding"), model.info("checking"), model.warning()
    if installed and installed != in_use:
        warning = f"{installed} is imported, but {in_use} comes first. See docs/model-servers.md."
    elif added and added != (checker and checker.name):
        warning = (
            f"{added} is imported, but is not chosen to check {in_use}; docs/model-servers.md has the rules. "
            "To use it all the same, name it in llm.models.checking."
        )
    return report | ({"warning": warning} if warning else {})


def _has_chosen_server(settings: Settings) -> bool:
    return bool(settings.llm.base_url) or settings.llm.provider != "ollama"


def _coding_model(settings: Settings, say: Status) -> str | None:
    """None if there is none, and a download would mend that."""
    from toolkiln.llm.client import ChatModel

    # A checking model that the settings name may be about to be added.
    names = settings.llm.models.model_copy(update={"checking": None})
    llm = settings.llm.model_copy(update={"models": names})
    with closing(ChatModel(settings.model_copy(update={"llm": llm}))) as model:
        try:
            return model.name("coding")
        except NoModelError:
            # A download cannot supply a server or a model that the settings name.
            if _has_chosen_server(settings) or names.coding or names.reasoning:
                raise
    if shutil.which("ollama"):
        say("Your own Ollama is stopped or has no chat model, so a private one is set up beside it")
    return None


def _install(settings: Settings, say: Status, wanted: str | None, force: bool) -> str:
    from toolkiln.llm.private.setup import Installer

    return Installer(settings, say).set_up(wanted, force=force)


def _add_checking_model(settings: Settings, say: Status, wanted: str, coder: str) -> str:
    from toolkiln.llm.private.setup import Installer

    installer = Installer(settings, say, for_checking=True)
    if not {coder, f"{coder}:latest"} & set(installer.ollama.imported()):
        raise InputError(
            f"--checking-model is for the private Ollama, but {coder} runs in your own. "
            "Add a model of another family there, with `ollama pull`."
        )
    return installer.add_default_checker(coder) if wanted == AUTO else installer.set_up(wanted)


def _offer_checking_model(settings: Settings, say: Status, coder: str) -> str | None:
    """Nobody asked for it, so set-up succeeds without it."""
    if settings.llm.models.checking or not settings.validation.confirm:
        return None
    try:
        return _add_checking_model(settings, say, AUTO, coder)
    except SetupError as error:
        say(f"Going on with one model. {error}")
        return None
