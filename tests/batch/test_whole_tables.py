"""A table too long for a reply reaches the combined table as a short one does."""

import pytest

from tests.batch.test_combined import read

CELLS = """import numpy as np
import pandas as pd

def run(df, times: int = 1):
    columns = {
        "version": ["1.10", "007", "1e3", "True"],
        "quoted": ["'=x", "=x", "", "+44"],
        "lines": ["a\\r\\nb", ' "q" ', "-", None],
        "mixed": ["1.10", 2, True, None],
        "id": [2**63 - 1, 0, -1, 5],
        "ratio": [0.1 + 0.2, np.nan, 1e300, 2.0],
        "flag": pd.array([True, None, False, True]),
        "count": pd.array([2**60 + 1, None, 0, 1]),
        "list": [[1, "1.10"], [], {"a": None}, None],
        "day": pd.to_datetime(["2024-01-02", None, "2024-03-04", "2024-05-06"]),
        "kind": pd.Categorical(["1.10", "1.1", None, "1.10"]),
    }
    return pd.concat([pd.DataFrame(columns)] * times, ignore_index=True)
"""
LATE_TEXT = """import pandas as pd
def run(df):
    return pd.DataFrame({"code": [None] * 250 + ["1.10"], "x": [1.5] * 250 + [float("inf")]})
"""


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_values_and_types_do_not_depend_on_the_size(shops, promote, run_many, tmp_path, suffix):
    def combined(times):
        _, (file,) = run_many(promote(CELLS), shops(1), {"times": times}, out=tmp_path / f"all{suffix}")
        assert bool(file.reply.result.tables[0].path) == (times > 1)
        assert "cell_types" not in str(file.structured())
        return [repr(row | {"warnings": None}) for row in read(tmp_path / f"all{suffix}")]

    short = combined(1)

    assert "'version': '1.10'" in short[0]
    assert combined(60) == short * 60


def test_cells_that_the_reply_gives_no_hint_of_survive_a_resume(shops, promote, run_many, tmp_path):
    paths = shops(2)
    paths[1].write_text("")
    for resumed in (0, 1):
        report, results = run_many(promote(LATE_TEXT), paths, out=tmp_path / "all.parquet")

        late = read(tmp_path / "all.parquet")[250]
        assert (report.resumed, late["code"], late["x"]) == (resumed, "1.10", None)
        assert "infinite" in late["warnings"]

    with open(results[0].reply.result.tables[0].path, "a") as saved:
        saved.write("mine,1\n")
    assert run_many("total", paths)[0].resumed == 0


def test_a_wide_table_keeps_every_column(shops, promote, run_many, tmp_path):
    name = promote(
        'import pandas\ndef run(df):\n    return pandas.DataFrame({f"={n}": ["1.10"] for n in range(130)})\n'
    )

    run_many(name, shops(1), out=tmp_path / "all.parquet")

    (row,) = read(tmp_path / "all.parquet")
    assert [row[f"={n}"] for n in range(130)] == ["1.10"] * 130
