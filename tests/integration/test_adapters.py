from pathlib import Path
from types import SimpleNamespace

import pytest
from pydantic import BaseModel, ConfigDict

from toolkiln.integration import apply_child_output, build_child_input

GAP = {"component": "tool_generator", "extracted_intent": None, "reason": "no"}
CHILD = {
    "projected_tool_transcript": [{"tool": "executor", "args": {}, "output": 1}],
    "projected_artifact_log": ["old.png", "tool.py", "tool.py"],
    "projected_errors": None,
    "projected_warnings": ["gaps"],
    "projected_capability_gap": None,
    "projected_final_artifacts": {"promoted_tool": {"name": "mean"}},
    "generated_code": "def run(df): ...",
}


def fields(parent):
    return parent if isinstance(parent, dict) else vars(parent)


@pytest.fixture(params=[dict, SimpleNamespace])
def state(request):
    return request.param


def test_the_input_is_the_instruction_and_the_dataset(state):
    parent = state(instruction="Mean age?", dataset_path=Path("people.csv"), other=1)
    assert build_child_input(parent) == {"user_query": "Mean age?", "data_path": "people.csv"}


@pytest.mark.parametrize("empty", [None, "", "  "])
@pytest.mark.parametrize("name", ["instruction", "dataset_path"])
def test_an_empty_input_is_refused_by_name(state, name, empty):
    given = {"instruction": "Mean age?", "dataset_path": "people.csv", name: empty}
    with pytest.raises(ValueError, match=name):
        build_child_input(state(**given))


def test_the_output_is_merged_in_place_and_missing_fields_are_created(state):
    log = ["old.png"]
    parent = state(artifact_log=log, warnings=None, final_artifacts={"report": 1}, capability_gap=GAP)
    apply_child_output(CHILD, parent)
    assert fields(parent) == {
        "tool_transcript": CHILD["projected_tool_transcript"],
        "artifact_log": ["old.png", "tool.py"],
        "warnings": ["gaps"],
        "final_artifacts": {"report": 1, "promoted_tool": {"name": "mean"}},
        "capability_gap": None,
    }
    assert fields(parent)["artifact_log"] is log
    assert fields(parent)["tool_transcript"] is not CHILD["projected_tool_transcript"]


def test_the_parents_own_gap_can_be_kept(state):
    parent = state(capability_gap={"reason": "mine"})
    apply_child_output({"projected_capability_gap": GAP}, parent, overwrite_capability_gap=False)
    assert fields(parent)["capability_gap"] == {"reason": "mine"}
    apply_child_output({"projected_capability_gap": GAP}, parent)
    assert fields(parent)["capability_gap"] == GAP


def test_a_strict_model_gets_the_fields_it_lacks_as_attributes():
    class Strict(BaseModel):
        model_config = ConfigDict(extra="forbid")
        artifact_log: list[str] = []

    parent = Strict()
    apply_child_output(CHILD, parent)
    assert (parent.warnings, parent.model_dump()) == (["gaps"], {"artifact_log": ["old.png", "tool.py"]})
