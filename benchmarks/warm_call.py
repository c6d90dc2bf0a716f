"""Warm `run_tool` over stdio on 1,000 rows, against other ways to get the same answer.

Run it under .ci/docker-engine.sh to add Toolkiln's `docker` mode and AutoGen's Docker executor.
"""

import asyncio
import io
import math
import os
import random
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import AsyncExitStack, chdir, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from mcp import Client, StdioServerParameters

from benchmarks import autogen_executors
from benchmarks.environments import python_with
from benchmarks.timing import parser_for, scratch, seconds, server_environment, verdict
from toolkiln.settings import load_settings
from toolkiln.settings.sections import SandboxSettings

OURS, SPACED, IN_DOCKER = "run_tool", "run_tool, 0.1 s apart", "run_tool, docker mode"
FRESH, IN_PROCESS = "fresh Python", "in-process"


@dataclass(frozen=True)
class Analysis:
    name: str
    query: str
    tool: str
    script: str  # The least that gives the same answer from the same file. It prints one number to compare.
    target: float


ANALYSES = [
    Analysis(
        "groupby",
        "What is the mean of charges by region?",
        "def run(df):\n    return df.groupby('region')['charges'].mean()\n",
        "import pandas as pd\ndf = pd.read_csv('table.csv')\n"
        "print(df.groupby('region')['charges'].mean()['east'])\n",
        target=15,
    ),
    Analysis(
        "anova",
        "Run an ANOVA of charges across region.",
        "from toolkiln import kit\n\ndef run(df):\n    return kit.anova(df, 'charges', 'region')\n",
        "import pandas as pd\nfrom scipy import stats\ndf = pd.read_csv('table.csv')\n"
        "print(stats.f_oneway(*(part for _, part in df.groupby('region')['charges'])).pvalue)\n",
        target=40,
    ),
]


def write_table(path: Path) -> None:
    draw = random.Random(0)
    rows = (
        f"{draw.randint(18, 64)},{draw.choice(['female', 'male'])},{draw.gauss(28, 5):.2f},"
        f"{draw.choice(['north', 'south', 'east', 'west'])},{draw.uniform(1000, 40000):.2f}\n"
        for _ in range(1000)
    )
    path.write_text("age,sex,bmi,region,charges\n" + "".join(rows))


async def call(client: Client, tool: str, **arguments: object) -> dict:
    reply = await client.call_tool(tool, arguments)
    if reply.is_error:
        raise RuntimeError(reply.content[0].text)
    return reply.structured_content


async def promote(client: Client, name: str, query: str, code: str, table: Path) -> None:
    reply = await call(client, "generate_tool", query=query, data_path=str(table), name=name, code=code)
    while reply["status"] == "running":
        reply = await call(client, "get_job", job_id=reply["job_id"])


async def run_tool(
    client: Client, analysis: Analysis, table: Path, times: int, pause: float = 0
) -> tuple[list[float], float]:
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        result = (await call(client, "run_tool", name=analysis.name, data_path=str(table)))["result"]
        taken.append(time.perf_counter() - start)
        await asyncio.sleep(pause)
    return taken, result["values"].get("p_value") or dict(result["tables"][0]["rows"])["east"]


def fresh(script: str, times: int) -> tuple[list[float], str]:
    printed = []
    return seconds(
        lambda: printed.append(subprocess.check_output([sys.executable, "-c", script])), times
    ), printed[-1].decode()


def in_process(script: str, times: int) -> tuple[list[float], str]:
    with redirect_stdout(io.StringIO()) as printed:
        taken = seconds(lambda: exec(script, {}), times + 1)
    return taken[1:], printed.getvalue().split()[-1]


def autogen_image(base: str) -> str:
    """The sandbox's own image, with the `python` command and the root user that AutoGen expects."""
    from toolkiln.sandbox.host.containers.image import connect, ensure_image

    api, tag = connect(), "toolkiln-benchmark-autogen"
    image = ensure_image(api, SandboxSettings(docker_base_image=base), progress=None)
    recipe = f'FROM {image}\nUSER root\nRUN ln -sf "$(command -v python3)" /usr/local/bin/python\n'
    for event in api.build(
        fileobj=io.BytesIO(recipe.encode()), tag=tag, network_mode="none", rm=True, decode=True
    ):
        if "error" in event:
            raise RuntimeError(event["error"])
    return tag


def report(analysis: Analysis, taken: dict[str, list[float]]) -> bool:
    medians = {name: median(times) for name, times in taken.items()}
    print(f"\n{analysis.name}: median of n calls, and its ratio to run_tool's")
    for name, middle in medians.items():
        print(f"  {name:<24}{middle * 1000:9.1f} ms {middle / medians[OURS]:8.2f}   n={len(taken[name])}")
    print(
        f"run_tool takes {medians[OURS] / medians[IN_PROCESS]:.1f} times the in-process time (aim: toward 2)"
    )
    return verdict("Faster than a fresh Python", medians[FRESH] / medians[OURS], at_least=analysis.target)


async def measure(folder: Path, quick: bool, with_autogen: bool) -> bool:
    rounds, calls, starts = (1, 20, 1) if quick else (3, 100, 2)
    table = folder / "table.csv"
    write_table(table)
    base = os.environ.get("DOCKER_TEST_BASE_IMAGE")
    servers = {OURS: {}} | (
        {IN_DOCKER: {"sandbox__mode": "docker", "sandbox__docker_base_image": base}} if base else {}
    )
    executors: dict[str, str | None] = {}
    if with_autogen:
        environment = load_settings(folder).cache_dir / "benchmark-autogen"
        python = python_with(autogen_executors.REQUIREMENTS, environment)
        executors = {"AutoGen, local": None} | ({"AutoGen, Docker": autogen_image(base)} if base else {})
    if not base:
        print("No Docker engine was given, so nothing is measured in Docker.")
    met = True
    async with AsyncExitStack() as stack:
        clients = {}
        for name, settings in servers.items():
            environment = server_environment(folder / "home", **settings)
            command = StdioServerParameters(
                command=sys.executable, args=["-m", "toolkiln", "serve", "-q"], env=environment
            )
            clients[name] = await stack.enter_async_context(Client(command))
        for analysis in ANALYSES:
            await promote(clients[OURS], analysis.name, analysis.query, analysis.tool, table)
        # Both first: a server that has loaded every library is the slower one to fork.
        for client in clients.values():
            for analysis in ANALYSES:
                await run_tool(client, analysis, table, 5)
        for analysis in ANALYSES:
            taken = defaultdict(list)
            for _ in range(rounds):  # In turns, so that a slow spell of the machine falls on all alike.
                found = {
                    name: await run_tool(client, analysis, table, calls) for name, client in clients.items()
                }
                found[SPACED] = await run_tool(clients[OURS], analysis, table, calls // 10, pause=0.1)
                found[IN_PROCESS] = in_process(analysis.script, calls)
                found[FRESH] = fresh(analysis.script, starts)
                for name, image in executors.items():
                    found[name] = autogen_executors.measure(python, analysis.script, folder, starts, image)
                for name, (times, answer) in found.items():
                    if not math.isclose(float(answer), float(found[FRESH][1]), rel_tol=1e-9):
                        raise RuntimeError(f"{name} answered {answer}, not {found[FRESH][1]}")
                    taken[name] += times
            met &= report(analysis, taken)
    return met


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--no-autogen", action="store_true", help="do not install or measure AutoGen")
    options = parser.parse_args()
    with scratch() as folder, chdir(folder):
        return 0 if asyncio.run(measure(folder, options.quick, not options.no_autogen)) else 1


if __name__ == "__main__":
    sys.exit(main())
