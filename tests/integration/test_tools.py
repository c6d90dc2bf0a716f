import asyncio
import shutil
import threading
from pathlib import Path

import psutil
import pytest
from langchain_core.messages import AIMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from toolkiln import Kiln
from toolkiln.errors import CancelledError
from toolkiln.integration import as_langchain_tools, code_executor
from toolkiln.services import shared_services

OLDER_THAN = "def run(df, config: int = 40):\n    return int((df['age'] > config).sum())"


@pytest.fixture
def call(invoke):
    """Calls a tool as a model would, through a ToolNode, and gives its message."""

    async def call(tool, **arguments):
        graph = StateGraph(MessagesState).add_node("tools", ToolNode([tool])).add_edge(START, "tools")
        asked = AIMessage("", tool_calls=[{"name": tool.name, "args": arguments, "id": "1"}])
        return (await invoke(graph.compile(), {"messages": [asked]}))["messages"][-1]

    return call


async def test_the_model_gets_what_was_printed_and_the_last_value(call, kiln):
    message = await call(code_executor(kiln=kiln), code="print('hello')\n1 + 1")
    assert (message.name, message.status) == ("code_executor", "success")
    assert "hello" in message.content and "value: 2" in message.content
    assert message.artifact["result"]["values"] == {"value": 2}


async def test_the_model_gets_the_error(call, kiln):
    message = await call(code_executor(kiln=kiln), code="print('so far')\n1 / 0")
    assert message.status == "error"
    assert all(words in message.content for words in ("ZeroDivisionError", "line 2", "so far"))


def test_a_table_is_named_by_the_model_or_fixed_by_the_host(kiln, people):
    free, fixed = code_executor(kiln=kiln), code_executor(people, kiln=kiln)
    assert "value: 64" in free.invoke({"code": "df.age.max()", "data_path": str(people)})
    assert "value: 64" in fixed.invoke({"code": "df.age.max()", "data_path": "other.csv"})
    assert "value: 12" in fixed.invoke("len(df)")
    assert "absent.csv" in free.invoke({"code": "1", "data_path": "absent.csv"})
    assert (list(free.args), list(fixed.args)) == (["code", "data_path"], ["code"])


def test_a_path_that_the_model_chooses_obeys_the_servers_rule(kiln, people, tmp_path, monkeypatch):
    kiln.generate("How many have an age over 40?", people, name="older_than", code=OLDER_THAN)
    (project := tmp_path / "project").mkdir()
    inside, hidden = shutil.copy(people, project), shutil.copy(people, project / ".people.csv")
    monkeypatch.chdir(project)
    free, (promoted,) = code_executor(kiln=kiln), as_langchain_tools(kiln=kiln)
    monkeypatch.chdir(tmp_path)  # Another tool of the agent may do this.
    for path, cause in [(people, f"allow {tmp_path} "), (hidden, "is a hidden file")]:
        assert cause in free.invoke({"code": "df", "data_path": str(path)})
        assert cause in promoted.invoke({"data_path": str(path)})
        assert cause in promoted.invoke({"data_path": inside, "tables": {"other": str(path)}})
        assert "value: 12" in code_executor(path, kiln=kiln).invoke("len(df)")
    text = promoted.invoke({"data_path": inside})
    assert "value: 6" in text and str(people) not in text
    assert str(people) in as_langchain_tools(kiln=kiln)[0].invoke({"data_path": inside})


def test_data_roots_bind_the_model(sandbox, people, tmp_path, monkeypatch):
    (root := tmp_path / "root").mkdir()
    monkeypatch.setenv("TOOLKILN_DATA__ROOTS", str(root))
    tool = code_executor(kiln=Kiln(sandbox=sandbox))
    assert "value: 12" in tool.invoke({"code": "len(df)", "data_path": shutil.copy(people, root)})
    assert "add it to TOOLKILN_DATA__ROOTS" in tool.invoke({"code": "len(df)", "data_path": str(people)})


def test_charts_are_saved_and_named(kiln, people):
    asked = {"name": "code_executor", "args": {"code": "df.age.plot()"}, "id": "1", "type": "tool_call"}
    message = code_executor(people, kiln=kiln).invoke(asked)
    (plot,) = message.artifact["result"]["plots"]
    assert plot["path"] in message.content
    assert Path(plot["path"]).read_bytes().startswith(b"\x89PNG")


def test_the_import_policy_applies(kiln):
    assert "subprocess" in code_executor(kiln=kiln).invoke({"code": "import subprocess\n'ran'"})


async def test_cancelling_the_task_stops_the_code(sandbox):
    started, stopped = threading.Event(), threading.Event()

    class Observed:
        def run(self, call, cancel=None):
            started.set()
            try:
                return sandbox.run(call, cancel)
            except CancelledError:
                stopped.set()
                raise

    tool = code_executor(kiln=Kiln(sandbox=Observed()))
    task = asyncio.create_task(tool.ainvoke({"code": "while True:\n    pass"}))
    assert await asyncio.to_thread(started.wait, 30)
    await asyncio.sleep(0.1)
    task.cancel()
    assert await asyncio.to_thread(stopped.wait, 30)
    assert task.cancelled()


async def test_promoted_tools_run_without_a_model(call, kiln, ollama, people):
    assert as_langchain_tools(kiln=kiln) == []
    kiln.generate("How many have an age over 40?", people, name="older_than", code=OLDER_THAN)
    (tool,) = as_langchain_tools(kiln=kiln)
    offered = convert_to_openai_tool(tool)["function"]
    assert (offered["name"], offered["parameters"]["required"]) == ("older_than", ["data_path"])
    message = await call(tool, data_path=str(people), config=60)
    assert message.artifact["result"]["values"] == {"value": 2}
    assert "Verification" in message.content and "run_tool" not in message.content
    for arguments, words in [
        ({"config": 1}, "data_path"),
        ({"data_path": str(people), "confg": 1}, "config"),
    ]:
        refused = await call(tool, **arguments)
        assert refused.status == "error" and words in refused.content
    assert ollama.requests == []


@pytest.mark.slow
def test_without_a_kiln_calls_share_the_sandbox_of_the_configured_home():
    def started():
        return {child.pid for child in psutil.Process().children()}

    try:
        assert "value: 2" in code_executor().invoke({"code": "1 + 1"})
        warm = started()
        assert "value: 4" in code_executor().invoke({"code": "2 + 2"})
        assert started() == warm
    finally:
        shared_services().close()
