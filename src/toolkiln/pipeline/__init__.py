"""The LangGraph pipeline that turns a question into a checked tool."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from toolkiln.pipeline.nodes.profile import check_request as check_request
from toolkiln.pipeline.runner import generate as generate
from toolkiln.pipeline.runner import run_pipeline
from toolkiln.pipeline.runner import try_reuse as try_reuse
from toolkiln.pipeline.state import ToolGeneratorState

if TYPE_CHECKING:
    from toolkiln.pipeline.graph import build_graph

__all__ = ["ToolGeneratorState", "build_graph", "run_pipeline"]


def __getattr__(name: str) -> Any:
    if name == "build_graph":
        return import_module("toolkiln.pipeline.graph").build_graph
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
