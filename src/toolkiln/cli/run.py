"""`toolkiln run`: a promoted tool on one file, or on thousands."""

import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolkiln.cli.options import (
    CAUTIONED,
    JsonFlag,
    ReadOptionsFlag,
    StrictFlag,
    TablesFlag,
    input_options,
    key_values,
)
from toolkiln.cli.replies import print_reply
from toolkiln.cli.terminal import fail, live_status, note, print_json, show
from toolkiln.errors import InputError, ToolFailedError
from toolkiln.settings import Settings, load_settings
from toolkiln.wording import listed

if TYPE_CHECKING:
    from toolkiln.batch.report import BatchProgress, FileResult
    from toolkiln.tools.reply import Reply

_INTERRUPTED = 130


def run(
    name: Annotated[str, typer.Argument(help="The tool, as `toolkiln list` names it.")],
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Files, folders or quoted patterns.")],
    arg: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="An argument for the tool.")
    ] = None,
    where: Annotated[
        str | None, typer.Option(metavar="CONDITION", help="Keep only the rows that meet this SQL condition.")
    ] = None,
    save_as: Annotated[
        list[str] | None,
        typer.Option(metavar="FORMAT", help="Also save the answer: csv, parquet, xlsx or html."),
    ] = None,
    version: Annotated[int | None, typer.Option(help="Run this version rather than the current one.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write one combined .csv or .parquet table.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Let --out replace any file.")] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    resume: Annotated[bool, typer.Option(help="Skip the files that an unfinished batch has done.")] = True,
    accept_changes: Annotated[
        bool, typer.Option("--accept-changes", help="Run on data that is refused as changed.")
    ] = False,
    strict: StrictFlag = False,
    combine: Annotated[
        bool, typer.Option("--combine", help="Stack the files as one table, and give one answer.")
    ] = False,
    read: ReadOptionsFlag = None,
    table: TablesFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a tool on one file or many, with no model."""
    from toolkiln import Kiln

    arguments, how_read = key_values(arg, "--arg"), input_options(read, table)
    how_read |= {"where": where, "accept_changes": accept_changes}
    if combine and (out or scheduler):
        raise InputError(
            "--combine gives one answer, while --out and --scheduler are for one from each file."
        )
    settings = _with_every_core(load_settings())
    with Kiln(settings=settings) as kiln:
        if combine or (out is None and scheduler is None and _is_one_file(files, settings)):
            is_table = not files[1:] and (not combine or "://" in files[0])
            try:
                reply = kiln.run(
                    name,
                    files[0] if is_table else files,
                    arguments,
                    version=version,
                    save_as=save_as,
                    **how_read,
                )
            except (InputError, ToolFailedError) as error:
                fail(str(error))
                if as_json:
                    failure = {"error": str(error), "kind": type(error).__name__}
                    print_json({"status": "failed", "data_path": _shown_path(files[0]), **failure})
                raise typer.Exit(1) from None
            print_json(reply.structured()) if as_json else print_reply(reply)
            cautioned = strict and reply.result and reply.result.cautions
            raise typer.Exit(1 if _has_failed_part(reply) else CAUTIONED if cautioned else 0)
        if save_as:
            raise InputError("--save-as is for one answer. Stack the files with --combine, or use --out.")
        incomplete = []
        labels: Counter[str | None] = Counter()
        with live_status() as status:

            def on_file(file: "FileResult", progress: "BatchProgress") -> None:
                status.detail(progress.message)
                if _has_failed_part(file.reply):
                    incomplete.append(file.data_path)
                labels[file.reply.verification if file.reply else None] += 1
                _print_file(file, as_json, brief=out is not None)

            status(f"Running {name}")
            try:
                report = kiln.run_many(
                    name, files, arguments, version=version, out=out, overwrite=overwrite,
                    scheduler=scheduler, resume=resume, on_file=on_file, **how_read,
                )  # fmt: skip
            except KeyboardInterrupt:
                note("Interrupted. Run the same command again to resume.")
                raise typer.Exit(_INTERRUPTED) from None
    written = f" The combined table is {report.out}." if report.out else f" {out} was left as it was."
    note(report.headline + (written if out else ""))
    if counts := [f"{count:,} {label}" for label, count in labels.items() if label]:
        note(f"Labels: {', '.join(counts)}.")
    if incomplete:
        fail(f"A part of the report failed on {listed(incomplete, 3)}.")
    if report.failed or incomplete:
        raise typer.Exit(1)
    if strict and report.cautioned:
        raise typer.Exit(CAUTIONED)


def _has_failed_part(reply: "Reply | None") -> bool:
    return bool(reply and reply.result and any(part.error for part in reply.result.parts))


def _shown_path(typed: str) -> str:
    """An address is cut short, as it may hold a password."""
    scheme, is_address, rest = typed.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2]}" if is_address else os.path.realpath(typed)


def _with_every_core(settings: Settings) -> Settings:
    """Uses every core unless sandbox.max_workers is set. The default is lower, to suit a server."""
    if "max_workers" in settings.sandbox.model_fields_set:
        return settings
    workers = max(settings.sandbox.max_workers, (os.cpu_count() or 1) + 1)
    return settings.model_copy(
        update={"sandbox": settings.sandbox.model_copy(update={"max_workers": workers})}
    )


def _is_one_file(files: list[str], settings: Settings) -> bool:
    """Whether the user named a single file, be it there or not, rather than a folder or a pattern."""
    places = [folder / os.path.expanduser(files[0]) for folder in (*settings.data.roots, Path())]
    if len(files) > 1 or any(map(os.path.isdir, places)):
        return False
    return any(map(os.path.isfile, places)) or not set("*?[") & set(files[0])


def _print_file(file: "FileResult", as_json: bool, brief: bool) -> None:
    result = file.reply.result if file.reply else None
    if as_json:
        print_json(file.structured())
    if result is None:
        fail(f"{file.data_path}: {file.error}")
    elif not as_json and not brief:
        show(f"{file.data_path}: {result.summary}")
        for part in result.parts:
            show(f"  {part.title}: {part.summary or 'failed'}")
        for path in [plot.path for plot in result.plots] + [each.path for each in result.files]:
            show(f"  Chart: {path}")
        for caution in result.cautions:
            show(f"  Caution: {caution.text}", "yellow")
        for warning in result.warnings:
            show(f"  Warning: {warning}", "yellow")
