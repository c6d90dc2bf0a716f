"""What a confined worker may read besides its tables: code, and the data that libraries ship with."""

import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.util import find_spec

SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"),
    *("/usr/share/zoneinfo", "/etc/localtime", "/usr/share/fonts", "/usr/local/share/fonts"),
    *("/dev/urandom", "/proc/cpuinfo", "/sys/devices/system/cpu"),
    # joblib counts the processors it may use from these.
    *(
        "/sys/fs/cgroup/cpu.max",
        "/sys/fs/cgroup/cpu/cpu.cfs_quota_us",
        "/sys/fs/cgroup/cpu/cpu.cfs_period_us",
    ),
    *("/System/Library", "/Library/Fonts", "/private/var/db/timezone"),
)


def readable_paths(libraries: Sequence[str]) -> list[str]:
    """Real paths, none inside another. Called once the libraries are imported."""
    found = {os.path.realpath(path) for path in _candidates(libraries) if os.path.exists(path)}
    kept: list[str] = []
    for path in sorted(found, key=len):
        if not any(path.startswith(outer + os.sep) for outer in kept):
            kept.append(path)
    return kept


def _candidates(libraries: Sequence[str]) -> Iterator[str]:
    yield from SYSTEM
    yield sysconfig.get_path("stdlib")
    yield os.path.join(sys.base_prefix, "lib")
    yield os.path.join(sys.base_prefix, "share", "zoneinfo")
    yield from (entry for entry in sys.path if os.path.basename(entry) in ("site-packages", "dist-packages"))
    # Any other entry of the path may be a checkout, so of those only the packages themselves are shown.
    for name in {*libraries, *(name for name in sys.modules if "." not in name)}:
        try:
            spec = find_spec(name)
        except (ImportError, ValueError):
            continue
        if spec and spec.has_location and spec.origin:
            for location in spec.submodule_search_locations or [spec.origin]:
                yield from (location, location + ".libs")
    if fonts := sys.modules.get("matplotlib.font_manager"):
        yield from (font.fname for font in fonts.fontManager.ttflist)
