"""Runs a promoted tool or a snippet, and words the reply."""

from toolkiln.running.arguments import check_arguments
from toolkiln.running.replies import tool_reply
from toolkiln.running.runs import run_snippet, run_tool
from toolkiln.running.schema import summarise
from toolkiln.running.text import reply_text

__all__ = [
    "check_arguments",
    "reply_text",
    "run_snippet",
    "run_tool",
    "summarise",
    "tool_reply",
]
