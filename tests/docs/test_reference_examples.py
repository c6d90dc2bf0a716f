"""The examples of the reference and of the HTTP page that tests/test_docs.py does not run."""

import asyncio
import json

import pytest

from tests.jobs.conftest import workers  # noqa: F401
from tests.server.test_http import serving
from tests.test_docs import blocks
from toolkiln import Kiln
from toolkiln.server.state import ServerState
from toolkiln.settings import load_settings


async def test_the_http_client(sandbox, people, home, workers, capsys):  # noqa: F811
    (example,) = blocks("docs/http.md", "python")
    kiln = Kiln(settings=load_settings(overrides={"data.roots": [people.parent]}), sandbox=sandbox)
    async with serving(ServerState(kiln, workers.queue(kiln), shared=True)) as address:
        for shown, used in (
            ("http://127.0.0.1:8000/mcp", address),
            ("~/.local/share/toolkiln", home.as_posix()),
        ):
            assert shown in example
            example = example.replace(shown, used)
        await asyncio.to_thread(exec, example, {})
    assert "people.csv" in capsys.readouterr().out


def test_the_sql_tool(kiln, people):
    (example,) = blocks("docs/tools.md", "python")
    people.write_text(people.read_text().replace("east", "west"))
    made = kiln.generate("What is the mean bmi in the west?", people, code=example)
    reply = kiln.run(made.tool.name, people, {"region": "north"})
    assert list(reply.result.values.values()) == [pytest.approx(109.6 / 4)]


def test_the_listing_has_the_fields_shown(kiln, people, home):
    (shown,) = map(json.loads, blocks("docs/storage.md", "json"))
    code = 'def run(df, value: str = "bmi"):\n    return df[value].mean()'
    kiln.generate("What is the mean bmi?", people, code=code, name="mean_of", description="Mean of a column.")
    real = json.loads((home / "registry.json").read_text(encoding="utf-8"))
    shown["tools"][0] |= {"version": 1, "file": "mean_of_v1.py", "verification": "unconfirmed"}
    assert real == shown
