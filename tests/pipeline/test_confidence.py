import pytest

from toolkiln.pipeline.confidence import certain_columns, opening_remark


def test_only_a_columns_first_whole_mention_counts():
    tokens = [("average", 0.5), ('("', 0.5), ("a", 0.99), ("ge", 0.99), ('") + ', 0.5), ("b", 0.7), ("mi", 1)]
    tokens += [(" + ", 1), ("bmi", 1), (" + ", 1), ("age", 0.2)]
    assert certain_columns(tokens, ["age", "bmi", "sex"]) == ["age"]


def test_without_probabilities_no_column_is_certain():
    assert certain_columns([], ["age"]) == []


@pytest.mark.parametrize(
    ("reply", "code", "remark"),
    [
        ("SELECT 1\n\nThis gives one.", "SELECT 1\n", ""),
        ("```sql\nSELECT 1\n```", "SELECT 1\n", ""),
        ("No such\ncolumn:\n```sql\nSELECT 1\n```", "SELECT 1\n", "No such column:"),
        ("-- A guess\nSELECT 1", "-- A guess\nSELECT 1\n", "A guess"),
        ("I cannot.", None, "I cannot."),
    ],
)
def test_a_remark_is_what_comes_before_the_code(reply, code, remark):
    assert opening_remark(reply, code) == remark
