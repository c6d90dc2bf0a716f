"""`toolkiln clean`."""

from typing import Annotated

import typer

from toolkiln.cli.common import JsonFlag, print_json, show
from toolkiln.settings import load_settings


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
    """Remove old records, drafts, charts and saved tables. Tools are never removed."""
    from toolkiln.registry import retention

    cleaned = retention.clean(load_settings(), older_than_days=older_than, dry_run=dry_run)
    if as_json:
        print_json({"files": cleaned.files, "bytes": cleaned.bytes, "dry_run": dry_run})
    else:
        files = f"{cleaned.files:,} file{'' if cleaned.files == 1 else 's'}"
        show(f"{'Would remove' if dry_run else 'Removed'} {files} ({cleaned.bytes / 1e6:,.1f} MB).")
