"""Decides whether a run of the graph is sent to LangSmith."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import tracing_v2_callback_var
from langsmith import tracing_context


@contextmanager
def tracing(enabled: bool) -> Iterator[None]:
    """Overrides the environment: a trace holds questions and rows, and the variables are often inherited."""
    # With LANGCHAIN_TRACING set, LangChain raises unless it has a tracer, so it gets one that does nothing.
    tracer: Any = None if enabled else BaseCallbackHandler()
    token = tracing_v2_callback_var.set(tracer)
    try:
        with tracing_context(enabled=enabled):
            yield
    finally:
        tracing_v2_callback_var.reset(token)
