import pytest

from toolkiln.batch.files import file_names
from toolkiln.errors import InputError
from toolkiln.settings import load_settings
from toolkiln.sources.access import PathGuard


@pytest.fixture
def tree(tmp_path):
    for name in (
        "a.csv",
        "b.xlsx",
        "~$b.xlsx",
        "notes.md",
        "x.log",
        ".hid/c.csv",
        "sub/d.csv",
        "[1]/e [2].csv",
    ):
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_text("a\n1\n")
    (tmp_path / "data/sub/loop").symlink_to(tmp_path / "data")
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (["."], ["a.csv", "b.xlsx", "[1]/e [2].csv", "sub/d.csv"]),
        (["*.csv"], ["a.csv"]),
        (["**/*.csv"], ["a.csv", "[1]/e [2].csv", "sub/d.csv"]),
        (["*.log", "s*/*"], ["x.log", "sub/d.csv"]),
        (["[1]", "[1]/e [2].csv"], ["[1]/e [2].csv"]),
        (["sub/d.csv", "a.csv", "sub/loop/a.csv", "gone.csv"], ["sub/d.csv", "a.csv", "gone.csv"]),
    ],
)
def test_files_folders_and_patterns_give_each_table_once(tree, monkeypatch, items, expected):
    monkeypatch.chdir(tree)

    assert file_names(items).names == [str(tree / name) for name in expected]


@pytest.mark.parametrize("items", [[], ["*.parquet"], [""]])
def test_finding_nothing_is_an_error(tree, monkeypatch, items):
    monkeypatch.chdir(tree)

    with pytest.raises(InputError, match="No "):
        file_names(items)


def test_the_guard_sees_links_and_folders(tree, tmp_path, promote, run_many):
    def guard(path):
        if not path.is_relative_to(tree / "sub"):
            raise InputError("Outside the root.")

    (tree / "sub/d.csv").write_text("amount,units\n1,2\n")
    (tree / "sub/link.csv").symlink_to(tree / "a.csv")
    for outside in (tree, tree / "*.csv", tree / "sub/../*.csv", tree / "a.csv", tree / "absent/*.csv"):
        with pytest.raises(InputError, match="Outside the root"):
            file_names(outside, guard=guard)
    with pytest.raises(InputError, match="No table file"):
        file_names(tree / "sub/*/*.csv", guard=guard)
    _, results = run_many(promote(), tree / "sub", guard=guard)
    assert [(file.data_path[-8:], file.error) for file in results][1:] == [("link.csv", "Outside the root.")]


def test_a_pattern_finds_no_hidden_file_that_the_guard_refuses(tree):
    (tree / ".secret.csv").write_text("a\n1\n")
    (tree / ".link").symlink_to(tree / "sub")
    guard = PathGuard(load_settings(overrides={"data.roots": [tree]})).guard

    for pattern in (".*.csv", ".*/*.csv", ".link", ".link/*.csv"):
        assert file_names(tree / pattern).names
        with pytest.raises(InputError, match=r"No table file|hidden"):
            file_names(tree / pattern, guard=guard)
