"""The queries behind steps and cautions must not cost the answer."""

import time

import duckdb
import pandas as pd
import pytest

from toolkiln.sandbox.worker.sql import session
from toolkiln.sandbox.worker.sql.probes import Prober, Select
from toolkiln.sandbox.worker.sql.queries import parse

NUMBERS = pd.DataFrame({"a": range(100_000)})
# It stops at its first rows, but has 10¹⁵ to count.
ENDLESS_TO_COUNT = "SELECT x.a FROM df x, df y, df z WHERE x.a + y.a + z.a >= 0 LIMIT 3"


@pytest.mark.parametrize("limit", ["of the call", "of the probes"])
def test_the_answer_comes_with_a_warning_when_time_runs_out(result, monkeypatch, limit):
    if limit == "of the probes":
        monkeypatch.setattr(session, "_PROBE_SECONDS", 0.1)
        monkeypatch.setattr(session, "_PROBE_FACTOR", 0)
    until = time.monotonic() + (0.1 if limit == "of the call" else 3600)
    found = result(ENDLESS_TO_COUNT, data=NUMBERS, language="sql", describe_until=until)
    assert found.tables[0].total_rows == 3
    assert "cautions may be missing" in found.warnings[0]
    assert [step.rows for step in found.steps if step.text.startswith("Kept the rows")] == [None]


def test_probes_that_end_in_time_leave_no_warning(result):
    query = "SELECT count(*) FROM df WHERE age > 45"
    found = result(query, language="sql", describe_until=time.monotonic() + 3600)
    assert (found.warnings, [caution.kind for caution in found.cautions]) == ([], ["boundary"])


@pytest.mark.parametrize(("figure", "cut_short"), [("len(list(range))", True), ("no_such_column", False)])
def test_a_probe_is_cut_short_by_lack_of_memory_but_not_by_an_error(figure, cut_short):
    prober = Prober(duckdb.connect(config={"memory_limit": "10MB", "temp_directory": "", "threads": 1}))
    select = Select(prober, parse(prober.db, "FROM range(10000000)"), [], {}, set())
    assert select.rows(f"SELECT {figure} FROM ({{}})", {}) is None
    assert prober.is_cut_short == cut_short
