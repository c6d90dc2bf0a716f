"""Imports GGUF or safetensors files as a model of the private Ollama."""

import hashlib
import json
import logging
import mmap
import re
import shutil
import struct
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import httpx

from toolkiln.errors import InputError, ModelError, SetupError
from toolkiln.llm.endpoint import Endpoint
from toolkiln.llm.private.installation import Installation, read_json
from toolkiln.tools.cancel import Cancel

log = logging.getLogger(__name__)

IMPORT_SECONDS = 6 * 3600
# A last assistant turn stays open, so that the model continues it.
CHATML = (
    "{{- range $index, $_ := .Messages }}{{ $last := eq (len (slice $.Messages $index)) 1 }}"
    "<|im_start|>{{ .Role }}\n{{ .Content }}"
    '{{ if not (and $last (eq .Role "assistant")) }}<|im_end|>\n'
    "{{ if $last }}<|im_start|>assistant\n{{ end }}{{ end }}{{ end }}"
)
_MODEL_FILE = re.compile(
    r"model.*\.safetensors|(config|generation_config|tokenizer|tokenizer_config|special_tokens_map|added_tokens)"
    r"\.json|tokenizer\.model|chat_template\.jinja"
)
_PART_OF_A_MODEL = re.compile(r"mmproj|-\d{5}-of-\d{5}\.gguf$", re.I)
# Ollama has code for these models' prompts and thoughts, but does not choose it for an imported file.
_RENDERERS = dict.fromkeys(("qwen35", "qwen35moe", "qwen3_5", "qwen3_5_moe"), "qwen3.5")
_GGUF_HEADER_BYTES = 64 * 1024**2
_GGUF_STRING = struct.pack("<I", 8)  # GGUF's number for that type.
_GGUF_COUNT_AT = 16  # The offset of the number of entries in the header.
_GGUF_ALIGNMENT = 32


def is_model_file(name: str) -> bool:
    return bool(_MODEL_FILE.fullmatch(name))


def is_whole_gguf(name: str) -> bool:
    """Not a model's file for images, or one of several parts."""
    return name.endswith(".gguf") and not _PART_OF_A_MODEL.search(name.rpartition("/")[2])


def local_files(path: Path) -> dict[str, Path]:
    """The files to import from a GGUF file, or from a folder that holds one or holds safetensors weights."""
    if path.is_dir():
        files = {each.name: each for each in sorted(path.iterdir()) if is_model_file(each.name)}
        if "config.json" in files and any(name.endswith(".safetensors") for name in files):
            return files
        ggufs = sorted(each for each in path.iterdir() if is_whole_gguf(each.name))
        if len(ggufs) != 1:
            held = f"{len(ggufs)} GGUF files: name one" if ggufs else "no model"
            raise InputError(
                f"{path} holds {held}. "
                "--model takes a GGUF file, or a folder with config.json and model.safetensors."
            )
        path = ggufs[0]
    if path.is_file():
        with path.open("rb") as content:
            if content.read(4) == b"GGUF":
                return {"model.gguf": path}
    raise InputError(f"{path} is not a GGUF file. For safetensors weights, name the folder that holds them.")


def needs_quantising(files: Mapping[str, object]) -> bool:
    return any(name.endswith(".safetensors") for name in files)


def import_model(url: str, name: str, files: Mapping[str, Path], progress: Callable[[str], None]) -> None:
    body: dict[str, Any] = {"model": name, "files": {}}
    for file_name, path in files.items():
        progress(f"reading {file_name}")
        body["files"][file_name] = upload(url, path)
    if needs_quantising(files):
        body["quantize"] = "q4_K_M"
    template = _chat_template(files)
    if renderer := _RENDERERS.get(_architecture(files)):
        body |= {"renderer": renderer, "parser": renderer}
    # For any other format, Ollama picks one of its own templates.
    elif b"<|im_start|>" in template and b"<|im_sep|>" not in template:
        body |= {"template": CHATML, "parameters": {"stop": ["<|im_end|>", "<|im_start|>"]}}
    shown = _create(url, body, progress)
    converted = re.search(r"^FROM (.+)$", shown.get("modelfile", ""), re.MULTILINE)
    if converted and splits_like_smollm(files.get("tokenizer.json")):
        # Beside the blobs, so that it is removed with them if set-up is cut short.
        corrected = Path(converted[1]).with_name("sha256-corrected")
        if correct_tokenizer(Path(converted[1]), corrected):
            progress("correcting the tokenizer")
            body.pop("quantize")
            shown = _create(url, body | {"files": {"model.gguf": upload(url, corrected)}}, progress)
    if shown.get("template") == "{{ .Prompt }}" and "\nRENDERER " not in shown.get("modelfile", ""):
        log.warning(
            "Ollama found no chat template for %s, so it will answer badly. Use an instruct model.", name
        )


def _create(url: str, body: dict[str, Any], progress: Callable[[str], None]) -> dict[str, Any]:
    """Creates the model, and returns Ollama's description of it."""
    name = body["model"]
    with closing(Endpoint(url)) as endpoint:
        try:
            event: dict[str, Any] = {}
            for line in endpoint.lines("/api/create", body, Cancel(), IMPORT_SECONDS):
                event = endpoint.parse(line)
                share = f" {event.get('completed', 0) / event['total']:.0%}" if event.get("total") else ""
                progress(re.sub(r" sha256:\w+", "", event.get("status", "")) + share)
            if event.get("status") != "success":
                raise endpoint.dropped()
            return endpoint.fetch("/api/show", {"model": name}, Cancel())
        except ModelError as error:
            raise SetupError(f"Ollama could not import {name}. {error}") from None


def remove_unused_blobs(ollama: Installation) -> None:
    """Deletes the uploaded weights and their unquantised copy, which take several times the model's size."""
    manifests = (path for path in (ollama.models / "manifests").rglob("*") if path.is_file())
    used = "".join(path.read_text(errors="replace") for path in manifests)
    for blob in (ollama.models / "blobs").glob("sha256-*"):
        if blob.name.removeprefix("sha256-") not in used:
            blob.unlink()


def upload(url: str, path: Path) -> str:
    with path.open("rb") as content:
        digest = f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()}"
        content.seek(0)
        blob = f"{url}/api/blobs/{digest}"
        try:
            with httpx.Client(trust_env=False, timeout=IMPORT_SECONDS) as client:
                if not client.head(blob).is_success:
                    client.post(blob, content=iter(lambda: content.read(1 << 20), b"")).raise_for_status()
        except httpx.HTTPError as error:
            raise SetupError(
                f"The private Ollama did not take {path} ({type(error).__name__}). "
                "Check that the disk has room."
            ) from None
    return digest


def _gguf_value(path: Path, key: str) -> bytes:
    """A text in a GGUF file's header, or nothing."""
    marker = key.encode() + _GGUF_STRING  # Then the text's length, in eight bytes.
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if (found := content.find(marker, 0, _GGUF_HEADER_BYTES)) < 0:
            return b""
        start = found + len(marker) + 8
        return content[start : start + min(int.from_bytes(content[start - 8 : start], "little"), 1 << 20)]


def _gguf_among(files: Mapping[str, Path]) -> Path | None:
    return next((path for name, path in files.items() if name.endswith(".gguf")), None)


def _architecture(files: Mapping[str, Path]) -> str:
    if gguf := _gguf_among(files):
        return _gguf_value(gguf, "general.architecture").decode(errors="replace")
    return str(read_json(files["config.json"]).get("model_type"))


def _chat_template(files: Mapping[str, Path]) -> bytes:
    if gguf := _gguf_among(files):
        return _gguf_value(gguf, "tokenizer.chat_template")
    if "chat_template.jinja" in files:
        return files["chat_template.jinja"].read_bytes()
    config = files["tokenizer_config.json"].read_bytes() if "tokenizer_config.json" in files else b""
    return config.partition(b'"chat_template"')[2]


def splits_like_smollm(tokenizer_file: Path | None) -> bool:
    try:
        steps = json.loads(tokenizer_file.read_bytes())["pre_tokenizer"] if tokenizer_file else None
    except (ValueError, KeyError, TypeError):
        return False
    match steps:
        case {"pretokenizers": [{"individual_digits": True}, {"type": "ByteLevel", "use_regex": True}]}:
            return True
    return False


def correct_tokenizer(source: Path, target: Path) -> bool:
    """Copies a GGUF file with SmolLM's tokenizer named in it. False, with no copy, if it already names one.

    Ollama does not know how SmolLM splits text, and records "default". That cuts " =" and " (" in two,
    unlike anything that the model was trained on, and makes each prompt longer.
    """
    wrong, right = _gguf_entry("tokenizer.ggml.pre", "default"), _gguf_entry("tokenizer.ggml.pre", "smollm")
    # A filler entry keeps the weights, which follow the header, on their boundary.
    spare = (len(wrong) - len(right) - len(_gguf_entry("toolkiln.filler", ""))) % _GGUF_ALIGNMENT
    right += _gguf_entry("toolkiln.filler", " " * spare)
    with source.open("rb") as original:
        header = bytearray(original.read(_GGUF_HEADER_BYTES))
        if wrong not in header:
            return False
        struct.pack_into(
            "<Q", header, _GGUF_COUNT_AT, struct.unpack_from("<Q", header, _GGUF_COUNT_AT)[0] + 1
        )
        with target.open("wb") as corrected:
            corrected.write(header.replace(wrong, right, 1))
            shutil.copyfileobj(original, corrected)
    return True


def _gguf_entry(key: str, value: str) -> bytes:
    return _gguf_text(key) + _GGUF_STRING + _gguf_text(value)


def _gguf_text(text: str) -> bytes:
    return struct.pack("<Q", len(text)) + text.encode()
