import json
import os
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from tests.clients.desk import CLIENTS, MEAN_AGE, MEAN_BMI, NODE, QUESTION, desk
from tests.server.calls import answer, http_process, the_value

pytestmark = pytest.mark.clients

HERE = Path(__file__).parent
CHECKOUT = HERE.parents[1]
SLOW_MODEL_SECONDS = 90
GENERAL_SCENARIOS = (
    "server-initialize",
    "ping",
    "logging-set-level",
    "tools-list",
    "resources-list",
    "prompts-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
)


def codeagent_flow(folder):
    with desk(folder, SLOW_MODEL_SECONDS) as at:
        at.install("codeagent")
        return json.loads(
            at.run(sys.executable, HERE / "codeagent_flow.py", CLIENTS, QUESTION, at.table).stdout
        )


def desktop_flow(folder):
    with desk(folder, SLOW_MODEL_SECONDS) as at:
        config = at.install("claude-desktop")
        return json.loads(at.run(NODE, HERE / "desktop_flow.mjs", CLIENTS, config, QUESTION, at.table).stdout)


@pytest.fixture(scope="module", autouse=True)
def slow_flows(request, tmp_path_factory):
    """Both spend their time waiting for the model, so they run while the other tests do."""
    wanted = {name for item in request.session.items for name in item.name.split("_")}
    with ThreadPoolExecutor() as pool:
        yield {
            name: pool.submit(flow, tmp_path_factory.mktemp(name))
            for name, flow in [("codeagent", codeagent_flow), ("desktop", desktop_flow)]
            if name in wanted
        }


def test_the_conformance_suite_s_general_scenarios_pass(tmp_path):
    with desk(tmp_path) as at, http_process(tmp_path, tmp_path / "server.log") as (_, url):
        for scenario in GENERAL_SCENARIOS:
            report = at.node("conformance", "server", "--url", url, "--scenario", scenario).stdout
            assert " 0 failed" in report, report
            assert "Passed: 0/" not in report, report


def test_inspector_lists_strictly_generates_a_tool_and_calls_it(tmp_path):
    with desk(tmp_path) as at:
        target = ["--cli", "--config", at.install("claude-code"), "--server", "toolkiln"]

        def call(tool, *arguments):
            options = ["--method", "tools/call", "--tool-name", tool, "--tool-arg", *arguments]
            return json.loads(at.node("mcp-inspector", *target, *options).stdout)["structuredContent"]

        built = call("generate_tool", f"query={QUESTION}", f"data_path={at.table}", "wait_seconds=50")
        assert (built["status"], the_value(built)) == ("promoted", MEAN_AGE)
        name = built["tool"]["name"]
        listing = at.node("mcp-inspector", *target, "--method", "tools/list", "--strict")
        assert name in [tool["name"] for tool in json.loads(listing.stdout)["tools"]]
        # Not even a warning. The prefixed lines are about Inspector's own set-up.
        assert not [
            line for line in listing.stderr.splitlines() if line and not line.startswith("[mcp-inspector]")
        ]
        assert the_value(call(name, f"data_path={at.table}", "column=bmi")) == pytest.approx(MEAN_BMI)


@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_an_install_outside_the_checkout_runs_the_main_job_from_the_example_config(tmp_path, source):
    if source == "git" and not (CHECKOUT / ".git").exists():
        pytest.skip("The checkout is not a git repository.")
    with desk(tmp_path) as at:
        venv, user = tmp_path / "venv", {"HOME": str(Path.home())}  # pip's settings are the real user's.
        python, package = venv / "bin" / "python", f"git+{CHECKOUT.as_uri()}"
        at.run(sys.executable, "-m", "venv", "--without-pip", venv)
        if source == "wheel":
            at.run(sys.executable, "-m", "pip", "wheel", "--no-deps", CHECKOUT, **user)
            (package,) = tmp_path.glob("*.whl")
        at.run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", package, **user)
        # Dependencies are borrowed, to save minutes. The editable Toolkiln beside them does not come along.
        (site,) = venv.glob("lib/python*/site-packages")
        (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
        assert str(venv) in at.run(python, "-c", "import toolkiln; print(toolkiln.__file__)").stdout

        entry = json.loads((CHECKOUT / "mcp.json.example").read_text())["mcpServers"]["toolkiln"]
        environment = at.environment | {"PATH": f"{python.parent}{os.pathsep}{os.defpath}"}
        async with Client(StdioServerParameters(**entry, env=environment, cwd="/")) as client:
            table = str(at.table)
            built = await answer(client, "generate_tool", query=QUESTION, data_path=table, wait_seconds=120)
            assert the_value(await answer(client, built["tool"]["name"], data_path=table)) == MEAN_AGE


def test_codeagent_gets_a_slow_model_s_answer_in_later_calls_and_runs_the_tool(slow_flows):
    *waiting, answered, ran, chart = slow_flows["codeagent"].result()
    assert len(waiting) >= 3
    assert all("still running" in text for text in waiting)
    assert str(MEAN_AGE) in answered
    assert str(MEAN_BMI) in ran
    assert ".png" in chart
    assert len(chart) < 5000  # No image block, whose base64 CodeAgent would give to its model.


def test_the_typescript_sdk_used_as_claude_desktop_does_completes_the_flow(slow_flows):
    flow = slow_flows["desktop"].result()
    *waiting, built = flow["replies"]
    assert len(waiting) >= 3
    assert (built["status"], the_value(built)) == ("promoted", MEAN_AGE)
    assert built["tool"]["name"] not in flow["listed"]
    assert the_value(flow["ran"]) == pytest.approx(MEAN_BMI)
    assert flow["errors"] == []
