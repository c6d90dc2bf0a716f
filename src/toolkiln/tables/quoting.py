"""Cuts text into blocks of whole, well-quoted records. No stray quote swallows the lines after it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from toolkiln.tables.limits import MAX_CELL_CHARACTERS, MEGABYTE, cell_too_long

ONE_COLUMN = "\x1f"  # The delimiter of a file that has none: ASCII's own, which people never type.
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_LONGEST_RECORD = 8 * MAX_CELL_CHARACTERS


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # A space stands for any run of spaces and tabs.
    quote: str = '"'

    @property
    def separator(self) -> str:
        """The delimiter in a block: one byte."""
        return self.delimiter if self.delimiter.isascii() and self.delimiter != " " else ONE_COLUMN


class Block(NamedTuple):
    text: bytes
    misquoted: list[int]  # Lines, counting from 0.


def blocks_of(pieces: Iterable[bytes], dialect: Dialect, size: int) -> Iterator[Block]:
    """The last is never short, since the foot of a table is judged as a whole."""
    held: list[bytes] = []
    length, wanted = 0, size
    for piece in pieces:
        if length >= wanted and len(piece) > MEGABYTE / 4:
            text = b"".join(held)
            end = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1
            block, rest = _whole_records(text[:end], dialect, final=False)
            held = [rest, text[end:]]
            length = sum(map(len, held))
            wanted = length + size
            if length > _LONGEST_RECORD:
                raise cell_too_long("or a row")
            if block.text:
                yield block
        held.append(piece)
        length += len(piece)
    yield _whole_records(b"".join(held), dialect, final=True)[0]


def _whole_records(text: bytes, dialect: Dialect, final: bool) -> tuple[Block, bytes]:
    """Also the start of a record whose quoted cell goes on in the text to come."""
    quote, separator = dialect.quote.encode(), dialect.separator.encode()
    if dialect.delimiter == " ":
        text = re.sub(rb"(?m)^[ \t]+|[ \t]+(?=\r?$)", b"", text)
        text = re.sub(rb'("[^"\r\n]*")|[ \t]+', lambda match: match[1] or separator, text)
    elif dialect.separator != dialect.delimiter:
        either = rb'("[^"]*")|' + re.escape(dialect.delimiter.encode())
        text = re.sub(either, lambda match: match[1] or separator, text)
    grammar = _grammar(dialect.separator, dialect.quote)
    if quote not in text or _quotes_are_in_place(text, quote, separator):
        return Block(text, []), b""
    parts, misquoted, line, position = [], [], 0, 0
    while position < len(text):
        if good := grammar.records.match(text, position):
            parts.append(good[0])
            line, position = line + count_lines(good[0]), good.end()
        elif (
            not final
            and len(text) - position < _LONGEST_RECORD / 2
            and grammar.unfinished.match(text, position)
        ):
            break
        else:
            match = grammar.padded.match(text, position) or _LINE.match(text, position)
            assert match
            record, faulty = _requoted(match[1], grammar, quote, separator)
            parts.append(record)
            misquoted += [line] * faulty
            line, position = line + count_lines(record), match.end()
    return Block(b"".join(parts), misquoted), text[position:]


def count_lines(text: bytes) -> int:
    content = np.frombuffer(text, np.uint8)
    ends = content == ord("\n")
    if b"\r" in text:
        ends[:-1] |= (content[:-1] == ord("\r")) & ~ends[1:]
        ends[-1] |= text.endswith(b"\r")
    return int(np.count_nonzero(ends))


def _quotes_are_in_place(text: bytes, quote: bytes, separator: bytes) -> bool:
    """The quick test: they come in pairs, and each stands at the edge of a cell or beside another."""
    content = np.frombuffer(text, np.uint8)
    places = np.flatnonzero(content == ord(quote))
    is_edge = np.zeros(256, bool)
    is_edge[[*quote, *separator, *b"\r\n"]] = True
    beside = (content.take(side, mode="clip") for side in (places[::2] - 1, places[1::2] + 1))
    return len(places) % 2 == 0 and all(is_edge.take(bytes_).all() for bytes_ in beside)


class _Grammar(NamedTuple):
    records: re.Pattern[bytes]
    padded: re.Pattern[bytes]  # One record, with spaces around its quoted cells.
    unfinished: re.Pattern[bytes]
    loose_field: re.Pattern[bytes]  # A quoted cell ends at the first quote that a delimiter follows.


@cache
def _grammar(separator: str, q: str) -> _Grammar:
    d, end = f"\\x{ord(separator):02x}", r"(?:\r\n|\r|\n|\Z)"
    bare = rf" *(?:[^ {q}{d}\r\n][^{d}\r\n]*)?"
    opened = rf"{q}(?:[^{q}]++|{q}{q})*+"
    field, padded = rf"(?>{opened}{q}|{bare})", rf"(?> *{opened}{q} *|{bare})"
    patterns = (
        rf"(?:(?!\Z){field}(?:{d}{field})*+{end})++",
        rf"({padded}(?:{d}{padded})*+){end}",
        rf"(?:{padded}{d})*+ *{opened}\Z",
        rf"(?s) *(?:{q}(?P<quoted>(?:{q}{q}|[^{q}])*+(?={q} *(?:{d}|\Z))|(?>{q}{q}|\\{q}|.)*?){q} *"
        rf"|(?P<bare>[^{d}]*))(?P<end>{d}|\Z)",
    )
    return _Grammar(*(re.compile(text.encode()) for text in patterns))


def _requoted(line: bytes, grammar: _Grammar, quote: bytes, separator: bytes) -> tuple[bytes, bool]:
    """A record that breaks the rules, written by them, and whether a quotation mark was out of place."""
    escaped = re.compile(rb"[\\%s]%s" % (quote, quote))
    fields, position, misquoted = [], 0, False
    while match := grammar.loose_field.match(line, position):
        if match["quoted"] is None:
            fields.append(match["bare"])
            misquoted |= match["bare"].count(quote) % 2 == 1
        else:
            fields.append(escaped.sub(quote, match["quoted"]))
            misquoted |= quote in escaped.sub(b"", match["quoted"])
        if not match["end"]:
            break
        position = match.end()
    return separator.join(
        quote + field.replace(quote, 2 * quote) + quote for field in fields
    ) + b"\n", misquoted
