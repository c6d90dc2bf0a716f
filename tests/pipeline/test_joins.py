"""A small model takes every column that it is shown for one of `df`."""

import pytest

from tests.pipeline.test_checks import tool

BY_ZONE = tool('return df.groupby("zone")["age"].sum()')
QUESTION = "What is the total age for each zone?"


@pytest.fixture
def ask(kiln, ollama, people, tmp_path):
    def asking(question, code, areas="region,zone,tax\nnorth,cold,1\nsouth,warm,2\neast,warm,4\n"):
        (tmp_path / "areas.csv").write_text(areas)
        ollama.script(code)
        return kiln.generate(question, people, tables={"areas": tmp_path / "areas.csv"})

    return asking


@pytest.mark.parametrize(
    ("question", "note"),
    [(QUESTION, True), ("What is the mean age?", False), ("What is the mean tax?", False)],
)
def test_the_model_is_told_how_to_join_only_when_the_question_needs_both(ask, ollama, question, note):
    ask(question, BY_ZONE)
    assert ('df.merge(areas, on="region")' in ollama.code_requests[0]["messages"][-1]["content"]) == note


def test_a_forgotten_look_up_is_joined(ask):
    assert ask(QUESTION, BY_ZONE).result.tables[0].rows == [["cold", 156], ["warm", 358]]


def test_a_looked_up_figure_may_go_into_each_row_s_product(ask):
    reply = ask("What is the total of age times tax?", tool('return (df["age"] * df["tax"]).sum()'))
    assert reply.result.values == {"value": 156 + 2 * 172 + 4 * 186}


def test_rows_without_a_match_are_reported(ask):
    reply = ask(QUESTION, BY_ZONE, "region,zone\nnorth,cold\nsouth,warm\n")
    assert any("match" in warning for warning in reply.result.warnings)


@pytest.mark.parametrize(
    ("question", "code"),
    [
        ("How many have the zone warm?", 'return (df["zone"] == "warm").sum()'),
        ("What is the total tax where age is over 60?", 'return df[df["age"] > 60]["tax"].sum()'),
    ],
)
def test_nothing_is_joined_where_the_other_table_s_rows_would_count_twice(ask, question, code):
    reply = ask(question, tool(code))
    assert reply.status == "rejected"
    assert "is in the table areas, not in df" in reply.reason


@pytest.mark.parametrize(
    "areas",
    ["region,zone\nnorth,cold\nnorth,warm\nsouth,warm\n", "region,name,zone\nnorth,N,cold\nsouth,S,warm\n"],
    ids=["a key that repeats", "two shared columns"],
)
def test_nothing_is_joined_without_one_clear_key(ask, areas):
    assert ask(QUESTION, BY_ZONE, areas).status == "rejected"
