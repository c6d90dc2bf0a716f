"""Opens gzip, bzip2, xz and zip files in memory, within the limit on unpacked size."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, Any

from toolkiln.errors import TableError
from toolkiln.tables.limits import MEGABYTE, TABLE_SUFFIXES, megabytes, unpacked_limit
from toolkiln.tables.loaded import Report
from toolkiln.wording import listed

ZIP_MAGIC = b"PK\x03\x04"
_STREAMS: dict[str, tuple[bytes, int, Callable[[IO[bytes]], Any]]] = {
    "gzip": (b"\x1f\x8b", 0, gzip.open),
    "bzip2": (b"1AY&SY", 4, bz2.open),
    "xz": (b"\xfd7zXZ\x00", 0, lzma.open),
}
_WORKBOOK_PARTS = {"xl/workbook.xml": "xlsx", "xl/workbook.bin": "xlsb", "content.xml": "ods"}
# zipfile raises RuntimeError for a password, and NotImplementedError, a kind of it, for an unknown method.
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def unpacked(data: bytes, name: str, report: Report) -> tuple[bytes, str]:
    """The content and name of what is packed in `data`. A workbook or a plain file comes back unchanged."""
    try:
        for packing, (magic, offset, opener) in _STREAMS.items():
            if data.startswith(magic, offset):
                report.read_as["compression"] = packing
                # Measured before it is kept, so that a bomb never takes memory.
                packed, size = io.BytesIO(data), 0
                with opener(packed) as stream:
                    while block := stream.read(MEGABYTE):
                        size += len(block)
                        if size > unpacked_limit(packed.tell()):
                            raise too_large_unpacked(unpacked_limit(packed.tell()))
                inner = name.rpartition(".")[0] if name.lower().endswith((".gz", ".bz2", ".xz")) else name
                return opener(io.BytesIO(data)).read(), inner
        if data.startswith(ZIP_MAGIC):
            archive = _checked_archive(data)
            if not _WORKBOOK_PARTS.keys() & archive.namelist():
                member = _only_table(archive)
                report.read_as.update(compression="zip", member=member)
                with archive.open(member) as stream:
                    return stream.read(unpacked_limit(len(data))), member
    except _DAMAGE as error:
        raise TableError(
            f"it is damaged, cut short or locked ({error}). Save or download it again."
        ) from None
    return data, name


def zipped_workbook_format(data: bytes) -> str:
    """Which workbook this zip file is, once its parts are known to unpack to no more than they declare."""
    try:
        archive = _checked_archive(data)
        for member in archive.infolist():
            # zipfile stops at the declared size and then fails the checksum; the workbook reader would go on.
            with archive.open(member) as stream:
                while stream.read(MEGABYTE):
                    pass
    except _DAMAGE as error:
        raise TableError(f"the workbook is damaged or cut short ({error}). Save it again.") from None
    for part, kind in _WORKBOOK_PARTS.items():
        if part in archive.namelist():
            return kind
    raise TableError("it is an archive inside an archive. Unpack it and give the path of one table.")


def _checked_archive(data: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    limit = unpacked_limit(len(data))
    if sum(member.file_size for member in archive.infolist()) > limit:
        raise too_large_unpacked(limit)
    return archive


def _only_table(archive: zipfile.ZipFile) -> str:
    tables = [
        member
        for member in archive.namelist()
        if member.lower().endswith(TABLE_SUFFIXES) and not member.startswith("__MACOSX/")
    ]
    if not tables:
        raise TableError("it is not a table, but an archive or a document with no table file in it.")
    if len(tables) > 1:
        raise TableError(
            f"it holds several tables ({listed(tables, 5)}). Unpack it and give the path of one."
        )
    return tables[0]


def too_large_unpacked(limit: int) -> TableError:
    return TableError(
        f"it is too large when unpacked: the limit for a file packed this tightly is {megabytes(limit)}. "
        "If it is a real table, save it as plain CSV, or split it."
    )
