"""`toolkiln graph`."""

from toolkiln.cli.common import JsonFlag, print_json


def graph(as_json: JsonFlag = False) -> None:
    """Print the pipeline's graph as Mermaid."""
    from toolkiln.pipeline import build_graph

    mermaid = build_graph().get_graph().draw_mermaid()
    if as_json:
        print_json({"mermaid": mermaid})
    else:
        print(mermaid.rstrip())
