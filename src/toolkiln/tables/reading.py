"""From a file to a table."""

from pathlib import Path

import pandas as pd

from toolkiln.errors import TableError
from toolkiln.tables.loaded import LoadedTable
from toolkiln.tools.data import ReadOptions


def read_table(path: Path, options: ReadOptions, *, name: str | None = None) -> LoadedTable:
    """Reads plain CSV and Parquet."""
    name = name or path.name
    try:
        if name.lower().endswith(".parquet"):
            return LoadedTable(pd.read_parquet(path, use_threads=False), {"format": "parquet"})
        frame = pd.read_csv(path, sep=options.delimiter or ",", encoding=options.encoding, low_memory=False)
    except (OSError, ValueError) as error:
        raise TableError(f"Cannot read {name}: {error}") from None
    return LoadedTable(frame, {"format": "csv"})
