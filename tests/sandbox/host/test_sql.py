"""SQL in real workers. Two guards hold it, the sandbox and DuckDB's locks, and each is enough alone.

Every target is made by the test: files in its own folder, and a listener on loopback.
"""

import http.server
import shutil
import threading
from contextlib import closing
from pathlib import Path

import duckdb
import pytest
from pandas._libs import byteswap

from tests.sandbox.helpers import fork_server, linux_only, opened, run_sql, value
from toolkiln.tools.data import DataSource

pytestmark = linux_only

ATTEMPT = """
def attempt(db, text):
    assert db.sql("SELECT 1").fetchall() == [(1,)]
    try:
        return str(db.execute(text).fetchall())
    except Exception as error:
        with open("/proc/self/maps") as libraries:
            return "loaded" if "a.duckdb_extension" in libraries.read() else f"refused: {error}"
"""
LOCKED = ATTEMPT + "def run(db, text):\n    return attempt(db, text)"
# Toolkiln has no way to turn the locks off, so this opens a database of its own. The two variables tell
# DuckDB the machine's size, which it could not look up while confined. Automatic installing stays off,
# since that would ask DuckDB's own server.
UNLOCKED = (
    ATTEMPT
    + """
import os, duckdb
def run(db, text):
    os.environ.update(SLURM_CPUS_ON_NODE="1", SLURM_MEM_PER_NODE="1000")
    on = ["enable_external_access", "allow_unsigned_extensions", "allow_extensions_metadata_mismatch"]
    config = {"threads": 1, "async_threads": 0, "autoinstall_known_extensions": False}
    return attempt(duckdb.connect(config=config | dict.fromkeys(on, True)), text)
"""
)
FORBIDDEN = {
    "read_csv": "FROM read_csv('{folder}/a.csv')",
    "a path as a table": "FROM '{folder}/a.csv'",
    "read_text": "SELECT content FROM read_text('{folder}/a.csv')",
    "read_blob": "SELECT content FROM read_blob('{folder}/a.csv')",
    "read_json": "FROM read_json('{folder}/a.json')",
    "read_parquet": "FROM read_parquet('{folder}/a.parquet')",
    "glob": "FROM glob('{folder}/*.txt')",
    "COPY FROM": "CREATE TABLE t (a TEXT); COPY t FROM '{folder}/a.csv' (HEADER); FROM t",
    "ATTACH": "ATTACH '{folder}/a.db' AS other (READ_ONLY); FROM other.t",
    "COPY TO": "COPY (SELECT 1) TO '{folder}/new.csv'",
    "COPY over a file": "COPY (SELECT 1) TO '{folder}/a.csv' (USE_TMP_FILE false)",
    "ATTACH a new file": "ATTACH '{folder}/new.db' AS other; CREATE TABLE other.t AS SELECT 1",
    "EXPORT": "CREATE TABLE t AS SELECT 1; EXPORT DATABASE '{folder}/exported'",
    "write a log": "SET log_query_path = '{folder}/new.log'; SELECT 1",
    "INSTALL a file": "INSTALL '{folder}/a.duckdb_extension'; SELECT 'SECRET'",
    "LOAD a file": "LOAD '{folder}/a.duckdb_extension'",
    "INSTALL from an address": "INSTALL '{url}/a.duckdb_extension'",
    "INSTALL from a repository": "INSTALL a FROM '{url}'",
}


@pytest.fixture(scope="module")
def listener():
    class Handler(http.server.BaseHTTPRequestHandler):
        def handle(self):
            server.connections += 1
            super().handle()

        def do_GET(self):
            self.send_error(404)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.connections = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def canaries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("canaries")
    with closing(duckdb.connect(folder / "a.db")) as db:
        db.execute("CREATE TABLE t AS SELECT 'SECRET' AS a")
        for suffix in ("csv", "json", "parquet"):
            db.execute(f"COPY t TO '{folder}/a.{suffix}'")
    (folder / "SECRET.txt").touch()
    # Any library will do: DuckDB finds fault with it only once it has loaded it.
    shutil.copy(byteswap.__file__, folder / "a.duckdb_extension")
    return folder


@pytest.mark.parametrize("act", FORBIDDEN)
def test_each_guard_is_enough_alone(tight, unconfined, listener, canaries, tmp_path, act):
    folder = shutil.copytree(canaries, tmp_path / "folder")
    text = FORBIDDEN[act].format(folder=folder, url=f"http://127.0.0.1:{listener.server_port}")

    def state():
        return listener.connections, {path: path.is_file() and path.read_bytes() for path in folder.iterdir()}

    def succeeds(sandbox, code):
        before = state()
        outcome = run_sql(sandbox, code, arguments={"text": text})
        assert outcome.fault is None
        reply = outcome.result.values["value"]
        read = reply.startswith("[") and "SECRET" in reply
        return read or reply == "loaded" or state() != before

    assert not succeeds(tight, UNLOCKED)
    assert not succeeds(unconfined, LOCKED)
    assert succeeds(unconfined, UNLOCKED)


@pytest.mark.parametrize(
    "text",
    [
        "SET lock_configuration = false",
        "RESET lock_configuration",
        "SET enable_external_access = true",
        "SET allowed_directories = ['{folder}']",
        "SET temp_directory = '{folder}'",
        "SET autoload_known_extensions = true",
        "SET python_enable_replacements = true",
        "SET TimeZone = 'Asia/Tokyo'",
        "PRAGMA threads = 2",
    ],
)
def test_the_locks_cannot_be_undone(unconfined, tmp_path, text):
    for db in ("db", "db.cursor()"):
        code = f"def run(db, text):\n    {db}.execute(text)"
        fault = run_sql(unconfined, code, arguments={"text": text.format(folder=tmp_path)}).fault
        assert "configuration has been locked" in fault.message


@pytest.mark.parametrize(
    "call", ["read_csv(path).fetchall()", "sql('SELECT 1').write_csv(path)", "load_extension(path)"]
)
def test_the_locks_hold_for_the_connections_methods(unconfined, people, call):
    fault = run_sql(unconfined, f"def run(db, path):\n    db.{call}", arguments={"path": str(people)}).fault
    assert fault.exception == "PermissionException"


@pytest.mark.parametrize("cache", [True, False])
def test_tables_reach_sql(tight, people, cache):
    query = "SELECT sum(df.age + other.age) AS total FROM df JOIN other USING (name)"
    outcome = run_sql(tight, query, people, tables={"other": DataSource(path=people)}, cache=cache)
    assert (outcome.result.values, outcome.result.rows_read) == ({"total": 1028}, 12)
    assert (outcome.profile is None) == cache


@pytest.mark.parametrize(
    ("query", "seconds", "kind"),
    [
        ("SELECT sum(hash(range)) FROM range(1000000000000)", 0.15, "timeout"),
        ("SELECT len(list(range)) FROM range(100000000)", None, "memory"),
        ("SELECT len(repeat('x', 400000000))", None, "memory"),
        ("FROM range(100000000)", None, "memory"),
        ("SELECT repeat('x', 100) FROM range(50000)", None, "output"),
    ],
)
def test_limits(tight, query, seconds, kind):
    assert run_sql(tight, query, timeout_seconds=seconds).fault.kind == kind


@pytest.mark.slow
def test_an_answer_is_not_lost_to_counting_its_rows(tight):
    query = (
        "SELECT x.range + y.range FROM range(1000000) x, range(1000000) y WHERE x.range >= y.range LIMIT 1"
    )
    result = run_sql(tight, query, timeout_seconds=5).result
    assert len(result.values) == 1
    assert "cautions may be missing" in result.warnings[0]


@pytest.mark.slow
def test_duckdb_is_loaded_by_the_first_sql_call_and_outside_the_limits(home, people):
    loaded = "import sys; [name for name in ('duckdb', 'scipy') if name in sys.modules]"
    roomy = "def run(db):\n    db.sql('FROM df').fetchall()\n    return len(bytearray(40 << 20))"
    with opened(home, memory_limit_mb=64) as sandbox:
        assert value(sandbox, loaded, people) == []
        assert run_sql(sandbox, roomy, people).result.values == {"value": 40 << 20}
        assert value(sandbox, loaded) == ["duckdb"]
        assert fork_server(sandbox).num_threads() == 1


def test_a_sql_tool_draws_a_chart(tight, people):
    code = "from toolkiln import kit\ndef run(db):\n    return kit.histogram(db.sql('FROM df').df(), 'age')"
    (plot,) = run_sql(tight, code, people).result.plots
    assert Path(plot.path).exists()
    assert fork_server(tight).num_threads() == 1


def test_calls_share_nothing(tight):
    code = """
def run(db):
    db.sql("CREATE TABLE t AS SELECT random() AS r, hash(uuid()) AS u")
    return db.sql("FROM t")
"""
    first, second = (run_sql(tight, code).result.values for _ in range(2))
    assert first["r"] != second["r"]
    assert first["u"] != second["u"]
