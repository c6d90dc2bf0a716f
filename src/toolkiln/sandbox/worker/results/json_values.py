"""Converts values to what JSON can hold, and keys to unique names."""

import datetime
import math
import sys
from collections.abc import Container, Iterable, Mapping
from decimal import Decimal, DefaultContext
from enum import Enum
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from toolkiln.sandbox.worker.results.row_numbers import are_row_numbers
from toolkiln.wording import shortened

MAX_NESTING = 12
SEQUENCES = (list, tuple, range, np.ndarray, pd.Index, pd.api.extensions.ExtensionArray)
_SCALARS = (
    str, int, float, type(None), np.generic, datetime.date, datetime.time, datetime.timedelta, Decimal,
    Fraction, complex, bytes, Enum, pd.Period, pd.Interval, pd.DateOffset, type(pd.NA), type(pd.NaT),
    np.dtype, pd.api.extensions.ExtensionDtype,
)  # fmt: skip
# JSON parsers refuse integers of a few thousand digits, so longer ones travel as text.
_LONGEST_INTEGER_BITS = 3_000
# Below this size a float holds a decimal amount to well under a cent.
_LARGEST_SAFE_DECIMAL = 10**12


def is_scalar(value: Any) -> bool:
    return isinstance(value, _SCALARS)


def kind_of(thing: Any) -> str:
    """NumPy's letter for the type of an array or column; "O" for anything else."""
    return getattr(getattr(thing, "dtype", None), "kind", "O")


def sorted_set(items: set[Any] | frozenset[Any]) -> list[Any]:
    """A set's members in an order that is the same on every run."""
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=repr)


def encodable(text: str) -> str:
    """Replaces lone surrogates, which would make the whole reply impossible to encode."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


class JsonConverter:
    """Makes values JSON-safe, and counts what JSON could not hold."""

    def __init__(self, longest_text: int | None = None) -> None:
        self.longest_text = longest_text
        self.missing = 0
        self.infinite = 0
        self.cut = 0

    def __call__(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, Enum):
            return self(value.value, depth)
        if isinstance(value, float | np.floating):
            return self._number(float(value))
        if isinstance(value, str):
            return self._text(str(value))
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int):
            return int(value) if value.bit_length() <= _LONGEST_INTEGER_BITS else f"{Decimal(value):f}"
        if is_scalar(value):
            return self._other_scalar(value)
        if depth < MAX_NESTING:
            if isinstance(value, np.ndarray) and value.ndim == 0:
                return self(value[()], depth + 1)
            if isinstance(value, set | frozenset):
                value = sorted_set(value)
            if isinstance(value, pd.DataFrame):
                value = dict(
                    zip(unique_names(map(label, value.columns)), (c for _, c in value.items()), strict=True)
                )
            if isinstance(value, pd.Series) and are_row_numbers(value.index, [value]):
                value = value.array
            if isinstance(value, SEQUENCES):
                return [self(item, depth + 1) for item in value]
            if isinstance(value, Mapping | pd.Series):
                keys = unique_names(label(key) for key, _ in value.items())
                return {
                    key: self(item, depth + 1) for key, (_, item) in zip(keys, value.items(), strict=True)
                }
        return self._text(str(value))

    def _number(self, number: float) -> float | None:
        if math.isfinite(number):
            return number
        if math.isnan(number):
            self.missing += 1
        else:
            self.infinite += 1
        return None

    def _text(self, text: str) -> str:
        if self.longest_text and len(text) > self.longest_text:
            self.cut += 1
            text = shortened(text, self.longest_text)
        return encodable(text)

    def _other_scalar(self, value: Any) -> Any:
        if isinstance(value, np.datetime64):
            value = pd.Timestamp(value)
        elif isinstance(value, np.timedelta64 | datetime.timedelta):
            value = pd.Timedelta(value)
        elif isinstance(value, np.generic):
            return self(value.item())
        if value is pd.NA or value is pd.NaT:
            self.missing += 1
            return None
        if isinstance(value, datetime.datetime):
            return value.isoformat().removesuffix("T00:00:00")
        if isinstance(value, datetime.date | datetime.time):
            return value.isoformat()
        if isinstance(value, Decimal):
            return self._decimal(value)
        if isinstance(value, Fraction):
            if value.denominator == 1:
                return self(value.numerator)
            fits = sys.float_info.min <= abs(value) <= sys.float_info.max
            return float(value) if fits else str(Decimal(value.numerator) / value.denominator)
        if isinstance(value, complex) and value.imag == 0:
            return self._number(value.real)
        if isinstance(value, bytes):
            return self._text(value.decode("utf-8", "backslashreplace"))
        return self._text(str(value))

    def _decimal(self, value: Decimal) -> Any:
        if not value.is_finite():
            return self._number(math.nan if value.is_nan() else math.inf)
        number = float(value)
        if Decimal(repr(number)) == value:
            return number
        # A quotient, or a Decimal made from a float, has further digits that nobody wrote.
        is_approximate = len(value.as_tuple().digits) >= DefaultContext.prec or Decimal(number) == value
        if is_approximate and sys.float_info.min <= abs(number) < _LARGEST_SAFE_DECIMAL:
            return number
        return self(int(value)) if value == value.to_integral_value() else f"{value:f}"


def label(key: Any, separator: str = ", ") -> str:
    """A dict key or column label as text."""
    if type(key) is str:
        return encodable(key)
    if isinstance(key, tuple):
        return separator.join(part for part in map(label, key) if part)
    converted = JsonConverter()(key)
    return str(key if converted is None else converted)


def unused_name(name: str, taken: Container[str]) -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def unique_names(names: Iterable[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        taken[unused_name(name, taken)] = None
    return list(taken)
