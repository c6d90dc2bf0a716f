"""One call of a tool or a snippet: checks its arguments, runs it, and renders the reply."""

from toolkiln.running.text import reply_text

__all__ = ["reply_text"]
