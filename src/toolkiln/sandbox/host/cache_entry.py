"""What the table cache stores beside an Arrow file, and the checksums that show damage to either."""

import os
import time
import zlib
from typing import BinaryIO, Self

from pydantic import BaseModel
from pydantic_core import from_json

from toolkiln.sources.file_version import TICK_NS, stamp
from toolkiln.tools.data import Profile

_BEFORE_ENTRY = b',"entry":'


class Entry(BaseModel):
    key: str
    version: str  # The hash of the file that was parsed.
    checksum: int  # Of the Arrow file.
    profile: Profile
    verified: str = ""  # The Arrow file's stamp when this process last found it intact. Never stored.

    def stored(self) -> bytes:
        return _with_checksum(self.key, self.model_dump_json(exclude={"key", "verified"}).encode())

    @classmethod
    def restored(cls, key: str, stored: bytes) -> Self:
        """Raises ValueError unless these are the very bytes that were stored under the key."""
        entry = stored.partition(_BEFORE_ENTRY)[2][:-1]
        if _with_checksum(key, entry) != stored:
            raise ValueError("the entry is damaged")
        return cls.model_validate(from_json(entry) | {"key": key})

    def matches(self, arrow: BinaryIO) -> bool:
        """Reads the file only if its stamp has changed since it was last verified."""
        status = os.fstat(arrow.fileno())
        if stamp(status) == self.verified:
            return True
        # A write in the tick of the last one would leave the stamp as it is.
        settled = abs(time.time_ns() - status.st_ctime_ns) >= TICK_NS
        intact = checksum_of(arrow) == self.checksum
        self.verified = stamp(status) if intact and settled else ""
        return intact


def checksum_of(file: BinaryIO) -> int:
    checksum = 0
    file.seek(0)
    while block := file.read(1 << 20):
        checksum = zlib.crc32(block, checksum)
    file.seek(0)
    return checksum


def _with_checksum(key: str, entry: bytes) -> bytes:
    return b'{"checksum":%d%s%s}' % (zlib.crc32(key.encode() + entry), _BEFORE_ENTRY, entry)
