"""Models on Hugging Face: resumable, verified downloads of them."""

import hashlib
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import huggingface_hub as hf
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from toolkiln.errors import SetupError
from toolkiln.llm.private.importing import is_model_file, is_whole_gguf

TRIES_WITHOUT_PROGRESS = 4
_RESUME = "Run `toolkiln setup` again: it continues where it stopped."
_OFFLINE = "Without a network, name a local folder or GGUF file with --model."


@dataclass(frozen=True)
class HubModel:
    name: str  # In Ollama.
    repository: str
    file: str | None = None  # A GGUF file; None for a repository of safetensors.

    @property
    def origin(self) -> str:
        return f"{self.repository}/{self.file}" if self.file else self.repository


def ollama_name(text: str) -> str:
    """A name that Ollama accepts, from a file's or a repository's."""
    stem = re.sub(r"[^a-z0-9._-]+", "-", text.lower().removesuffix(".gguf"))[:60].strip("._-")
    return f"{stem or 'imported'}:latest"


class UnavailableError(SetupError):
    """The hub answers, but will not give this model."""


@dataclass(frozen=True)
class RemoteFile:
    name: str
    url: str
    size: int
    etag: str  # The SHA-256 of a large file, and the git id of a small one.


def remote_files(model: HubModel, endpoint: str | None) -> list[RemoteFile]:
    try:
        names = [model.file] if model.file else _weights_and_tokenizer(model, endpoint)
        files = []
        for name in names:
            url = hf.hf_hub_url(model.repository, name, endpoint=endpoint)
            found = hf.get_hf_file_metadata(url, endpoint=endpoint, timeout=30)
            if not found.size or not found.etag:
                raise UnavailableError(f"Hugging Face gives no size or checksum for {model.origin}.")
            files.append(RemoteFile(name.rpartition("/")[2], url, found.size, found.etag))
    except SetupError:
        raise
    except Exception as error:  # The hub's errors come from several libraries, which change between releases.
        status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
        if status in (401, 403, 404, 410, 451):
            raise UnavailableError(
                f"Hugging Face does not give {model.origin} here (HTTP {status})."
            ) from None
        cause = f"HTTP {status}" if status else type(error).__name__
        raise SetupError(f"Cannot reach Hugging Face ({cause}). {_RESUME} {_OFFLINE}") from None
    return files


def bytes_present(file: RemoteFile, folder: Path) -> int:
    path = _local_path(file, folder)
    return path.stat().st_size if path.exists() else 0


def download(file: RemoteFile, folder: Path, progress: Callable[[int], None], pause: float = 1.0) -> Path:
    """Downloads or resumes one file and verifies it. `progress` gets the number of bytes that are here."""
    # Not `hf_hub_download`: it restarts an interrupted file from its first byte, and checks no SHA-256.
    path = _local_path(file, folder)
    folder.mkdir(parents=True, exist_ok=True)
    failures = 0
    while (before := bytes_present(file, folder)) < file.size:
        try:
            _append(file, path, before, progress)
            cause = "the reply ended early"
        except httpx.HTTPStatusError as error:
            cause = f"HTTP {error.response.status_code}"
            if error.response.status_code in (401, 403, 404):
                raise UnavailableError(f"Hugging Face does not give {file.name} here ({cause}).") from None
        except httpx.HTTPError as error:
            cause = type(error).__name__
        failures = 0 if bytes_present(file, folder) > before else failures + 1
        if failures >= TRIES_WITHOUT_PROGRESS:
            raise SetupError(f"The download of {file.name} broke off ({cause}). {_RESUME}")
        time.sleep(pause * failures)
    if not _is_intact(file, path):
        path.unlink()
        raise SetupError(f"{file.name} arrived damaged, and was deleted. Run `toolkiln setup` again.")
    return path


def _weights_and_tokenizer(model: HubModel, endpoint: str | None) -> list[str]:
    siblings = hf.HfApi(endpoint=endpoint).model_info(model.repository, timeout=30).siblings or []
    every = [sibling.rfilename for sibling in siblings]
    names = [name for name in every if "/" not in name and is_model_file(name)]
    if "config.json" in names and any(name.endswith(".safetensors") for name in names):
        return names
    ggufs = [name for name in every if is_whole_gguf(name)]
    usual = [name for name in ggufs if name.lower().endswith("q4_k_m.gguf")]
    if len(usual) == 1 or len(ggufs) == 1:
        return (usual or ggufs)[:1]
    advice = f" Name one file, such as --model {model.repository}/{ggufs[0]}" if ggufs else ""
    raise UnavailableError(f"{model.repository} has no safetensors weights and no single GGUF file.{advice}")


def _local_path(file: RemoteFile, folder: Path) -> Path:
    # Named by content, so that a file that changed on the hub is never joined to the old one's start.
    return folder / hashlib.sha256(file.etag.encode()).hexdigest()[:32]


def _append(file: RemoteFile, path: Path, start: int, progress: Callable[[int], None]) -> None:
    # httpx drops the token when a redirect leaves the hub.
    headers = build_hf_headers() if urlsplit(file.url).scheme == "https" else {}
    headers |= {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with httpx.stream("GET", file.url, headers=headers, follow_redirects=True, timeout=60) as response:
        response.raise_for_status()
        with path.open("ab" if response.status_code == 206 else "wb") as output:
            for chunk in response.iter_bytes():
                output.write(chunk)
                progress(output.tell())


def _is_intact(file: RemoteFile, path: Path) -> bool:
    if path.stat().st_size != file.size:
        return False
    if not re.fullmatch("[0-9a-f]{64}", file.etag):
        return True
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == file.etag
