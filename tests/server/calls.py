"""Calls and servers that the server's tests share."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

from mcp import StdioServerParameters
from mcp.client import advertise

from tests.jobs.workers import wait_until
from toolkiln.tools.baseline import Baseline
from toolkiln.tools.tool import Candidate, Check, Evidence, Parameter

MEAN = "def run(df, column: str = 'age'):\n    return df[column].mean()\n"
MEAN_AGE = 514 / 12
CHART = "from toolkiln import kit\n\ndef run(df):\n    return kit.bar_chart(df, 'region', 'charges')\n"
APPS = [advertise("io.modelcontextprotocol/ui", {"mimeTypes": ["text/html;profile=mcp-app"]})]
SERVE = ["-m", "toolkiln", "serve"]


async def answer(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return result.structured_content


async def refusal(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    text = result.content[0].text
    assert result.is_error, text
    assert "Traceback" not in text
    assert "A fault in Toolkiln" not in text
    return text


def the_value(reply):
    (value,) = reply["result"]["values"].values()
    return value


def promote(kiln, name="mean_of", source=MEAN, checked_on=""):
    """Straight into the registry, for tests that are not about generation."""
    column = Parameter(name="column", type="string", default="age", role="column", needs="number")
    return kiln._services.registry.promote(
        Candidate(
            name=name,
            named_by_user=True,
            description=f"Gives {name.replace('_', ' ')}.",
            source=f"# {name}\n{source}",
            question=f"What is {name}?",
            parameters=[column] if "column" in source else [],
            evidence=Evidence(data_path=str(checked_on), detail="Both gave 98765."),
            checks=[Check(name="trial run", passed=True, detail="It gave 98765.")],
            baseline=Baseline(),
        )
    )


def stdio(**variables):
    return StdioServerParameters(command=sys.executable, args=SERVE, env=os.environ | variables)


@contextmanager
def http_process(root, log, **variables):
    """A real server on a free loopback port. Gives the process and its address."""
    command = [sys.executable, *SERVE, "--transport", "http", "--port", "0", "--data-root", str(root)]

    with log.open("w") as errors:
        process = subprocess.Popen(
            command, env=os.environ | variables, stderr=errors, stdin=subprocess.DEVNULL
        )
    try:
        wait_until(lambda: "/mcp" in log.read_text() or process.poll() is not None)
        address = re.search(r"http://127\.0\.0\.1:\d+/mcp", log.read_text())
        assert address, log.read_text()
        yield process, address[0]
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()
