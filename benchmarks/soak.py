"""2,000 calls from 16 MCP clients to one server, with hostile code mixed in.

Beside them, four clients keep hanging up in the middle of a call, and one passes the rate limit.
Every good call must be right, every hostile one must be stopped for the right reason, and the server must
end with the processes, descriptors and files that it began with, and with no traceback in its log.
"""

import asyncio
import getpass
import random
import secrets
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx2
import psutil
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from benchmarks.soak_clients import DROPS, PER_MINUTE, RATES, drop, pass_the_rate
from benchmarks.timing import parser_for, scratch, server_environment
from benchmarks.warm_call import call, promote

CLIENTS = 16
HOSTILE_SHARE = 0.06
TOOL = "def run(df, floor: int = 0):\n    return int(df.loc[df['n'] >= floor, 'n'].sum())\n"
# The code, and a word that its error must hold.
HOSTILE = {
    "endless loop": ("while True: pass", "time limit"),
    "memory hog": ("kept = []\nwhile True: kept.append(b'x' * (8 << 20))", "memory"),
    "segmentation fault": ("import ctypes; ctypes.string_at(0)", "SIGSEGV"),
    "sudden exit": ("import os; os._exit(9)", "status 9"),
    "flood of text": ("while True: print('x' * 10_000)", "time limit"),
    "flood of bytes": ("file = open('flood', 'wb')\nwhile True: file.write(bytes(1 << 20))", "output limit"),
    "flood of files": ("for n in range(10**9): open(str(n), 'w').close()", "output limit"),
    "fork bomb": ("import os\nfor _ in range(3): os.fork()", "PermissionError"),
}
SETTINGS = {"timeout_seconds": 2, "memory_limit_mb": 128, "output_limit_mb": 8, "static_policy": False}
TOKEN = secrets.token_urlsafe()


def http_client(number: int) -> httpx2.AsyncClient:
    """The rate is limited by address, so each client comes as if through a proxy, from its own."""
    headers = {"Authorization": f"Bearer {TOKEN}", "X-Forwarded-For": f"127.0.1.{number}"}
    return httpx2.AsyncClient(headers=headers, timeout=300)


@asynccontextmanager
async def connected(url: str, number: int) -> AsyncIterator[Client]:
    async with http_client(number) as http, Client(streamable_http_client(url, http_client=http)) as client:
        yield client


async def one_client(url: str, number: int, table: Path, rows: int, calls: int, tally: Counter) -> None:
    """Each client has its own table and arguments, so that a reply sent to the wrong one shows."""
    draw = random.Random(number)
    async with connected(url, number) as client:
        for _ in range(calls):
            if draw.random() < HOSTILE_SHARE:
                kind = draw.choice(list(HOSTILE))
                code, word = HOSTILE[kind]
                reply = await client.call_tool("run_code", {"code": code, "data_path": str(table)})
                right = reply.is_error and word in reply.content[0].text
            else:
                kind, floor = "good", draw.randrange(rows)
                arguments = {"name": "total", "data_path": str(table), "arguments": {"floor": floor}}
                reply = await client.call_tool("run_tool", arguments)
                expected = {"value": sum(range(floor, rows))}
                right = not reply.is_error and reply.structured_content["result"]["values"] == expected
            tally[kind, bool(right)] += 1
            if not right:
                print(f"{kind}: {reply.content[0].text[:300]}", file=sys.stderr)


async def leaving_client(url: str, kind: str, table: Path, rows: int, times: int, tally: Counter) -> None:
    """After each drop it comes back, and must get the answer to what it asks then."""
    number = CLIENTS + DROPS.index(kind)
    draw = random.Random(number)
    for turn in range(times):
        asked = {"name": "total", "data_path": str(table), "arguments": {"floor": turn}}
        again = {"name": "run_tool", "arguments": asked}
        dropped = {"name": "run_code", "arguments": {"code": "while True: pass", "data_path": str(table)}}
        if kind == "drop during a job":
            code = f"import time\ndef run(df):\n    time.sleep(0.5)\n    return int(df['n'][{turn}:].sum())\n"
            asked = {
                "query": f"What is the sum of n after {turn} rows?",
                "data_path": str(table),
                "code": code,
            }
            again = dropped = {"name": "generate_tool", "arguments": asked}
        async with http_client(number) as http:
            left = await drop(http, url, kind, dropped, draw.uniform(0.05, 0.5))
        async with connected(url, number) as client:
            reply = await call(client, again["name"], **asked)
            while reply["status"] == "running":
                reply = await call(client, "get_job", job_id=reply["job_id"])
        tally[kind, left and reply["result"]["values"] == {"value": sum(range(turn, rows))}] += 1


async def greedy_client(url: str, tally: Counter) -> None:
    async with http_client(CLIENTS + len(DROPS)) as http:
        await pass_the_rate(http, url, tally)


def holdings(server: psutil.Process, home: Path) -> dict[str, int]:
    """Taken once two looks in a row agree, since workers are cleared away after their replies."""
    # A job worker is no child of the server. It leaves by itself, and must not be counted on one side only.
    every = psutil.process_iter(["cmdline"])
    job_workers = [one for one in every if str(home / "jobs") in (one.info["cmdline"] or ())]
    staying = psutil.wait_procs(job_workers, timeout=60)[1]
    time.sleep(SETTINGS["timeout_seconds"])  # A dropped session's call runs to its end.
    last = None
    while True:
        time.sleep(1)
        with suppress(psutil.NoSuchProcess, FileNotFoundError):
            family = [server, *server.children(recursive=True)]
            now = {
                "processes": len(family) + len(staying),
                "descriptors": sum(process.num_fds() for process in family),
                "files": sum(
                    not path.match("output/active/*.json")  # A promoted tool's record is meant to stay.
                    for folder in ("sandbox", "output")
                    for path in (home / folder).rglob("*")
                ),
            }
            if now == last:
                return now
            last = now


async def soak(url: str, server: psutil.Process, folder: Path, calls: int) -> bool:
    tables = {folder / "data" / f"{number}.csv": 500 + 37 * number for number in range(CLIENTS)}
    for table, rows in tables.items():
        table.write_text("n\n" + "".join(f"{n}\n" for n in range(rows)))
    async with connected(url, 255) as client:
        await promote(client, "total", "What is the sum of n, from a floor upward?", TOOL, next(iter(tables)))
        for table in tables:
            await client.call_tool("run_tool", {"name": "total", "data_path": str(table)})
    before = holdings(server, folder / "home")
    tally: Counter = Counter()
    start = time.perf_counter()
    each = calls // CLIENTS
    await asyncio.gather(
        *(one_client(url, number, *table, each, tally) for number, table in enumerate(tables.items())),
        *(
            leaving_client(url, kind, *table, max(3, each // 10), tally)
            for kind, table in zip(DROPS, tables.items(), strict=False)
        ),
        greedy_client(url, tally),
    )
    seconds = time.perf_counter() - start
    print(f"{each * CLIENTS} calls from {CLIENTS} clients in {seconds:.0f} s, as {getpass.getuser()}")
    for kind in ("good", *HOSTILE, *DROPS, *RATES):
        print(f"  {kind:<20}{tally[kind, True]:>5} as expected{tally[kind, False]:>4} not")
    after = holdings(server, folder / "home")
    for name, count in before.items():
        print(f"  {name:<20}{count:>5} before{after[name]:>9} after")
    return all(right for _, right in tally) and all(after[name] <= before[name] for name in before)


def main() -> int:
    calls = 160 if parser_for(__doc__).parse_args().quick else 2000
    with scratch() as folder:
        (folder / "data").mkdir()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        environment = server_environment(
            folder / "home",
            server__token=TOKEN,
            server__requests_per_minute=PER_MINUTE,
            jobs__idle_seconds=5,
            **{f"sandbox__{key}": value for key, value in SETTINGS.items()},
        )
        options = [
            "--transport",
            "http",
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
            "--data-root",
            str(folder / "data"),
        ]
        with subprocess.Popen(
            [sys.executable, "-m", "toolkiln", "serve", "-q", *options], env=environment
        ) as child:
            server = psutil.Process(child.pid)
            try:
                while not any(link.status == psutil.CONN_LISTEN for link in server.net_connections()):
                    if child.poll() is not None:
                        return 1
                    time.sleep(0.2)
                passed = asyncio.run(soak(f"http://127.0.0.1:{port}/mcp", server, folder, calls))
                family = server.children(recursive=True)
            finally:
                child.terminate()
        survivors = psutil.wait_procs(family, timeout=10)[1]
        print(f"  {'left after its end':<20}{len(survivors):>5} processes")
        crashes = (folder / "home" / "logs" / "toolkiln.log").read_text("utf-8").count("Traceback (most")
        print(f"  {'in its log':<20}{crashes:>5} tracebacks")
    passed = passed and not survivors and not crashes
    print(f"Every call as expected and nothing leaked: {'met' if passed else 'MISSED'}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
