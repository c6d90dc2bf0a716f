import pytest


@pytest.fixture(params=["invoke", "ainvoke"])
def invoke(request):
    """Runs a graph the one way or the other."""

    async def invoke(graph, *arguments):
        return graph.invoke(*arguments) if request.param == "invoke" else await graph.ainvoke(*arguments)

    return invoke
