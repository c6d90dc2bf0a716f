"""Uses Toolkiln as a client would, and keeps what it stored: `python -m tests.release.write_home FOLDER`.

Run it in a checkout of the release to be pinned. A worker is killed while one job waits for the model's
second solution and another is queued behind it.
"""

import asyncio
import json
import os
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
from mcp import Client, StdioServerParameters

from tests.support.scripted_ollama import Delay, ScriptedOllama

# Stores hold absolute paths and the model's address, in binary too. Tests swap in others of the same length.
ROOT, PORT = Path("/tmp/toolkiln-00000000"), 54321

SALES = "region,units,price\nnorth,3,2.5\nsouth,5,4.0\nnorth,8,1.5\neast,2,9.0\nsouth,7,3.0\neast,6,5.5\n"
UNITS_IN = "def run(df):\n    return df.loc[df['region'] == 'north', 'units'].sum()\n"
CHART = "from toolkiln import kit\n\ndef run(df):\n    return kit.bar_chart(df, 'region', 'units')\n"
MEAN_PRICE = "def run(df):\n    return df['price'].mean()\n"


async def use(model):
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "toolkiln", "serve"], env=dict(os.environ)
    )
    data = str(ROOT / "data" / "sales.csv")
    async with Client(server) as client:

        async def ask(query, wait_seconds=300, **more):
            given = {"query": query, "data_path": data, "wait_seconds": wait_seconds, **more}
            return (await client.call_tool("generate_tool", given)).structured_content["job_id"]

        model.script(UNITS_IN)
        jobs = {"finished": await ask("What is the total of units in the north region?", name="units_in")}
        jobs["chart"] = await ask("Draw the mean units by region", name="units_chart", code=CHART)
        asked = len(model.code_requests)
        model.script(MEAN_PRICE, Delay(600))
        jobs["running"] = await ask("What is the mean price?", 0)
        while len(model.code_requests) < asked + 2:
            time.sleep(0.1)
        jobs["queued"] = await ask("What is the highest price?", 0)
    return jobs


def main(target):
    home = ROOT / "home"
    (ROOT / "data").mkdir(parents=True)
    home.mkdir()
    (ROOT / "data" / "sales.csv").write_text(SALES)
    (home / "config.yaml").write_text(
        f"cache_dir: {ROOT}/cache\ndata:\n  roots: [{ROOT}/data]\nllm:\n  base_url: http://127.0.0.1:{PORT}\n"
        "jobs:\n  keep_days: 36500\nretention:\n  automatic: false\n"
    )
    os.environ["TOOLKILN_HOME"] = str(home)
    with ScriptedOllama(port=PORT) as model:
        jobs = asyncio.run(use(model))
        for process in psutil.process_iter(["cmdline"]):
            if str(home / "jobs") in (process.info["cmdline"] or ()):
                process.kill()
                process.wait()
    (ROOT / "jobs.json").write_text(json.dumps(jobs, indent=1) + "\n")

    from toolkiln import Kiln

    with Kiln() as kiln:
        kiln.export_tools(path=ROOT / "export.json")
        kiln.export_tools("units_in", ROOT / "exported_server.py", server=True)
    for database in home.rglob("*.sqlite*"):
        if database.suffix in (".sqlite", ".sqlite3"):
            with closing(sqlite3.connect(database)) as connection:
                connection.execute("VACUUM")
    scratch = shutil.ignore_patterns("cache", "calls", "logs", "*.lock", "*.log", "workers")
    shutil.copytree(ROOT, target, ignore=scratch)
    shutil.rmtree(ROOT)


if __name__ == "__main__":
    main(sys.argv[1])
