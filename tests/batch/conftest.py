import pytest

TOTAL = 'def run(df, column: str = "amount"):\n    return {"total": df[column].sum()}\n'


@pytest.fixture
def shared_with_commands(monkeypatch, sandbox):
    """Each command would otherwise start a sandbox of its own."""
    monkeypatch.setattr("toolkiln.services.Services.sandbox", sandbox)


@pytest.fixture
def shops(tmp_path):
    """Makes files whose amounts add up to ten times their number, plus one."""

    def make(count):
        folder = tmp_path / "shops"
        folder.mkdir(exist_ok=True)
        paths = [folder / f"shop{number:03}.csv" for number in range(count)]
        for number, path in enumerate(paths):
            path.write_text(f"item,amount,units\ntea,{number * 10},2\njam,1,3\n")
        return paths

    return make


@pytest.fixture
def promote(kiln):
    """Stores a tool directly, since generating one is not what is under test."""
    from toolkiln.toolcode.signature import read_parameters
    from toolkiln.tools.baseline import Baseline
    from toolkiln.tools.data import Column, Profile
    from toolkiln.tools.tool import Candidate

    profile = Profile(rows=2, columns=[Column(name="amount", type="integer", missing=0)])

    def store(source=TOTAL, name="total"):
        parameters = read_parameters(source, {"df": profile})
        candidate = Candidate(
            name=name,
            named_by_user=True,
            description="Adds.",
            source=source,
            question="Total?",
            parameters=parameters,
            baseline=Baseline(),
        )
        return kiln._services.registry.promote(candidate).name

    return store


@pytest.fixture
def run_many(kiln):
    """Gives the report and every file's result."""

    def run(name, files, *arguments, **options):
        results = []
        report = kiln.run_many(
            name, files, *arguments, on_file=lambda file, _: results.append(file), **options
        )
        return report, results

    return run
