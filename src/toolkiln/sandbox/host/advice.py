"""What to tell a user who has no sandbox. It differs by platform, and by how far they have got."""

import os
import sys

from toolkiln.errors import SandboxError
from toolkiln.wording import command_line

_UNCONFINED = (
    "Only the user may choose to go without: sandbox.mode 'unconfined' (TOOLKILN_SANDBOX__MODE=unconfined) "
    "runs generated code with all their access to files and the network."
)
_INSTALL = {
    "win32": "Install Docker Desktop from docker.com if it is missing, start it with Linux containers",
    "darwin": "Install Docker Desktop from docker.com if it is missing, start it",
    "linux": "Use Linux 5.13 or later with Landlock on; or install Docker Engine if it is missing, start it",
}


def refusal(reasons: list[str], platform: str) -> SandboxError:
    # In full, since a client's server is seldom on the user's PATH.
    setup = command_line([os.path.abspath(sys.executable), "-m", "toolkiln", "setup"])
    fix = f"{_INSTALL.get(platform, _INSTALL['linux'])}, and run `{setup}` to build the sandbox's image."
    return SandboxError(
        " ".join(["No code was run, because it cannot be confined here.", fix, *reasons, _UNCONFINED])
    )
