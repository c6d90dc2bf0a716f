from contextlib import closing

import jsonschema
import pytest

from tests.registry.candidates import candidate
from toolkiln.errors import InputError, ToolFailedError
from toolkiln.running.runs import run_snippet, run_tool
from toolkiln.running.schema import summarise
from toolkiln.services import Services
from toolkiln.settings import load_settings
from toolkiln.sources.locate import open_inputs
from toolkiln.toolcode.signature import read_parameters

MEAN_IN_REGION = """def run(df, value: str = "charges", region: str = "north"):
    return df.loc[df["region"] == region, value].mean()
"""


@pytest.fixture
def services(sandbox):
    with closing(Services(load_settings(), sandbox=sandbox)) as opened:
        yield opened


@pytest.fixture
def promoted(services, people):
    def promote(source):
        parameters = read_parameters(source, {"df": services.sandbox.profile(open_inputs(people).data)})
        return services.registry.promote(candidate(source=source, parameters=parameters))

    return promote


def test_a_run_reports_its_arguments_and_the_call_that_repeats_it(services, promoted, people):
    inputs = open_inputs(people, {"delimiter": ","})
    reply = run_tool(services, promoted(MEAN_IN_REGION), inputs, {"value": "age"})
    assert (reply.status, list(reply.result.values.values()), reply.result.rows_read) == ("ok", [39], 12)
    assert reply.run_again == {
        "name": "mean_age",
        "data_path": str(people),
        "arguments": {"value": "age", "region": "north"},
        "version": 1,
        "read_options": {"delimiter": ","},
    }
    assert services.registry.usage("mean_age")[0] == 1


def test_the_source_that_was_read_is_what_runs(services, promoted, people):
    tool = services.registry.get(promoted("def run(df):\n    return 1\n").name)
    tool.path.write_text("def run(df):\n    return 2\n")
    assert list(run_tool(services, tool, open_inputs(people), None).result.values.values()) == [1]


def test_arguments_are_data(services, promoted, people):
    text = "'); import os  # {x} \\ \" @df"
    tool = promoted('def run(df, label: str = ""):\n    return {"label": label}\n')
    assert run_tool(services, tool, open_inputs(people), {"label": text}).result.values == {"label": text}


def test_a_fault_names_the_tool_the_file_and_the_line_and_is_no_use(services, promoted, people):
    tool = promoted("def run(df):\n    return 1 / 0\n")
    with pytest.raises(ToolFailedError, match=r"mean_age .* people\.csv: ZeroDivisionError.*line 2"):
        run_tool(services, tool, open_inputs(people), None)
    assert services.registry.usage("mean_age")[0] == 0


def test_a_policy_tightened_since_promotion_holds(promoted, sandbox, people, home):
    tool = promoted("import numpy\n\ndef run(df):\n    return 1\n")
    strict = Services(load_settings(home, {"sandbox.blocked_imports": ["numpy"]}), sandbox=sandbox)
    with pytest.raises(InputError, match=r"policy forbids.*numpy"):
        run_tool(strict, tool, open_inputs(people), None)
    with pytest.raises(InputError, match="numpy"):
        run_snippet(strict, "import numpy", None)


def test_the_schema_describes_the_calls_that_work(promoted):
    source = (
        "from typing import Literal\nimport pandas as pd\n\n"
        "def run(df, prices: pd.DataFrame, n: int, how: Literal['a', 'b'] = 'a', top: int | None = 3,\n"
        "        columns: list[str] = ['age'], anything=None):\n    return 1\n"
    )
    schema = summarise(promoted(source)).input_schema
    jsonschema.Draft202012Validator.check_schema(schema)
    assert list(schema["properties"])[:2] == ["data_path", "n"] and "prices" not in schema["properties"]
    accepts = jsonschema.Draft202012Validator(schema).is_valid
    call = {"data_path": "a.csv", "n": 1, "tables": {"prices": "p.csv"}}
    assert accepts(call | {"how": "b", "top": None, "columns": ["bmi"], "anything": [1]})
    assert not any(
        accepts(call | wrong) for wrong in ({"how": "c"}, {"n": 1.5}, {"tables": {}}, {"columns": [1]})
    )


def test_a_lost_assignment_gives_no_answer(services, promoted, people):
    inputs = open_inputs(people)
    lost, kept = "df['age'][df['age'] > 0] = 1", "df.loc[df['age'] > 0, 'age'] = 1"
    with pytest.raises(ToolFailedError, match=r"\(line 2\) changed a temporary copy.*df\.loc"):
        run_tool(services, promoted(f"def run(df):\n    {lost}\n    return df['age'].sum()\n"), inputs, {})
    assert "temporary copy" in str(run_snippet(services, f"{lost}\ndf['age'].sum()", inputs).fault)
    assert run_snippet(services, f"{kept}\ndf['age'].sum()", inputs).result.values == {"value": 12}
