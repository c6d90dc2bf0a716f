"""Runs untrusted code, and parses untrusted files, away from the host process."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolkiln.sandbox.protocol import Sandbox
    from toolkiln.settings import Settings

__all__ = ["open_sandbox", "prepare"]

# The imports are lazy because the workers import this package too, and need none of the host's side.


def open_sandbox(settings: "Settings") -> "Sandbox":
    """Starts nothing: confinement is chosen and proved at the first call."""
    from toolkiln.sandbox.host.sandbox import HostSandbox

    return HostSandbox(settings)


def prepare(settings: "Settings", say: Callable[[str], None]) -> str:
    """Builds the Docker image if Docker will be used, proves confinement, and says what is in force."""
    from toolkiln.sandbox.host.modes import prepare_sandbox

    return prepare_sandbox(settings, say)
