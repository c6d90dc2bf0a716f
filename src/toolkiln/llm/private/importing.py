"""Turns GGUF or safetensors files into a model of the private Ollama."""

import hashlib
import logging
import mmap
import re
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import httpx

from toolkiln.errors import InputError, ModelError, SetupError
from toolkiln.llm.endpoint import Endpoint
from toolkiln.llm.private.folder import Folder
from toolkiln.llm.private.tokenizer import splits_like_smollm, write_corrected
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
_GGUF_TEMPLATE_KEY = b"tokenizer.chat_template\x08\x00\x00\x00"  # Then the text's length, in eight bytes.
_GGUF_HEADER_BYTES = 64 * 1024**2


def is_model_file(name: str) -> bool:
    return bool(_MODEL_FILE.fullmatch(name))


def local_files(path: Path) -> dict[str, Path]:
    """The files to import from a GGUF file, or from a folder that holds one or holds safetensors weights."""
    if path.is_dir():
        files = {each.name: each for each in sorted(path.iterdir()) if is_model_file(each.name)}
        if "config.json" in files and any(name.endswith(".safetensors") for name in files):
            return files
        ggufs = sorted(path.glob("*.gguf"))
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
        body["files"][file_name] = _upload(url, path)
    if needs_quantising(files):
        body["quantize"] = "q4_K_M"
    template = _chat_template(files)
    # For any other format, Ollama picks one of its own templates.
    if b"<|im_start|>" in template and b"<|im_sep|>" not in template:
        body |= {"template": CHATML, "parameters": {"stop": ["<|im_end|>", "<|im_start|>"]}}
    shown = _create(url, body, progress)
    converted = re.search(r"^FROM (.+)$", shown.get("modelfile", ""), re.MULTILINE)
    if converted and splits_like_smollm(files.get("tokenizer.json")):
        # Beside the blobs, so that it is removed with them if set-up is cut short.
        corrected = Path(converted[1]).with_name("sha256-corrected")
        if write_corrected(Path(converted[1]), corrected):
            progress("correcting the tokenizer")
            body.pop("quantize")
            shown = _create(url, body | {"files": {"model.gguf": _upload(url, corrected)}}, progress)
    if shown.get("template") == "{{ .Prompt }}" and "\nRENDERER " not in shown.get("modelfile", ""):
        log.warning(
            "Ollama found no chat template for %s, so it will answer badly. Use an instruct model.", name
        )


def _create(url: str, body: dict[str, Any], progress: Callable[[str], None]) -> dict[str, Any]:
    """What Ollama shows of the model afterwards."""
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


def remove_unused_blobs(folder: Folder) -> None:
    """The uploaded weights and their unquantised copy, several times the model's size, would stay."""
    manifests = (path for path in (folder.models / "manifests").rglob("*") if path.is_file())
    used = "".join(path.read_text(errors="replace") for path in manifests)
    for blob in (folder.models / "blobs").glob("sha256-*"):
        if blob.name.removeprefix("sha256-") not in used:
            blob.unlink()


def _upload(url: str, path: Path) -> str:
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


def _chat_template(files: Mapping[str, Path]) -> bytes:
    for name, path in files.items():
        if name.endswith(".gguf"):
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if (key := content.find(_GGUF_TEMPLATE_KEY, 0, _GGUF_HEADER_BYTES)) < 0:
                    return b""
                start = key + len(_GGUF_TEMPLATE_KEY) + 8
                return content[
                    start : start + min(int.from_bytes(content[start - 8 : start], "little"), 1 << 20)
                ]
    if "chat_template.jinja" in files:
        return files["chat_template.jinja"].read_bytes()
    config = files["tokenizer_config.json"].read_bytes() if "tokenizer_config.json" in files else b""
    return config.partition(b'"chat_template"')[2]
