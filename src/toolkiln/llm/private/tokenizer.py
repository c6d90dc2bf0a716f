"""Corrects the tokenizer's name in a GGUF file that Ollama converted from SmolLM's safetensors.

Ollama does not know how SmolLM splits text, and records "default". That cuts " =" and " (" in two,
unlike anything that the model was trained on, and makes each prompt longer.
"""

import json
import shutil
import struct
from pathlib import Path

_KEY = "tokenizer.ggml.pre"
_STRING = struct.pack("<I", 8)  # GGUF's number for that type.
_COUNT_AT = 16  # Of the header's entries.
_ALIGNMENT = 32
_HEADER_BYTES = 64 * 1024**2


def splits_like_smollm(tokenizer_file: Path | None) -> bool:
    try:
        steps = json.loads(tokenizer_file.read_bytes())["pre_tokenizer"] if tokenizer_file else None
    except (ValueError, KeyError, TypeError):
        return False
    match steps:
        case {"pretokenizers": [{"individual_digits": True}, {"type": "ByteLevel", "use_regex": True}]}:
            return True
    return False


def write_corrected(source: Path, target: Path) -> bool:
    """False, with nothing written, if the file already names a tokenizer."""
    wrong, right = _entry(_KEY, "default"), _entry(_KEY, "smollm")
    # A filler entry keeps the weights, which follow the header, on their boundary.
    spare = (len(wrong) - len(right) - len(_entry("toolkiln.filler", ""))) % _ALIGNMENT
    right += _entry("toolkiln.filler", " " * spare)
    with source.open("rb") as original:
        header = bytearray(original.read(_HEADER_BYTES))
        if wrong not in header:
            return False
        struct.pack_into("<Q", header, _COUNT_AT, struct.unpack_from("<Q", header, _COUNT_AT)[0] + 1)
        with target.open("wb") as corrected:
            corrected.write(header.replace(wrong, right, 1))
            shutil.copyfileobj(original, corrected)
    return True


def _entry(key: str, value: str) -> bytes:
    return _text(key) + _STRING + _text(value)


def _text(text: str) -> bytes:
    return struct.pack("<Q", len(text)) + text.encode()
