"""Whether the private Ollama can use a model. It is asked, as the answer changes with its version."""

import logging
import re
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import httpx

from toolkiln.errors import ModelError, SetupError
from toolkiln.llm.endpoint import OUT_OF_MEMORY, Endpoint
from toolkiln.llm.private.importing import upload
from toolkiln.tools.cancel import Cancel

log = logging.getLogger(__name__)

_LOAD_SECONDS = 1800
_REFUSAL = re.compile(r'(unsupported|unknown) architecture( "\w*")?')


class UnusableError(SetupError):
    """Ollama cannot convert or run this model. Another may do."""


def require_convertible(url: str, name: str, config: Path) -> None:
    """Starts an import with no weights. Ollama judges the architecture before it misses them."""
    with tempfile.TemporaryDirectory() as folder:
        nothing = Path(folder, "nothing")
        nothing.touch()
        files = {"config.json": upload(url, config), "model.safetensors": upload(url, nothing)}
    with closing(Endpoint(url)) as endpoint:
        try:
            for line in endpoint.lines("/api/create", {"model": "trial", "files": files}, Cancel(), 60):
                endpoint.parse(line)
        except ModelError as error:
            if refusal := _REFUSAL.search(str(error)):
                raise UnusableError(
                    f"Ollama cannot convert the safetensors of {name} ({refusal[0]}). "
                    "It may run a GGUF edition: on Hugging Face their names mostly end in -GGUF."
                ) from None


def require_loadable(url: str, name: str, log_file: Path) -> None:
    """Ollama imports any GGUF file, and only loading shows whether it runs. One that does not is removed."""
    with closing(Endpoint(url)) as endpoint:
        body = {"model": name, "stream": False, "options": {"num_ctx": 4096}}
        try:
            endpoint.parse("".join(endpoint.lines("/api/generate", body, Cancel(), _LOAD_SECONDS)))
        except ModelError as error:
            if OUT_OF_MEMORY.search(str(error)):  # It may fit once other programs have ended.
                log.warning("%s is imported, but cannot be loaded now. %s", name, error)
                return
            with suppress(httpx.HTTPError), httpx.Client(trust_env=False, timeout=60) as client:
                client.request("DELETE", f"{url}/api/delete", json={"model": name})
            raise UnusableError(
                f"Ollama cannot load {name}, whose architecture may be newer than it. "
                f"Its log, {log_file}, has the cause."
            ) from None
