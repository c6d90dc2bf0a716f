"""Compares a run's data with the tool's baseline.

A message quotes the code and the new data alone, since its reader may have no right to the checked file.
"""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from toolkiln.errors import DriftError, ScaleError
from toolkiln.tools.baseline import FEW_ROWS, MOST_UNMAPPED, Baseline, KnownColumn, Scale, Sought
from toolkiln.tools.data import Column, Profile, Scalar
from toolkiln.tools.result import Observations
from toolkiln.wording import listed, quoted

_REFUSED_RATIO, _NOTED_RATIO = 16, 5
_STANDARD_ERRORS = 2.5
_FEW_VALUES = 20  # In a column with more, new values are ordinary.
_RARE = 0.2  # Of the rows.
_MOST_SHOWN = 5
_ENOUGH_ROWS = 30  # To know how large numbers get.
_TIME = re.compile(r"(19|20)\d\d($|[-/ ]?[QWM]\d|[-/]\d|[01]\d$)")


@dataclass(frozen=True)
class Change:
    text: str
    error: type[DriftError] | None = None  # Set if it would make the answer wrong.


def changes_from(baseline: Baseline, profiles: Mapping[str, Profile], seen: Observations) -> list[Change]:
    changes = [*_of_filters(baseline, profiles, seen), *_unmapped(baseline, seen)]
    for known in baseline.columns:
        if known.table in profiles and (column := profiles[known.table].column(known.name)):
            rescaled = list(_rescaled(known, seen.scales.get(known.table, {}).get(known.name)))
            if known.name in seen.columns_used:
                files = profiles[known.table].read_as.get("files", 1)
                if not any(change.error for change in rescaled):
                    rescaled = list(_rescaled_files(known, column, files)) or rescaled
                changes += _overtaken(baseline, known, column)
            changes += rescaled
    return sorted(dict.fromkeys(changes), key=lambda change: change.error is None)


def refuse_wrong(changes: list[Change], tool: str, file: str) -> None:
    if errors := [change.error for change in changes if change.error]:
        raise (ScaleError if ScaleError in errors else DriftError)(
            f"{tool} gave no answer: {file} differs from the data that it was checked on. "
            f"{' '.join(change.text for change in changes[:_MOST_SHOWN])} If that is as it should be, run it "
            "with `accept_changes` (--accept-changes). For a new tool that suits this data, ask the question "
            "of it with `reuse` false (--no-reuse)."
        )


def _rescaled(known: KnownColumn, now: Scale | None) -> Iterator[Change]:
    if (then := known.scale) is None or now is None:
        return
    spread = max(then.deviation, now.deviation) * math.sqrt(1 / then.count + 1 / now.count)
    if change := _shifted(quoted(known.name), now.mean - then.mean, _STANDARD_ERRORS * spread):
        yield change
    elif (
        then.top is not None
        and now.high is not None
        and min(then.count, now.count) >= _ENOUGH_ROWS
        and now.high - then.top >= math.log10(_NOTED_RATIO)
    ):
        yield Change(
            f"A tenth or more of the numbers in {quoted(known.name)} are over {_NOTED_RATIO} times the "
            "largest that it was checked with, so some may be in another unit."
        )


def _rescaled_files(known: KnownColumn, column: Column, files: int) -> Iterator[Change]:
    """A stacked file whose numbers are far from those of every file that the tool was checked on."""
    if (then := known.scale) is None:
        return
    usual = [then.mean, *known.file_means]
    # The most extreme of many files is further out by chance.
    standard_errors = math.sqrt(_STANDARD_ERRORS**2 + 2 * math.log(files))
    for now in column.extreme_files:
        nearest = min(max(now.mean, min(usual)), max(usual))
        spread = now.deviation * math.sqrt(1 / then.count + 1 / now.count)
        place = f"{quoted(known.name)} of {quoted(now.file)}"
        if change := _shifted(place, now.mean - nearest, standard_errors * spread):
            yield change


def _shifted(place: str, shift: float, by_chance: float) -> Change | None:
    """Both figures are differences of log10."""
    if abs(shift) < math.log10(_NOTED_RATIO) or abs(shift) <= by_chance:
        return None
    times = float(f"{10 ** min(abs(shift), 99):.2g}")
    return Change(
        f"The numbers in {place} are about {times:,g} times {'larger' if shift > 0 else 'smaller'} than they "
        "were, so their unit or scale may have changed.",
        ScaleError if times >= _REFUSED_RATIO else None,
    )


def _of_filters(baseline: Baseline, profiles: Mapping[str, Profile], seen: Observations) -> Iterator[Change]:
    homes = {one.value: one.column for one in baseline.sought}
    by_column: dict[str | None, list[Sought]] = {}
    for one in seen.sought:
        by_column.setdefault(one.column or homes.get(one.value), []).append(one)
    for name, sought in by_column.items():
        # The code may have made the column itself.
        known = next((known for known in baseline.columns if known.name == name), None)
        column = profiles[known.table].column(known.name) if known and known.table in profiles else None
        if not (column and column.numeric) or (known and 0 < len(known.values or ()) <= _FEW_VALUES):
            # Of other numbers, it is no news that none is exactly 0 this month.
            then = {one.value: one.rows for one in baseline.sought if one.column == name}
            yield from _of_filter(name, sought, then, known, column)


def _of_filter(
    name: str | None,
    sought: list[Sought],
    then: dict[Scalar, int],
    known: KnownColumn | None,
    column: Column | None,
) -> Iterator[Change]:
    """`then` has the rows of each value that was found in the checked data."""
    before, size = (known.values or [], known.rows) if known else ([], 0)
    now = column.values if column and before else []
    new = [value for value in now if value not in before and not _TIME.match(str(value))]  # Time moves on.
    alike = [value for value in new if any(_is_like(value, one.value) for one in sought)]
    notable = new if len(before) <= min(_FEW_VALUES, size - 1) else alike
    rows = dict.fromkeys(before, math.inf) | then
    gone = [
        one.value for one in sought if not one.rows and one.value in rows and (notable or not one.optional)
    ]
    if gone:
        # Rare values come and go. One that alone gives way to a new one has more likely been renamed.
        is_rare = before and max(rows[value] for value in gone) <= min(FEW_ROWS, size * _RARE)
        by_chance = is_rare and not alike and (not new or len(set(before) - set(now)) > len(gone))
        instead = f" New there: {listed(alike or new, _MOST_SHOWN)}." if new else ""
        yield Change(
            f"The code looks for {listed(gone, _MOST_SHOWN)} in {quoted(name)}, which no longer has "
            f"{'them' if len(gone) > 1 else 'it'}.{instead}",
            None if by_chance else DriftError,
        )
    elif notable:
        yield Change(
            f"The code filters on {quoted(name)}, which has values that it was not checked with: "
            f"{listed(notable, _MOST_SHOWN)}. Check in the steps that they are treated as you want."
        )


def _is_like(value: Scalar, sought: Scalar) -> bool:
    texts = isinstance(value, str) and isinstance(sought, str) and value != sought
    word, cell = str(sought).strip().casefold(), str(value).strip().casefold()
    return texts and (cell == word or (len(word) > 3 and cell.startswith(word) and not word[-1].isdigit()))


def _unmapped(baseline: Baseline, seen: Observations) -> Iterator[Change]:
    known = {column.name for column in baseline.columns}
    for name, missed in seen.unmapped.items():
        before = baseline.unmapped.get(name, [])
        new = [value for value in missed if value not in before]
        # A mapping that always missed some values is meant to.
        if new and name in known and len(before) < MOST_UNMAPPED:
            yield Change(
                f"The code's mapping of {quoted(name)} has no entry for {listed(new, _MOST_SHOWN)}.",
                None if before else DriftError,
            )
    for keys in seen.unjoined:
        if keys not in baseline.unjoined:
            yield Change(f"The join on {keys} leaves rows without a partner, which it did not when checked.")


def _overtaken(baseline: Baseline, known: KnownColumn, column: Column) -> Iterator[Change]:
    """A literal that stood for "the latest" or "the largest"."""
    for literal in baseline.from_data:
        if _is_end(literal, known.maximum) and not _is_end(literal, column.maximum):
            yield Change(
                f"The code holds {quoted(literal)}, which came from the checked data and not from the "
                f"question. Here {quoted(known.name)} runs to {column.maximum}."
            )


def _is_end(literal: Scalar, end: Scalar) -> bool:
    return literal == end or (isinstance(end, str) and len(str(literal)) > 3 and end.startswith(str(literal)))
