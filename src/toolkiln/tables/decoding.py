"""Finds a text file's encoding and turns the file into UTF-8."""

import codecs
import re
from itertools import islice

import charset_normalizer
import pyarrow as pa

from toolkiln.errors import TableError
from toolkiln.tables.loaded import Report
from toolkiln.wording import counted, quoted

_MARKS = (  # UTF-32's mark begins with UTF-16's.
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SAMPLE_BYTES = 65_536
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")
_NOT_ASCII = re.compile(rb"[\x80-\xff][\x20\x21\x23-\x2b\x2d-\x3a\x3c-\xff]{0,60}")
_CODE_FENCE = re.compile(rb"```(?:csv|tsv|jsonl?|te?xt)?(?=[\r\n])")
_OTHER_FILES = {b"%PDF-": "a PDF document", b"{\\rtf": "an RTF document", b"SQLite format 3": "a database"}
_WESTERN_ALPHABETS = (
    "äöüßé",
    "àâæçéèêëîïôœùûü",
    "áéíñóúü",
    "áâãàçéêíóôõú",
    "àèéìòù",
    "åäöé",
    "æøåé",
)
# Where each encoding keeps the characters of everyday text. Another language's bytes mostly fall elsewhere.
_EVERYDAY_BYTES = {
    "gb18030": re.compile(rb"[\xa1-\xa3\xb0-\xd7][\xa1-\xfe]"),
    "cp932": re.compile(rb"[\x81-\x83\x88-\x98][\x40-\xfc]"),
}
_LEGACY = ("cp1252", "gb18030", "cp932", "big5", "cp949", "euc_jp", "cp1250", "cp1251", "cp1253", "cp1254")
_AS_WINDOWS_1252 = "toolkiln.cp1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    byte = error.object[error.start : error.start + 1]
    return byte.decode("cp1252", "ignore") or byte.decode("latin-1"), error.start + 1


codecs.register_error(_AS_WINDOWS_1252, _as_windows_1252)


def to_utf8(data: bytes, chosen: str | None, report: Report) -> bytes:
    for magic, kind in _OTHER_FILES.items():
        if data.startswith(magic):
            raise TableError(f"it is {kind}, not a table. Export the table as CSV or Excel.")
    encoding = chosen or _wide_encoding(data)
    if encoding:
        data = _converted(data, encoding)
    data = data.removeprefix(codecs.BOM_UTF8).rstrip(b"\x00\x1a")  # Padding, and DOS's end-of-file mark.
    sample = data[:_SAMPLE_BYTES]
    if len(_CONTROL.findall(sample)) > 2 + len(sample) / 100:
        raise TableError(
            "it holds binary data, not a table. Save it as CSV, Excel, Parquet or JSON; "
            "if it is text, set read_options.encoding."
        )
    if not encoding and not is_utf8(data):
        encoding = _legacy_encoding(data, report)
        data = data.decode(encoding, _AS_WINDOWS_1252).encode()
    report.read_as["encoding"] = encoding or "utf-8"
    data = data.replace(b"\0", b"")  # Fixed-width exports pad text with it.
    if fence := _CODE_FENCE.match(
        data
    ):  # Pasted from a chat. Its line end stays, to keep the lines' numbers.
        data = data[fence.end() :].rstrip().removesuffix(b"```")
    return data


def _converted(data: bytes, encoding: str) -> bytes:
    try:
        return data.decode(encoding).encode()
    except LookupError:
        raise TableError(
            f"read_options.encoding {quoted(encoding)} is not an encoding. "
            "Try 'utf-8', 'utf-16', 'cp1252', 'gbk' or 'shift_jis'."
        ) from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise TableError(
            f"line {line} is not valid {encoding}. Set read_options.encoding to the one it was saved in."
        ) from None


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # With no mark, UTF-16 still shows by a zero byte on one side of every ASCII character.
    sample = data[:4096]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) / 10 and min(even, odd) < max(even, odd) / 5 and len(data) % 2 == 0:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def is_utf8(data: bytes) -> bool:
    offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
    try:  # Arrow checks in place; Python would build a string of up to four times the size.
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _legacy_encoding(data: bytes, report: Report) -> str:
    """Statistics mislead on a table's few short words, so byte patterns settle the plain cases."""
    starts = [match.span() for match in islice(_NOT_ASCII.finditer(data), 2000)]
    pieces = [data[max(0, start - 1) : end] for start, end in starts]
    sample = b"\n".join(pieces)
    as_utf8 = sample.decode("utf-8", "replace")
    broken = as_utf8.count("\ufffd")
    if broken <= sum(not character.isascii() for character in as_utf8) / 3:
        return _damaged_utf8(data, report)

    eastern = [name for name in _EVERYDAY_BYTES if _is_everyday_text(data, pieces, name)]
    western = sample.decode("cp1252", "replace")
    if _is_western(western):
        letters = {letter.lower() for letter in re.findall(r"[À-ÖØ-öø-ÿŒœŠšŽž]", western)}
        encoding, sure = "cp1252", any(letters <= set(alphabet) for alphabet in _WESTERN_ALPHABETS)
    elif eastern:
        encoding = eastern[0]
        # Korean sits in the lower part of the range that Chinese fills.
        sure = eastern == ["cp932"] or bool(
            re.search(rb"(?<![\x80-\xff])(?:[\xa1-\xfe]{2})*[\xca-\xd7]", sample)
        )
        if not sure:
            encoding = "cp949" if _best_guess(data, starts) == "cp949" and len(set(sample)) > 40 else encoding
    else:
        encoding, sure = _best_guess(data, starts), False
    if not sure:
        start, end = starts[0]
        word = re.split(rb"[\s,;|\"]", data[max(0, start - 20) : start])[-1] + data[start:end]
        report.warn(
            f"The file is not UTF-8, and its encoding was guessed as {encoding}: line {_line(data, start)} "
            f"then has {quoted(word.decode(encoding, 'replace'))}. "
            "If that is garbled, set read_options.encoding."
        )
    return encoding


def _damaged_utf8(data: bytes, report: Report) -> str:
    bad = re.compile("[\udc80-\udcff]")
    text = data.decode("utf-8", "surrogateescape")
    first = bad.search(text)
    line = text.count("\n", 0, first.start() if first else 0) + 1
    report.warn(
        f"The file is UTF-8 except for {counted(len(bad.findall(text)), 'byte')}, read as Windows-1252, "
        f"the first on line {line}. If the text is garbled, set read_options.encoding."
    )
    return "utf-8"


def _is_western(text: str) -> bool:
    """Accents come singly among plain letters, and signs such as £ or ° stand outside words."""
    odd = re.findall(
        r"[^\x00-\x7f\xa0]{3}|\ufffd|[ƒ‚ˆ‹]|[A-Za-z][¡-¬¯-³¶¸-¿†‡‰][A-Za-z]|(?<![A-Za-z])[À-ÿ][¡-ÿ](?![A-Za-z])",
        text,
    )
    return len(odd) <= len(re.findall(r"[^\x00-\x7f]+", text)) / 20


def _is_everyday_text(data: bytes, pieces: list[bytes], encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeDecodeError:
        return False
    text = "".join(piece.decode(encoding, "ignore") for piece in pieces)
    wide = [character.encode(encoding, "ignore") for character in text if not character.isascii()]
    everyday = sum(bool(_EVERYDAY_BYTES[encoding].fullmatch(character)) for character in wide)
    return everyday >= 0.75 * len(wide)


def _best_guess(data: bytes, starts: list[tuple[int, int]]) -> str:
    first = data.rfind(b"\n", 0, starts[0][0]) + 1
    lines = data[first : first + _SAMPLE_BYTES].splitlines()
    sample = b"\n".join(
        line for line in lines[: -1 if len(data) > first + _SAMPLE_BYTES else None] if not line.isascii()
    )
    best = charset_normalizer.from_bytes(sample, cp_isolation=list(_LEGACY)).best()
    return best.encoding if best else "cp1252"


def _line(data: bytes, offset: int) -> int:
    return (data.count(b"\n", 0, offset) or data.count(b"\r", 0, offset)) + 1
