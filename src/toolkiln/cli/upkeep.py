"""`toolkiln clean`, `rebuild` and `graph`."""

from contextlib import closing
from dataclasses import asdict
from typing import Annotated

import typer

from toolkiln.cli.options import JsonFlag
from toolkiln.cli.terminal import print_json, show
from toolkiln.settings import load_settings
from toolkiln.wording import counted


def clean(
    older_than: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="DAYS", help="Use this age instead of the retention settings; 0 takes all."
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count what would be removed.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Remove old records, drafts, charts, saved and cached tables, and jobs. Tools are never removed."""
    from toolkiln.app.kiln import Kiln
    from toolkiln.jobs.queue import JobQueue
    from toolkiln.registry import retention

    settings = load_settings()
    cleaned = retention.clean(settings, older_than_days=older_than, dry_run=dry_run)
    with Kiln(settings=settings) as kiln, closing(JobQueue(kiln)) as queue:
        jobs = queue.clean(older_than, dry_run)
    if as_json:
        print_json({"files": cleaned.files, "bytes": cleaned.bytes, "jobs": jobs, "dry_run": dry_run})
    else:
        files = f"{counted(cleaned.files, 'file')} ({cleaned.bytes / 1e6:,.1f} MB)"
        show(f"{'Would remove' if dry_run else 'Removed'} {files} and {counted(jobs, 'job')}.")


def rebuild(as_json: JsonFlag = False) -> None:
    """Build the index again from the tools' files."""
    from toolkiln.registry import Registry

    with closing(Registry(load_settings())) as registry:
        rebuilt = registry.rebuild_index()
    if as_json:
        print_json(asdict(rebuilt))
        return
    show(f"Indexed {counted(rebuilt.tools, 'tool')}.")
    for problem in rebuilt.problems:
        show(problem, "yellow")


def graph(as_json: JsonFlag = False) -> None:
    """Print the pipeline's graph as Mermaid."""
    from toolkiln.pipeline import build_graph

    mermaid = build_graph().get_graph().draw_mermaid()
    if as_json:
        print_json({"mermaid": mermaid})
    else:
        print(mermaid.rstrip())
