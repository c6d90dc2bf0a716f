import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.clients.desk import CLIENTS, MEAN_AGE, MEAN_BMI, NODE, QUESTION, desk
from tests.clients.relay import with_token
from tests.server.calls import http_process, the_value

pytestmark = pytest.mark.clients

HERE = Path(__file__).parent
CHECKOUT = HERE.parents[1]
SLOW_MODEL_SECONDS = 90
TOKEN = "for-the-conformance-suite"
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
    with (
        desk(tmp_path) as at,
        http_process(tmp_path, tmp_path / "server.log", TOOLKILN_SERVER__TOKEN=TOKEN) as (_, address),
        with_token(address, TOKEN) as url,
    ):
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
