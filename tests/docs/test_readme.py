import shlex

from tests.cli.running import toolkiln
from tests.docs.examples import commands, is_shown, lend
from toolkiln.cli.demo import write_wine


def test_the_run_shown(sandbox, ollama, tmp_path, monkeypatch):
    """A scripted model and a `check` stand in for the two real models."""
    lend(sandbox, monkeypatch)
    monkeypatch.chdir(write_wine(tmp_path / "wine.csv").parent)
    ((line, shown),) = (command for command in commands("../README.md") if command[1])
    (tmp_path / "check.sql").write_text("SELECT avg(magnesium) FROM df WHERE alcohol > 13.5")
    ollama.script("def run(df):\n    return df[df['alcohol'] > 13.5]['magnesium'].mean()")
    printed = toolkiln(*shlex.split(line)[1:], "--check", "check.sql").out
    assert is_shown(shown, printed), printed
