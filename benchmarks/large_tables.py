"""A groupby on a large CSV, beside DuckDB alone on the same file, with the default settings."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median

import duckdb
import numpy as np
import pandas as pd
import psutil

from benchmarks.timing import parser_for, scratch, seconds, verdict
from toolkiln import Kiln
from toolkiln.settings import load_settings

MEGABYTE = 1024**2
QUERY = "SELECT region, avg(price) AS price FROM df GROUP BY region ORDER BY region"
CODE = {"pandas": "df.groupby('region')['price'].mean()", "SQL": QUERY}
# A sort of every row, which cannot be done in the memory allowed.
SPILLING = (
    'SELECT sum(n) FROM (SELECT row_number() OVER (ORDER BY price, "order") AS n FROM df) WHERE n <= 100'
)
LINEAR = 1.3  # Time a megabyte at the larger size over that at the smaller, allowing for noise.


def orders(rows: int = 200_000) -> pd.DataFrame:
    random = np.random.default_rng(0)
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
    with path.open("wb") as file:
        file.write(header + b"\n")
        for _ in range(max(1, round(megabytes * MEGABYTE / len(rows)))):
            file.write(rows)


@contextmanager
def peak_memory() -> Iterator[list[float]]:
    """Holds the most megabytes that any worker had resident, its libraries and mapped table included."""
    peak, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            for worker in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    peak[0] = max(peak[0], worker.memory_info().rss / MEGABYTE)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def measure(path: Path, code: str, expected: pd.Series, spill: bool = False) -> tuple[float, float]:
    """The seconds of the first call, in a home of its own, and of later ones."""
    with scratch() as home, Kiln(settings=load_settings(home)) as kiln:

        def run() -> None:
            rows = kiln.run_code(code, path).result.tables[0].rows
            np.testing.assert_allclose([row[1] for row in rows], expected)

        kiln.run_code("SELECT 1" if code == QUERY else "1")  # Start-up is no part of either call.
        time.sleep(1)
        with peak_memory() as first_peak:
            (first,) = seconds(run)
        with peak_memory() as later_peak:
            later = median(seconds(run, 3))
        print(f"  first {first:.2f} s, {first_peak[0]:.0f} MB; later {later:.2f} s, {later_peak[0]:.0f} MB")
        if spill:
            with peak_memory() as peak:
                (taken,) = seconds(
                    lambda: np.testing.assert_equal(
                        [*kiln.run_code(SPILLING, path).result.values.values()], [5050]
                    )
                )
            print(f"  a sort of every row: {taken:.0f} s, {peak[0]:.0f} MB")
    return first, later


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--huge", action="store_true", help="also 10 GB in SQL; needs 35 GB of disk")
    options = parser.parse_args()
    megabytes, block = 100 if options.quick else 1024, orders()
    expected, met = block.groupby("region")["price"].mean(), []
    with scratch() as folder:
        write_csv(block, path := folder / "orders.csv", megabytes)
        alone = partial(duckdb.execute, QUERY.replace("df", "read_csv(?)"), [str(path)])
        duck = median(seconds(lambda: alone().fetchall(), 3))
        print(f"{megabytes} MB. DuckDB alone: {duck:.2f} s")
        for language, code in CODE.items():
            first, later = measure(path, code, expected)
            met.append(verdict(f"{language}, first call", first / duck, at_most=3))
            met.append(verdict(f"{language}, later calls", later / duck, at_most=0.5))
        if options.huge:
            write_csv(block, path, 10 * megabytes)
            print(f"{10 * megabytes} MB")
            for name, huge, small in zip(
                ("first", "later"), measure(path, QUERY, expected, True), (first, later), strict=True
            ):
                met.append(
                    verdict(
                        f"SQL, {name}: time a megabyte against the smaller file's",
                        huge / small / 10,
                        at_most=LINEAR,
                    )
                )
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
