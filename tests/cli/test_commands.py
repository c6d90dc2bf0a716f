"""Each command that reads a table starts a sandbox of its own, so those tests are slow ones."""

import os
import shlex
import signal
import subprocess
import sys

import pytest

from tests.cli.running import toolkiln
from tests.llm.helpers import eventually

MEAN_AGE = "def run(df):\n    return df['age'].mean()"
ANOVA = "from toolkiln import kit\ndef run(df):\n    return kit.anova(df, 'alcohol', 'cultivar', 'tukey')"


def test_list_and_show_a_promoted_tool(kiln, people):
    kiln.generate("What is the mean age? [/red]", people, code=MEAN_AGE, name="mean_age")
    assert "mean_age" in toolkiln("list", "age").out
    assert toolkiln("list", "--json").json["tools"][0]["input_schema"]["type"] == "object"
    assert "No tool matches" in toolkiln("list", "zebra").err
    shown = toolkiln("show", "mean_age").out
    assert all(part in shown for part in ("def run(df", "age? [/red]", "Passed: ", "1 (current)"))
    assert toolkiln("show", "mean_age", "--json").json["tool"]["version"] == 1
    assert "Did you mean 'mean_age'" in toolkiln("show", "mean_aeg").err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["ask", "Mean age?", "missing.csv"], "missing.csv"),
        (["ask", " ", "PEOPLE"], "empty"),
        (["ask", "Mean age?", "PEOPLE", "--code", "missing.py"], "--code takes a Python or SQL file"),
        (["ask", "Mean age?", "PEOPLE", "--check", "missing.sql"], "--check takes a Python or SQL file"),
        (["ask", "Mean age?", "PEOPLE", "--check", os.devnull], "`check` is empty"),
        (["ask", "Mean age?", "PEOPLE", "--code", "-", "--check", "-"], "Only one of"),
        (["describe", "PEOPLE", "--read", "delimeter=;"], "'delimiter'"),
        (["setup", "--model", "a/b"], "llm.base_url"),
        (["setup"], "`ollama serve`"),
    ],
)
def test_bad_input_is_named(words, cause, people):
    ran = toolkiln(*(people if word == "PEOPLE" else word for word in words))
    assert (ran.code, ran.out) == (1, "")
    assert cause in ran.err


def test_clean_removes_old_output_only(home):
    plots = home / "output" / "plots"
    plots.mkdir(parents=True)
    old, new = (f"20260101-120000-{name}-0123456789ab.png" for name in ("old", "new"))
    for name in (old, new):
        (plots / name).write_bytes(b"12345")
    os.utime(plots / old, (0, 0))
    assert toolkiln("clean", "--dry-run", "--json").json == {
        "files": 1,
        "bytes": 5,
        "jobs": 0,
        "dry_run": True,
    }
    assert toolkiln("clean").out.startswith("Removed 1 file ")
    assert [path.name for path in plots.iterdir()] == [new]


def test_graph_is_mermaid():
    edges = [line.split() for line in toolkiln("graph").out.splitlines() if "->" in line]
    assert ["project", "-->", "__end__;"] in edges


def test_doctor_reports_bad_settings(home):
    (home / "config.yaml").write_text("sandbox: {mode: safest}")
    ran = toolkiln("doctor")
    assert (ran.code, ran.out.startswith("FAILED settings: The setting sandbox.mode")) == (1, True)


@pytest.mark.slow
def test_doctor_names_each_fix_and_goes_on(ollama, home, monkeypatch):
    monkeypatch.setenv("TOOLKILN_LLM__MODELS__CODING", "absent:7b")
    monkeypatch.setenv("TOOLKILN_PATHS__DRAFT_DIR", "a-file")
    (home / "a-file").touch()
    ran = toolkiln("doctor", "--json")
    checks = {check["name"]: check for check in ran.json["checks"]}
    assert (ran.code, [name for name in checks if checks[name]["passed"]]) == (1, ["settings", "sandbox"])
    assert "`ollama pull absent:7b`" in checks["model"]["detail"]
    assert "paths.draft_dir" in checks["home"]["detail"]


@pytest.mark.slow
def test_describe_takes_read_options(people):
    ran = toolkiln("describe", people, "--read", "header_row=1")
    assert ["age", "integer", "0", "12", "23", "to", "64"] in [line.split() for line in ran.out.splitlines()]


@pytest.mark.slow
def test_ask_answers_and_its_command_runs_the_tool_again(ollama, people):
    ollama.script(MEAN_AGE)
    asked = toolkiln("ask", "What is the mean age?", people, "-d")
    assert (asked.code, "42.83" in asked.out, "def run(df" in asked.out) == (0, True, True)
    assert "Prompt for the coding model" in asked.err
    command = asked.out.partition("Run again: ")[2].splitlines()[0]
    again = toolkiln(*shlex.split(command)[1:], "--json")
    assert list(again.json["result"]["values"].values()) == [pytest.approx(514 / 12)]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_ask_while_the_model_is_silent(ollama, people):
    def heed_interrupts():  # A test run in the background inherits "ignore".
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    ollama.delay = 600
    command = [sys.executable, "-m", "toolkiln", "ask", "Mean age?", people, "-q"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=heed_interrupts) as asking:
        try:
            eventually(lambda: ollama.requests, seconds=60)
            asking.send_signal(signal.SIGINT)
            assert (asking.wait(timeout=30), asking.stderr.read()) == (130, b"")
        finally:
            asking.kill()
    eventually(lambda: ollama.hang_ups == 1)


@pytest.mark.slow
def test_a_rejection_is_a_reply_and_a_failure(people, tmp_path):
    (tmp_path / "tool.py").write_text(MEAN_AGE)
    ran = toolkiln(
        "ask", "Mean age?", people, "--code", tmp_path / "tool.py", "--expected", "50", "--json", "-q"
    )
    assert (ran.code, ran.json["status"], ran.err) == (1, "rejected", "")


@pytest.mark.slow
def test_the_demo_makes_a_tool_calls_it_over_mcp_and_can_be_repeated(ollama, monkeypatch):
    from scipy.stats import f_oneway
    from sklearn.datasets import load_wine

    monkeypatch.setenv("TOOLKILN_JOBS__IDLE_SECONDS", "0")
    monkeypatch.setenv("TOOLKILN_VALIDATION__CONFIRM", "false")
    ollama.script(ANOVA, "SELECT avg(magnesium) FROM df WHERE alcohol > 13.5")
    first = toolkiln("demo")
    assert first.code == 0, first.err
    assert all(part in first.out for part in ("kit.anova", "(new)", "='magnesium')", "with no model"))
    assert "Refused: " in first.out

    calls = len(ollama.requests)
    second = toolkiln("demo", "--json").json
    assert (second["generate"]["status"], len(ollama.requests)) == ("reused", calls)
    wine = load_wine()
    for call, column in (("generate", "alcohol"), ("run", "magnesium")):
        values = wine.data[:, wine.feature_names.index(column)]
        expected = f_oneway(*(values[wine.target == group] for group in range(3))).statistic
        assert second[call]["result"]["values"]["statistic"] == pytest.approx(expected)
    strong = wine.data[wine.data[:, 0] > 13.5, wine.feature_names.index("magnesium")]
    assert list(second["definition"]["result"]["values"].values()) == [pytest.approx(strong.mean())]
    assert [part["error"] for part in second["report"]["result"]["parts"] if part.get("error")] == []
    assert [os.path.isfile(file["path"]) for file in second["report"]["result"]["files"]] == [True, True]
    assert "'alcohol'" in second["changed"]["error"]

    assert toolkiln("clean", "--older-than", "0", "--json").json["jobs"] >= 1
    assert toolkiln("list", "--json").json["total"] == 3


@pytest.mark.slow
def test_a_further_table_has_read_options_of_its_own(tmp_path, people):
    rates, code = tmp_path / "rates.csv", tmp_path / "tool.py"
    rates.write_text("region;rate\nnorth;1.000\nsouth;2.000\neast;3.000\n")
    code.write_text("def run(df, rates: pd.DataFrame):\n    return df.merge(rates)['rate'].sum()\n")
    asked = ["ask", "Sum of rate", people, "--code", code, "--read", "rates.decimal=,"]
    assert "Add --table rates=FILE" in toolkiln(*asked).err
    made = toolkiln(*asked, "--table", f"rates={rates}")
    assert "The result is 24000." in made.out
    again = shlex.split(made.out.rpartition("Run again: toolkiln ")[2])
    assert toolkiln(*again, "--json").json["result"]["values"] == {"value": 24000}


def test_a_script_can_tell_cautions_and_kinds_of_failure(kiln, people, tmp_path, monkeypatch):
    monkeypatch.setattr("toolkiln.Kiln", lambda settings: kiln)
    monkeypatch.setattr(kiln, "close", lambda: None)
    code = "def run(df, over=40):\n    return df[df['age'] > over]['charges'].sum()"
    kiln.generate("Charges over an age", people, code=code, name="it")
    cents = tmp_path / "cents.csv"
    cents.write_text("age,charges\n45,840000\n52,990025\n61,760075\n30,150000\n")

    on_boundary = toolkiln("run", "it", people, "--strict")
    assert (on_boundary.code, "Caution: 1 row is exactly on the boundary" in on_boundary.out) == (3, True)
    assert toolkiln("run", "it", people).code == 0
    assert toolkiln("run", "it", people, "--strict", "--arg", "over=41").code == 0
    assert toolkiln("run", "it", people, cents, "--strict", "--accept-changes").code == 3
    assert toolkiln("run", "it", cents, "--json").json["kind"] == "ScaleError"
    assert '"kind": "ScaleError"' in toolkiln("run", "it", people, cents, "--json").out
    assert toolkiln("run", "it", cents, "--accept-changes").out.startswith(
        "Changed: The numbers in 'charges'"
    )
