"""Tells row numbers from keys by where an index came from, since 0, 1, 2 may be either.

An index is marked when pandas numbers rows, and the mark follows it through filters, sorts and copies.
An index with no mark holds keys.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from enum import IntEnum
from types import ModuleType
from typing import Any

import pandas as pd
from pandas.core import frame
from pandas.core.arrays.categorical import factorize_from_iterable
from pandas.core.indexes.api import default_index, union_indexes

_MARK = "_toolkiln_origin"
_KEEPING_POSITIONS = ("_view", "copy", "_getitem_slice")
_SELECTING = ("take", "__getitem__", "delete", "drop", "repeat", "unique", "sort_values", "difference")
_COMBINING = ("append", "union", "intersection", "join")


class _Origin(IntEnum):
    """Where an index came from. A higher value is more likely to carry meaning."""

    ROWS = 0  # Of a table.
    POSITIONS = 1  # In a bare list or array, where they may number clusters, lags or bins.
    MOVED_POSITIONS = 2  # The same, after a filter or a sort.
    KEYS = 3


def are_row_numbers(index: pd.Index, columns: Sequence[Any]) -> bool:
    """Whether a table with these columns loses nothing without the index."""
    if index.name is not None or index.dtype.kind not in "iu":
        return False
    origin = _origin(index)
    if origin is _Origin.POSITIONS and index.equals(pd.RangeIndex(len(index))):
        return True
    is_labelled = any(column.dtype.kind not in "iufb" for column in columns)
    return origin is _Origin.ROWS or (origin is not _Origin.KEYS and is_labelled)


def mark_rows(table: Any) -> None:
    if table.index.equals(pd.RangeIndex(len(table))):
        vars(table.index)[_MARK] = _Origin.ROWS


def install() -> None:
    for owner in (pd.Index, pd.RangeIndex):
        for names, origin_of in (
            (_KEEPING_POSITIONS, _origin_of_copy),
            (_SELECTING, _origin_of_selection),
            (_COMBINING, _origin_of_combination),
        ):
            for name in vars(owner).keys() & names:
                setattr(owner, name, _wrap_with_mark(vars(owner)[name], origin_of))
    for table in (pd.Series, pd.DataFrame):
        table.mode = _wrap_mode(table.mode)
    reindexed = pd.RangeIndex._wrap_reindex_result
    pd.RangeIndex._wrap_reindex_result = _wrap_with_mark(reindexed, lambda _, target, *__: _origin(target))
    pd.DataFrame._append_internal = _wrap_append(pd.DataFrame._append_internal)
    modules = [module for name, module in sys.modules.items() if name.startswith("pandas.core")]
    _patch_everywhere(modules, default_index, _origin_of_default)
    frame.dict_to_mgr = _wrap_dict_to_mgr(frame.dict_to_mgr)
    _patch_everywhere(modules, union_indexes, lambda indexes, *_: _origin_of_combination(*indexes))
    _patch_everywhere(
        modules, factorize_from_iterable, _origin_of_selection
    )  # It makes the levels of a MultiIndex.


def _patch_everywhere(modules: list[ModuleType], function: Any, origin_of: Callable[..., _Origin]) -> None:
    """Wraps the function in each module that has imported it by name."""
    name, marking = function.__name__, _wrap_with_mark(function, origin_of)
    for module in modules:
        if vars(module).get(name) is function:
            setattr(module, name, marking)


def _wrap_with_mark(original: Callable[..., Any], origin_of: Callable[..., _Origin]) -> Callable[..., Any]:
    @functools.wraps(original)
    def marking(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        origin = origin_of(*args) if args else _Origin.KEYS
        if origin is not _Origin.KEYS:
            for part in result if type(result) is tuple else (result,):
                if isinstance(part, pd.Index):
                    part.__dict__.setdefault(_MARK, origin)
        return result

    return marking


def _wrap_mode(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def numbering(*args: Any, **kwargs: Any) -> Any:
        table = original(*args, **kwargs)
        mark_rows(table)
        return table

    return numbering


def _wrap_append(original: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps the mark when `table.loc[len(table)] = row` adds the next row number."""

    @functools.wraps(original)
    def appending(table: Any, *args: Any, **kwargs: Any) -> Any:
        longer = original(table, *args, **kwargs)
        if len(table) and longer.index.equals(pd.RangeIndex(len(longer))):
            vars(longer.index)[_MARK] = _origin(table.index)
        return longer

    return appending


def _wrap_dict_to_mgr(original: Callable[..., Any]) -> Callable[..., Any]:
    """Marks `index=[0]` as a row number: pandas demands an index for a table of scalars."""

    @functools.wraps(original)
    def building(data: Any, index: Any, *args: Any, **kwargs: Any) -> Any:
        manager = original(data, index, *args, **kwargs)
        is_zero = type(index) is list and len(index) == 1 and type(index[0]) is int and index[0] == 0
        if is_zero and all(map(pd.api.types.is_scalar, data.values())):
            vars(manager.axes[1])[_MARK] = _Origin.ROWS
        return manager

    return building


def _origin(index: Any) -> _Origin:
    return vars(index).get(_MARK, _Origin.KEYS) if isinstance(index, pd.Index) else _Origin.KEYS


def _origin_of_default(*_: Any) -> _Origin:
    is_bare = sys._getframe(2).f_code.co_name in ("__init__", "_get_axes")  # Series(list), DataFrame(array)
    return _Origin.POSITIONS if is_bare else _Origin.ROWS


def _origin_of_copy(index: Any, *_: Any) -> _Origin:
    return _origin(index)


def _origin_of_selection(index: Any, *_: Any) -> _Origin:
    origin = _origin(index)
    return _Origin.MOVED_POSITIONS if origin is _Origin.POSITIONS else origin


def _origin_of_combination(index: Any, *others: Any) -> _Origin:
    parts = [part for other in others for part in (other if isinstance(other, list | tuple) else [other])]
    indexes = [part for part in (index, *parts) if isinstance(part, pd.Index) and len(part)]
    return max(map(_origin_of_selection, indexes), default=_Origin.KEYS)
