"""The user's time zone, in a form that a worker can use whatever zone files it has."""

import os
import sys
import time
from calendar import monthrange
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

from toolkiln.sandbox.host.task import Input, Task

# Every worker on this machine may read these two.
_SYSTEM_ZONE = "/etc/localtime"
_ZONES = "/usr/share/zoneinfo"
_DAY = 86_400
_STEP = 900  # Clocks change on a quarter of an hour.


@contextmanager
def with_time_zone(task: Task, shares_files: bool) -> Iterator[Task]:
    """Adds `time_zone`: a value for `TZ`, or None when the zone's file follows as the last input."""
    with ExitStack() as stack:
        zone: str | None
        inputs = task.inputs
        if sys.platform == "win32":
            zone = _cached_rule(time.gmtime().tm_year)
        else:
            # The C library's own lookup. A value that names no zone file is a POSIX rule.
            zone = os.environ.get("TZ", _SYSTEM_ZONE).removeprefix(":")
            path = os.path.normpath(os.path.join(os.environ.get("TZDIR") or _ZONES, zone))
            if not (shares_files and path in (_SYSTEM_ZONE, f"{_ZONES}/{zone}")):
                with suppress(OSError):
                    file = stack.enter_context(open(path, "rb", buffering=0))
                    if file.read(4) == b"TZif":
                        zone, inputs = None, [*inputs, Input(file)]
        yield replace(task, request={**task.request, "time_zone": zone}, inputs=inputs)


def rule_of(year: int) -> str:
    """This process's clock changes in that year as a POSIX rule, for systems that have no zone files."""
    first = int(datetime(year, 1, 1, tzinfo=UTC).timestamp())
    changes = sorted(
        (_offset(moment), moment)
        for day in range(first, first + 365 * _DAY, _DAY)
        if _offset(day) != _offset(day + _DAY)
        for moment in range(day + _STEP, day + _DAY + 1, _STEP)
        if _offset(moment) != _offset(moment - _STEP)
    )
    if len(changes) != 2:
        return _posix_offset(time.localtime().tm_gmtoff)
    (winter, end), (summer, start) = changes
    offsets = _posix_offset(winter) + _posix_offset(summer)
    return f"{offsets},{_posix_date(start + winter)},{_posix_date(end + summer)}"


_cached_rule = cache(rule_of)


def _offset(moment: int) -> int:
    return time.localtime(moment).tm_gmtoff


def _posix_offset(offset: int) -> str:
    """An offset from UTC in POSIX form, which counts hours westward."""
    hours, minutes = divmod(abs(offset) // 60, 60)
    east, west = "+-" if offset >= 0 else "-+"
    return f"<{east}{hours:02}{minutes:02}>{west}{hours}:{minutes:02}"


def _posix_date(wall_time: int) -> str:
    at = datetime.fromtimestamp(wall_time, UTC)
    week = 5 if at.day + 7 > monthrange(at.year, at.month)[1] else (at.day + 6) // 7
    return f"M{at.month}.{week}.{at.isoweekday() % 7}/{at:%H:%M}"
