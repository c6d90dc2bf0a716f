"""Splits lines of text into fields, without letting one stray quotation mark swallow the lines after it."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from toolkiln.tables.limits import MAX_CELL_CHARACTERS, cell_too_long

ONE_COLUMN = "\x1f"  # The delimiter of a file that has none: ASCII's own, which people never type.


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # A space stands for any run of spaces and tabs.
    quote: str = '"'


class Record(NamedTuple):
    line: int
    fields: list[str]
    misquoted: bool = False


def split_records(text: Iterable[str], dialect: Dialect, first_line: int = 1) -> Iterator[Record]:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    lines = iter(text)
    if dialect.delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := (again.popleft() if again else next(lines, "")):
            taken.append(line)
            yield line

    number = first_line
    while True:
        reader = csv.reader(
            feed(), delimiter=dialect.delimiter, quotechar=dialect.quote, skipinitialspace=True, strict=True
        )
        try:
            for fields in reader:
                yield Record(number, fields)
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise cell_too_long(f"on line {number}") from None
            yield _split_loosely(number, taken[0].rstrip("\r\n"), dialect)
            number += 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def _split_loosely(number: int, line: str, dialect: Dialect) -> Record:
    """One line that breaks the rules: a quoted field ends at the first quote that a delimiter follows."""
    delimiter, quote = re.escape(dialect.delimiter), dialect.quote
    padding = "" if dialect.delimiter == " " else " *"
    field = re.compile(
        rf" *(?:{quote}(?P<quoted>(?>{quote}{quote}|\\{quote}|.)*?){quote}{padding}"
        rf"|(?P<bare>[^{delimiter}]*))(?P<end>{delimiter}|$)"
    )
    escaped = re.compile(rf"[\\{quote}]{quote}")
    fields, position, misquoted = [], 0, False
    while match := field.match(line, position):
        if match["quoted"] is None:
            fields.append(match["bare"])
            misquoted |= match["bare"].count(quote) % 2 == 1
        else:
            fields.append(escaped.sub(quote, match["quoted"]))
            misquoted |= quote in escaped.sub("", match["quoted"])
        if not match["end"]:
            break
        position = match.end()
    return Record(number, fields, misquoted)
