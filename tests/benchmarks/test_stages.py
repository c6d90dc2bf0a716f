"""A switch that no longer switches anything off would make its stage look worthless."""

from contextlib import nullcontext

import pytest

from benchmarks import stages
from toolkiln import Kiln


def ask(kiln, switch, question, table):
    with switch():
        return kiln.generate(question, table, reuse=False)


@pytest.mark.parametrize(("switch", "calls"), [(nullcontext, 1), (stages.without_intent, 0)])
def test_intent(kiln, ollama, tmp_path, switch, calls):
    wide = tmp_path / "wide.csv"
    wide.write_text(",".join(f"c{number}" for number in range(50)) + "\n" + ",".join("1" * 50))
    ask(kiln, switch, "How many rows are there?", wide)
    assert [body.get("format", {}).get("title") for body in ollama.requests].count("Intent") == calls


@pytest.mark.parametrize(("switch", "shown"), [(nullcontext, True), (stages.without_retrieval, False)])
def test_retrieval(kiln, ollama, people, switch, shown):
    ollama.script('def run(df):\n    return df["age"].corr(df["bmi"])')
    ask(kiln, switch, "What is the correlation of age and bmi?", people)
    examples = [one for one in ollama.code_requests[0]["messages"] if one["role"] == "assistant"]
    assert examples
    assert any("corr" in example["content"] for example in examples) == shown


@pytest.mark.parametrize(
    ("switch", "status"), [(nullcontext, "rejected"), (stages.without_checks, "promoted")]
)
def test_checks(ollama, sandbox, people, switch, status):
    ollama.script("def run(df):\n    return 42.5")
    with switch(), stages.runs.Kiln(sandbox=sandbox) as kiln:
        assert kiln.generate("What is the median age?", people).status == status


@pytest.mark.parametrize(("switch", "solutions"), [(nullcontext, 2), (stages.without_confirmation, 1)])
def test_confirmation(ollama, sandbox, people, switch, solutions):
    ollama.script('def run(df):\n    return df["age"].mean()')
    with switch(), Kiln(sandbox=sandbox) as kiln:
        kiln.generate("What is the mean age?", people)
    assert len(ollama.code_requests) == solutions
