import json
import os
import subprocess
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

COMMAND = os.environ.get("INSTALLED_TOOLKILN")
ANOVA = 'def run(df):\n    return kit.anova(df, value="alcohol", group="cultivar", posthoc="tukey")'


pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not COMMAND, reason="needs a copy installed outside the checkout: make test-wheel"),
]


def test_an_installed_copy_runs_the_demo_over_mcp(ollama, tmp_path, monkeypatch):
    def toolkiln(*arguments):
        done = subprocess.run(
            [COMMAND, *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=240
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    monkeypatch.setenv("TOOLKILN_VALIDATION__CONFIRM", "false")
    ollama.script(ANOVA, "SELECT avg(magnesium) FROM df WHERE alcohol > 13.5")
    assert "135.07" in toolkiln("demo")
    assert json.loads(toolkiln("list", "--json"))["total"] == 3


async def test_the_example_config_starts_it_from_any_folder(people, home):
    example = (Path(__file__).parents[1] / "mcp.json.example").read_text()
    example = json.loads(example.replace("/path/to/your/tables", people.parent.as_posix()))
    environment = {"TOOLKILN_HOME": str(home), "PATH": f"{Path(COMMAND).parent}{os.pathsep}{os.defpath}"}
    async with Client(
        StdioServerParameters(**example["mcpServers"]["toolkiln"], env=environment, cwd="/")
    ) as client:
        described = await client.call_tool("describe_data", {"data_path": str(people)})
    assert described.structured_content["rows"] == 12
