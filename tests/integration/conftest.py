import pytest


@pytest.fixture(params=["invoke", "ainvoke"])
def invoke(request):
    """Runs a graph the one way or the other."""

    async def invoke(graph, *arguments):
        return graph.invoke(*arguments) if request.param == "invoke" else await graph.ainvoke(*arguments)

    return invoke


@pytest.fixture(autouse=True)
def one_repair(home, monkeypatch):
    """A rejection looks the same to a parent after one repair as after five."""
    monkeypatch.setenv("TOOLKILN_VALIDATION__MAX_REPAIR_ATTEMPTS", "1")


@pytest.fixture(autouse=True)
def started_beside_the_tables(tmp_path, monkeypatch):
    """With no data root, only the working folder may be read."""
    monkeypatch.chdir(tmp_path)
