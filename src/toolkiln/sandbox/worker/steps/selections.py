"""Operations that pick, drop, order or join rows."""

from typing import Any

import numpy as np
import pandas as pd

from toolkiln.sandbox.worker.steps.account import JOINS, for_each, joined, shown, tie_text
from toolkiln.sandbox.worker.steps.conditions import query_condition
from toolkiln.sandbox.worker.steps.meaning import (
    ARRAYS,
    COLUMN_NAMES,
    DATA,
    GROUPS,
    TABLES,
    WINDOWS,
    Meaning,
    Operation,
    Value,
    as_list,
    as_mask,
    doubts_of,
    handles,
    is_mask,
    narrowed,
    rows_of,
    say,
    settle,
    tell_operands,
)
from toolkiln.sandbox.worker.steps.summaries import note_missing
from toolkiln.sandbox.worker.watch.dependence import is_spelled, note_sought
from toolkiln.wording import counted

_MOST_NAMED = 4


def _some_rows(operation: Operation, **known: Any) -> Meaning:
    """The meaning of some of the subject's rows, in any order."""
    meaning, source = say(operation.record, operation.subject), operation.subject.thing
    source = source.obj if isinstance(source, GROUPS) else source
    origin, result = meaning.origin, operation.result
    is_labelled = origin and isinstance(result, TABLES) and not operation.option("ignore_index")
    if origin and is_labelled and (source is result or source.index.equals(origin[1])):
        origin = (origin[0], result.index)
    elif rows_of(result) != operation.subject.rows:
        origin = None
    if source.ndim == 2 and isinstance(result, pd.Series):  # One row, of several figures.
        meaning = meaning._replace(words="")
    order = None if meaning.order is None else ()
    return meaning._replace(origin=origin, order=order, test=None, keys=())._replace(**known)


@handles("getitem loc")
def _by_label(operation: Operation) -> Meaning | None:
    subject, key = operation.subject, operation.args[0]
    source, columns = subject.thing, None
    if not isinstance(source, DATA):
        if subject.meaning.loose and isinstance(source, list):
            operation.record.account.undescribed(operation.code(), operation.line)
        return Meaning(summary=subject.meaning.summary)
    if len(operation.args) > 1:
        if (operation.name == "getitem" and isinstance(source, pd.DataFrame)) or len(operation.args) > 2:
            return None
        if source.ndim == 1:  # One label, of two levels.
            key = Value(tuple(part.thing for part in operation.args))
        else:
            columns = operation.args[1].thing
    if is_mask(key.thing) and isinstance(source, ARRAYS):
        meaning = _filter(operation, key)
    elif isinstance(source, pd.Index | np.ndarray) or (
        isinstance(key.thing, slice) and operation.name == "getitem"
    ):
        return _by_position(operation)
    elif operation.name == "getitem" and not isinstance(source, pd.Series):
        meaning, columns = subject.meaning, key.thing
        meaning = meaning if isinstance(source, GROUPS + WINDOWS) else say(operation.record, subject)
    elif isinstance(key.thing, slice) and key.thing == slice(None):
        meaning = subject.meaning
    else:
        meaning = of_labels(operation, _some_rows(operation), key.thing)
        if isinstance(key.thing, slice):
            operation.step(f"Kept the rows labelled {shown(key.thing)}", rows_of(operation.result))
        elif isinstance(key.thing, (*ARRAYS, list)):
            operation.step(f"Kept the rows for {key.words}", rows_of(operation.result))
        elif meaning.summary or key.meaning.summary or subject.meaning.origin or source.ndim == 2:
            found = "" if isinstance(operation.result, ARRAYS) else f": {shown(operation.result)}"
            what = joined(map(str, as_list(columns))) or ("the row" if source.ndim == 2 else meaning.words)
            operation.step(f"Looked up {f'{what} for ' if what else ''}{shown(key.thing)}{found}")
            meaning = meaning._replace(summary=True)
    if columns is None or isinstance(columns, slice):
        return meaning
    if meaning.summary and isinstance(source, pd.DataFrame):
        _note_labels(operation, source.columns.name, columns)
    if isinstance(columns, list | pd.Index):
        return meaning._replace(
            words=joined(map(str, columns)) if len(columns) <= _MOST_NAMED else "", compound=False
        )
    return meaning._replace(
        words=str(columns),
        compound=False,
        own_gaps=meaning.own_gaps or columns in operation.record.account.own_gaps,
        means_of=None if columns in meaning.not_means else meaning.means_of,
    )


def of_labels(operation: Operation, meaning: Meaning, labels: Any) -> Meaning:
    """Only these groups' rows still bear on the answer."""
    if not meaning.summary or isinstance(labels, slice):
        return meaning
    name = operation.subject.thing.index.name
    _note_labels(operation, name, labels)
    return meaning._replace(waiting=narrowed(meaning.waiting, lambda rows: rows[name].isin(as_list(labels))))


def _note_labels(operation: Operation, column: Any, labels: Any) -> None:
    """To take a group's figure is to filter on its column."""
    for label in as_list(labels) if isinstance(column, str) else ():
        if isinstance(label, str) and is_spelled(operation.record, label):
            note_sought(operation.record, column, label, 0)


@handles("query")
def _query(operation: Operation) -> Meaning:
    return _filter(operation, query_condition(operation))


def _filter(operation: Operation, condition: Value) -> Meaning:
    subject, test = operation.subject, condition.meaning.test
    meaning = _some_rows(operation)
    words = (
        condition.words
        if condition.meaning.words and condition.meaning.words != getattr(condition.thing, "name", None)
        else f"{condition.words} is true"
    )
    operation.step(
        f"Kept the rows where {words}{operation.record.account.among(subject.rows)}",
        rows_of(operation.result),
    )
    earlier = {id(one): one for one in (*subject.meaning.waiting, *condition.meaning.waiting)}.values()
    waiting = narrowed(earlier, test.again) if test and test.again else earlier
    order = meaning.order
    if subject.meaning.order and condition.rows == subject.rows:
        order = tuple(key[as_mask(condition.thing)] for key in subject.meaning.order)
    return meaning._replace(waiting=(*waiting, *doubts_of(condition, subject.thing)), order=order)


@handles("iloc head tail")
def _by_position(operation: Operation) -> Meaning | None:
    subject, result = operation.subject, operation.result
    key = operation.given(0, "n", 5).thing
    if isinstance(subject.thing, pd.Index) and subject.meaning.words == COLUMN_NAMES:
        return subject.meaning
    if len(operation.args) > 1 and not isinstance(result, ARRAYS) and not subject.meaning.order:
        operation.step(
            f"Took the cell in row {key} and column {operation.args[1].words}, counting from 0: "
            f"{shown(result)}"
        )
        return Meaning(summary=True, waiting=subject.meaning.waiting)
    if operation.name in ("head", "tail"):
        key = slice(key) if operation.name == "head" else slice(-key, None)
    elif isinstance(key, int | np.integer) and key in (0, -1):
        key = slice(1) if key == 0 else slice(-1, None)
    elif isinstance(key, int | np.integer):
        operation.step(f"Took row number {key + 1}" if key > 0 else f"Took row number {-key} from the end")
        return _some_rows(operation)
    if not isinstance(key, slice) or key.step or (key.start and (key.stop is not None or key.start > 0)):
        return None
    meaning = _some_rows(operation)
    if key.start is None and key.stop is None:
        return meaning._replace(words="", order=subject.meaning.order)
    rows = subject.rows or 0
    if isinstance(subject.thing, GROUPS):
        operation.step(
            f"Kept the {'last' if key.start else 'first'} {abs(key.start or key.stop)} of each group",
            len(result),
        )
        _note_tie_in_groups(operation, abs(key.start or key.stop))
        return meaning
    taken = len(range(rows)[key])
    if taken < rows:
        one = "" if isinstance(result, ARRAYS) else f" ({shown(result)})"
        operation.step(
            f"Kept the {'last' if key.start else 'first'} {counted(taken, 'row').removeprefix('1 ')}{one}",
            taken,
        )
        if taken and (keys := subject.meaning.order):
            _note_tie(operation, keys, rows - taken if key.start else taken - 1, key)
    order = subject.meaning.order and tuple(one.iloc[key] for one in subject.meaning.order)
    return meaning._replace(order=order, summary=meaning.summary or not isinstance(result, ARRAYS))


def _note_tie(operation: Operation, keys: tuple[pd.Series, ...], last: int, taken: Any) -> None:
    """`last` is the place of the row at the cut, and `taken` gives the places of all that were kept."""
    tied = np.logical_and.reduce([as_mask(key == key.iloc[last]) for key in keys])
    tied[taken] = False
    source, meaning = operation.subject.thing, operation.subject.meaning
    if not tied.any():
        return
    labels = source if isinstance(source, pd.Index) else getattr(source, "index", None)
    has_labels = labels is not None and (labels.names != [None] or labels.dtype.kind not in "iu")
    if source.ndim == 1 and not has_labels and (np.asarray(source)[tied] == np.asarray(source)[last]).all():
        return  # The same value, whichever is taken.
    columns = (
        joined(str(key.name) for key in keys)
        if source.ndim == 2 or keys[0].name != getattr(source, "name", None)
        else meaning.words or operation.subject.words
    )
    value = joined(shown(key.iloc[last]) for key in keys)
    operation.caution(
        "tie",
        tie_text(
            int(tied.sum()),
            columns,
            value,
            list(labels[tied][:3]) if labels is not None and has_labels else (),
        ),
    )


def _note_tie_in_groups(operation: Operation, count: int) -> None:
    meaning = operation.subject.meaning
    if meaning.order and meaning.keys:
        place = np.asarray(operation.subject.thing.cumcount(ascending=operation.name == "head"))
        at_cut = (place == count - 1) | (place == count)
        cells = pd.DataFrame(
            {at: key.array[at_cut] for at, key in enumerate((*meaning.keys, *meaning.order))}
        )
        if ties := int(cells.duplicated().sum()):
            operation.caution("tie", _ties_in_groups(ties))


def _ties_in_groups(count: int) -> str:
    return (
        f"In {counted(count, 'group')} there is a tie at the cut, and a row as good as the last one taken "
        "was left out."
    )


@handles("nlargest nsmallest idxmax idxmin argmax argmin")
def _top(operation: Operation) -> Meaning | None:
    subject, result = operation.subject, operation.result
    source, is_one = subject.thing, not operation.name.startswith("n")
    end = "largest" if operation.name.endswith(("largest", "max")) else "smallest"
    count = 1 if is_one else operation.given(0, "n", 5).thing
    cells = source.obj if isinstance(source, GROUPS) else source
    names = [] if cells.ndim == 1 or is_one else as_list(operation.given(1, "columns").thing)
    words = joined(map(str, names)) or subject.term
    meaning = _some_rows(
        operation.applied_to(subject._replace(meaning=subject.meaning._replace(unsaid=False))), order=()
    )
    each = " in each group" * isinstance(source, GROUPS)
    if is_one:
        operation.step(
            f"Found where {words} is {end}{each}"
            + ("" if isinstance(result, ARRAYS) else f": {shown(result)}")
        )
        settle(operation.record, subject)
        meaning = Meaning(f"the place of the {end} {words}", summary=True)
    else:
        operation.step(f"Kept the {count} with the {end} {words.removeprefix('the ')}{each}", len(result))
    note_missing(operation, subject, names or None, f"left out of the search for the {end}")
    if each and isinstance(cells, pd.Series):
        ranks = source.rank(method="min", ascending=end == "smallest")
        beyond = source.rank(method="first", ascending=end == "smallest") == count + 1
        if operation.option("keep") != "all" and (ties := int((beyond & (ranks <= count)).sum())):
            operation.caution("tie", _ties_in_groups(ties))
    elif not each and isinstance(cells, TABLES) and (names or cells.ndim == 1) and len(cells):
        keys = tuple(cells[name] for name in names) or (cells,)
        if is_one:
            taken = [keys[0].argmax() if end == "largest" else keys[0].argmin()]
        else:
            taken = list(
                getattr(cells.reset_index(drop=True), operation.name)(
                    count, *[names] * bool(names), keep=operation.option("keep", "first")
                ).index
            )
        if taken:
            # A row's place in the table is a label too, when the code goes on to look it up.
            _note_tie(
                operation.applied_to(Value(cells.to_frame(subject.words), subject.meaning))
                if is_one
                else operation,
                (keys[0].rename(subject.words),) if is_one else keys,
                taken[-1],
                taken,
            )
    return meaning


@handles("sort_values sort_index")
def _sort(operation: Operation) -> Meaning:
    result, subject = operation.result, operation.subject
    rising = as_list(operation.option("ascending", True))
    keys: tuple[pd.Series, ...] = ()
    if operation.name == "sort_index":
        names = [str(name or "label") for name in result.index.names]
    elif isinstance(result, pd.DataFrame):
        names = as_list(operation.given(0, "by").thing)
        keys = tuple(result[name] for name in names if name in result.columns)
        keys = keys if len(keys) == len(names) else ()
    else:
        names, keys = [subject.term], (result.rename(subject.words),) if isinstance(result, pd.Series) else ()
    meaning = _some_rows(operation, order=() if "key" in operation.kwargs else keys)
    ways = [
        f"{name} ({'lowest' if up else 'highest'} first)"
        for name, up in zip(names, rising * len(names), strict=False)
    ]
    operation.step(
        "Sorted by "
        f"{', then '.join(ways)}{', with a key that cannot be described' * ('key' in operation.kwargs)}"
    )
    return meaning


@handles("sorted")
def _sort_cells(operation: Operation) -> Meaning | None:
    if operation.kwargs or not operation.subject.meaning.summary:
        return None
    operation.step(f"Sorted by {operation.subject.meaning.words or 'value'} (lowest first)")
    return operation.subject.meaning


@handles("dropna")
def _drop_gaps(operation: Operation) -> Meaning | None:
    subject, rows = operation.subject, rows_of(operation.result)
    if operation.option("axis") in (1, "columns"):
        return None
    names = list(map(str, as_list(operation.option("subset"))))
    lacked = (
        joined(names) or "every value"
        if operation.option("how") == "all"
        else " or ".join(names) or "a value"
    )
    meaning = _some_rows(operation)
    operation.step(f"Left out the rows that lack {lacked if subject.thing.ndim == 2 else subject.term}", rows)
    return meaning._replace(order=subject.meaning.order) if rows == subject.rows else meaning


@handles("drop_duplicates unique")
def _drop_repeats(operation: Operation) -> Meaning:
    subject, keep = operation.subject, operation.option("keep", "first")
    names = as_list(operation.given(0, "subset").thing)
    what = joined(map(str, names)) if isinstance(subject.thing, pd.DataFrame) else subject.term
    if keep is False:
        text = f"Left out every row whose {what or 'content'} occurs more than once"
    else:
        which = f"the {keep}" if names else "one"
        text = f"Kept {which} row {for_each(what)}" if what else "Left out the rows that repeat another"
    meaning = _some_rows(operation, summary=subject.meaning.summary or operation.name == "unique")
    operation.step(text, rows_of(operation.result))
    # After a sort by a figure, it takes the best of each group.
    if names and keep and (order := subject.meaning.order) and order[-1].dtype.kind in "iuf":
        cells = pd.DataFrame(dict(enumerate(key.array for key in (*map(subject.thing.get, names), *order))))
        tied = cells.duplicated(keep=False) & ~cells.duplicated(range(len(names)), keep=keep)
        if ties := int(tied.sum()):
            operation.caution("tie", _ties_in_groups(ties))
    return meaning


@handles("sample explode")
def _draw(operation: Operation) -> Meaning:
    meaning, what = _some_rows(operation), operation.given(0, "column").thing or operation.subject.term
    text = "Drew a random sample" if operation.name == "sample" else f"Gave each item of {what} a row"
    operation.step(text, rows_of(operation.result))
    return meaning


@handles("merge join merge_asof concat")
def _join(operation: Operation) -> Meaning | None:
    subject, other = operation.subject, operation.given(0, "right" if "merge" in operation.name else "other")
    if not isinstance(operation.result, TABLES):
        return Meaning()
    tell_operands(operation)
    if operation.name == "concat":
        way = "side by side" if operation.option("axis") in (1, "columns") else "one below another"
        operation.step(f"Put the tables {way}", len(operation.result))
        return Meaning()
    places = ("on", "how") if operation.name == "join" else ("how", "on")
    given = {name: operation.given(place, name).thing for place, name in enumerate(places, 1)}
    how = given["how"] or ("inner" if operation.name == "merge" else "left")
    named = (given["on"], operation.option("left_on"), operation.option("right_on"))
    keys = [key for names in named for key in as_list(names) if isinstance(key, str)]
    table = other.meaning.origin[0] if other.meaning.origin else "a table"
    on = f" on {joined(dict.fromkeys(keys))}" if keys else ""
    kept = "the nearest match" if operation.name == "merge_asof" else JOINS.get(how, how)
    operation.step(
        f"Joined {table} ({counted(other.rows or 0, 'row')}){on}, keeping {kept}", len(operation.result)
    )
    origin = subject.meaning.origin if len(operation.result) == subject.rows else None
    return Meaning(origin=origin, summary=subject.meaning.summary)
