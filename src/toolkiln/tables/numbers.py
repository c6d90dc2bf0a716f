"""Turns a column of text into numbers."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from toolkiln.tables.grid import Mask, Numbers, as_mask
from toolkiln.tables.spellings import AMBIGUOUS_NUMBER, MISSING_MARKERS, SIMPLE_NUMBER, read_number

LARGEST_EXACT = 2**53
MARKERS = pa.array(sorted(MISSING_MARKERS))
_INFINITIES = {"inf": "inf", "+inf": "inf", "infinity": "inf", "-inf": "-inf", "-infinity": "-inf"}


def matches(cells: pa.Array | pa.ChunkedArray, pattern: str) -> Mask:
    return as_mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def without_markers(cells: pa.ChunkedArray, markers: pa.Array = MARKERS) -> pa.ChunkedArray:
    missing = pc.is_in(cells, markers)
    return pc.if_else(missing, None, cells) if pc.any(missing).as_py() else cells


def plain_numbers(cells: pa.ChunkedArray, whole: bool) -> Numbers | None:
    """The quick way, for a column as programs write it. None if it needs a closer look."""
    try:
        values: Numbers = pc.cast(cells, pa.int64() if whole else pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    if whole and max(np.nanmax(values), -float(np.nanmin(values))) >= LARGEST_EXACT:
        return None
    # Codes such as 007 or 0x1F. They sort after "0." and before "1", and comparing is quicker than matching.
    zero_led = pc.and_(pc.greater_equal(cells, "00"), pc.less(cells, "1"))
    return None if pc.any(zero_led).as_py() else values


@dataclass
class NumberColumn:
    """Each distinct spelling in a column, read as far as it can be without knowing the decimal mark."""

    simple: pa.Array  # Null where the spelling is no number.
    spelling_of_row: Numbers
    is_stray: Mask  # By row: neither a number nor missing.
    is_ambiguous: Mask  # By spelling: 1.234 or 1,234.
    marks: set[str]  # The decimal marks that some value proves.
    units: dict[str, int] = field(default_factory=dict)  # Rows by currency or "%".
    dressed: bool = False

    @property
    def count(self) -> int:
        return int(as_mask(self.simple.is_valid())[self.spelling_of_row].sum())

    def rows_matching(self, pattern: str) -> Mask:
        return matches(self.simple, pattern)[self.spelling_of_row]

    def values(self, decimal: str) -> Numbers:
        """int64 when every row is a whole number that fits, else float64."""
        ungrouped = pc.replace_substring(self.simple, "," if decimal == "." else ".", "")
        text = pc.replace_substring(pc.if_else(self.is_ambiguous, ungrouped, self.simple), ",", ".")
        try:
            numbers = pc.cast(text, pa.int64() if matches(text, "-?[0-9]+").all() else pa.float64())
        except pa.ArrowInvalid:
            numbers = pc.cast(text, pa.float64())
        values: Numbers = numbers.to_numpy(zero_copy_only=False)[self.spelling_of_row]
        return values


def read_numbers(cells: pa.ChunkedArray) -> NumberColumn:
    encoded = cells.combine_chunks().dictionary_encode()
    spellings, spelling_of_row = encoded.dictionary, encoded.indices.to_numpy()
    is_simple = matches(spellings, SIMPLE_NUMBER)
    is_missing = as_mask(pc.is_in(spellings, MARKERS))
    is_other = ~(is_simple | is_missing)
    rows = np.bincount(spelling_of_row, minlength=len(spellings))

    undressed: list[str | None] = []
    marks: set[str] = set()
    units: dict[str, int] = {}
    for text, count in zip(spellings.filter(is_other).to_pylist(), rows[is_other].tolist(), strict=True):
        number = read_number(text)
        undressed.append(number.simple if number else _INFINITIES.get(text.lower()))
        if number and number.decimal:
            marks.add(number.decimal)
        if number and number.unit:
            units[number.unit] = units.get(number.unit, 0) + count
    simple = pc.replace_with_mask(
        pc.if_else(is_simple, spellings, None), pa.array(is_other), pa.array(undressed, spellings.type)
    )
    is_ambiguous = matches(simple, AMBIGUOUS_NUMBER)
    marks.update(mark for mark in ".," if (as_mask(pc.match_substring(simple, mark)) & ~is_ambiguous).any())
    is_stray = (as_mask(simple.is_null()) & ~is_missing)[spelling_of_row]
    return NumberColumn(simple, spelling_of_row, is_stray, is_ambiguous, marks, units, any(undressed))
