"""Refuses integer arithmetic and casts that wrapped around, which NumPy and pandas do silently.

Nothing is widened: floats would round, and pandas leaves Python integers out of `numeric_only` statistics.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.core import algorithms, nanops
from pandas.core.array_algos import masked_accumulations, masked_reductions
from pandas.core.arrays.masked import BaseMaskedArray
from pandas.core.groupby.ops import BaseGrouper
from pandas.core.internals import blocks
from pandas.core.ops import array_ops

from toolkiln.sandbox.worker.results.json_values import kind_of
from toolkiln.sandbox.worker.watch.hooks import extremes, guard, magnitude

# The operations that can overflow, and how many operands each multiplies together; None is any number.
DEGREES: dict[str, int | None] = {
    **dict.fromkeys(("add", "radd", "sub", "rsub", "subtract", "neg", "negative", "diff", "ediff1d"), 1),
    **dict.fromkeys(("sum", "nansum", "cumsum", "nancumsum", "cumulative_sum", "ptp", "trace"), 1),
    **dict.fromkeys(("mul", "rmul", "multiply", "square", "dot", "vdot", "vecdot", "matmul"), 2),
    **dict.fromkeys(("inner", "outer", "tensordot", "kron", "cross", "convolve", "correlate"), 2),
    **dict.fromkeys(("pow", "rpow", "power", "matrix_power", "polyval", "vander", "einsum")),
    **dict.fromkeys(("prod", "nanprod", "cumprod", "nancumprod", "cumulative_prod")),
    **dict.fromkeys(("reduce", "accumulate", "reduceat")),
}
_ARRAYS = (
    np.ndarray,
    pd.Series,
    pd.DataFrame,
    pd.Index,
    pd.api.extensions.ExtensionArray,
    list,
    tuple,
    range,
)
_TYPICAL_FLOAT_ERROR = 1e-9
_ADVICE = (
    "Convert the numbers before the calculation: {wider}.astype(float) for 15 significant digits, "
    "or .astype(object) for every digit (int(x) for a single number)."
)


def install() -> None:
    guard(array_ops, "_na_arithmetic_op", _arithmetic)
    guard(nanops, "na_accum_func", _accumulation)
    guard(BaseMaskedArray, "_arith_method", _nullable_arithmetic)
    guard(BaseMaskedArray, "_groupby_op", _nullable_by_group)
    guard(pd.Series, "_binop", _by_method)
    guard(pd.DataFrame, "_combine_frame", _by_filling_method)
    guard(pd.DataFrame, "_reduce_axis1", _reduce_across_columns)
    guard(BaseGrouper, "_cython_operation", _by_group)
    guard(algorithms, "diff", _difference)
    guard(blocks, "astype_array_safe", _cast)
    for owner in (pd.Series, pd.DataFrame, pd.Index):
        guard(owner, "__array_ufunc__", _ufunc)
        guard(owner, "__neg__", functools.partial(checked, "neg"))
    for module, names in (
        (nanops, ("nansum", "nanprod")),
        (masked_reductions, ("sum", "prod")),
        (masked_accumulations, ("cumsum", "cumprod")),
        (pd.Series, ("dot",)),
        (pd.DataFrame, ("dot",)),
    ):
        for name in names:
            guard(module, name, functools.partial(checked, name))


def checked(name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls the function, and raises if its integer result wrapped around.

    Its first argument, and any other array, is an operand.
    """
    try:
        result = function(*args, **kwargs)
    except OverflowError as error:
        if str(error).startswith("Python int"):  # NumPy refuses an operand that is too long, with no advice.
            raise OverflowError(f"Integer overflow: {error}. {_ADVICE.format(wider='')}") from None
        raise
    # The masked accumulations give their values and a mask.
    numbers = result[0] if type(result) is tuple else result
    dtype = _integer_type(numbers)
    if dtype is None or not args or kwargs.get("out") is not None or _surely_fits(name, args, dtype):
        return result

    def in_floats() -> Any:
        operands = [_floats(arg) if not at or _is_operand(arg) else arg for at, arg in enumerate(args)]
        expected = function(*operands, **{key: value for key, value in kwargs.items() if key != "dtype"})
        return expected[0] if type(expected) is tuple else expected

    _check_against_floats(numbers, in_floats, dtype)
    return result


def check_cast(source: Any, result: Any) -> None:
    if kind_of(source) not in "iuf" or (dtype := _integer_type(result)) is None:
        return
    if isinstance(source.dtype, np.dtype) and np.can_cast(source.dtype, dtype):
        return
    if kind_of(source) == "f" and not isinstance(getattr(result, "dtype", None), np.dtype):
        source = source[~pd.isna(source)]  # Types such as Int64 keep the gaps.
    for value in extremes(source):
        if value != value:
            raise ValueError(f"A missing value (NaN) cannot be cast to {dtype}. Drop or fill the gaps first.")
        if not np.iinfo(dtype).min - 1 < value < np.iinfo(dtype).max + 1:
            raise OverflowError(
                f"Integer overflow: {value} does not fit in {dtype}, so the cast would change it. "
                "Leave the cast out, or cast to a wider type: int64 or float."
            )


def overflow_error(expected: float, dtype: np.dtype[Any]) -> OverflowError:
    wider = "" if dtype == np.int64 else '.astype("int64"), or '
    return OverflowError(
        f"Integer overflow: a result of about {expected:.3g} does not fit in {dtype}, so it would be wrong. "
        + _ADVICE.format(wider=wider)
    )


def _integer_type(numbers: Any) -> np.dtype[Any] | None:
    """The integer dtype, if any; of a table, the narrowest."""
    dtypes = numbers.dtypes if isinstance(numbers, pd.DataFrame) else [getattr(numbers, "dtype", None)]
    plain = [getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes]
    found = [dtype for dtype in plain if isinstance(dtype, np.dtype) and dtype.kind in "iu"]
    return min(found, key=lambda dtype: dtype.itemsize) if found else None


def _is_operand(arg: Any) -> bool:
    return isinstance(arg, _ARRAYS) and kind_of(arg) != "b"  # Booleans are masks.


def _floats(numbers: Any) -> Any:
    if isinstance(numbers, str):  # The subscripts of einsum.
        return numbers
    return numbers.astype(float) if hasattr(numbers, "astype") else np.asarray(numbers, dtype=float)


def _surely_fits(name: str, args: tuple[Any, ...], dtype: np.dtype[Any]) -> bool:
    """A bound from the largest operand, which spares ordinary numbers a second calculation."""
    degree = DEGREES[name]
    if name in ("pow", "power") and type(args[-1]) is int and args[-1] < 64:
        degree = args[-1]
    if degree is None or dtype.kind == "u":
        return False
    largest, terms = 1, 0
    for arg in args:
        if isinstance(arg, int) or kind_of(arg) in "iu":
            largest, terms = max(largest, magnitude(arg)), terms + int(getattr(arg, "size", 1))
        elif _is_operand(arg):
            return False
    return bool(largest**degree * terms < 1 << (8 * dtype.itemsize - 1))


def _check_against_floats(result: Any, in_floats: Callable[[], Any], dtype: np.dtype[Any]) -> None:
    """Raises if the result differs from the same calculation in floats by more than rounding explains."""
    with np.errstate(all="ignore"):
        try:
            expected = np.asarray(_floats(in_floats()))
            error = np.abs(expected - np.asarray(_floats(result)))
        except (TypeError, ValueError):
            return  # The operation has no counterpart in floats.
        wrong = (error >= 2.0 ** (8 * dtype.itemsize - 1)) & (
            error >= np.abs(expected) * _TYPICAL_FLOAT_ERROR
        )
    if wrong.any():
        raise overflow_error(expected[wrong][0], dtype)


def _arithmetic(original: Any, left: Any, right: Any, op: Any, is_cmp: bool = False) -> Any:
    if op.__name__ not in DEGREES:
        return original(left, right, op, is_cmp)
    return checked(op.__name__, lambda a, b: original(a, b, op), left, right)


def _nullable_arithmetic(original: Any, left: Any, right: Any, op: Any) -> Any:
    try:
        return original(left, right, op)
    except OverflowError:  # Perhaps only of the numbers that are left behind a gap.
        return original(_zero_behind_gaps(left), _zero_behind_gaps(right), op)


def _zero_behind_gaps(side: Any) -> Any:
    if not isinstance(side, pd.arrays.IntegerArray):
        return side
    return type(side)(side.to_numpy(side.dtype.numpy_dtype, na_value=0), side.isna())


def _by_method(original: Any, left: Any, right: Any, op: Any, *args: Any, **kwargs: Any) -> Any:
    """Checks arithmetic by method, such as `a.mul(b)`, which applies the operator to bare arrays."""
    checking = functools.wraps(op)(lambda a, b: checked(op.__name__, op, a, b))
    return original(left, right, checking if op.__name__ in DEGREES else op, *args, **kwargs)


def _by_filling_method(original: Any, left: Any, right: Any, op: Any, fill_value: Any = None) -> Any:
    return (
        original(left, right, op) if fill_value is None else _by_method(original, left, right, op, fill_value)
    )


def _reduce_across_columns(original: Any, frame: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    result = original(frame, name, *args, **kwargs)
    dtype = _integer_type(result) if name in DEGREES else None
    if dtype is not None and not _surely_fits(
        name, tuple(block.values for block in frame._mgr.blocks), dtype
    ):
        _check_against_floats(result, lambda: original(_floats(frame), name, *args, **kwargs), dtype)
    return result


def _accumulation(original: Any, values: Any, function: Any, **kwargs: Any) -> Any:
    if function.__name__ not in ("cumsum", "cumprod"):
        return original(values, function, **kwargs)
    return checked(function.__name__, original, values, function, **kwargs)


def _ufunc(original: Any, owner: Any, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
    result = original(owner, ufunc, method, *inputs, **kwargs)
    # Other plain calls are passed on to the operators.
    is_unchecked = ufunc is np.square or (method != "__call__" and ufunc.__name__ in DEGREES)
    if is_unchecked and "out" not in kwargs and (dtype := _integer_type(result)) is not None:
        function = getattr(ufunc, method)
        _check_against_floats(result, lambda: function(_floats(inputs[0]), *inputs[1:], **kwargs), dtype)
    return result


def _by_group(original: Any, grouper: Any, values: Any, how: str, *args: Any, **kwargs: Any) -> Any:
    result = original(grouper, values, how, *args, **kwargs)
    if how in DEGREES and isinstance(values, np.ndarray) and values.dtype.kind in "iu":
        dtype = np.dtype(f"{values.dtype.kind}8")  # What pandas works in, whatever it gives back.
        if not _surely_fits(how, (values,), dtype):
            _check_against_floats(
                result, lambda: original(grouper, _floats(values), how, *args, **kwargs), dtype
            )
    return result


def _nullable_by_group(original: Any, values: Any, *, how: str, **kwargs: Any) -> Any:
    result = original(values, how=how, **kwargs)
    if how in DEGREES and values.dtype.kind in "iu":
        dtype = np.dtype(f"{values.dtype.kind}8")
        if not _surely_fits(how, (values,), dtype):
            _check_against_floats(
                result, lambda: original(values.astype("Float64"), how=how, **kwargs), dtype
            )
    return result


def _difference(original: Any, values: Any, *args: Any, **kwargs: Any) -> Any:
    result = original(values, *args, **kwargs)  # Floats, but subtracted as integers.
    is_integer = isinstance(values, np.ndarray) and values.dtype.kind in "iu"
    if is_integer and not _surely_fits("diff", (values,), values.dtype):
        _check_against_floats(result, lambda: original(_floats(values), *args, **kwargs), values.dtype)
    return result


def _cast(original: Any, values: Any, *args: Any, **kwargs: Any) -> Any:
    result = original(values, *args, **kwargs)
    check_cast(values, result)
    return result
