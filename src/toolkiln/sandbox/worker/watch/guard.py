"""Guards on pandas' internals. Unlike a watcher, a guard may refuse a result or work it out again."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd


class Guards:
    active = False


def guard(owner: object, name: str, guarded: Callable[..., Any]) -> None:
    """During a run, `guarded(original, *args, **kwargs)` is called in place of a function or method."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def switched(*args: Any, **kwargs: Any) -> Any:
        return guarded(original, *args, **kwargs) if Guards.active else original(*args, **kwargs)

    setattr(owner, name, switched)


def kind_of(thing: Any) -> str:
    """NumPy's letter for the type of an array or column; "O" for anything else."""
    return getattr(getattr(thing, "dtype", None), "kind", "O")


def extremes(numbers: Any) -> tuple[Any, Any]:
    """The least and the greatest, as Python numbers. A NaN makes both NaN, but pandas' NA is skipped."""
    if not isinstance(numbers.dtype, np.dtype):
        numbers = numbers[~pd.isna(numbers)]
    array = np.asarray(numbers)
    return (array.min().item(), array.max().item()) if array.size else (0, 0)


def magnitude(integers: Any) -> int:
    if isinstance(integers, int | np.integer):
        return abs(int(integers))
    least, greatest = extremes(integers)
    return int(max(-least, greatest))
