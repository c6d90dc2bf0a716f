import json
import os
import runpy
import sys

import mcp
import pytest

from tests.cli.running import toolkiln
from tests.registry.candidates import candidate, source
from toolkiln import Kiln
from toolkiln.errors import InputError, ToolFailedError
from toolkiln.tools.tool import Check, Evidence


@pytest.fixture
def other(sandbox, tmp_path):
    with Kiln(tmp_path / "other", sandbox=sandbox) as opened:
        yield opened


@pytest.fixture
def bundle(tmp_path):
    def write(**sources):
        claims = {"verification": "confirmed", "checks": [], "question": "What is the mean age?"}
        tools = [{"name": name, "source": code, **claims} for name, code in sources.items()]
        path = tmp_path / "bundle.json"
        path.write_text(json.dumps({"kind": "toolkiln-tools", "format": 1, "tools": tools}))
        return path

    return write


def test_an_import_is_checked_at_its_first_run_and_never_confirmed(
    kiln, tool, other, people, tmp_path, answer
):
    kiln.export_tools(path=tmp_path / "tools.json")
    assert [report.status for report in other.import_tools(tmp_path / "tools.json")] == ["imported"]
    assert not any(check.passed for check in other.inspect("in_region").checks)

    reply = other.run("in_region", people, {"value": "age"})
    assert (answer(reply), reply.verification, reply.tool.description) == (
        39,
        "unconfirmed",
        tool.tool.description,
    )
    assert reply.checks and all(check.passed for check in reply.checks)
    assert other.inspect("in_region").parameters == tool.parameters
    assert other.generate(tool.question, people).status == "reused"
    assert [report.status for report in other.import_tools(tmp_path / "tools.json")] == ["present"]


def test_a_first_run_may_be_on_a_file_with_other_columns(kiln, tool, other, people, tmp_path, answer):
    kiln.export_tools("in_region", tmp_path / "tools.json")
    other.import_tools(tmp_path / "tools.json")
    mine = tmp_path / "mine.csv"
    mine.write_text("region,cost\nwest,1\nwest,4\neast,9\n")
    assert answer(other.run("in_region", mine, {"value": "cost", "region": "west"})) == 2.5
    with pytest.raises(InputError, match="Did you mean 'cost'"):
        other.run("in_region", mine, {"value": "costs", "region": "west"})
    assert answer(other.run("in_region", people)) == 4975.1875


@pytest.mark.parametrize("server", [False, True])
def test_an_export_holds_no_results_and_no_local_paths(kiln, server):
    path = "/home/ada/secret project/people.csv"
    kiln._services.registry.promote(
        candidate(
            question=f"Mean age in {path}, as in ~/work/a.csv or C:\\Users\\ada\\b.csv, per male/female?",
            source=f"# Written for {path}\n{source()}",
            evidence=Evidence(data_path=path, detail="Both gave Gus."),
            checks=[Check(name="trial run", passed=True, detail="The oldest is Lou.")],
        )
    )
    text = kiln.export_tools(server=server)
    assert "Mean age in people.csv, as in a.csv or b.csv, per male/female?" in text
    assert not any(private in text for private in ("ada", "secret", "Gus", "Lou", str(kiln.settings.home)))


def test_static_checks_refuse_one_tool_and_let_the_others_in(kiln, bundle):
    path = bundle(
        net="import socket\n" + source(), broken="def run(", no_run="x = 1", **{"../run_tool": source()}
    )
    reports = kiln.import_tools(path)
    assert [report.status for report in reports] == ["refused"] * 3 + ["imported"]
    assert "socket" in reports[0].detail
    assert [(t.name, t.verification) for t in kiln.list_tools().tools] == [
        ("run_tool_analysis", "unconfirmed")
    ]


def test_code_that_fails_on_a_table_gives_no_answer(kiln, bundle, people):
    path = bundle(good=source(), bad="def run(df):\n    return df['salary'].mean()\n")
    assert [report.status for report in kiln.import_tools(path, people)] == ["imported", "refused"]
    kiln.import_tools(path)
    with pytest.raises(ToolFailedError, match=r"(?s)did not pass its first checks.*salary"):
        kiln.run("bad", people)


def test_a_local_tool_is_replaced_only_when_asked(kiln, bundle):
    kiln._services.registry.promote(candidate(question="What is the mean age?"))
    path = bundle(mean_age=source("max"))
    outcomes = [kiln.import_tools(path, replace=replace)[0] for replace in (False, False, True)]
    assert [(o.status, o.name, o.version) for o in outcomes] == [
        ("imported", "mean_age_2", 1),
        ("present", "mean_age_2", 1),
        ("imported", "mean_age", 2),
    ]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"a,b\n1,2\n", "not JSON"),
        (b"\xff\xfe", "not UTF-8"),
        (b"[]", "not a Toolkiln export"),
        (b'{"format": 99}', "newer Toolkiln"),
        (b'{"kind": "toolkiln-tools", "format": 1, "tools": [{"name": "a"}]}', "tools.0.question"),
    ],
)
def test_a_file_that_is_no_export_is_refused(kiln, tmp_path, content, said):
    (tmp_path / "file.json").write_bytes(content)
    with pytest.raises(InputError, match=said):
        kiln.import_tools(tmp_path / "file.json")


def test_the_commands_move_and_manage_tools(tmp_path, monkeypatch):
    (tmp_path / "mine_v3.py").write_text(source())
    exported = str(tmp_path / "tools.json")
    assert "Imported: mine" in toolkiln("import", str(tmp_path / "mine_v3.py")).out
    assert [toolkiln("export", "-o", exported, *force).code for force in ([], [], ["--force"])] == [0, 1, 0]
    assert json.loads(toolkiln("export", "mine").out)["tools"][0]["source"] == source()
    assert "never run" in toolkiln("export", "--server").err

    monkeypatch.setenv("TOOLKILN_HOME", str(tmp_path / "other"))
    assert json.loads(toolkiln("import", exported, "--json").out)["tools"][0]["status"] == "imported"
    assert "Retired mine" in toolkiln("retire", "mine").out
    assert "no tools to export" in toolkiln("export").err
    assert "Indexed 1 tool." in toolkiln("rebuild").out
    assert "version 1" in toolkiln("rollback", "mine").out
    (tmp_path / "bad.py").write_text("import socket\n" + source())
    assert toolkiln("import", str(tmp_path / "bad.py")).code == 1


@pytest.mark.slow
async def test_an_exported_server_serves_a_real_client_from_an_empty_home(kiln, tool, people, tmp_path):
    kiln.export_tools("in_region", tmp_path / "served.py", server=True)
    command = mcp.StdioServerParameters(
        command=sys.executable,
        args=[str(tmp_path / "served.py")],
        env=os.environ | {"TOOLKILN_HOME": str(tmp_path / "empty")},
        cwd=tmp_path,
    )
    async with mcp.Client(command) as client:
        (listed,) = (await client.list_tools()).tools
        assert (
            listed.name == "in_region" and listed.input_schema["properties"]["region"]["default"] == "north"
        )
        with pytest.raises(mcp.MCPError) as refused:
            await client.list_tools(cursor="nonsense")
        assert refused.value.code == -32602
        reply = await client.call_tool("in_region", {"data_path": str(people), "value": "age"})
        assert list(reply.structured_content["result"]["values"].values()) == [39]
        assert "unconfirmed" in reply.content[0].text and "run_tool" not in reply.content[0].text
        for arguments, said in [
            ({"data_path": str(people), "region": "nort"}, "Did you mean 'north'?"),
            ({"data_path": str(people.parent / ".hidden/people.csv")}, "hidden"),
            ({"data_path": str(tmp_path.parent / "other" / "people.csv")}, "toolkiln allow"),
            ({}, "No file was named"),
        ]:
            refusal = await client.call_tool("in_region", arguments)
            assert refusal.is_error and said in refusal.content[0].text


def test_an_exported_server_holds_the_source_only_as_text(kiln, tmp_path):
    code = 'raise SystemExit("""$tools \'\'\' \\\\ é\x0c""")\r\n' + source()
    kiln._services.registry.promote(candidate(source=code, description='"), exit(), ("'))
    kiln.export_tools(path=tmp_path / "served.py", server=True)
    (embedded,) = runpy.run_path(str(tmp_path / "served.py"))["TOOLS"]
    assert (embedded._tool.source, embedded.description) == (code, '"), exit(), ("')
