"""A small model takes every column that it is shown for one of `df`."""

import pytest

from tests.support.in_process import sandbox as sandbox
from tests.verify.test_checks import tool

BY_ZONE = tool('return df.groupby("zone")["age"].sum()')
JOINED = BY_ZONE.replace("df.groupby", 'df.merge(areas, on="region").groupby')
QUESTION = "What is the total age for each zone?"


@pytest.fixture
def ask(kiln, ollama, people, tmp_path):
    def asking(question, *codes, areas="region,zone,tax\nnorth,cold,1\nsouth,warm,2\neast,warm,4\n"):
        (tmp_path / "areas.csv").write_text(areas)
        ollama.script(*codes)
        return kiln.generate(question, people, tables={"areas": tmp_path / "areas.csv"})

    return asking


def test_a_forgotten_join_is_left_to_the_model(ask, ollama):
    assert ask(QUESTION, BY_ZONE, JOINED).result.tables[0].rows == [["cold", 156], ["warm", 358]]
    assert "is in the table areas" in ollama.code_requests[1]["messages"][-1]["content"]


def test_rows_without_a_match_are_reported(ask):
    reply = ask(QUESTION, JOINED, areas="region,zone\nnorth,cold\nsouth,warm\n")
    assert any("match" in warning for warning in reply.result.warnings)


@pytest.mark.parametrize(
    ("question", "code"),
    [
        ("How many have the zone warm?", 'return (df["zone"] == "warm").sum()'),
        ("What is the total tax where age is over 60?", 'return df[df["age"] > 60]["tax"].sum()'),
    ],
)
def test_nothing_is_joined_for_the_model(ask, question, code):
    reply = ask(question, tool(code))
    assert reply.status == "rejected"
    assert "is in the table areas, not in df" in reply.reason
