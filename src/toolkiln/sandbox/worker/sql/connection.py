"""Opens the locked DuckDB connection that SQL runs on."""

from pathlib import Path

import duckdb

_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    # No thread is started, and rows, ties and sums of floats come out the same on every run.
    "threads": 1,
    "async_threads": 0,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "temp_directory": "",  # No spilling, unless `connect` allows it.
    # x / 0 is an error. As NaN or infinity it would pass every `>` and win every `ORDER BY ... DESC`.
    "ieee_floating_point_ops": False,
}
# DuckDB's // keeps the fraction of a float, and one empty cell makes floats of a column of integers.
WHOLE_DIVISION = 'CREATE TEMP MACRO "//"(a, b) AS trunc(system.main."//"(a, b))'
_opened_ahead: list[duckdb.DuckDBPyConnection] = []


def open_ahead() -> None:
    """Opens the next call's database, still empty, before the worker is forked and confined.

    Opening reads /proc/self/cgroup, which a confined worker may not, and takes longer than most queries.
    It is safe to fork only because it holds no thread and no file.
    """
    _opened_ahead.append(duckdb.connect(config=_CONFIG))


def connect(time_zone: str, spill_to: Path | None = None, memory_bytes: int = 0) -> duckdb.DuckDBPyConnection:
    """An empty database in memory, whose SQL can reach no file, extension or setting.

    For large tables it may spill to the worker's own folder, which is then open to SQL too.
    """
    # A cursor is a new connection, with random numbers that the other workers do not share.
    db = _opened_ahead.pop().cursor() if _opened_ahead else duckdb.connect(config=_CONFIG)
    # Both would follow the machine. They cannot be set before the connection has loaded ICU.
    db.execute("SET GLOBAL TimeZone = ?", [time_zone]).fetchall()
    db.execute(WHOLE_DIVISION).fetchall()
    if spill_to:
        db.execute("SET temp_directory = ?", [str(spill_to)]).fetchall()
        db.execute("SET memory_limit = ?", [f"{memory_bytes // 2}B"]).fetchall()
    db.execute(
        "SET GLOBAL Calendar = 'gregorian'; SET enable_external_access = false; SET lock_configuration = true"
    ).fetchall()
    return db
