"""The examples of the tutorials and how-to guides, run from the pages' own text."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from tests.cli.running import toolkiln
from tests.docs.examples import follow, is_shown, lend, save, save_files
from tests.test_docs import blocks
from toolkiln.settings import load_settings


@pytest.fixture(autouse=True)
def reader(sandbox, ollama, home, share_results, tmp_path, monkeypatch):
    """A user of the test's own, in a folder that has the files of Getting started."""
    lend(sandbox, monkeypatch)
    share_results(home)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "config"))
    (tmp_path / "tables").mkdir()
    monkeypatch.chdir(tmp_path / "tables")
    save_files("getting-started.md")


@pytest.fixture
def region_sales(kiln):
    """The tool of Getting started, and its two tables in a folder."""
    question = "What are the total sales in the west region?"
    kiln.generate(question, "march.csv", name="region_sales", code=Path("total.sql").read_text())
    Path("exports").mkdir()
    for month in ("march.csv", "april.csv"):
        shutil.copy(month, "exports")


def test_output_must_match_but_for_spacing_and_cuts():
    assert is_shown("Total:  1.5\n…\nEnd (…/a.csv)\n", "Total: 1.5\nSteps\nEnd (/data/a.csv)")
    assert not is_shown("Total: 1.5", "Total: 125")
    assert not is_shown("Total: 1.5", "Total: 1.5\nCaution")


def test_getting_started(ollama, tmp_path):
    ollama.script("SELECT avg(sales) AS mean_sales FROM df", "def run(df):\n    return df['sales'].mean()")
    # `make test-wheel` installs from a wheel and a git URL.
    *_, installed = follow("getting-started.md", not_run=("pip install", "-m venv", "bin/activate"))
    assert ollama.code_requests and str(Path.cwd()) in installed.out
    (config,) = tmp_path.rglob("claude_desktop_config.json")
    assert "toolkiln" in json.loads(config.read_text())["mcpServers"]


def test_trust(kiln):
    follow("trust.md")

    def standing(file, *arguments, **options):
        reply = kiln.run("region_sales", file, *arguments, **options)
        return reply.verification, bool(reply.approved)

    assert kiln.review("region_sales", "right").approved.via == "client"
    assert standing("april.csv", {"region": "east"}, where="sales > 100") == ("confirmed", True)
    save("may.csv", Path("april.csv").read_text().replace("west", "West"))
    assert standing("may.csv", accept_changes=True) == ("unconfirmed", False)
    kiln.define("march.csv", {"sales": "in cents"})
    assert standing("april.csv") == ("confirmed", True)
    kiln.review("region_sales", "wrong")
    assert standing("april.csv") == ("unconfirmed", False)


def test_checking(region_sales):
    assert [ran.code for ran in follow("checking.md")] == [0, 1]


def test_teaching(region_sales, kiln, home):
    follow("teaching.md")
    written = {path.as_posix() for path in Path("analytics").rglob("*.*")}
    assert {"analytics/tools/revenue.py", "analytics/tools/revenue.yaml", "analytics/toolkiln.yaml"} < written
    assert kiln.define("april.csv", {}).rules == ["test orders"]
    (home / "definitions.yaml").write_text(*blocks("docs/teaching.md", "yaml"))
    assert kiln.define("april.csv", {}).terms == {"revenue": "sales less discount"}


def test_follow_ups_and_filters(region_sales, ollama):
    """tests/server/test_monthly_review.py follows the rest of the page."""
    east, filtered = follow("reports.md", not_run=("monthly_review",))
    assert "total = 130." in east.out and "total = 200." in filtered.out and not ollama.requests


def test_batch(region_sales, kiln, capsys):
    follow("batch.md", not_run=("pip install", "dask ", "--scheduler"))  # tests/batch has a real cluster.
    exec(*blocks("docs/batch.md", "python"), {"kiln": kiln})
    assert capsys.readouterr().out == "1\n2\n"
    for table in (pd.read_parquet("totals.parquet"), pd.read_csv("totals.csv")):
        assert table["total"].tolist() == [250, 130]
    lines = toolkiln("run", "region_sales", "exports", "--json").out.splitlines()
    assert [json.loads(line)["verification"] for line in lines] == ["unconfirmed"] * 2


def test_sources(region_sales, kiln, ollama, monkeypatch):
    with closing(sqlite3.connect("shop.db")) as shop:
        shop.executescript(
            "CREATE TABLE customers (id INTEGER PRIMARY KEY, region TEXT);"
            "CREATE TABLE orders (customer INTEGER REFERENCES customers, amount REAL);"
            "INSERT INTO customers VALUES (1, 'west'), (2, 'east');"
            "INSERT INTO orders VALUES (1, 10.5), (1, 20), (2, 7.25);"
        )
    # A file stands in for the page's server.
    monkeypatch.setenv("TOOLKILN_DATA__CONNECTIONS__SHOP", f"sqlite:///{Path('shop.db').resolve()}")
    monkeypatch.setenv("TOOLKILN_VALIDATION__CONFIRM", "false")
    ollama.script("SELECT region, sum(amount) FROM df JOIN customers ON customer = id GROUP BY 1 ORDER BY 1")
    *_, from_file, from_server = follow("sources.md", not_run=("pip install",))
    assert "30.5" in from_file.out and "30.5" in from_server.out

    names = {"kiln": kiln}
    exec(*blocks("docs/sources.md", "python"), names)
    assert names["reply"].result.values == {"total": 80}


@pytest.mark.parametrize(
    ("page", "configs"),
    [
        ("claude-desktop.md", ["**/Claude/claude_desktop_config.json"]),
        ("claude-code.md", ["config/.claude.json", "tables/.mcp.json"]),
        ("codeagent.md", [".codeagent/mcp_servers.json"]),
    ],
)
def test_installing_in_a_client(page, configs, tmp_path):
    (tmp_path / "Documents" / "data").mkdir(parents=True)
    follow(f"clients/{page}")
    for pattern in configs:
        (config,) = tmp_path.glob(pattern)
        assert "serve" in json.loads(config.read_text())["mcpServers"]["toolkiln"]["args"]


def test_allowing_a_folder(tmp_path):
    (folder := tmp_path / "Documents" / "data").mkdir(parents=True)
    follow("clients/README.md")
    assert folder in load_settings().data.roots
