"""The LangGraph pipeline that turns a question into a checked tool."""

from toolkiln.pipeline.runner import build_graph, run_pipeline
from toolkiln.pipeline.state import ToolGeneratorState

__all__ = ["ToolGeneratorState", "build_graph", "run_pipeline"]
