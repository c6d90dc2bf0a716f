"""Columns of text: what counts as missing in them, and spellings that would split one group in two."""

import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from toolkiln.tables.numbers import without_markers
from toolkiln.tables.spellings import MISSING_IN_TEXT

_NOT_TEXT = pa.array(sorted(MISSING_IN_TEXT))
_MOST_CATEGORIES = 200
_LONGEST_LABEL = 80


def text_cells(cells: pa.ChunkedArray, categories: list[str] | None = None) -> pa.ChunkedArray:
    """Null where missing. `categories`, when every distinct value is known, saves a pass."""
    if not pc.all(pc.string_is_ascii(cells)).as_py() and pc.any(pc.match_substring(cells, "\xa0")).as_py():
        # Nobody who filters on a label types a no-break space. Longer text is left as written.
        is_label = pc.less_equal(pc.utf8_length(cells), _LONGEST_LABEL)
        cells = pc.if_else(is_label, pc.replace_substring(cells, "\xa0", " "), cells)
    if categories is not None and MISSING_IN_TEXT.isdisjoint(categories):
        return cells
    return without_markers(cells, _NOT_TEXT)


def few_categories(cells: pa.ChunkedArray, sample: list[str]) -> list[str] | None:
    """Every distinct value, if the column looks like one that people group by."""
    if len(set(sample)) > 30:
        return None
    distinct = pc.unique(cells)
    return distinct.to_pylist() if len(distinct) <= _MOST_CATEGORIES else None


def look_alikes(categories: list[str]) -> tuple[str, str] | None:
    """Two values that differ only in case, spacing, character width or a final full stop."""
    seen: dict[str, str] = {}
    for value in (category.replace("\xa0", " ") for category in categories):
        key = re.sub(r"\s+", " ", unicodedata.normalize("NFKC", value).casefold()).removesuffix(".")
        # Case carries meaning in short codes: Aa and AA are genotypes.
        if len(key) > 2 and (other := seen.setdefault(key, value)) != value:
            return other, value
    return None
