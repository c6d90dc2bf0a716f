"""Fuzzes the reader: every input must end in a table or a named refusal. Needs `pip install atheris`.

python -m tests.tables.fuzz CORPUS_FOLDER -max_total_time=600
"""

import io
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["toolkiln.tables"]):
    from toolkiln.errors import TableError
    from toolkiln.tables.arrow_file import StoredTable
    from toolkiln.tables.reading import read_table
    from toolkiln.tools.data import ReadOptions

OPTIONS = [{}] * 6 + [
    {"header_row": 1},
    {"header_rows": 2},
    {"delimiter": ";"},
    {"skip_rows": [2]},
    {"sheet": "*"},
]


def read(path, data):
    path.write_bytes(data)
    options, variants = ReadOptions(**OPTIONS[len(data) % len(OPTIONS)]), [()]
    for variant in variants:
        sink = io.BytesIO()
        try:
            profile = read_table(path, options, sink, variant=variant)
        except TableError:
            continue
        frame = StoredTable(sink.getvalue()).frame()
        assert (list(frame), len(frame)) == (profile.names, profile.rows)
        profile.model_dump_json()
        if not variant:
            variants += {(doubt.kind,) for doubt in profile.doubts}
            variants += [
                (f"{column.amounts}:{column.name}",) for column in profile.columns if column.amounts
            ][:2]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        atheris.Setup(sys.argv, lambda data: read(Path(folder, "table.csv"), data))
        atheris.Fuzz()
