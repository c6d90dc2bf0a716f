"""Lists the commands, loads only the one that is asked for, and gives each the shared options."""

import inspect
import io
import logging
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated, Any, get_type_hints

import typer

from toolkiln import __version__
from toolkiln.cli.logs import logging_to
from toolkiln.cli.terminal import fail, print_json
from toolkiln.errors import ToolkilnError

log = logging.getLogger(__name__)

# Command: (module under toolkiln.cli, function, heading in the help).
COMMANDS = {
    "demo": ("demo", "demo", "Getting started"),
    "setup": ("setup", "setup", "Getting started"),
    "doctor": ("doctor", "doctor", "Getting started"),
    "install": ("install", "install", "Getting started"),
    "allow": ("allow", "allow", "Getting started"),
    "serve": ("serve", "serve", "Analysis"),
    "ask": ("ask", "ask", "Analysis"),
    "run": ("run", "run", "Analysis"),
    "combine": ("reports", "combine", "Analysis"),
    "describe": ("describe", "describe", "Analysis"),
    "define": ("teaching", "define", "Teaching"),
    "review": ("teaching", "review", "Teaching"),
    "test": ("teaching", "test", "Teaching"),
    "list": ("tools", "list_tools", "Tools"),
    "show": ("tools", "show_tool", "Tools"),
    "retire": ("tools", "retire", "Tools"),
    "rollback": ("tools", "rollback", "Tools"),
    "export": ("tools", "export", "Tools"),
    "import": ("tools", "import_tools", "Tools"),
    "work": ("work", "work", "Upkeep"),
    "clean": ("upkeep", "clean", "Upkeep"),
    "rebuild": ("upkeep", "rebuild", "Upkeep"),
    "eval": ("evaluation.command", "evaluate", "Upkeep"),
    "graph": ("upkeep", "graph", "Upkeep"),
}
_VERBOSITY = {
    "quiet": Annotated[bool, typer.Option("--quiet", "-q", help="No progress; errors only.")],
    "verbose": Annotated[bool, typer.Option("--verbose", "-v", help="Log each step.")],
    "debug": Annotated[bool, typer.Option("--debug", "-d", help="Also log prompts and replies.")],
}
_SHARED_FLAGS = ("--json", "--quiet", "-q", "--verbose", "-v", "--debug", "-d")


def main(arguments: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if arguments is None else arguments)
    # The shared options may come before the command as well as after it.
    start = next((index for index, word in enumerate(words) if word not in _SHARED_FLAGS), 0)
    words = [*words[start : start + 1], *words[:start], *words[start + 1 :]]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A legacy code page must not lose an answer.
    if words == ["--version"]:
        names = []
    elif words and words[0] in COMMANDS:
        names = words[:1]
    else:
        names = list(COMMANDS)
    build_app(names)(words, prog_name="toolkiln")


def build_app(names: Sequence[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback(context_settings={"help_option_names": ["--help", "-h"]})(_root_command)
    for name in names:
        module, function, heading = COMMANDS[name]
        command = getattr(import_module(f"toolkiln.cli.{module}"), function)
        app.command(name, rich_help_panel=heading)(_with_shared_options(command))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"toolkiln {__version__}")
        raise typer.Exit


def _root_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Turn a question about a table into a checked, sandboxed, reusable tool."""


def _with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    def wrapped(*, quiet: bool, verbose: bool, debug: bool, **own: Any) -> None:
        with logging_to(quiet=quiet, verbose=verbose, debug=debug) as redact:
            try:
                command(**own)
            except (typer.Exit, typer.Abort, typer.TyperException, BrokenPipeError):
                raise
            except Exception as error:
                message = redact(_error_message(error))
                fail(message)
                if own.get("as_json"):
                    print_json({"error": message, "kind": type(error).__name__})
                raise typer.Exit(1) from None

    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=False, annotation=annotation)
        for name, annotation in _VERBOSITY.items()
    ]
    signature = inspect.signature(command)
    wrapped.__dict__["__signature__"] = signature.replace(parameters=[*signature.parameters.values(), *added])
    wrapped.__annotations__ = get_type_hints(command, include_extras=True) | _VERBOSITY
    wrapped.__doc__ = command.__doc__
    return wrapped


def _error_message(error: Exception) -> str:
    if isinstance(error, ToolkilnError):
        return str(error)
    log.info("The command failed", exc_info=error)
    if isinstance(error, OSError) and error.strerror:
        where = f": {error.filename}" if error.filename else ""
        return f"{error.strerror}{where}. `toolkiln doctor` checks the home and the set-up."
    return f"A fault in Toolkiln itself ({type(error).__name__}: {error}). Add -v to see the traceback."
