import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.registry.candidates import candidate, contents, source
from toolkiln.errors import StorageError, UnknownToolError
from toolkiln.registry import Registry
from toolkiln.registry.files import UPGRADES, Format
from toolkiln.settings import load_settings

FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.fixture
def index(registry, settings):
    """The index of a closed home with a rolled-back tool and a retired one."""
    for method in ("mean", "median"):
        registry.promote(candidate(method=method))
    registry.rollback("mean_age")
    registry.promote(candidate("top", "Top age?", "max"))
    registry.retire("top")
    registry.close()
    return settings.home / "index.sqlite3"


def assert_whole(registry):
    assert [tool.version for tool in registry.by_question_key("Mean age?")] == [1]
    assert registry.get("mean_age", 2).source == source("median")
    assert registry.search("age")[1] == 1
    with pytest.raises(UnknownToolError, match="retired"):
        registry.get("top")


def assert_refused_untouched(registry, home, message):
    before = contents(home)
    for action in (
        lambda: registry.get("mean_age"),
        lambda: registry.promote(candidate("new", "New?", "min")),
        lambda: registry.write_draft("job", source()),
        lambda: registry.retire("mean_age"),
    ):
        with pytest.raises(StorageError, match=message):
            action()
    registry.close()
    assert contents(home) == before


def test_a_lost_index_and_listing_are_rebuilt_unasked(index, registry, settings):
    listing = settings.registry_listing.read_bytes()
    index.unlink()
    settings.registry_listing.unlink()
    assert_whole(registry)
    assert settings.registry_listing.read_bytes() == listing


def test_an_index_deleted_under_a_running_process_is_rebuilt(index, registry, settings):
    assert_whole(registry)
    index.unlink()
    with closing(Registry(settings)) as other:
        other.promote(candidate("new", "New?", "min"))
    assert registry.get("new").version == 1
    assert_whole(registry)


@pytest.mark.parametrize(
    "damage",
    [
        lambda old: b"",
        lambda old: b"not a database" * 99,
        lambda old: old[:5000],
        lambda old: old[:4096].ljust(len(old)),
    ],
    ids=["emptied", "overwritten", "cut short", "pages lost"],
)
def test_a_damaged_index_is_refused_until_it_is_rebuilt(index, registry, home, damage):
    damaged = damage(index.read_bytes())
    index.write_bytes(damaged)
    assert_refused_untouched(registry, home, r"damaged.*toolkiln rebuild")
    assert registry.rebuild_index().tools == 2
    assert_whole(registry)
    assert [kept.read_bytes() for kept in home.glob("index.sqlite3.damaged-*")] == [damaged]


@pytest.mark.parametrize("still_in_the_log", [False, True])
def test_a_newer_index_is_refused_even_by_a_rebuild(index, tmp_path, still_in_the_log):
    home = tmp_path / "copy"
    with closing(sqlite3.connect(index)) as connection:
        connection.execute("PRAGMA user_version = 99")
        if not still_in_the_log:
            connection.close()
        shutil.copytree(index.parent, home)
    registry, before = Registry(load_settings(home)), contents(home)
    with pytest.raises(StorageError, match="newer Toolkiln"):
        registry.rebuild_index()
    assert_refused_untouched(registry, home, r"newer Toolkiln.*Install that version")
    assert contents(home) == before


def test_newer_files_without_an_index_are_refused(index, registry, settings):
    metadata = settings.active_dir / "top.json"
    metadata.write_text(json.dumps({"format": 99}))
    index.unlink()
    assert_refused_untouched(registry, settings.home, "newer Toolkiln")


def test_a_rebuild_reports_what_it_passed_over_and_overwrites_none_of_it(index, registry, settings):
    metadata = settings.active_dir / "top.json"
    metadata.write_text(metadata.read_text().replace(".max()", ".min()"))
    (settings.active_dir / "loose_v1.py").write_text("mine")
    before = contents(settings.active_dir)
    rebuilt = registry.rebuild_index()
    assert rebuilt.tools == 1 and "does not match its hash" in rebuilt.problems[0]
    assert "loose_v1.py has no metadata" in rebuilt.problems[1]
    assert registry.promote(candidate("top", "Top age?", "max")).name == "top_2"
    assert registry.promote(candidate("loose", "Loose?", "sum")).version == 2
    assert before.items() <= contents(settings.active_dir).items()


def test_an_index_restored_from_an_old_backup_overwrites_no_version(index, registry):
    backup = index.read_bytes()
    registry.promote(candidate(method="sum"))
    registry.close()
    index.write_bytes(backup)
    assert registry.promote(candidate(method="std")).version == 4
    assert registry.get("mean_age", 3).source == source("sum")


def test_damaged_usage_counts_stop_no_run(index, registry, home):
    (home / "usage.sqlite3").write_bytes(b"rubbish" * 999)
    registry.count_use("mean_age")
    assert len(registry.most_useful(5)) == 1
    assert (home / "usage.sqlite3").read_bytes() == b"rubbish" * 999
    assert "start afresh" in registry.rebuild_index().problems[0]
    registry.count_use("mean_age")
    assert registry.usage("mean_age")[0] == 1


def test_a_moved_home_still_works(index, tmp_path):
    moved = shutil.move(index.parent, tmp_path / "new home #1 100%? é")
    with closing(Registry(load_settings(moved))) as registry:
        assert_whole(registry)
        assert registry.get("mean_age").path.is_relative_to(moved)


def test_another_active_folder_has_its_own_tools(index, registry, home, tmp_path):
    paths = {"paths.active_dir": tmp_path, "paths.registry": tmp_path / "listing.json"}
    with closing(Registry(load_settings(home, paths))) as elsewhere:
        assert elsewhere.promote(candidate(method="sum")).path == tmp_path / "mean_age_v1.py"
        assert elsewhere.rebuild_index().problems == []
    assert_whole(registry)


def test_a_home_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").write_text("")
    with pytest.raises(StorageError, match=r"Cannot use .*file.*TOOLKILN_HOME"):
        Registry(load_settings(tmp_path / "file")).search()


@pytest.mark.parametrize("with_index", [True, False])
def test_a_home_of_format_1_opens(home, registry, with_index):
    """The fixture is what the first release wrote. It is never regenerated."""
    shutil.copytree(FORMAT_1, home, dirs_exist_ok=True)
    if not with_index:
        (home / "index.sqlite3").unlink()
    (tool,) = registry.search("mean")[0]
    assert (
        registry.by_question_key("mean charges where region is north") == [tool] == [registry.get(tool.name)]
    )
    assert (tool.name, tool.version, tool.verification) == ("mean_in_group", 1, "confirmed")
    assert (tool.parameters[1].default, tool.parameters[1].of_column) == ("north", "region")
    assert (tool.contract[0].name, tool.evidence.data_path) == ("region", "/data/people.csv")
    assert (tool.language, tool.witnesses) == ("pandas", [])
    assert "median" in registry.get(tool.name, 2).source
    assert registry.usage(tool.name)[0] == 3
    assert registry.rollback("row_count").source == "def run(df):\n    return len(df)\n"
    assert registry.promote(candidate("mean_in_group", named_by_user=True)).version == 3


def test_each_version_keeps_its_language_and_witnesses(registry, settings):
    heard = [{"kind": "solution", "language": "pandas", "by": "caller", "agreed": True}]
    first = registry.promote(candidate(language="sql", witnesses=heard))
    second = registry.promote(candidate(method="median"))
    registry.close()
    (settings.home / "index.sqlite3").unlink()
    back = registry.rollback(first.name)
    assert (back.language, [witness.model_dump() for witness in back.witnesses]) == ("sql", heard)
    assert (second.language, second.witnesses) == ("pandas", [])


def test_upgrades_run_in_order_once_and_lock_older_releases_out(index, registry, settings):
    def appending(word):
        def upgrade(content):
            content["versions"][0]["answers"][0]["description"] += word
            return content

        return upgrade

    assert_whole(registry)
    files = contents(settings.active_dir)
    with closing(Registry(settings, Format([*UPGRADES, appending(" a"), appending(" b")]))) as newer:
        assert newer.get("mean_age").description == "Mean age? a b"
        assert contents(settings.active_dir) == files
        newer.rollback("mean_age", 1)
        newer.rebuild_index()
        assert newer.get("mean_age").description == "Mean age? a b"
        assert_whole(newer)
    with pytest.raises(StorageError, match="newer Toolkiln"):
        registry.get("mean_age")


def test_an_upgrade_that_is_interrupted_changes_nothing(index, registry, settings):
    def interrupted(content):
        raise KeyboardInterrupt

    before = contents(settings.home)
    with pytest.raises(KeyboardInterrupt):
        Registry(settings, Format([*UPGRADES, interrupted])).search()
    assert contents(settings.home) == before
    assert_whole(registry)
