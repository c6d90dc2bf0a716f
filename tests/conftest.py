import gc
import itertools
import os
import signal

import pytest
from hypothesis import settings as hypothesis_settings

from toolkiln.settings import load_settings

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None
)
hypothesis_settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# At the usual 700, the collector walks the libraries' objects over and over while they are imported.
gc.set_threshold(50_000)
_HOMES = itertools.count()


def pytest_collection_finish():
    """Keeps what has been imported out of later collections, such as those that statsmodels forces."""
    gc.freeze()


@pytest.fixture(autouse=True)
def home(request, tmp_path_factory, monkeypatch):
    """Every test gets an empty home, and only live tests can reach a real model."""
    live = request.node.get_closest_marker("live")
    for name in list(os.environ):
        if name.startswith("TOOLKILN_") and not (live and name.startswith("TOOLKILN_LLM__")):
            monkeypatch.delenv(name)
    # Not mktemp, which lists every earlier test's folder to find the next number.
    folder = tmp_path_factory.getbasetemp() / "homes" / f"home{next(_HOMES)}"
    folder.mkdir(0o700, parents=True)
    monkeypatch.setenv("TOOLKILN_HOME", str(folder))
    if not live:
        # Port 0 is never a listener's, so a forgotten scripted model fails at once.
        monkeypatch.setenv("TOOLKILN_LLM__BASE_URL", "http://127.0.0.1:0")
    return folder


@pytest.fixture(autouse=True)
def busy_machine(request, monkeypatch):
    """Spare workers warm up on a core that they take for idle, which it is not beside other tests."""
    if "PYTEST_XDIST_WORKER" in os.environ and not request.node.nodeid.startswith("tests/sandbox/"):
        monkeypatch.setattr("toolkiln.sandbox.host.launchers.forked.CORES", 1)


@pytest.fixture(scope="session")
def confined(tmp_path_factory):
    """One real sandbox for the whole run, since starting one takes seconds."""
    from toolkiln.sandbox.host.sandbox import HostSandbox

    shared = HostSandbox(load_settings(tmp_path_factory.mktemp("sandbox-home")))
    yield shared
    shared.close()


@pytest.fixture(scope="session")
def sandbox(confined):
    """The real one, unless a test file imports the one in tests/support/in_process.py."""
    return confined


@pytest.fixture
def share_results(sandbox):
    """The shared sandbox keeps the tables of results in a home of its own. This shows them to another."""

    def share(home):
        kept = sandbox._settings.results_dir
        kept.mkdir(parents=True, exist_ok=True)
        (home / "output").mkdir(parents=True)
        (home / "output" / "results").symlink_to(kept)

    return share


@pytest.fixture
def ollama(monkeypatch):
    """The scripted model, already set as `llm.base_url`."""
    from tests.support.scripted_ollama import ScriptedOllama

    with ScriptedOllama() as server:
        monkeypatch.setenv("TOOLKILN_LLM__BASE_URL", server.url)
        yield server


@pytest.fixture
def kiln(sandbox, ollama):
    from toolkiln import Kiln

    with Kiln(sandbox=sandbox) as opened:
        yield opened


@pytest.fixture
def people(tmp_path):
    path = tmp_path / "people.csv"
    path.write_text(
        "name,age,bmi,region,smoker,charges\n"
        "Ada,23,21.5,north,no,1200.5\nBen,45,27.0,south,yes,8400.0\nCy,52,31.2,north,yes,9900.25\n"
        "Di,36,24.8,east,no,3100.0\nEd,61,29.4,south,no,7600.75\nFlo,29,22.1,east,no,1500.0\n"
        "Gus,48,33.0,north,no,6200.0\nHal,40,26.3,south,yes,7100.5\nIvy,57,28.7,east,yes,11200.0\n"
        "Jo,33,23.9,north,no,2600.0\nKit,26,20.4,south,no,1350.0\nLou,64,30.6,east,no,8800.0\n"
    )
    return path


@pytest.fixture
def orders(tmp_path):
    """Dates, a two-valued column, and columns with everyday names."""
    lines = ["order,date,year,name,sex,channel,group,value,count,total,member"]
    for row in range(24):
        year, value, count = 2023 + row // 12, 10.5 + row * 7 % 23, 1 + row % 5
        cells = [
            100 + row,
            f"{year}-{row % 12 + 1:02}-{row + 1:02}",
            year,
            f"Buyer {'ABCDEFGHIJKLMNOPQRSTUVWX'[row]}{row}",
            ("male", "female")[row % 3 > 0],
            ("web", "webinar", "terminal", "phone")[row % 4],
            ("red", "green", "blue")[row // 2 % 3],
            value,
            count,
            value * count,
            ("yes", "no")[row % 5 > 1],
        ]
        lines.append(",".join(map(str, cells)))
    path = tmp_path / "orders.csv"
    path.write_text("\n".join(lines) + "\n")
    return path
