"""Finds a promoted tool that answers exactly the question asked."""

from toolkiln.pipeline.reuse.keys import question_keys
from toolkiln.pipeline.reuse.matching import Match, find_match

__all__ = ["Match", "find_match", "question_keys"]
