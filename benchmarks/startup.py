"""From process start to the first `tools/list`, against an empty FastMCP server."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

from toolkiln.registry import Registry
from toolkiln.settings import load_settings
from toolkiln.tools.tool import Candidate, Parameter

TARGET = 1.3
EMPTY = [sys.executable, "-c", "from fastmcp import FastMCP; FastMCP('empty').run(show_banner=False)"]
TOOLKILN = [sys.executable, "-m", "toolkiln", "serve"]
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


def seconds_to_first_list(command, home):
    """Speaks the protocol by hand, so that no client library's time is counted on either side."""
    started = time.perf_counter()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | {"TOOLKILN_HOME": home}, text=True, **pipes) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        send(id=1, method="initialize", params=HELLO)
        server.stdout.readline()
        send(method="notifications/initialized")
        send(id=2, method="tools/list")
        tools = json.loads(server.stdout.readline())["result"]["tools"]
        return time.perf_counter() - started, len(tools)


def fill(home):
    """As many tools as the protocol's list will show."""
    settings = load_settings(home)
    registry = Registry(settings)
    for number in range(settings.server.max_listed_tools):
        registry.promote(
            Candidate(
                name=f"quantile_{number}",
                description=f"Percentile {number} of a column.",
                question=f"What is percentile {number} of age?",
                source=f"def run(df, column: str = 'age'):\n    return df[column].quantile({number / 100})\n",
                parameters=[Parameter(name="column", type="string", default="age", role="column")],
            )
        )
    registry.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    rounds = 3 if parser.parse_args().quick else 15
    with tempfile.TemporaryDirectory() as home:
        fill(home)
        # In pairs, so that a change in the machine's load hits both. The first pair only warms the caches.
        pairs = [
            [seconds_to_first_list(command, home) for command in (EMPTY, TOOLKILN)] for _ in range(rounds + 1)
        ][1:]
    for name, runs in zip(("empty FastMCP", "toolkiln serve"), zip(*pairs, strict=True), strict=True):
        median = statistics.median(seconds for seconds, _ in runs)
        print(f"{name:15} {median * 1000:6.0f} ms  {runs[0][1]} tools")
    ratios = sorted(ours / empty for (empty, _), (ours, _) in pairs)
    spread = f"{rounds} pairs, from {ratios[0]:.2f} to {ratios[-1]:.2f}"
    print(f"ratio           {statistics.median(ratios):6.2f}     target: at most {TARGET} ({spread})")


if __name__ == "__main__":
    main()
