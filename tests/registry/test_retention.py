import os
import time
from contextlib import closing

import pytest

from tests.registry.candidates import candidate
from toolkiln import Kiln
from toolkiln.registry import Registry
from toolkiln.registry.retention import DAY, clean
from toolkiln.settings import load_settings


def aged(path, days, size=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.write_bytes(b"x" * size)
    os.utime(path, (time.time() - days * DAY,) * 2)
    return path


def test_only_our_own_expired_files_go(registry, settings):
    output = settings.output_dir
    expired = [
        aged(output / "active/old.json", 91),
        aged(output / "draft/old.json", 91),
        aged(output / "plots/old.png", 31),
        aged(output / "tables/old.csv", 31),
        aged(settings.draft_dir / "old.draft.py", 31),
        aged(settings.staged_dir / "old.staged.py", 31),
    ]
    kept = [
        aged(output / "active/recent.json", 89),
        aged(output / "plots/recent.png", 29),
        aged(settings.draft_dir / "my_notes.py", 999),
    ]
    assert clean(settings, dry_run=True).files == 6 and all(path.exists() for path in expired)
    assert clean(settings).bytes == 60
    assert [path for path in expired + kept if path.exists()] == kept

    tool = aged(registry.promote(candidate()).path, 999)
    clean(settings, older_than_days=0)
    assert [path for path in [*kept, tool] if path.exists()] == [kept[2], tool]


def test_over_the_size_limit_the_oldest_go_but_never_a_fresh_one(home):
    settings = load_settings(home, {"retention.output_mb": 1})
    plots = [aged(settings.output_dir / f"plots/{days}.png", days, 400_000) for days in (1, 2, 3)]
    clean(settings)
    assert [path.exists() for path in plots] == [True, True, False]
    fresh = aged(settings.output_dir / "tables/fresh.csv", 0, 2_000_000)
    clean(settings)
    assert fresh.exists()


def test_ordinary_use_cleans_now_and_then(home):
    def survives_a_run(**overrides):
        old = aged(home / "output/plots/old.png", 31)
        with closing(Registry(load_settings(home, overrides))) as registry:
            registry.count_use("any")
        return old.exists()

    assert survives_a_run(retention={"automatic": False})
    assert not survives_a_run()
    assert survives_a_run()
    aged(home / ".last-cleaned", 1)
    assert not survives_a_run()


@pytest.mark.slow
def test_a_cached_table_goes_once_it_is_unused_and_is_then_read_again(settings, people):
    with Kiln(settings=settings) as kiln:
        kiln.describe(people)
        arrow, profile = sorted((settings.sandbox_workspace / "tables").iterdir())
        aged(profile, 8)
        assert clean(settings).files == 0
        aged(arrow, 8)
        assert clean(settings).files == 2
        assert list(kiln.run_code("len(df)", people).result.values.values()) == [12]
