"""Many small files: throughput against a fresh Python for each, scaling, memory and the scheduler's cost.

The memory part runs ten times as many files, and takes several minutes on two cores; --parts leaves it out.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.local_cluster import LocalCluster
from benchmarks.timing import parser_for, scratch, seconds, server_environment, verdict
from toolkiln import Kiln

CORES = os.cpu_count() or 1
PARTS = ("throughput", "cluster", "memory")
WORK = 'df.groupby("item")["amount"].sum()'
FRESH = f"import sys, pandas as pd; df = pd.read_csv(sys.argv[1]); print({WORK}.to_json())"
MB = 1 << 20


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float  # Of the command and all its descendants.
    host_cpu_seconds: float


def make_files(folder: Path, count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        rows = "".join(f"item{row % 5},{(number * 31 + row * 17) % 1000 / 10}\n" for row in range(50))
        (folder / f"{number:05}.csv").write_text("item,amount\n" + rows)
    return folder


def run_command(home: Path, files: Path, *words: str) -> Run:
    """The whole command, start-up and combined table included."""
    command = [
        sys.executable,
        "-m",
        "toolkiln",
        "run",
        "total",
        str(files),
        "-q",
        "--out",
        f"{files}.csv",
        *words,
    ]
    start, peak, cpu = time.perf_counter(), 0, 0.0
    with psutil.Popen(command, env=server_environment(home)) as process:
        while process.poll() is None:
            try:
                cpu = sum(process.cpu_times()[:2])
                # Not the short-lived workers, which share their pages with the fork server.
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            except psutil.Error:
                pass
            time.sleep(0.2)
    if process.returncode:
        raise SystemExit("The batch failed.")
    return Run(time.perf_counter() - start, peak / MB, cpu)


def throughput(batch: Run, files: Path, count: int) -> bool:
    def fresh(path: Path) -> None:
        subprocess.run([sys.executable, "-c", FRESH, path], check=True, capture_output=True)

    sample = sorted(files.iterdir())[: max(2 * CORES, count // 80)]
    with ThreadPoolExecutor(CORES) as pool:
        (taken,) = seconds(lambda: list(pool.map(fresh, sample)))
    print(
        f"Batch: {count / batch.seconds:.1f} files/s; the command's own CPU "
        f"{batch.host_cpu_seconds / count * 1000:.1f} ms a file"
    )
    print(f"Fresh Python on {CORES} cores: {len(sample) / taken:.2f} files/s (a sample of {len(sample)})")
    return verdict(
        "Throughput against a fresh Python", count / batch.seconds / (len(sample) / taken), at_least=15
    )


def scaling(folder: Path, home: Path, count: int) -> bool:
    files, warm_up = make_files(folder / "cluster", count), make_files(folder / "warm-up", 12)
    taken = []
    with closing(LocalCluster(folder)) as cluster, Kiln(home) as kiln:
        scheduler = psutil.Process(cluster.scheduler.pid)
        for workers in (1, 2):
            cluster.add_worker()
            kiln.run_many("total", warm_up, scheduler=cluster.address)
            before, own = sum(scheduler.cpu_times()[:2]), time.process_time()
            start = time.perf_counter()
            if kiln.run_many("total", files, scheduler=cluster.address).failed:
                raise SystemExit("The batch failed.")
            taken.append(time.perf_counter() - start)
            costs = (sum(scheduler.cpu_times()[:2]) - before) / count, (time.process_time() - own) / count
            print(
                f"{workers} worker(s): {count / taken[-1]:.1f} files/s. CPU a file: scheduler "
                f"{costs[0] * 1000:.1f} ms "
                f"(full at {1 / costs[0]:.0f} files/s), client {costs[1] * 1000:.1f} ms (full at "
                f"{1 / costs[1]:.0f})"
            )
    # A worker keeps a core busy and its fork server part of another; scheduler and client need theirs.
    if CORES < 4:
        print(
            f"Two workers against one: {taken[0] / taken[1]:.2f} times (the target of 1.6 needs 4 cores, "
            f"not {CORES})"
        )
        return True
    return verdict("Two workers against one", taken[0] / taken[1], at_least=1.6)


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    count, met = 40 if options.quick else 2000, []
    with scratch() as folder:
        home, files = folder / "home", make_files(folder / "files", count)
        with Kiln(home) as kiln:
            kiln.generate(
                "Total amount by item?",
                files / "00000.csv",
                name="total",
                code=f"def run(df):\n    return {WORK}",
            )
        if {"throughput", "memory"} & set(options.parts):
            small = run_command(home, files)
        if "throughput" in options.parts:
            met.append(throughput(small, files, count))
        if "cluster" in options.parts:
            met.append(scaling(folder, home, max(40, count // 4)))
        if "memory" in options.parts:
            large = run_command(home, make_files(folder / "many", 10 * count))
            print(
                f"Peak memory: {small.peak_mb:.0f} MB at {count:,} files, {large.peak_mb:.0f} MB at "
                f"{10 * count:,}"
            )
            met.append(verdict("Memory at ten times the files", large.peak_mb / small.peak_mb, at_most=1.1))
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
