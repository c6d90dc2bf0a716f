import os

import pytest

from toolkiln import Kiln
from toolkiln.errors import CancelledError, InputError
from toolkiln.tools.cancel import Cancel


def totals(results):
    return [file.reply.result.values["total"] if file.reply else None for file in results]


def test_bad_files_are_reported_in_their_place_and_the_rest_go_on(kiln, shops, promote, run_many):
    paths = shops(6)
    paths[0].write_text("")
    paths[2].write_text("item,amonut\ntea,1\n")
    paths[3].write_text("item,amount\ntea,lots\njam,few\n")
    paths[4].unlink()

    report, results = run_many(promote(), paths)

    assert totals(results) == [None, 11, None, None, None, 51]
    assert (report.total, report.succeeded, report.failed) == (6, 2, 4)
    assert "amonut" in results[2].error
    assert results[1].structured() == kiln.run("total", paths[1]).structured()
    assert "shop004.csv" in report.text()


def test_a_wrong_argument_is_refused_once_before_any_file(shops, promote, run_many):
    with pytest.raises(InputError, match="Did you mean 'column'"):
        run_many(promote(), shops(2), {"colum": "units"})


def test_further_tables_and_read_options_reach_every_file(shops, promote, run_many, tmp_path):
    paths = shops(2)
    for path in paths:
        path.write_text("item;amount\ntea;1.000\njam;2.000\n")
    (rates := tmp_path / "rates.csv").write_text("rate,note\n2,x\n")
    name = promote(
        "import pandas as pd\ndef run(df, rates: pd.DataFrame):\n"
        '    return {"total": df.amount.sum() * rates.rate[0]}\n'
    )

    _, results = run_many(name, paths, read_options={"decimal": ","}, tables={"rates": rates})

    assert totals(results) == [6000, 6000]


@pytest.fixture
def interrupted(kiln, shops, promote):
    """A batch of 12 files that was stopped after its third."""
    paths, cancel = shops(12), Cancel()
    with pytest.raises(CancelledError):
        kiln.run_many(
            promote(),
            paths,
            cancel=cancel,
            on_file=lambda _, progress: progress.done == 3 and cancel.request(),
        )
    return paths


def test_an_interrupted_batch_resumes_but_redoes_a_file_that_changed(interrupted, run_many):
    before = interrupted[1].stat()
    interrupted[1].write_text(interrupted[1].read_text().replace("10", "70"))
    os.utime(interrupted[1], ns=(before.st_atime_ns, before.st_mtime_ns))

    _, results = run_many("total", interrupted)

    assert totals(results)[:4] == [1, 71, 21, 31]
    assert [file.resumed for file in results][:3] == [True, False, True]
    assert run_many("total", interrupted[:3])[0].resumed == 0  # A complete batch leaves nothing behind.


def test_nothing_is_resumed_under_other_arguments_options_or_version(interrupted, promote, run_many):
    done = interrupted[:2]

    assert totals(run_many("total", done, {"column": "units"})[1]) == [5, 5]
    assert run_many("total", done, read_options={"delimiter": ","})[0].resumed == 0
    promote('def run(df):\n    return {"total": -1}\n')
    assert totals(run_many("total", done)[1]) == [-1, -1]
    assert run_many("total", done, version=1)[0].resumed == 2


def test_progress_counts_up_and_estimates_the_time_left(kiln, shops, promote):
    seen = []
    kiln.run_many(promote(), shops(6), on_file=lambda _, progress: seen.append(progress))

    assert [progress.done for progress in seen] == [1, 2, 3, 4, 5, 6]
    assert seen[0].seconds_left is None and seen[4].seconds_left > 0
    assert seen[5].message == "6 of 6 files, about 0 s left"


@pytest.mark.slow
def test_files_that_are_read_once_stay_out_of_the_table_cache(shops, promote):
    with Kiln() as kiln:
        assert kiln.run_many(promote(), shops(3)).succeeded == 3
        assert not list(kiln.settings.sandbox_workspace.glob("tables/*"))
        kiln.run("total", shops(1)[0])
        assert list(kiln.settings.sandbox_workspace.glob("tables/*"))
