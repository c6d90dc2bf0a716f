"""Conversions with `errors="coerce"`, which turn what they cannot read into gaps without a word."""

import re
from functools import partial
from types import FrameType
from typing import Any

import pandas as pd

from toolkiln.sandbox.worker.faults import source_line
from toolkiln.sandbox.worker.watch.record import Record, observe
from toolkiln.wording import CLOCK_TIME, counted, quoted

_REMEDIES = {
    "to_numeric": "Remove the signs and units first, with .str.replace().",
    "to_datetime": 'Pass format="mixed", and dayfirst=True if the day comes first.',
    "to_timedelta": 'Write them as "h:mm:ss" first.',
}
_CELLS_EXAMINED = 1000


def install() -> None:
    for function in _REMEDIES:
        observe(pd, function, partial(_converted, function))


def _converted(function: str, record: Record, caller: FrameType, result: Any, args: Any, kwargs: Any) -> None:
    cells = args[0] if args else kwargs["arg"]
    if not isinstance(cells, pd.Series) or not result.hasnans:
        return
    lost = cells[result.isna().to_numpy() & cells.notna().to_numpy()].astype(str)
    lost = lost[lost.str.strip() != ""]
    if lost.empty:
        return
    # "unknown" is a gap by another name, but "$1,200" is a value.
    figure = next((cell for cell in lost.iloc[:_CELLS_EXAMINED] if re.search(r"\d", cell)), None)
    where = "" if cells.name is None else f" of {quoted(cells.name)}"
    note = (
        f"pd.{function} (line {source_line(caller)}) could not read {counted(len(lost), 'value')}{where}, "
        f"such as {quoted(figure or lost.iloc[0])}, and made them missing."
    )
    if figure is not None:
        timed = function == "to_numeric" and CLOCK_TIME.fullmatch(figure)
        note += " Use pd.to_timedelta(column).dt.total_seconds()." if timed else f" {_REMEDIES[function]}"
        record.lost_figures.setdefault(str(cells.name), note)
    record.notes.append(note)
