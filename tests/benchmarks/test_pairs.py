import pytest

from benchmarks.pairs import is_confirmed, read_pairs
from tests.support.shared_data import SHARED_DATA, needs_shared_data

pytestmark = needs_shared_data


@pytest.fixture
def pairs():
    return [pair for pair in read_pairs(SHARED_DATA / "pairs.jsonl") if pair.get("wrong_code")]


@pytest.mark.slow
def test_no_wrong_solution_is_confirmed_by_the_right_one(kiln, pairs):
    tables = SHARED_DATA / "tables"
    confirmed = [pair["id"] for pair in pairs if is_confirmed(kiln, pair, tables, "wrong_code", "right_code")]
    assert pairs and confirmed == []


def test_the_same_call_confirms_a_right_solution_with_one_in_sql(kiln, pairs):
    (pair,) = (pair for pair in pairs if "percentage worked overtime" in pair["question"])
    pair["sql"] = "SELECT 100 * avg((OverTime = 'Yes')::INT) FROM df WHERE Attrition = 'Yes'"
    assert is_confirmed(kiln, pair, SHARED_DATA / "tables", "right_code", "sql")
