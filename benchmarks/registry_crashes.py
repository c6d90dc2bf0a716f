"""Kills promoters at random moments, and lets several promote at once, then audits what they left."""

import json
import multiprocessing
import os
import random
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from benchmarks.timing import parser_for, scratch
from toolkiln.errors import ToolkilnError
from toolkiln.registry import Registry
from toolkiln.sandbox.protocol import Sandbox
from toolkiln.settings import Settings, load_settings
from toolkiln.tools.tool import Candidate

SHARED_NAMES = 5  # Few, so that promoters contend for the same tool's next version.
Acknowledged = dict[tuple[str, int], int]  # (name, version): the number that its code returns.


@dataclass
class Audit:
    acknowledged: Acknowledged = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    killed_during: Counter[str] = field(default_factory=Counter)


def source_of(number: int) -> str:
    return f"def run(df):\n    return len(df) + {number}\n"


def _promote(home: Path, first: int, total: int | None, pipe: Connection) -> None:
    with closing(Registry(load_settings(home))) as registry:
        registry.revision()
        pipe.send("ready")
        pipe.recv()
        for number in count(first) if total is None else range(first, first + total):
            shared = number % 2 == 0
            candidate = Candidate(
                name=f"shared_{number % SHARED_NAMES}" if shared else f"own_{number % 50}",
                named_by_user=shared,
                description=f"Rows plus {number}.",
                question=f"Rows plus {number}?",
                source=source_of(number),
            )
            tool = registry.promote(candidate)
            pipe.send((tool.name, tool.version, number))


@contextmanager
def _promoter(home: Path, first: int, total: int | None) -> Iterator[tuple[BaseProcess, Connection]]:
    context = multiprocessing.get_context("forkserver" if hasattr(os, "fork") else "spawn")
    context.set_forkserver_preload(["toolkiln.registry", "filelock", "importlib.metadata"])
    ours, theirs = context.Pipe()
    process = context.Process(target=_promote, args=(home, first, total, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()
        yield process, ours
    finally:
        process.kill()
        process.join()
        ours.close()


def _collect(pipe: Connection, audit: Audit, most: int | None = None) -> None:
    with suppress(EOFError, ConnectionError):
        for _ in count() if most is None else range(most):
            name, version, number = pipe.recv()
            if audit.acknowledged.setdefault((name, version), number) != number:
                audit.problems.append(f"{name} version {version} was given out twice")


def kill_promoters(home: Path, kills: int, seed: int = 0) -> Audit:
    audit, chance, settings = Audit(), random.Random(seed), load_settings(home)
    for turn in range(kills):
        with _promoter(home, turn * 10_000, None) as (process, pipe):
            pipe.send("go")
            _collect(pipe, audit, most=1)  # The first also pays for opening the home.
            started = time.perf_counter()
            _collect(pipe, audit, most=1)
            time.sleep(chance.random() * (time.perf_counter() - started))
            process.kill()
            process.join()
            _collect(pipe, audit)
        audit.killed_during[_stage_reached(settings)] += 1
        json.loads(settings.registry_listing.read_bytes())  # Whole even before any recovery.
    _inspect(settings, audit)
    return audit


def promote_together(home: Path, promoters: int, each: int) -> Audit:
    audit = Audit()
    with ExitStack() as stack:
        pipes = [stack.enter_context(_promoter(home, n * 10_000, each))[1] for n in range(promoters)]
        for pipe in pipes:
            pipe.send("go")
        for pipe in pipes:
            _collect(pipe, audit)
    if len(audit.acknowledged) != promoters * each:
        audit.problems.append(f"{len(audit.acknowledged)} of {promoters * each} promotions were acknowledged")
    _inspect(load_settings(home), audit)
    return audit


def _stage_reached(settings: Settings) -> str:
    if not (settings.active_dir / ".pending").exists():
        return "outside the writes"
    next_listing = settings.home / f".{settings.registry_listing.name}.partial"
    return "the listing or the commit" if next_listing.exists() else "the tool's files or the index"


def _inspect(settings: Settings, audit: Audit) -> None:
    with closing(Registry(settings)) as registry:

        def stored() -> dict[tuple[str, int], str]:
            tools = registry.search(None, 10**6)[0]
            numbers = [(tool.name, known.version) for tool in tools for known in registry.versions(tool.name)]
            return {key: registry.get(*key).source for key in numbers}  # `get` compares each with its file.

        try:
            found = stored()
            listed = {
                (t["name"], t["version"]) for t in json.loads(settings.registry_listing.read_bytes())["tools"]
            }
            if listed != {(tool.name, tool.version) for tool in registry.search(None, 10**6)[0]}:
                audit.problems.append("the listing differs from the index")
            audit.problems += [f"{path.name} was left behind" for path in settings.active_dir.glob(".*")]
            audit.problems += registry.rebuild_index().problems
            if stored() != found:
                audit.problems.append("the files differ from the index")
        except ToolkilnError as error:
            audit.problems.append(str(error))
            return
    audit.problems += [
        f"{key} is lost" for key, number in audit.acknowledged.items() if found.get(key) != source_of(number)
    ]


def run_all(home: Path, audit: Audit, sandbox: Sandbox | None = None) -> None:
    from toolkiln import Kiln

    table = home / "three_rows.csv"
    table.write_text("a,b\n1,2\n3,4\n5,6\n")
    with Kiln(home, sandbox=sandbox) as kiln:
        for (name, version), number in audit.acknowledged.items():
            if list(kiln.run(name, table, version=version).result.values.values()) != [3 + number]:
                audit.problems.append(f"{name} version {version} gives a wrong answer")


def main() -> None:
    kills, each = (20, 5) if parser_for(__doc__).parse_args().quick else (200, 25)
    trials = {
        f"SIGKILL at {kills} random points": lambda home: kill_promoters(home, kills),
        f"8 processes promoting {each} tools each": lambda home: promote_together(home, 8, each),
    }
    failed = False
    for title, trial in trials.items():
        with scratch() as home:
            audit = trial(home)
            run_all(home, audit)
        print(
            f"{title}: {len(audit.acknowledged)} acknowledged and run; "
            f"{len(audit.problems)} faults (target: 0)"
        )
        for stage, times in audit.killed_during.most_common():
            print(f"  killed {times} times: {stage}")
        for problem in audit.problems[:20]:
            print(f"  {problem}")
        failed |= bool(audit.problems)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
