import os
import subprocess
import sys

import pytest

from toolkiln.errors import InputError, TableError
from toolkiln.sources.locate import open_inputs, resolve_path
from toolkiln.tools.data import ReadOptions


@pytest.fixture
def table(tmp_path):
    path = tmp_path.resolve() / "mes données #1" / "销售 100%.csv"
    path.parent.mkdir()
    path.write_text("a,b\n1,2\n")
    return path


def test_ways_to_name_a_file(table, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(table.parent))
    link = table.with_name("link.csv")
    link.symlink_to(table)
    decomposed = str(table).replace("é", "e\u0301")
    for text in (table, f' "{table}" ', table.as_uri(), f"~/{table.name}", link, decomposed):
        assert resolve_path(text).samefile(table)
    assert resolve_path(table.name, [table.parent.parent, table.parent]) == table


def test_a_missing_file_says_where_it_was_looked_for(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(TableError) as caught:
        resolve_path("销售 100.csv", [table.parent])
    for part in (
        table.parent / "销售 100.csv",
        tmp_path.resolve() / "销售 100.csv",
        f"Did you mean {table.name!r}",
    ):
        assert str(part) in str(caught.value)


@pytest.mark.skipif(os.name != "posix", reason="needs pipes and sparse files")
def test_what_cannot_be_a_table_is_refused_unopened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "empty").touch()
    cases = {
        "pipe": "is a pipe",
        "empty": "is empty",
        ".": "is a folder",
        os.devnull: "is a device",
    }
    for name, message in cases.items():
        with pytest.raises(TableError, match=message):
            resolve_path(tmp_path / name)


@pytest.mark.parametrize(
    "text", ["", "a\0b", "a,b\n1,2\n", "x" * 300, "x" * 5000, "\ud800", "https://example.invalid/a.csv", None]
)
def test_what_is_no_path(text):
    with pytest.raises(InputError):
        resolve_path(text)


def test_a_guard_hides_whether_a_file_exists(table):
    def guard(path):
        raise InputError("Outside the data roots.")

    for path in (table, table.with_name("销售 100.csv"), table.parent):
        with pytest.raises(InputError, match=r"^Outside the data roots\.$"):
            open_inputs(path, guard=guard)


def test_a_guard_sees_where_links_lead_and_limits_suggestions(table, tmp_path):
    def guard(path):
        if path == table:
            raise InputError("Outside the data roots.")

    (tmp_path / "link.csv").symlink_to(table)
    with pytest.raises(InputError, match="Outside"):
        open_inputs(tmp_path / "link.csv", guard=guard)
    with pytest.raises(TableError, match="Check the path"):
        open_inputs(tmp_path / "linc.csv", guard=guard)


def test_options_and_further_tables(table):
    further = {"a": str(table), "b": {"path": table, "read_options": '{"sheet": 2}'}}
    inputs = open_inputs(table, '{"day_first": true, "encoding": ""}', further)
    assert inputs.data.options == ReadOptions(day_first=True)
    assert (inputs.tables["a"].path, inputs.tables["b"].options.sheet) == (table, 2)


@pytest.mark.parametrize(
    ("options", "tables", "message"),
    [
        ({"delimeter": ";"}, None, "Did you mean 'delimiter'"),
        ({"header_row": -1}, None, "header_row cannot be -1"),
        ({"decimal": ";"}, None, "decimal cannot be"),
        ("{oops", None, "not valid JSON"),
        (None, "[1]", "must be an object"),
        (None, {"a": 5}, "must be a path"),
        (None, {"no name": "a.csv"}, "parameter name"),
    ],
)
def test_bad_options_name_the_fix(table, options, tables, message):
    with pytest.raises(InputError, match=message):
        open_inputs(table, options, tables)


def test_locating_loads_no_heavy_library():
    check = (
        "import sys, toolkiln.sources.locate; sys.exit('numpy' in sys.modules or 'pyarrow' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
