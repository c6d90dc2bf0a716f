"""Where the home and the cache are unless they are moved, and where a home cannot be."""

import os
import sys
from pathlib import Path, PurePath

import platformdirs

from toolkiln.errors import SettingsError

_NAME = "toolkiln"


def default_home() -> Path:
    if sys.platform != "win32":
        return platformdirs.user_data_path(_NAME, appauthor=False)
    # What a packaged app's children create in AppData goes to a private copy, which a terminal never sees.
    home, in_app_data = Path.home() / f".{_NAME}", local_app_data() / _NAME
    return in_app_data if in_app_data.is_dir() and not home.exists() else home


def default_cache() -> Path:
    if sys.platform != "win32":
        return platformdirs.user_cache_path(_NAME, appauthor=False)
    return default_home() / "Cache"


def local_app_data() -> Path:
    return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local")


def roaming_app_data() -> Path:
    return Path(os.environ.get("APPDATA") or Path.home() / "AppData" / "Roaming")


def require_local(home: PurePath) -> None:
    """SQLite's log needs shared memory, so two machines on one share would damage the index."""
    if home.drive.startswith("\\\\"):  # Once resolved, a mapped drive looks like this too.
        raise SettingsError(
            f"The home {home} is not on a local drive, and its databases are not safe on a network share. "
            r"Set TOOLKILN_HOME to a folder such as C:\Users\NAME\.toolkiln. Tables may stay on the share."
        )
