import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import pandas as pd
import pytest

from tests.sandbox.helpers import linux_only
from tests.sources.conftest import COMMENT, JOIN, SHOP, value
from toolkiln import Kiln
from toolkiln.errors import TableError
from toolkiln.settings import load_settings

ORDERS = {"table": "orders"}
ODD_NAME = 'it\'s "odd"; DROP TABLE orders --'


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("toolkiln.sources.database_file.LOCK_SECONDS", 0)


@pytest.fixture(params=["sqlite", "duckdb"])
def database(request, tmp_path):
    """The file, and a way to connect to it."""
    path = tmp_path / f"shop.{request.param}"

    def connect():
        is_sqlite = request.param == "sqlite"
        return closing(sqlite3.connect(path, isolation_level=None) if is_sqlite else duckdb.connect(path))

    with connect() as db:
        for statement in (*SHOP, *[COMMENT] * (request.param == "duckdb")):
            db.execute(statement)
    return path, connect


def first_row(kiln, path, **options):
    code = "{name: f'{df[name].dtype} {df[name][0]}' for name in df}"
    return kiln.run_code(code, path, read_options=options).result.values


def test_tables_join_and_a_change_is_seen(kiln, database):
    path, connect = database
    buyers = {"buyers": {"path": path, "read_options": {"table": "Customers"}}}
    assert value(kiln.run_code(JOIN, path, read_options=ORDERS, tables=buyers)) == 10.75
    kiln.generate("How many?", path, name="count", code="SELECT count(id) FROM df", read_options=ORDERS)
    assert value(kiln.run("count", path)) == 3  # The tool remembers its table.
    with connect() as db:
        db.execute("INSERT INTO orders VALUES (4, 1, 100)")
        db.execute('CREATE TABLE "' + ODD_NAME.replace('"', '""') + '" AS SELECT 7 AS "a ""b"')
    assert value(kiln.run_code(JOIN, path, read_options=ORDERS, tables=buyers)) == 110.75
    assert kiln.describe(path, read_options={"table": ODD_NAME}).names == ['a "b']
    tables = {table.name: table for table in kiln.list_tables(path)}
    assert (tables["large"].kind, tables["orders"].primary_key) == ("view", ["id"])
    assert [dict(key) for key in tables["orders"].foreign_keys] == [
        {"columns": ["buyer"], "table": "customers", "references": ["id"]}
    ]
    assert bool(tables["orders"].comments) == (path.suffix == ".duckdb")


def test_the_advice_on_a_further_table_names_its_own_options(kiln, database, people):
    further = {"tables": {"orders": database[0]}}
    advice = r'several tables.*"orders": \{"path".*--read orders\.KEY'
    with pytest.raises(TableError, match=advice):
        kiln.generate("How many orders?", people, code="SELECT count(*) FROM orders", **further)
    with pytest.raises(TableError, match=advice):
        kiln.run_code("SELECT count(*) FROM orders", people, **further)


@linux_only
def test_each_fault_is_named(kiln, database):
    path, connect = database
    with pytest.raises(TableError, match="several tables and views: 'customers', 'large', 'orders'"):
        kiln.describe(path)
    with pytest.raises(TableError, match="Did you mean 'orders'"):
        kiln.describe(path, read_options={"table": '"orders"'})
    with connect() as db:
        db.execute("BEGIN EXCLUSIVE" if path.suffix == ".sqlite" else "BEGIN")
        with pytest.raises(TableError, match="is locked"):
            kiln.describe(path, read_options=ORDERS)
    whole = path.read_bytes()
    for damaged in (whole[: len(whole) // 3], whole[:200] + bytes(len(whole) - 200), bytes(range(256)) * 9):
        path.write_bytes(damaged)
        with pytest.raises(TableError, match="damaged"):
            kiln.describe(path, read_options=ORDERS)


def test_a_view_that_changes_by_itself_is_read_once_for_each_answer(kiln, database, parsed):
    path, connect = database
    with connect() as db:
        db.execute("CREATE VIEW luck AS SELECT CAST(random() AS text) AS n")
    first, second = (kiln.run_code("df.n[0]", path, read_options={"table": "luck"}) for _ in range(2))
    assert value(first) != value(second) and len(parsed) == 2
    assert first.result.sources[0].fetched_at


@linux_only
def test_rows_that_are_only_in_the_log_count_and_the_callers_locks_stay(kiln, shop_file):
    with closing(sqlite3.connect(shop_file, isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        for rows in (4, 5):
            db.execute("INSERT INTO orders VALUES (NULL, 1, 1)")
            assert kiln.describe(shop_file, read_options=ORDERS).rows == rows
        db.execute("BEGIN")
        db.execute("DELETE FROM orders")
        assert kiln.describe(shop_file, read_options=ORDERS).rows == 5
        db.execute("ROLLBACK")
        # A program that finds no other lock on closing removes the log.
        visit = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('SELECT * FROM orders')"
        subprocess.run([sys.executable, "-c", visit, shop_file], check=True)
        assert shop_file.with_name("shop.db-wal").exists()


def test_half_a_transaction_is_never_read(kiln, shop_file, tmp_path):
    with closing(sqlite3.connect(shop_file)) as db:
        db.execute("PRAGMA cache_size = 1")
        db.executemany("INSERT INTO customers VALUES (NULL, ?)", [["x" * 1000]] * 200)
        for ending in ("", "-journal"):
            shutil.copy(f"{shop_file}{ending}", tmp_path / f"crashed.db{ending}")
    with pytest.raises(TableError, match="unfinished write"):
        kiln.describe(tmp_path / "crashed.db", read_options=ORDERS)


def test_duckdbs_types_and_log_are_kept_and_its_views_reach_no_file(kiln, tmp_path, people):
    with closing(duckdb.connect(tmp_path / "open.duckdb")) as db:
        db.execute(
            "CREATE TABLE t AS SELECT 1.25::DECIMAL(18, 3) a, 12345678901234567.89::DECIMAL(30, 2) b,"
            "5::HUGEINT c,"
            "TIMESTAMPTZ '2024-01-01 10:00+02' d, INTERVAL 3 DAY e, [1, 2] f, 'infinity'::DATE g, '007' h"
        )
        db.execute(f"CREATE VIEW outside AS FROM read_csv('{people}')")
        for ending in ("", ".wal"):
            shutil.copy(tmp_path / f"open.duckdb{ending}", tmp_path / f"copy.duckdb{ending}")
    assert first_row(kiln, tmp_path / "copy.duckdb", table="t") == {
        "a": "float64 1.25",
        "b": "str 12345678901234567.89",
        "c": "int64 5",
        "d": "datetime64[us, UTC] 2024-01-01 08:00:00+00:00",
        "e": "timedelta64[us] 3 days 00:00:00",
        "f": "object [1, 2]",
        "g": "datetime64[us] 9999-12-31 00:00:00",
        "h": "str 007",
    }
    with pytest.raises(TableError, match="A view can use only this file"):
        kiln.describe(tmp_path / "copy.duckdb", read_options={"table": "outside"})


def test_sqlites_cells_decide_a_columns_type(kiln, tmp_path):
    with closing(sqlite3.connect(tmp_path / "one.db")) as db:
        db.execute("CREATE TABLE t (a TEXT, b TEXT, c BOOLEAN, d INTEGER, e INTEGER, f, g TEXT)")
        rows = [("007", "2024-01-31", 1, 2**62, 5, 1, " NA"), ("1", None, None, None, "", 2.5, "")]
        db.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        db.commit()
    assert first_row(kiln, tmp_path / "one.db") == {
        "a": "str 007",
        "b": "datetime64[us] 2024-01-31 00:00:00",
        "c": "boolean True",
        "d": f"Int64 {2**62}",
        "e": "float64 5.0",
        "f": "float64 1.0",
        "g": "str  NA",
    }


def test_a_folder_of_databases_stacks_and_a_connection_may_name_a_file(sandbox, shop_file, tmp_path):
    shutil.copy(shop_file, tmp_path / "other.db")
    settings = load_settings(overrides={"data.connections.shop": f"sqlite:///{shop_file}"})
    with Kiln(settings=settings, sandbox=sandbox) as kiln:
        assert kiln.describe(tmp_path, read_options=ORDERS).rows == 6
        reply = kiln.run_code("len(df)", "db://shop/orders")
    assert (value(reply), reply.data_path) == (3, "db://shop/orders")


def test_sqlites_stored_numbers_keep_their_value_among_text(kiln, tmp_path):
    with closing(sqlite3.connect(tmp_path / "one.db")) as db:
        db.executescript("CREATE TABLE t (x REAL); INSERT INTO t VALUES (1.125), (''), ('2,5')")
    for options in ({}, {"decimal": ","}):
        assert value(kiln.run_code("df.x.sum()", tmp_path / "one.db", read_options=options)) == 3.625


def test_a_sqlite_key_may_be_declared_in_any_letter_case(kiln, shop_file):
    with closing(sqlite3.connect(shop_file)) as db:
        db.execute("CREATE TABLE visits (who REFERENCES CUSTOMERS (ID))")
    (key,) = kiln.describe(shop_file, read_options={"table": "visits"}).definition.foreign_keys
    assert (key.table, key.references) == ("customers", ["id"])


def test_duckdbs_generated_columns_are_never_stale(kiln, tmp_path):
    with closing(duckdb.connect(tmp_path / "one.duckdb")) as db:
        db.execute("CREATE TABLE t (n int, seen AS (now()::text)); INSERT INTO t VALUES (1)")
    first, second = (value(kiln.run_code("df.seen[0]", tmp_path / "one.duckdb")) for _ in range(2))
    assert first != second


def test_asking_for_numbers_changes_no_stored_number(kiln, database):
    path, connect = database
    with connect() as db:
        db.execute("CREATE TABLE t AS SELECT 1.125 AS a, CAST(2.125 AS double) AS b")
    options = {"table": "t", "types": {"a": "number", "b": "number"}, "decimal": ","}
    assert first_row(kiln, path, **options) == {"a": "float64 1.125", "b": "float64 2.125"}


def test_nor_does_it_change_one_in_parquet(kiln, tmp_path):
    pd.DataFrame({"a": [1.125, 2.125]}).to_parquet(path := tmp_path / "one.parquet")
    for decimal in (None, ","):
        options = {"types": {"a": "number"}, "decimal": decimal}
        assert value(kiln.run_code("df.a.sum()", path, read_options=options)) == 3.25
