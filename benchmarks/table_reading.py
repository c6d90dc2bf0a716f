"""How long the reader takes on a clean CSV, against pandas' own reader on the same file."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from toolkiln.tables.limits import MEGABYTE
from toolkiln.tables.reading import read_table
from toolkiln.tools.data import ReadOptions

TARGET = 1.5
ROWS_IN_A_BLOCK = 50_000


def measurements(random: np.random.Generator, rows: int) -> pd.DataFrame:
    return pd.DataFrame({f"x{n}": random.normal(50, 20, rows).round(4) for n in range(10)})


def counts(random: np.random.Generator, rows: int) -> pd.DataFrame:
    return pd.DataFrame({f"n{n}": random.integers(0, 10 ** (n % 5 + 1), rows) for n in range(10)})


def orders(random: np.random.Generator, rows: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "order": random.integers(1, 10**7, rows),
            "day": np.datetime64("2020-01-01") + random.integers(0, 1500, rows),
            "region": random.choice(["north", "south", "east", "west"], rows),
            "customer": [f"Customer {n}, Ltd" for n in random.integers(0, 5000, rows)],
            "quantity": random.integers(1, 20, rows),
            "price": random.uniform(1, 500, rows).round(2),
            "discount": np.where(random.random(rows) < 0.2, np.nan, random.random(rows).round(3)),
            "paid": random.random(rows) < 0.9,
        }
    )


def write_csv(block: pd.DataFrame, path: Path, megabytes: int) -> None:
    header, _, rows = block.to_csv(index=False).encode().partition(b"\n")
    path.write_bytes(header + b"\n" + rows * max(1, round(megabytes * MEGABYTE / len(rows))))


def seconds(work: Callable[[], object], clock: Callable[[], float]) -> float:
    start = clock()
    work()
    return clock() - start


def ratio(path: Path, clock: Callable[[], float], repeats: int) -> float:
    pairs = [
        (seconds(lambda: read_table(path, ReadOptions()), clock), seconds(lambda: pd.read_csv(path), clock))
        for _ in range(repeats)
    ]
    return min(ours for ours, _ in pairs) / min(theirs for _, theirs in pairs)


def check_numbers(path: Path) -> None:
    ours, theirs = read_table(path, ReadOptions()).frame, pd.read_csv(path)
    pd.testing.assert_frame_equal(ours.select_dtypes("number"), theirs.select_dtypes("number"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20 MB files, timed once")
    megabytes, repeats = (20, 1) if parser.parse_args().quick else (100, 4)
    print(f"read_table / pandas.read_csv on a clean {megabytes} MB file (target: at most {TARGET} at 100 MB)")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "clean.csv"
        for make in (orders, measurements, counts):
            write_csv(make(np.random.default_rng(0), ROWS_IN_A_BLOCK), path, megabytes)
            check_numbers(path)
            with pd.option_context("mode.max_threads", 1):  # As in the sandbox.
                one_thread = ratio(path, time.process_time, repeats)
            every_core = ratio(path, time.perf_counter, repeats)
            print(
                f"{make.__name__:<13} one thread, processor time: {one_thread:.2f}   "
                f"every core, elapsed time: {every_core:.2f}"
            )


if __name__ == "__main__":
    main()
