"""Whole generations with an expected answer, or a date in the question."""

import pytest

from tests.support.in_process import sandbox as sandbox


def returning(expression):
    return f"def run(df):\n    return {expression}"


def test_a_side_value_does_not_confirm_and_the_reply_says_how_to_name_the_answer(kiln, people):
    code = returning("{'mean_age': df.age.mean(), 'oldest': df.age.max(), 'n': len(df)}")
    for side_value in (12, 64):
        reply = kiln.generate("Mean age", people, code=code, expected=side_value)
        assert reply.verification == "unconfirmed"
        assert '{"mean_age": ...}' in next(check.detail for check in reply.checks if not check.passed)
    assert kiln.generate("Mean age", people, code=code, expected=42.83).verification == "confirmed"
    assert kiln.generate("Mean age", people, expected=42.83).status == "reused"


@pytest.mark.parametrize(
    "rows", ["df[df.day > '01/06/2024']", "df[df.day > '2024-01-06']", """df.query("day > '01/06/2024'")"""]
)
def test_code_that_reads_the_questions_date_the_other_way_is_repaired(kiln, ollama, tmp_path, rows):
    path = tmp_path / "sales.csv"
    path.write_text("day,amount\n15/01/2024,1\n20/03/2024,10\n25/07/2024,100\n")
    ollama.script(returning(f"{rows}.amount.sum()"), returning("df[df.day > '2024-06-01'].amount.sum()"))
    reply = kiln.generate("Total amount after 01/06/2024", path)
    assert (reply.result.values, reply.verification) == ({"value": 100}, "confirmed")
