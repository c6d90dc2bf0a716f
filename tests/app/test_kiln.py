import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from toolkiln import Kiln
from toolkiln.app.inspection import inspection_text
from toolkiln.errors import InputError, TableError, ToolFailedError, UnknownToolError
from toolkiln.verify.checks import CHECKS
from toolkiln.verify.context import checker
from toolkiln.verify.finding import error


def test_a_tool_runs_on_another_file_in_a_later_process(tool, sandbox, ollama, tmp_path, answer):
    later = tmp_path / "later.csv"
    later.write_text("region;cost\nwest;1,5\nwest;2,5\nnorth;9,5\n")
    with Kiln(sandbox=sandbox) as kiln:
        reply = kiln.run("in_region", later, '{"value": "cost", "region": "west"}')
        assert answer(reply) == answer(kiln.run(**reply.run_again)) == 2
        assert [summary.name for summary in kiln.list_tools("mean charges").tools] == ["in_region"]
        with pytest.raises(InputError, match=r"'charges'.*Did you mean 'cost'"):
            kiln.run("in_region", later)
        assert kiln.inspect("in_region").uses == tool.uses + 2
    assert ollama.requests == []


def test_a_hand_edit_becomes_an_unconfirmed_version_and_the_original_stays(
    kiln, tool, people, ollama, answer
):
    path = Path(tool.path)
    path.write_text(tool.source.replace(".mean()", ".max()"))
    assert kiln.inspect("in_region").file == "edited"
    by_number = kiln.run("in_region", people, version=1)
    assert answer(by_number) == 4975.1875 and "without the edit" in by_number.result.warnings[-1]

    edited = kiln.run("in_region", people, {"value": "age"})
    assert (edited.tool.version, edited.verification, answer(edited)) == (2, "unconfirmed", 52)
    assert "edited by hand" in edited.result.warnings[-1]
    assert kiln.run("in_region", people).result.warnings == []
    original = kiln.run("in_region", people, version=1)
    assert (original.verification, answer(original), path.read_text()) == (
        "confirmed",
        4975.1875,
        tool.source,
    )
    assert ollama.requests == []


@pytest.mark.parametrize("edit", ["", "def run(df:\n", "import os\n\ndef run(df):\n    return os.getcwd()\n"])
def test_an_edit_that_fails_the_checks_is_not_run_and_not_lost(kiln, tool, people, edit):
    Path(tool.path).write_text(edit)
    with pytest.raises(ToolFailedError, match=r"(?s)edited by hand.*toolkiln rollback in_region 1"):
        kiln.run("in_region", people)
    assert Path(tool.path).read_text() == edit and len(kiln.inspect("in_region").versions) == 1


def test_a_kilns_own_checks_apply_to_new_code_edits_and_its_graph(kiln, tool, sandbox, people):
    @checker("private columns")
    def private_columns(context):
        if "age" in context.columns_used:
            yield error("The column 'age' is private.")

    question, code = "What is the mean of age?", "def run(df):\n    return df['age'].mean()\n"
    with Kiln(sandbox=sandbox, checks=[*CHECKS, private_columns]) as strict:
        reply = strict.generate(question, people, code=code)
        assert reply.status == "rejected" and "is private" in reply.reason
        state = strict.graph().invoke({"user_query": question, "data_path": str(people), "code": code})
        assert "is private" in str(state["projected_errors"])
        Path(tool.path).write_text(code)
        with pytest.raises(ToolFailedError, match="is private"):
            strict.run("in_region", people)
    assert kiln.generate(question, people, code=code).status == "promoted"


def test_a_batch_checks_an_edit_on_its_first_usable_file(kiln, tool, people, answer):
    Path(tool.path).write_text(tool.source.replace(".mean()", ".max()"))
    seen = []
    files = iter([people.with_name("absent.csv"), people])
    report = kiln.run_many(
        "in_region", files, {"value": "age"}, on_file=lambda file, _: seen.append(file.reply)
    )
    assert (report.failed, report.succeeded) == (1, 1)
    assert (seen[1].tool.version, seen[1].verification, answer(seen[1])) == (2, "unconfirmed", 52)


def test_a_retired_tool_can_be_inspected_and_brought_back(kiln, tool, people):
    kiln.retire("in_region")
    with pytest.raises(UnknownToolError, match="retired"):
        kiln.run("in_region", people)
    text = inspection_text(kiln.inspect("in_region"))
    assert all(part in text for part in ("**retired**", tool.source, tool.question, "1 (current)", "pandas"))
    with pytest.raises(UnknownToolError, match="no version 7"):
        kiln.inspect("in_region", 7)
    Path(tool.path).write_text("edited")
    assert kiln.inspect("in_region").file == "edited"
    assert kiln.rollback("in_region").version == kiln.run("in_region", people).tool.version == 1


def test_snippets_and_descriptions_promote_nothing(kiln, people, answer):
    assert answer(kiln.run_code("len(df)", people)) == kiln.describe(people).rows == 12
    with pytest.raises(ToolFailedError, match=r"(?s)ZeroDivisionError.*before"):
        kiln.run_code("print('before')\n1 / 0")
    with pytest.raises(TableError, match="not found"):
        kiln.describe(people.with_name("absent.csv"))
    assert kiln.list_tools().total == 0


async def test_the_async_twins_give_the_same_replies(kiln, people, answer):
    code = "def run(df):\n    return len(df)\n"
    assert (await kiln.agenerate("How many rows?", people, name="rows", code=code)).status == "promoted"
    reply, page = await asyncio.gather(kiln.arun("rows", people), kiln.alist_tools())
    assert (answer(reply), page.total) == (12, 1)


def test_listing_tools_imports_nothing_heavy():
    script = (
        "import sys, toolkiln; toolkiln.Kiln().list_tools();"
        "print(*{'pandas', 'numpy', 'pyarrow', 'langgraph', 'fastmcp'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
