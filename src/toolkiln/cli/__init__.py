"""The `toolkiln` command."""

from toolkiln.cli.commands import main

__all__ = ["main"]
