"""Checks on a solution, and comparison of its answer with other answers."""
