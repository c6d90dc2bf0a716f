from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.registry_crashes import kill_promoters, promote_together, run_all
from tests.registry.candidates import candidate, contents, source
from toolkiln.errors import StorageError


@pytest.mark.slow
def test_killed_promoters_lose_nothing_they_acknowledged(home):
    audit = kill_promoters(home, kills=20)
    assert audit.problems == [] and len(audit.acknowledged) >= 40


@pytest.mark.slow
def test_eight_processes_promote_at_once_and_every_tool_runs(home, sandbox):
    audit = promote_together(home, promoters=8, each=4)
    run_all(home, audit, sandbox)
    assert audit.problems == [] and len(audit.acknowledged) == 32


def test_threads_share_one_registry(registry):
    def promote_and_read(number):
        tool = registry.promote(candidate(method=f"m{number}"))
        return registry.get(tool.name, tool.version).version

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(promote_and_read, range(12))) == list(range(1, 13))


@pytest.mark.parametrize("committed", [False, True])
def test_an_interrupted_change_is_finished_or_undone(registry, settings, committed):
    index, metadata = settings.home / "index.sqlite3", settings.active_dir / "mean_age.json"
    registry.promote(candidate())
    old = {path: path.read_bytes() for path in (index, metadata, settings.registry_listing)}
    states = [(contents(settings.active_dir), settings.registry_listing.read_bytes())]
    registry.promote(candidate(method="median"))
    states.append((contents(settings.active_dir), settings.registry_listing.read_bytes()))

    metadata.rename(settings.active_dir / ".pending")
    for path, content in old.items():
        if not (committed and path == index):
            path.write_bytes(content)

    assert registry.get("mean_age").source == source("median" if committed else "mean")
    assert (contents(settings.active_dir), settings.registry_listing.read_bytes()) == states[committed]


def test_a_listing_that_cannot_be_written_stops_the_promotion(registry, settings):
    first = registry.promote(candidate())
    (settings.home / ".registry.json.partial").mkdir()
    with pytest.raises(StorageError, match=r"registry\.json"):
        registry.promote(candidate(method="median"))
    (settings.home / ".registry.json.partial").rmdir()
    assert registry.versions("mean_age") == [first]
    assert sorted(contents(settings.active_dir)) == ["mean_age.json", "mean_age_v1.py"]
