"""Joins that multiply or lose rows."""

from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np
from pandas.core.reshape.merge import _CrossMergeOperation, _MergeOperation

from toolkiln.sandbox.worker.faults import source_line
from toolkiln.sandbox.worker.watch.columns import use
from toolkiln.sandbox.worker.watch.record import MAIN_TABLE, Record, entry_point, observe
from toolkiln.wording import counted, quoted


@dataclass
class _Side:
    """What became of one table's rows."""

    title: str
    rows: int
    absent: int  # Not in the result.
    repeated: int  # In it more than once.
    unmatched: int  # In it, without a partner.


def install() -> None:
    observe(_MergeOperation, "_get_join_info", _joined, source_only=False)


def _side(record: Record, frame: Any, place: str, own: Any, other: Any) -> _Side:
    """`own` and `other` give each result row's position in the two tables; -1 is none, None is unchanged."""
    own = np.arange(len(frame)) if own is None else own
    uses = np.bincount(own[own >= 0], minlength=len(frame))
    name = record.table_name(frame)
    return _Side(
        title=f"table {quoted(name)}" if name else f"the {place} table",
        rows=len(frame),
        absent=int(np.count_nonzero(uses == 0)),
        repeated=int(np.count_nonzero(uses > 1)),
        unmatched=0 if other is None else int(np.count_nonzero(other < 0)),
    )


def _joined(record: Record, caller: FrameType, result: Any, args: Any, kwargs: Any) -> None:
    join = args[0]
    is_meant = join.anti_join or isinstance(join, _CrossMergeOperation)
    if is_meant or entry_point(caller) not in ("merge", "join"):
        return
    keys = [key for key in dict.fromkeys([*join.left_on, *join.right_on]) if isinstance(key, str)]
    use(record, join.orig_left, [key for key in join.left_on if isinstance(key, str)])
    use(record, join.orig_right, [key for key in join.right_on if isinstance(key, str)])
    index, left_rows, right_rows = result
    main = _side(record, join.orig_left, "left", left_rows, right_rows)
    lookup = _side(record, join.orig_right, "right", right_rows, left_rows)
    if join.how == "right":
        main, lookup = lookup, main
    effects = []
    if main.repeated:
        effects.append(
            f"multiplied rows: {main.repeated:,} of the {counted(main.rows, 'row')} of {main.title} matched "
            "more than once, so sums and counts over its columns count them repeatedly"
        )
    # Entries of a lookup table that nothing refers to are no loss.
    is_lookup = not main.repeated and lookup.title != f"table {quoted(MAIN_TABLE)}"
    for side in (main,) if is_lookup else (main, lookup):
        if side.absent:
            effects.append(
                f"lost {side.absent:,} of the {counted(side.rows, 'row')} of {side.title} (no match)"
            )
    if main.unmatched and not join.indicator:
        effects.append(
            f"found no match for {main.unmatched:,} of the {counted(main.rows, 'row')} of {main.title}, "
            "so their joined columns are missing"
        )
    if effects:
        on = f" on {', '.join(map(quoted, keys))}" if keys else ""
        record.notes.append(
            f"The join{on} (line {source_line(caller)}) {'; it also '.join(effects)}. "
            f"The result has {counted(len(index), 'row')}."
        )
