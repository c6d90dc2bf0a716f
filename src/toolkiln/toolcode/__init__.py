"""Analyses and rewrites a tool's source without running it."""
