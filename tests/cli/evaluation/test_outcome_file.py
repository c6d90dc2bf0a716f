import pytest

from toolkiln.cli.evaluation.runs import evaluate
from toolkiln.errors import InputError
from toolkiln.settings import load_settings


def test_outcomes_are_added_only_to_a_file_of_outcomes(ollama, tmp_path):
    out = tmp_path / "out.jsonl"

    out.write_text('{"format": "csv", "rows": 3}\n')
    with pytest.raises(InputError, match="not an outcome"):
        list(evaluate([], tmp_path, load_settings(), out=out))

    out.write_text('{"format":1,"id":7,"quest')  # Cut short by an interruption.
    assert list(evaluate([], tmp_path, load_settings(), out=out)) == []
