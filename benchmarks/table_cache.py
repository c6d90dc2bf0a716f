"""What the table cache saves on a large CSV, and how time and memory grow from 100 MB to 1 GB."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import psutil

from benchmarks.table_reading import ROWS_IN_A_BLOCK, orders, write_csv
from benchmarks.timing import parser_for, scratch, seconds, verdict
from toolkiln.sandbox.host.sandbox import HostSandbox
from toolkiln.sandbox.protocol import Call
from toolkiln.settings import load_settings
from toolkiln.tools.data import DataSource

TOOL = "def run(df):\n    return df.groupby('region')['price'].mean()"
MEMORY_LIMIT_MB = 8192
LINEAR = 1.15  # Cost per megabyte at the larger size over that at the smaller, allowing for noise.


@dataclass(frozen=True)
class Figures:
    first: float
    first_mb: float
    later: float
    later_mb: float


@contextmanager
def peak_memory() -> Iterator[list[float]]:
    """Holds the most megabytes that any worker held, mapped table included, above an idle one's."""
    (server,) = psutil.Process().children()
    peak, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.01):
            for worker in server.children():
                with suppress(psutil.Error):
                    held = worker.memory_info().rss - idle
                    peak[0] = max(peak[0], held / 2**20)

    time.sleep(1)  # Until only spares are left, and they are ready.
    idle = max(worker.memory_info().rss for worker in server.children())
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def measure(path: Path, expected: pd.Series) -> Figures:
    settings = load_settings(path.with_suffix(""), {"sandbox.memory_limit_mb": MEMORY_LIMIT_MB})
    with closing(HostSandbox(settings)) as sandbox:

        def run() -> None:
            outcome = sandbox.run(Call(TOOL, data=DataSource(path=path)))
            if outcome.fault:
                raise RuntimeError(outcome.fault)
            np.testing.assert_allclose([row[1] for row in outcome.result.tables[0].rows], expected)

        sandbox.describe()  # Start-up is no part of either call.
        with peak_memory() as first_mb:
            (first,) = seconds(run)
        later = median(seconds(run, 5))
        with peak_memory() as later_mb:
            seconds(run, 3)
    return Figures(first, first_mb[0], later, later_mb[0])


def main() -> int:
    sizes = (10, 30) if parser_for(__doc__).parse_args().quick else (100, 1000)
    block = orders(np.random.default_rng(0), ROWS_IN_A_BLOCK)
    expected = block.groupby("region")["price"].mean()
    found, actual = [], []
    for megabytes in sizes:
        with scratch() as folder:
            path = folder / "orders.csv"
            write_csv(block, path, megabytes)
            actual.append(path.stat().st_size)
            if not found:
                with_pandas = median(seconds(partial(pd.read_csv, path), 3))
            found.append(figures := measure(path, expected))
        print(
            f"{megabytes:>5} MB: first call {figures.first:.2f} s and {figures.first_mb:.0f} MB; "
            f"later calls {figures.later:.3f} s and {figures.later_mb:.0f} MB"
        )
    small, large = found
    met = [
        verdict(
            f"At {sizes[0]} MB, a later call is faster than the first by",
            small.first / small.later,
            at_least=8,
        ),
        verdict(
            f"...and than pandas.read_csv alone ({with_pandas:.2f} s) by",
            with_pandas / small.later,
            at_least=8,
        ),
    ]
    for field, label in [
        ("first", "time of the first call"),
        ("first_mb", "memory of the first call"),
        ("later", "time of a later call"),
        ("later_mb", "memory of a later call"),
    ]:
        growth = getattr(large, field) / getattr(small, field) / (actual[1] / actual[0])
        met.append(
            verdict(f"Per megabyte, {sizes[1]} MB against {sizes[0]} MB, {label}", growth, at_most=LINEAR)
        )
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
