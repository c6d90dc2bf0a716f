"""Runs a batch as a job. The reply holds the first rows of the combined table, and the path of the whole."""

import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from toolkiln.app.kiln import Kiln
from toolkiln.batch.combined import CombinedTable
from toolkiln.batch.report import BatchProgress, BatchReport, FileResult
from toolkiln.batch.rows import LEADING, TRAILING, rows_of
from toolkiln.errors import InputError, ToolFailedError
from toolkiln.jobs.job import batch_paths
from toolkiln.sources.kept import keep, note_recipe
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.reply import Batch, Progress, Reply
from toolkiln.tools.result import Caution, CautionKind, Result, Table
from toolkiln.wording import shortened

MAX_ROWS = 100
MAX_CELLS = 60_000
MAX_NOTE_CHARACTERS = 500
REPORT_EVERY_SECONDS = 0.5


def run_batch_job(
    batch: Batch, job_id: str, kiln: Kiln, report: Callable[[Progress], None], cancel: Cancel
) -> Reply:
    """Runs the batch and builds its reply. After a crash, the journal skips the finished files."""
    checked = set(batch_paths(batch))
    rows: list[dict[str, Any]] = []
    cautions: dict[CautionKind, str] = {}  # The first of each kind.
    total_rows, reported_at = 0, 0.0
    first_reply: Reply | None = None  # It names the tool, its verification and its checks.

    def guard(path: Path) -> None:
        if path not in checked:
            raise InputError("That file was not allowed when the batch started, or has become a link.")

    def on_file(file: FileResult, progress: BatchProgress) -> None:
        nonlocal total_rows, reported_at, first_reply
        result = file.reply.result if file.reply else None
        if result and result.changes:  # The label of the whole is that of its weakest part.
            first_reply = file.reply
        first_reply = first_reply or file.reply
        for caution in result.cautions if result else ():
            cautions.setdefault(caution.kind, f"{file.data_path}: {caution.text}")
        typed.add(file)
        for row in rows_of(file):
            total_rows += 1
            if len(rows) == total_rows - 1 < min(MAX_ROWS, MAX_CELLS // len(row)):
                rows.append(row)
        if time.monotonic() - reported_at >= REPORT_EVERY_SECONDS:
            reported_at = time.monotonic()
            report(Progress(stage="files", message=progress.message))

    # CSV has no types, so the table's `uri` names a Parquet file of the same rows.
    with (
        tempfile.TemporaryDirectory(dir=kiln.settings.home) as folder,
        closing(CombinedTable(Path(folder, "all.parquet"), overwrite=True, inputs=())) as typed,
    ):
        outcome = kiln.run_many(
            batch.tool,
            batch.files,
            batch.arguments,
            version=batch.version,
            read_options=batch.first.data.options,
            tables=batch.first.tables,
            where=batch.where,
            accept_changes=batch.accept_changes,
            out=kiln.settings.output_dir / "tables" / f"{job_id}.csv",
            guard=guard,
            on_file=on_file,
            cancel=cancel,
        )
        if first_reply is None or (whole := typed.finish()) is None:
            raise ToolFailedError(outcome.text())
        with whole.open("rb") as content:
            uri = keep(kiln.settings, content, ".parquet", job_id)
    note_recipe(kiln.settings, uri, f"To make it again, call `run_batch` for {batch.tool} on the same files.")
    where = (batch.where or "").strip()
    result = Result(
        # Here, since whoever reads the job may not have seen the call.
        summary=outcome.headline
        + (f" Only rows where {shortened(where, MAX_NOTE_CHARACTERS)}." if where else ""),
        values={"files": outcome.total, "succeeded": outcome.succeeded, "failed": outcome.failed},
        tables=[_table(rows, total_rows, outcome.out).model_copy(update={"uri": uri})],
        warnings=[*batch.warnings, *_notes(outcome)],
        cautions=[Caution(kind=kind, text=text) for kind, text in cautions.items()],
    )
    return Reply(
        status="ok",
        tool=first_reply.tool,
        verification=first_reply.verification,
        evidence=first_reply.evidence,
        checks=first_reply.checks,
        result=result,
        arguments=batch.arguments,
    )


def _table(rows: list[dict[str, Any]], total_rows: int, path: str | None) -> Table:
    names = dict.fromkeys(name for row in rows for name in row)
    columns = sorted(names, key=lambda name: (name not in LEADING, name in TRAILING))
    cells = [[row.get(name) for name in columns] for row in rows]
    return Table(name="results", columns=columns, rows=cells, total_rows=total_rows, path=path)


def _notes(outcome: BatchReport) -> list[str]:
    notes = [
        f"{file['data_path']} failed: {file['error'][:MAX_NOTE_CHARACTERS]}" for file in outcome.failures
    ]
    notes += [f"{file['data_path']}: {file['warning'][:MAX_NOTE_CHARACTERS]}" for file in outcome.warnings]
    if more := outcome.failed + outcome.warned - len(notes):
        notes.append(f"{more:,} more files failed or have warnings: see the combined table.")
    return notes
