"""Turns a text file into blocks of UTF-8."""

import codecs
from collections.abc import Iterator
from itertools import chain

import charset_normalizer

from toolkiln.errors import TableError
from toolkiln.tables.limits import MEGABYTE
from toolkiln.tables.report import Report
from toolkiln.wording import quoted

# Among all that it knows, the library takes Western text for Central European more often than not.
_ENCODINGS = [
    "utf_16",
    "utf_16_le",
    "utf_16_be",
    "utf_32",
    "cp1252",
    "cp1251",
    "gb18030",
    "cp932",
    "cp949",
    "big5",
]


def utf8_blocks(blocks: Iterator[bytes], report: Report) -> Iterator[bytes]:
    encoding = report.read_as.setdefault("encoding", report.options.encoding or "utf-8")
    try:
        "".encode(encoding)
    except LookupError:
        raise TableError(
            f"read_options.encoding {quoted(encoding)} is not an encoding. "
            "Try 'utf-8', 'utf-16', 'cp1252', 'gbk' or 'shift_jis'."
        ) from None
    decoder = codecs.getincrementaldecoder(encoding)()
    for block in chain(blocks, [b""]):
        try:
            yield decoder.decode(block, final=not block).encode()
        except UnicodeError:
            if report.options.encoding or encoding != "utf-8":
                raise TableError(
                    f"it is not valid {encoding}. Set read_options.encoding to the one it was saved in."
                ) from None
            report.read_as["encoding"] = _guess(block, report)
            yield from utf8_blocks(chain([block], blocks), report)
            return


def _guess(block: bytes, report: Report) -> str:
    whole_lines = block if len(block) < MEGABYTE else block.rpartition(b"\n")[0]
    matches = charset_normalizer.from_bytes(whole_lines, cp_isolation=_ENCODINGS, threshold=1)
    best = max(matches, key=_likelihood, default=None)
    if best is None:
        raise TableError("it holds binary data, not a table. If it is text, set read_options.encoding.")
    if not best.bom:
        report.warn(
            f"The file was read as {best.encoding}. If its text is garbled, set read_options.encoding."
        )
    return best.encoding


def _likelihood(match: charset_normalizer.CharsetMatch) -> tuple[bool, ...]:
    """The library's own order is for prose: it takes a column of £ or € amounts for Japanese or Russian."""
    wide = match.bom or (match.multi_byte_usage > 0 and match.chaos < 0.1)
    return wide, match.language == "Russian" and match.coherence > 0, match.encoding == "cp1252"
