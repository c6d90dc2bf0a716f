"""What the benchmarks share: options, stopwatches, a scratch home, and verdicts on ratios."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    return parser


def seconds(work: Callable[[], object], times: int = 1) -> list[float]:
    """Wall time of each of `times` runs, back to back."""
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        taken.append(time.perf_counter() - start)
    return taken


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="toolkiln-benchmark-") as folder:
        yield Path(folder).resolve()


def server_environment(home: Path, **settings: object) -> dict[str, str]:
    """For a server with a home of its own and no model. `sandbox__mode="docker"` sets that key."""
    chosen = {"llm__base_url": "http://127.0.0.1:0", **settings}
    variables = {f"TOOLKILN_{key.upper()}": str(value) for key, value in chosen.items()}
    return {**os.environ, **variables, "TOOLKILN_HOME": str(home)}


def verdict(label: str, ratio: float, *, at_least: float | None = None, at_most: float | None = None) -> bool:
    """Prints the ratio beside its target, and says whether it was met."""
    met = (at_least is None or ratio >= at_least) and (at_most is None or ratio <= at_most)
    target = f"at least {at_least:g}" if at_most is None else f"at most {at_most:g}"
    print(f"{label}: {ratio:.2f} times (target: {target}; {'met' if met else 'MISSED'})")
    return met
