import json
import os

import pytest

from toolkiln.server.results import reply_result
from toolkiln.server.state import ServerState
from toolkiln.tools.reply import Alternative, Reply
from toolkiln.tools.result import Plot, Result, Table
from toolkiln.tools.tool import Testimony as Said


def sent(kiln, **fields):
    result = reply_result(ServerState(kiln), Reply(status="ok", **fields))
    wire = {"content": [block.model_dump() for block in result.content], "s": result.structured_content}
    assert len(json.dumps(wire, ensure_ascii=False, separators=(",", ":")).encode()) < 1_000_000
    return result


def test_charts_that_do_not_fit_are_named_instead(kiln, tmp_path):
    plots = []
    for name, size in [("a", 400_000), ("b", 400_000), ("c", 1000)]:
        plots.append(Plot(path=str(tmp_path / f"{name}.png")))
        (tmp_path / f"{name}.png").write_bytes(os.urandom(size))
    result = sent(kiln, result=Result(plots=plots))
    assert len(result.content) == 3
    assert "only 1 MB: 1." in result.content[0].text
    assert len(result.structured_content["result"]["plots"]) == 3


def test_rows_are_dropped_with_a_warning_and_the_true_count(kiln):
    table = Table(name="t", columns=["a"], rows=[["語" * 1000]] * 500, total_rows=500)
    result = sent(kiln, result=Result(tables=[table], values={"mean": 1.5})).structured_content["result"]
    assert 0 < len(result["tables"][0]["rows"]) < result["tables"][0]["total_rows"] == 500
    assert result["values"] == {"mean": 1.5}
    assert "too large" in result["warnings"][0]


@pytest.mark.parametrize("field", ["code", "values"])
def test_a_huge_part_is_left_out_whole(kiln, field):
    huge = "x = 1\n" * 300_000
    values = {"mean": 1.5} | ({"huge": [huge]} if field == "values" else {})
    result = sent(kiln, result=Result(values=values), code=huge if field == "code" else None)
    assert result.structured_content["result"]["values"] == {"mean": 1.5}
    assert "1.5" in result.content[0].text


def test_witnesses_outlast_the_largest_code_and_check(kiln):
    largest = "# 𝄞𝄞𝄞𝄞𝄞𝄞𝄞\n" * 10_000
    result = sent(
        kiln,
        result=Result(values={"mean": 1.5}),
        code=largest,
        alternatives=[Alternative(summary="It is 2.", code=largest)] * 3,
        witnesses=[Said(kind="solution", language="sql", by="caller", agreed=False)],
    )
    assert result.structured_content["witnesses"][0]["agreed"] is False
    assert "by the caller did not agree" in result.content[0].text
