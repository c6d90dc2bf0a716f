"""Operations that group, count and sum."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from toolkiln.sandbox.worker.steps.account import (
    STATISTICS,
    duplicates_text,
    for_each,
    joined,
    missing_text,
    period,
    shown,
    unequal_text,
)
from toolkiln.sandbox.worker.steps.meaning import (
    ARRAYS,
    GROUPS,
    TABLES,
    WINDOWS,
    Meaning,
    Operation,
    Value,
    Waiting,
    as_list,
    as_mask,
    calculated,
    handles,
    is_mask,
    narrowed,
    rows_of,
    say,
    settle,
)
from toolkiln.sandbox.worker.steps.repeats import repeated_rows

_COUNTING = ("count", "size", "nunique", "first", "last")  # Gaps are no news to these.
_UNWEIGHTED = {"any", "all", "min", "max", "nunique", "first", "last"}  # A repeated row changes none.
_MOST_COLUMNS = 50


def note_missing(operation: Operation, value: Value, names: Iterable[Any] | None, effect: str) -> None:
    settle(operation.record, Value(None, Meaning(waiting=tuple(_gaps(operation, value, names, effect)))))


def _gaps(operation: Operation, value: Value, names: Iterable[Any] | None, effect: str) -> Iterator[Waiting]:
    """In the cells that the operation was given: a column, or these columns of a table."""
    cells = value.thing.obj if isinstance(value.thing, GROUPS + WINDOWS) else value.thing
    if value.meaning.own_gaps or value.meaning.summary:
        return
    columns: list[tuple[str, Any]] = []
    if isinstance(cells, pd.DataFrame):
        named = [name for name in (cells.columns if names is None else names) if name in cells.columns]
        own = operation.record.account.own_gaps
        columns = [(str(name), cells[name]) for name in named[:_MOST_COLUMNS] if name not in own]
    elif isinstance(cells, pd.Series) or (isinstance(cells, np.ndarray) and cells.dtype.kind == "f"):
        columns = [(value.term, cells)]
    keys = {key.name: key for key in value.meaning.keys}
    for words, column in columns:
        if (rows := pd.isna(getattr(column, "array", column))).any():
            yield Waiting("missing", partial(missing_text, column=words, effect=effect), keys, rows)


def note_repeats(operation: Operation, value: Value, only: Any = None) -> None:
    if (origin := value.meaning.origin) and len(repeats := repeated_rows(operation.record, origin[0])):
        labels = origin[1] if only is None else origin[1][as_mask(only)]
        if count := int(labels.isin(repeats).sum()):
            operation.caution("duplicates", duplicates_text(count))


def _keys(frame: Any, given: Value) -> Iterator[tuple[str, pd.Series | None]]:
    """Each key's words, and its cells if they are at hand."""
    for key in as_list(given.thing):
        if isinstance(key, pd.Series):
            yield (given.words if key is given.thing else str(key.name)), key
        elif isinstance(key, pd.Grouper):
            yield f"the {period(key.freq)} of {key.key or 'date'}" if key.freq else str(key.key), None
        elif isinstance(key, str | int):
            yield str(key), frame[key] if key in getattr(frame, "columns", ()) else None
        else:
            yield given.words, None


def _note_lost_keys(operation: Operation, keys: list[tuple[str, pd.Series | None]]) -> None:
    for words, cells in keys if operation.option("dropna", True) else ():
        if cells is not None and cells.hasnans:
            operation.caution(
                "missing", missing_text(int(cells.isna().sum()), words, "left out of every group")
            )


@handles("groupby resample")
def _group(operation: Operation) -> Meaning:
    subject, by = operation.subject, operation.given(0, "by" if operation.name == "groupby" else "rule")
    keys = list(_keys(subject.thing, Value(operation.option("level")) if by.thing is None else by))
    words = joined(words for words, _ in keys)
    if isinstance(by.thing, list) and by.meaning.words:
        words = by.meaning.words
    if operation.name == "resample":
        words, keys = f"the {period(by.thing)} of {operation.option('on', 'date')}", []
    settle(operation.record, by)
    among = operation.record.account.among(subject.rows)
    operation.step(f"Grouped by {words}{among}", getattr(operation.result, "ngroups", None))
    if not by.meaning.own_gaps:
        _note_lost_keys(operation, keys)
    cells = tuple(cells for _, cells in keys if cells is not None and len(cells) == subject.rows)
    figures = "each other column" if subject.thing.ndim == 2 else subject.meaning.words
    return subject.meaning._replace(
        words=figures, groups=words, keys=cells if len(cells) == len(keys) else ()
    )


def _wanted(operation: Operation) -> list[tuple[Any, Any]]:
    """(column, function) for each figure that `agg` is asked for. A column of None is the subject."""
    if operation.name not in ("agg", "aggregate"):
        return [(None, operation.name.removeprefix("nan"))]
    asked = operation.given(0, "func").thing
    if isinstance(asked, dict):
        return [(column, function) for column, functions in asked.items() for function in as_list(functions)]
    named = [operation.option(name) for name in operation.kwargs if asked is None]
    pairs = [(one.column, one.aggfunc) if isinstance(one, pd.NamedAgg) else one for one in named]
    return [(None, one) for one in as_list(asked)] + [
        one if isinstance(one, tuple) else (None, one) for one in pairs
    ]


def _figure(operation: Operation, column: Any, function: Any) -> str:
    subject, name = operation.subject, str(getattr(function, "__name__", function))
    words = subject.term if column is None else str(column)
    if column is None and subject.meaning.test and name in ("sum", "mean"):
        return f"the {'number' if name == 'sum' else 'share'} of rows where {subject.words}"
    if name in ("any", "all"):
        return f"whether {subject.words} in {'any' if name == 'any' else 'every'} row"
    if name == "size":
        return "the number of rows"
    if name in ("quantile", "percentile"):
        return f"the {shown(operation.given(0, 'q', 0.5).thing)} {name} of {words}"
    if name in ("corr", "cov") and isinstance((other := operation.given(0, "other")).thing, pd.Series):
        words = f"{words} and {other.term}"
    if operation.option("weights") is not None:
        words = f"{words}, weighted by {operation.kwargs['weights'].term}"
    return (
        f"the {STATISTICS[name]} of {words}"
        if name in STATISTICS
        else f"a figure of {words} that cannot be described"
    )


@handles(
    " ".join(
        [*STATISTICS, "any all agg aggregate nanmean nansum nanmedian nanstd nanmin nanmax nanpercentile"]
    )
)
def _reduce(operation: Operation) -> Meaning | None:
    subject, result = operation.subject, operation.result
    if not isinstance(subject.thing, ARRAYS + GROUPS + WINDOWS):
        if operation.name not in STATISTICS:
            return Meaning(summary=True)
        return calculated(
            operation,
            f"the {STATISTICS[operation.name]} of {joined(value.words for value in operation.operands)}",
        )
    wanted = _wanted(operation)
    words = joined(_figure(operation, column, function) for column, function in wanted)
    if isinstance(subject.thing, WINDOWS):
        return calculated(operation, f"{words} over {subject.meaning.groups}", own_gaps=True)
    if operation.option("axis") in (1, "columns"):
        return calculated(operation, f"{words} in each row")
    functions = {str(getattr(function, "__name__", function)) for _, function in wanted}
    is_grouped = isinstance(subject.thing, GROUPS)
    if isinstance(result, ARRAYS):
        operation.step(
            f"Took {words}{' in each group' if is_grouped else operation.record.account.among(subject.rows)}",
            rows_of(result) if is_grouped else None,
        )
    else:
        operation.step(f"Took {words}{operation.record.account.among(subject.rows)}: {shown(result)}")
    if (
        functions in ({"min"}, {"max"})
        and not isinstance(result, ARRAYS)
        and subject.words == getattr(subject.thing, "name", None)
    ):
        # A doubtful row matters only if it is beyond the rest.
        beyond = pd.Series.ge if functions == {"max"} else pd.Series.le
        waiting = narrowed(subject.meaning.waiting, lambda rows: beyond(rows[subject.words], result))
        operation = operation.applied_to(subject._replace(meaning=subject.meaning._replace(waiting=waiting)))
    _note_cautions(operation, functions)
    labels = list(getattr(result, "columns", ()))[-len(wanted) :] if len(functions) > 1 else []
    return Meaning(
        words if len(wanted) == 1 else "",
        summary=True,
        means_of=subject.thing if is_grouped and "mean" in functions else None,
        not_means=tuple(label for label, (_, one) in zip(labels, wanted, strict=False) if one != "mean"),
        waiting=tuple(_skipped(operation, wanted)),
    )


def _skipped(operation: Operation, wanted: list[tuple[Any, Any]]) -> Iterator[Waiting]:
    """Gaps wait, since the code may go on to take one group, or to fill them with this figure."""
    result = operation.result
    for column, function in wanted:
        if function not in _COUNTING:
            names = None if column is None else [column]
            if names is None and isinstance(result, TABLES):  # Those that the figures are of.
                names = list(result.columns if result.ndim == 2 else result.index[:_MOST_COLUMNS])
            for value in operation.operands:
                yield from _gaps(operation, value, names, "left out of the calculation")


def _note_cautions(operation: Operation, functions: set[str]) -> None:
    subject, result = operation.subject, operation.result
    for value in operation.operands:
        settle(operation.record, value, share="mean" in functions)
    if functions - _UNWEIGHTED:
        note_repeats(
            operation, subject, subject.thing if functions == {"sum"} and is_mask(subject.thing) else None
        )
    if functions == {"mode"} and isinstance(result, pd.Series) and len(result) > 1:
        operation.caution("tie", f"There is a tie: {shown(list(result))} are equally common.")
    if (
        functions <= {"mean", "average"}
        and subject.meaning.means_of is not None
        and "weights" not in operation.kwargs
    ):
        sizes = subject.meaning.means_of.size()
        sizes = sizes["size"] if sizes.ndim == 2 else sizes
        if (sizes := sizes[sizes > 0]).min() < sizes.max():
            operation.caution("unequal_groups", unequal_text(sizes.min(), sizes.max()))


@handles("len shape")
def _count(operation: Operation) -> Meaning:
    subject = operation.subject
    if isinstance(subject.thing, TABLES):
        say(operation.record, subject)
        settle(operation.record, subject)
        note_repeats(operation, subject)
        operation.step("Counted the rows", subject.rows)
    return Meaning(summary=isinstance(subject.thing, ARRAYS) or subject.meaning.loose)


@handles("value_counts")
def _count_values(operation: Operation) -> Meaning:
    subject, result = operation.subject, operation.result
    subset = operation.given(0, "subset") if isinstance(subject.thing, pd.DataFrame) else Value(None)
    words = joined(map(str, as_list(subset.thing))) or subject.term
    figure = "share" if operation.option("normalize") else "number"
    each = (
        " in each group"
        if isinstance(subject.thing, GROUPS)
        else operation.record.account.among(subject.rows)
    )
    operation.step(f"Took the {figure} of rows {for_each(words)}{each}", len(result))
    settle(operation.record, subject)
    note_repeats(operation, subject)
    if operation.option("dropna", True):
        note_missing(operation, subject, as_list(subset.thing) or None, "left out of the counts")
    is_sorted = isinstance(subject.thing, TABLES) and operation.option("sort", True)
    name = f"the {figure} of rows"
    return Meaning(name, summary=True, order=(result.rename(name),) if is_sorted else None)


@handles("pivot_table crosstab")
def _pivot(operation: Operation) -> Meaning:
    subject, is_pivot = operation.subject, operation.name == "pivot_table"
    frame = subject.thing if is_pivot else None
    rows = operation.given(1, "index") if is_pivot or operation.option("index") is not None else subject
    keys = [*_keys(frame, rows), *_keys(frame, operation.given(2 if is_pivot else 0, "columns"))]
    values = operation.given(0 if is_pivot else 1, "values")
    functions = as_list(operation.given(3, "aggfunc", "mean" if is_pivot else "size").thing)
    column = joined(words for words, _ in _keys(frame, values)) or "each column"
    words = joined(_figure(operation, column, function) for function in functions)
    words = words.replace("the number", "the share") if operation.option("normalize") else words
    among = operation.record.account.among(subject.rows)
    operation.step(
        f"Took {words} {for_each(joined(words for words, _ in keys))}{among}", len(operation.result)
    )
    for value in operation.operands:
        settle(operation.record, value)
    note_repeats(operation, subject)
    _note_lost_keys(operation, keys)
    if any(function not in _COUNTING for function in functions):
        note_missing(
            operation,
            subject if is_pivot else values,
            as_list(values.thing) if is_pivot else None,
            "left out of the calculation",
        )
    cells = [cells for _, cells in keys if cells is not None]
    has_means = is_pivot and functions == ["mean"] and len(cells) == len(keys)
    return Meaning(words, summary=True, means_of=subject.thing.groupby(cells) if has_means else None)
