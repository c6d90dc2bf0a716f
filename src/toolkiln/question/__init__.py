"""Reads a question against a table. The reading picks worked examples and checks code; it never answers."""

from toolkiln.question.reading import Reading, read_question

__all__ = ["Reading", "read_question"]
