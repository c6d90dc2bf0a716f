"""Chooses a connection's one time zone, from the tables and never from the machine."""

import re
from datetime import UTC, tzinfo

import pandas as pd

from toolkiln.sandbox.worker.watch.hooks import Record
from toolkiln.wording import listed

# Python can fetch times only in a zone that has a name. These have kept their offset since 1986.
_STEADY_SINCE = 1986
_STEADY_ZONES = {
    "GMT+04:30": "Asia/Kabul",
    "GMT+05:30": "Asia/Kolkata",
    "GMT+05:45": "Asia/Kathmandu",
    "GMT+06:30": "Asia/Yangon",
    "GMT+09:30": "Australia/Darwin",
}


def time_zone(record: Record) -> tuple[tzinfo, str]:
    """The zone in which pandas too would read hours and days, and its name for DuckDB.

    Where columns differ, those that the code names decide.
    """
    zoned = [
        frame[name]
        for frame in record.inputs.values()
        for name, kind in frame.dtypes.items()
        if isinstance(kind, pd.DatetimeTZDtype)
    ]
    written = f"{record.code} {record.arguments}"
    named = [times for times in zoned if re.search(rf"(?i)(?<!\w){re.escape(times.name)}(?!\w)", written)]
    zones = {_name(times.dt.tz): times.dt.tz for times in named or zoned}
    if len(zones) != 1:
        if named:
            record.notes.append(
                f"The columns {listed(times.name for times in named)} are in different time zones, "
                "so SQL reads their dates and hours in UTC."
            )
        return UTC, "UTC"
    name, zone = zones.popitem()
    if name in _STEADY_ZONES and not any(times.min().year <= _STEADY_SINCE for times in zoned):
        name = _STEADY_ZONES[name]
    return zone, name


def _name(zone: tzinfo) -> str:
    """As DuckDB spells it. It reads "UTC+05:30" as five hours."""
    offset = zone.utcoffset(None)
    if offset is None:
        return str(zone)
    hours, minutes = divmod(abs(int(offset.total_seconds())) // 60, 60)
    east, west = "+-" if offset.total_seconds() > 0 else "-+"
    if minutes:
        return f"GMT{east}{hours:02}:{minutes:02}"
    return f"Etc/GMT{west}{hours}" if hours else "UTC"
