"""Keeps the home, whose records and caches hold rows of users' tables, from other users of the machine."""

import os
import stat
from pathlib import Path

from toolkiln.errors import SettingsError


def make_private(home: Path) -> None:
    """Creates the home with mode 0700, or takes group and world access from an existing one."""
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = home.stat()
    except OSError:
        return  # Whatever first writes there reports it, with its own cause.
    if os.name == "nt" or not status.st_mode & 0o077 or not os.access(home, os.W_OK):
        return
    # The sticky bit marks a folder such as /tmp, which closing would take from everyone else.
    if status.st_mode & stat.S_ISVTX or os.geteuid() not in (0, status.st_uid):
        raise SettingsError(
            f"The home {home} is shared with other users, who could read your data in it. "
            f"Set TOOLKILN_HOME to a folder of your own, such as {home / 'toolkiln'}."
        )
    try:
        home.chmod(stat.S_IMODE(status.st_mode) & ~0o077)
    except OSError as error:
        raise SettingsError(
            f"Cannot make the home {home} private ({error.strerror}). "
            "Set TOOLKILN_HOME to a folder on a disk that has permissions."
        ) from None
