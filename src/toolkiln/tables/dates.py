"""Turns a column of text into dates."""

import re
from dataclasses import dataclass
from datetime import date, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from toolkiln.tables.grid import Mask, Numbers, as_mask
from toolkiln.tables.numbers import MARKERS
from toolkiln.tables.spellings import DATE_AND_CLOCK, Day, read_day

FIRST_SHORT_YEAR = 1950  # 50 is 1950 and 49 is 2049.
_CLOCK = re.compile(r"(\d+):(\d+)(?::(\d+)(?:[.,](\d+))?)?\s?([ap])?", re.IGNORECASE)
_OFFSET = re.compile(r"([-+])(\d\d):?(\d\d)?")


def iso_dates(cells: pa.ChunkedArray, example: str) -> pd.Series | None:
    """The quick way, for ISO 8601 with no zone or in UTC. None if the column needs a closer look."""
    in_utc = example.endswith("Z")
    try:
        stamps = pc.cast(cells, pa.timestamp("us", "UTC" if in_utc else None))
    except pa.ArrowInvalid:
        return None
    if in_utc and not pc.all(pc.ends_with(cells, "Z")).as_py():
        return None
    return stamps.to_pandas(use_threads=False)


@dataclass
class DateColumn:
    """Each distinct day in a column, read as far as it can be without knowing whether the day comes first."""

    days: list[Day | None]
    day_of_row: Numbers
    clock: Numbers  # By row; NaT where the time of day is impossible.
    offset: Numbers  # By row, in minutes; NaN where no zone is written.
    is_missing: Mask

    @property
    def orders(self) -> set[bool]:
        """The values of `day_first` that some date proves."""
        return {day.day > 12 for day in self._either_way() if (day.day > 12) != (day.month > 12)}

    @property
    def is_ambiguous(self) -> Mask:
        flags = [
            bool(day and day.either and day.day != day.month and max(day[1:3]) <= 12) for day in self.days
        ]
        return np.array(flags, dtype=bool)[self.day_of_row]

    @property
    def separators(self) -> set[str]:
        return {day.either for day in self._either_way()}

    @property
    def short_years(self) -> set[int]:
        return {day.year for day in self.days if day and day.year < 100}

    def monthly_order(self) -> bool | None:
        """The `day_first` under which every date is the 1st of a month, if there is one."""
        days = self._either_way()
        firsts = [all(day.day == 1 for day in days), all(day.month == 1 for day in days)]
        monthly = firsts[0] != firsts[1] and len({day.year for day in days}) > 1
        return firsts[0] if monthly else None

    def values(self, day_first: bool) -> pd.Series:
        days = np.array([_calendar_day(day, day_first) for day in self.days], dtype="datetime64[D]")
        stamps = pd.Series(days[self.day_of_row].astype("datetime64[us]") + self.clock)
        offsets = np.unique(self.offset[stamps.notna().to_numpy()])
        if np.isnan(offsets).all():
            return stamps
        if len(offsets) == 1:
            return stamps.dt.tz_localize(timezone(timedelta(minutes=offsets[0])))
        return (stamps - np.nan_to_num(self.offset).astype("int64").astype("timedelta64[m]")).dt.tz_localize(
            "UTC"
        )

    def _either_way(self) -> list[Day]:
        return [day for day in self.days if day and day.either]


def read_dates(cells: pa.ChunkedArray) -> DateColumn:
    """Days, clocks and zones repeat even where whole cells do not, so each is read once a spelling."""
    distinct = cells.combine_chunks().dictionary_encode()
    cell_of_row = distinct.indices.to_numpy()
    parts = pc.extract_regex(pc.replace_substring(distinct.dictionary, "\u202f", " "), DATE_AND_CLOCK)

    def spellings(part: str) -> tuple[list[str], Numbers]:
        encoded = pc.struct_field(parts, part).fill_null("").dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()[cell_of_row]

    days, day_of_row = spellings("date")
    clocks, clock_of_row = spellings("clock")
    zones, zone_of_row = spellings("zone")
    return DateColumn(
        days=[read_day(day) if len(day) < 60 else None for day in days],
        day_of_row=day_of_row,
        clock=np.array([_microseconds(clock) for clock in clocks], dtype="timedelta64[us]")[clock_of_row],
        offset=np.array([_minutes(zone) for zone in zones], dtype=float)[zone_of_row],
        is_missing=as_mask(pc.is_in(distinct.dictionary, MARKERS))[cell_of_row],
    )


def _calendar_day(written: Day | None, day_first: bool) -> date | None:
    if written is None:
        return None
    year, month, day, either = written
    if either and not day_first:
        month, day = day, month
    if year < 100:
        year = FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _microseconds(clock: str) -> int | None:
    match = _CLOCK.match(clock)
    if not match:
        return 0
    hour, minute, second = (int(part or 0) for part in match.group(1, 2, 3))
    if match[5] and hour <= 12:
        hour = hour % 12 + (12 if match[5] in "Pp" else 0)
    if (hour, minute, second) > (24, 0, 0) or minute > 59 or second > 60:
        return None
    return ((hour * 60 + minute) * 60 + second) * 1_000_000 + int((match[4] or "").ljust(6, "0")[:6])


def _minutes(zone: str) -> float:
    if match := _OFFSET.search(zone):
        return (int(match[2]) % 24 * 60 + int(match[3] or 0)) * (-1 if match[1] == "-" else 1)
    return 0 if zone else np.nan
