"""What a catalogue of 10,000 tools costs, against one of 10."""

import itertools
import json
import random
import statistics
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.timing import parser_for, scratch, seconds, server_environment
from toolkiln import Kiln
from toolkiln.registry import Registry
from toolkiln.registry.files import Format
from toolkiln.registry.history import QuestionRecord, hash_of
from toolkiln.sandbox.host.sandbox import HostSandbox
from toolkiln.settings import load_settings
from toolkiln.tools.tool import Candidate, Check, Evidence, Parameter

STATISTICS = ["mean", "median", "sum", "max", "min", "std"]
NOUNS = ["charges", "age", "price", "income", "weight", "sales", "score", "rainfall", "delay", "margin"]
GROUPS = ["region", "month", "product", "team", "country", "channel", "cohort"]
# Every tool matches "group", the worst case for ranking.
QUERIES = [
    "group",
    "mean charges by region",
    "what is the median price for each product group?",
    "rain",
    "zebra",
]
HANDSHAKE = [
    {
        "id": 1,
        "method": "initialize",
        "params": {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "b", "version": "1"},
        },
    },
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
]


def made_up(number: int) -> Candidate:
    chance = random.Random(number)
    statistic, noun, group = chance.choice(STATISTICS), chance.choice(NOUNS), chance.choice(GROUPS)
    question = f"What is the {statistic} of {noun} for each {group} group in survey {number}?"
    return Candidate(
        name=f"{statistic}_{noun}_by_{group}_{number}",
        description=f"The {statistic} of {noun} for each {group}.",
        question=question,
        question_keys=[question],
        source=(
            f'"""Survey {number}."""\n\n\ndef run(df, value: str = "{noun}", group: str = "{group}"):\n'
            f"    return df.groupby(group)[value].{statistic}()\n"
        ),
        parameters=[
            Parameter(name="value", type="string", default=noun, role="column", needs="number"),
            Parameter(name="group", type="string", default=group, role="column"),
        ],
        evidence=Evidence(data_path="/data/survey.csv", arguments={"value": noun, "group": group}),
        checks=[Check(name=f"check {n}", passed=True, detail="As expected.") for n in range(8)],
    )


def fill(home: Path, size: int) -> float:
    """Writes the files directly, as promoting them one by one takes minutes. Gives the rebuild's seconds."""
    settings = load_settings(home)
    with closing(Registry(settings)) as registry:
        history = registry.history(registry.promote(made_up(0)).name)
        for candidate in map(made_up, range(1, size)):
            version = history.serving
            history.name, version.answers = candidate.name, [QuestionRecord.of(candidate)]
            version.source, version.source_hash = candidate.source, hash_of(candidate.source)
            (settings.active_dir / history.file_name(1)).write_bytes(candidate.source.encode())
            (settings.active_dir / f"{history.name}.json").write_bytes(Format().dump(history))
        return seconds(registry.rebuild_index)[0]


def medians(rounds: int, small: Callable[[], object], large: Callable[[], object]) -> list[float]:
    """Milliseconds. The two take turns to go first, so that a busy moment falls on each alike."""
    taken = {small: [], large: []}
    for turn in range(rounds + 1):
        for work in (small, large) if turn % 2 else (large, small):
            taken[work] += seconds(work)
    return [1000 * statistics.median(times[1:]) for times in taken.values()]  # The first only warms up.


def start_server(home: Path, servers: ExitStack) -> None:
    """From launch until `tools/list` has been answered."""
    server = subprocess.Popen(
        [sys.executable, "-m", "toolkiln", "serve"],
        env=server_environment(home),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    servers.enter_context(server)
    for message in HANDSHAKE:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
        while "id" in message and (reply := json.loads(server.stdout.readline())).get("id") != message["id"]:
            pass
    server.kill()
    if not reply["result"]["tools"]:
        raise RuntimeError("The server listed no tools.")


def report(title: str, times: list[float], target: str = "") -> None:
    small, large = times
    print(f"{title:<34}{small:9.2f} ms{large:10.2f} ms{large / small:7.2f}x  {target}")


def main() -> None:
    size, starts, runs = (1000, 1, 20) if parser_for(__doc__).parse_args().quick else (10_000, 6, 200)
    with ExitStack() as stack:
        folder = stack.enter_context(scratch())
        homes = [folder / "small", folder / "large"]
        rebuilds = [fill(homes[0], 10), fill(homes[1], size)]
        table = folder / "survey.csv"
        table.write_text("amount,place\n" + "".join(f"{n},p{n % 4}\n" for n in range(1000)))
        print(f"{'':<34}{'10 tools':>12}{f'{size:,} tools':>13}")

        launches = [lambda home=home: start_server(home, stack) for home in homes]
        report("start-up, to the tool list", medians(starts, *launches), "target: at most 1.2x")

        sandbox = stack.enter_context(closing(HostSandbox(load_settings(folder / "sandbox"))))
        kilns = [stack.enter_context(Kiln(home, sandbox=sandbox)) for home in homes]
        registries = [stack.enter_context(closing(Registry(kiln.settings))) for kiln in kilns]
        name, arguments = made_up(7).name, {"value": "amount", "group": "place"}
        calls = [lambda kiln=kiln: kiln.run(name, table, arguments) for kiln in kilns]
        report("run_tool", medians(runs, *calls), "target: at most 1.2x")
        report("  of which finding the tool", medians(runs, *(lambda r=r: r.get(name) for r in registries)))

        searches = [medians(runs // 10, *(lambda k=k, q=q: k.list_tools(q) for k in kilns)) for q in QUERIES]
        report(
            "search, slowest of 5 queries",
            [max(t) for t in zip(*searches, strict=True)],
            "target: under 50 ms",
        )
        numbers = itertools.count(size)
        promotions = [lambda r=r: r.promote(made_up(next(numbers))) for r in registries]
        report("promotion", medians(runs // 10, *promotions))
        report("rebuilding the index", [1000 * taken for taken in rebuilds])


if __name__ == "__main__":
    main()
