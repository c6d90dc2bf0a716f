"""Keeps integers that a float cannot hold, such as 19-digit ids, from being rounded.

Where they meet a gap or a float, in a column or in a row, pandas would make floats of them.
They become Python integers instead.
"""

import re
import sys
from typing import Any

import numpy as np
import pandas as pd
from pandas._libs import lib
from pandas.core import frame
from pandas.core.array_algos import take
from pandas.core.dtypes import concat as array_concat
from pandas.core.groupby.ops import BaseGrouper
from pandas.core.internals import blocks, managers
from pandas.core.internals import concat as frame_concat
from pandas.core.internals.blocks import Block
from pandas.core.internals.managers import BlockManager, SingleBlockManager
from pandas.core.reshape.reshape import _Unstacker
from pandas.errors import LossySetitemError

from toolkiln.sandbox.worker.results.json_values import kind_of
from toolkiln.sandbox.worker.watch.hooks import entry_point, guard, magnitude

_LARGEST_EXACT = 2**53
_OBJECT = np.dtype(object)
_DIGITS = re.compile(r"\s*[+-]?\d{16,400}\s*")


def install() -> None:
    guard(BlockManager, "fast_xs", _fast_xs)
    guard(BlockManager, "_interleave", _interleave)
    guard(take, "_take_nd_ndarray", _take)
    guard(frame, "take_2d_multi", _take)
    guard(_Unstacker, "get_new_values", _unstack)
    guard(blocks, "np_can_hold_element", _can_hold)
    guard(managers, "np_can_hold_element", _can_hold)
    guard(Block, "coerce_to_target_dtype", _coerce)
    guard(array_concat, "_get_result_dtype", _concat_array_dtype)
    guard(frame_concat, "_is_uniform_join_units", _is_uniform)
    guard(frame_concat, "_get_empty_dtype", _concat_frame_dtype)
    guard(BaseGrouper, "_cython_operation", _by_group)
    guard(lib, "maybe_convert_objects", _convert_objects)
    guard(lib, "maybe_convert_numeric", _convert_numeric)
    guard(lib, "map_infer", _map_infer)


def holds_long(thing: Any) -> bool:
    if isinstance(thing, list | tuple):
        return any(map(holds_long, thing))
    return (isinstance(thing, int) or kind_of(thing) in "iu") and magnitude(thing) > _LARGEST_EXACT


def may_be_rounded(result: Any) -> bool:
    """Whether it has floats too large to tell neighbouring integers apart."""
    return kind_of(result) == "f" and bool(np.any(np.abs(result) >= np.float64(_LARGEST_EXACT)))


def _fast_xs(original: Any, manager: Any, place: int) -> Any:
    row = original(manager, place)
    if not may_be_rounded(row.array):
        return row
    cells = [manager.iget_values(column)[place] for column in range(len(manager))]
    return SingleBlockManager.from_array(_objects(cells), row.index) if holds_long(cells) else row


def _objects(cells: list[Any]) -> Any:
    return np.array([cell.item() if isinstance(cell, np.generic) else cell for cell in cells], dtype=object)


def _interleave(original: Any, manager: Any, dtype: Any = None, **kwargs: Any) -> Any:
    result = original(manager, dtype, **kwargs)
    rounded = dtype is None and kind_of(result) == "f" and holds_long([b.values for b in manager.blocks])
    # Another library that asks for a table's numbers needs floats.
    return original(manager, _OBJECT, **kwargs) if rounded and entry_point(sys._getframe()) else result


def _take(original: Any, values: Any, *args: Any, **kwargs: Any) -> Any:
    result = original(values, *args, **kwargs)
    rounded = result.dtype.kind == "f" and holds_long(values)
    return original(values.astype(object), *args, **kwargs) if rounded else result


def _unstack(original: Any, unstacker: Any, values: Any, fill_value: Any = None) -> Any:
    return _take(lambda cells: original(unstacker, cells, fill_value), values)


def _can_hold(original: Any, dtype: Any, element: Any) -> Any:
    if dtype.kind == "f" and holds_long(element):
        raise LossySetitemError  # pandas then asks for a type that can hold it.
    return original(dtype, element)


def _coerce(original: Any, block: Any, other: Any, *args: Any, **kwargs: Any) -> Any:
    if block.dtype.kind == "f" and holds_long(other):
        return block.astype(_OBJECT)
    result = original(block, other, *args, **kwargs)
    return block.astype(_OBJECT) if result.dtype.kind == "f" and holds_long(block.values) else result


def _concat_array_dtype(original: Any, arrays: Any, *args: Any) -> Any:
    any_extension, kinds, dtype = original(arrays, *args)
    is_float = "f" in kinds or kinds == {"i", "u"} if dtype is None else dtype.kind == "f"
    return any_extension, kinds, _OBJECT if is_float and holds_long(list(arrays)) else dtype


def _is_uniform(original: Any, units: Any) -> Any:
    """False for a mix of signed and unsigned long integers, which NumPy would join as floats."""
    arrays = [unit.block.values for unit in units]
    return original(units) and not ({"i", "u"} <= set(map(kind_of, arrays)) and holds_long(arrays))


def _concat_frame_dtype(original: Any, units: Any, **kwargs: Any) -> Any:
    dtype = original(units, **kwargs)
    return _OBJECT if dtype.kind == "f" and holds_long([unit.block.values for unit in units]) else dtype


def _by_group(
    original: Any, grouper: Any, values: Any, how: str, axis: int, *args: Any, **kwargs: Any
) -> Any:
    """Keeps grouped integers exact where an empty group or a missing key would make them floats."""
    result = original(grouper, values, how, axis, *args, **kwargs)
    keeps_integers = how in ("first", "last", "min", "max", "sum", "cummin", "cummax", "cumsum")
    if not (keeps_integers and values.dtype.kind in "iu" and may_be_rounded(result)):
        return result
    columns = [
        original(grouper, pd.array(column), how, 0, *args, **kwargs) for column in np.atleast_2d(values)
    ]
    return np.array([column.to_numpy(object, na_value=np.nan) for column in columns]).reshape(result.shape)


def _restore_long(cells: Any, numbers: Any) -> Any:
    """`numbers` as they were read from `cells`, with the long integers put back."""
    if not (isinstance(numbers, np.ndarray) and may_be_rounded(numbers)):
        return numbers
    whole = {
        place: int(cell)
        for place in np.flatnonzero(np.abs(numbers) >= _LARGEST_EXACT)
        if isinstance(cell := cells.flat[place], int | np.integer)
        or (isinstance(cell, str) and _DIGITS.fullmatch(cell))
    }
    if not whole:
        return numbers
    exact = numbers.astype(object)
    exact.flat[list(whole)] = _objects(list(whole.values()))
    return exact


def _convert_objects(original: Any, cells: Any, *args: Any, **kwargs: Any) -> Any:
    return _restore_long(cells, original(cells, *args, **kwargs))


def _convert_numeric(original: Any, cells: Any, *args: Any, **kwargs: Any) -> Any:
    numbers, mask = original(cells, *args, **kwargs)
    return _restore_long(cells, numbers) if mask is None else numbers, mask


def _map_infer(original: Any, values: Any, function: Any, convert: bool = True, **kwargs: Any) -> Any:
    cells = original(values, function, convert=False, **kwargs)
    return lib.maybe_convert_objects(cells, convert_non_numeric=False) if convert else cells
