"""Finds the delimiter and the quotation mark from the first lines of a file.

DuckDB's and CleverCSV's sniffers do as well on regular files, but not with a title or a lone column.
"""

import csv
import io
import re
from collections import Counter
from itertools import pairwise

from toolkiln.errors import TableError
from toolkiln.tables.limits import MAX_CELL_CHARACTERS
from toolkiln.tables.quoting import ONE_COLUMN, Dialect, blocks_of
from toolkiln.tables.spellings import is_value, read_number
from toolkiln.wording import quoted

_DELIMITERS = "\t;,|"  # On a tie the one that is rarer inside text wins.
_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " ", "\\s+": " "}
_LEFT_OVER = re.compile(r'[\t;|]|,(?! )|^"|"$')
_MOST_CELLS = 3000


def chosen_delimiter(text: str) -> str:
    delimiter = _NAMES.get(text.lower(), text)
    if len(delimiter) != 1 or delimiter in '"\r\n\0' or delimiter.isalnum():
        raise TableError(
            f"read_options.delimiter must be one sign, such as ',', ';' or 'tab', not {quoted(text)}."
        )
    return delimiter


def sample_rows(lines: list[str], dialect: Dialect) -> list[list[str]]:
    """The rows that hold anything, leaving out comments unless there is nothing else."""
    text = next(blocks_of(["".join(lines).encode()], dialect, 1)).text.decode()
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    records = csv.reader(io.StringIO(text, newline=""), delimiter=dialect.separator, quotechar=dialect.quote)
    rows = [[cell.strip() for cell in record] for record in records]
    rows = [row for row in rows if any(row)]
    return [row for row in rows if len(row) > 1 or not row[0].startswith("#")] or rows


def usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def find_dialect(lines: list[str], delimiter: str | None) -> Dialect:
    text = "".join(lines)
    if delimiter:
        return Dialect(delimiter, _quote(text, delimiter))
    dialects = [Dialect(candidate, _quote(text, candidate)) for candidate in _DELIMITERS if candidate in text]
    samples = {dialect: sample_rows(lines, dialect) for dialect in dialects}
    best = max(dialects, key=lambda dialect: _score(samples[dialect]), default=None)
    if best and not samples[best]:  # Nothing but delimiters.
        return best
    if best and _is_one_column_of_names(lines, samples[best], best.delimiter):
        return Dialect(ONE_COLUMN)
    if best and _really_splits(samples[best], best.delimiter):
        return best
    spaced = Dialect(" ")
    return spaced if _is_aligned_by_spaces(sample_rows(lines, spaced)) else Dialect(ONE_COLUMN)


def _quote(text: str, delimiter: str) -> str:
    edge = re.escape(delimiter) + r"\r\n"

    def fields_in(mark: str) -> int:
        return len(
            re.findall(rf"(?<![^{edge}]) ?{mark}(?:[^{mark}\r\n]|{mark}{mark})*{mark}(?![^{edge}])", text)
        )

    # A list such as ['a', 'b', 'c'] inside a cell has single quotes between commas too.
    return "'" if "'" in text and not fields_in('"') and fields_in("'") and "['" not in text else '"'


def _score(rows: list[list[str]]) -> float:
    """High when rows are equally wide, cells hold no other delimiter, and a line of names heads them."""
    width = usual_width(rows)
    if width == 1:
        return 0
    regular = [row for row in rows if len(row) == width]
    cells = [cell for row in regular for cell in row][:_MOST_CELLS]
    clean = sum(map(_is_clean, cells)) / len(cells)
    share = (len(regular) + sum(len(row) > 1 for row in rows)) / (2 * len(rows))
    return share * (0.2 + clean) * (2 if _has_header(rows, width) else 1)


def _is_clean(cell: str) -> bool:
    return not _LEFT_OVER.search(cell) or read_number(cell) is not None


def _has_header(rows: list[list[str]], width: int) -> bool:
    for row, following in pairwise(rows[:60]):
        if abs(len(row) - width) <= 1 < len(row) and len(following) >= len(row):
            return all(map(_is_clean, row[:50])) and not all(map(is_value, row[:50]))
    return False


def _is_one_column_of_names(lines: list[str], rows: list[list[str]], delimiter: str) -> bool:
    """A name above lines such as Smith, John."""
    text = "".join(lines)
    spaced = text.count(delimiter) == text.count(f"{delimiter} ")
    return spaced and len(rows[0]) == 1 and not any(is_value(cell) for cell in rows[-1])


def _really_splits(rows: list[list[str]], delimiter: str) -> bool:
    """False for a single column whose values merely hold the sign, as 1,5 does."""
    width = usual_width(rows)
    if width == 1:
        return False
    if len(rows[0]) > 1:
        return True
    split = [row for row in rows if len(row) > 1]
    if delimiter == "," and all(read_number(",".join(row)) for row in split):
        return False
    unbroken = all(len(row) > 1 for row in rows[rows.index(split[0]) :][: len(split) - len(split) // 5])
    return unbroken and len(split) > 1 and (len(split) >= len(rows) / 2 or _has_header(rows, width))


def _is_aligned_by_spaces(rows: list[list[str]]) -> bool:
    width = usual_width(rows)
    regular = [row for row in rows if len(row) == width]
    if width == 1 or len(regular) < max(2, 0.9 * (len(rows) - 1)) or is_value(" ".join(regular[-1])):
        return False
    numeric = sum(all(read_number(row[index]) for row in regular[1:20]) for index in range(width))
    # "Street name" above "12 High" is one column: ask for more than a lone number.
    return numeric >= 2 or (numeric == 1 and len(regular) == len(rows) and bool(read_number(regular[-1][-1])))
