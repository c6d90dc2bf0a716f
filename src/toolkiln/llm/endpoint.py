"""HTTP to one model server. Requests can be cancelled, skip proxies on loopback, and mask secrets."""

import ipaddress
import json
import re
import socket
import ssl
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx
from pydantic import SecretStr

from toolkiln.errors import ModelError
from toolkiln.llm.protocol import (
    PromptTooLongError,
    RefusedError,
    RepeatingError,
    TransientError,
    UnreachableError,
)
from toolkiln.tools.cancel import Cancel

CONNECT_SECONDS = 5.0
LOOKUP_SECONDS = 30.0
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504, 529)
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum context|(prompt|input)( is)? too long|max_model_len", re.I
)
OUT_OF_MEMORY = re.compile(r"more system memory|out of memory|unable to allocate", re.I)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


class Endpoint:
    def __init__(self, url: str, *, api_key: SecretStr | None = None, down_advice: str = "") -> None:
        key = api_key.get_secret_value() if api_key else None
        parts = urlsplit(url)
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"  # Safe to show.
        self._down_advice = down_advice
        self._secrets = [text for text in (key, unquote(parts.password or "")) if text]
        # Each call has a connection of its own, so that cancelling one can cut it.
        limits = httpx.Limits(max_keepalive_connections=0)
        transport = None
        if is_loopback(url):
            # A transport of our own ignores proxy variables. Plain HTTP need not load certificates.
            verify = True if parts.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            transport = httpx.HTTPTransport(verify=verify, limits=limits)
        try:
            self._client = httpx.Client(
                base_url=self.url,
                auth=(unquote(parts.username), unquote(parts.password or "")) if parts.username else None,
                params=parts.query or None,
                headers={"Authorization": f"Bearer {key}"} if key else None,
                transport=transport,
                limits=limits,
            )
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
            raise ModelError(
                f"Cannot prepare a connection to {self.url} ({type(error).__name__}). Check the address, "
                "and the proxy and certificate variables (HTTPS_PROXY, ALL_PROXY, SSL_CERT_FILE)."
            ) from None

    def fetch(self, path: str, body: dict[str, Any] | None, cancel: Cancel) -> dict[str, Any]:
        """One small JSON object: a GET, or a POST when there is a body."""
        return self.parse("".join(self.lines(path, body, cancel, LOOKUP_SECONDS)))

    def lines(
        self, path: str, body: dict[str, Any] | None, cancel: Cancel, seconds: float
    ) -> Generator[str, None, None]:
        """The reply's lines as they arrive. Close the iterator to hang up."""
        deadline = time.monotonic() + seconds
        cancel.raise_if_requested()
        try:
            with self._response(path, body, cancel, seconds) as response:
                if not response.is_success:
                    response.read()
                    raise self._status_error(response)
                pending = b""
                # Not `iter_lines`, which also splits at U+2028 and its kin inside a JSON string.
                for chunk in response.iter_bytes():
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("deadline")
                    *whole, pending = (pending + chunk).split(b"\n")
                    yield from (line.decode(errors="replace").strip() for line in whole if line.strip())
                cancel.raise_if_requested()
                if pending.strip():
                    yield pending.decode(errors="replace").strip()
        except httpx.HTTPError as error:
            cancel.raise_if_requested()
            raise self._connection_error(error, seconds) from None

    def parse(self, line: str) -> dict[str, Any]:
        """One JSON object of a reply. Raises the error that it carries, if any."""
        try:
            content = json.loads(line)
        except ValueError:
            if line.startswith("{"):
                raise self.dropped() from None
            content = None
        if not isinstance(content, dict):
            raise self.not_a_model_server()
        if content.get("error"):
            raise self._classified(500, _error_text(content))
        return content

    def not_a_model_server(self) -> ModelError:
        return ModelError(
            f"What answers at {self.url} does not speak this provider's protocol. "
            "Check llm.base_url and llm.provider."
        )

    def dropped(self) -> TransientError:
        return TransientError(
            f"The model server at {self.url} dropped the connection before its reply was complete. "
            f"It may have stopped or run out of memory. {self._down_advice}".strip()
        )

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _response(
        self, path: str, body: dict[str, Any] | None, cancel: Cancel, seconds: float
    ) -> Iterator[httpx.Response]:
        with ExitStack() as stack:

            def trace(event: str, info: dict[str, Any]) -> None:
                # A model is silent for minutes while it loads and reads. Shutting the socket wakes the
                # blocked read, and tells the server to stop working. A copy, as TLS takes the original.
                if event.endswith("connect_tcp.complete"):
                    copy = stack.enter_context(info["return_value"].get_extra_info("socket").dup())
                    stack.enter_context(cancel.calling(lambda: _hang_up(copy)))

            with self._client.stream(
                "GET" if body is None else "POST",
                path,
                # ASCII escapes let through the lone surrogates that a badly encoded file name leaves.
                content=None if body is None else json.dumps(body),
                headers={"Content-Type": "application/json"},
                timeout=httpx.Timeout(seconds, connect=CONNECT_SECONDS),
                extensions={"trace": trace},
            ) as response:
                yield response

    def _connection_error(self, error: httpx.HTTPError, seconds: float) -> ModelError:
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            return UnreachableError(
                f"Cannot reach the model server at {self.url} ({self._masked(str(error)) or 'no answer'}). "
                f"{self._down_advice}".strip()
            )
        if isinstance(error, httpx.TimeoutException):
            return ModelError(
                f"The model server at {self.url} did not finish within {seconds:g} s. "
                "Raise llm.timeout_seconds, or choose a smaller model in llm.models."
            )
        return self.dropped()

    def _status_error(self, response: httpx.Response) -> ModelError:
        try:
            detail = _error_text(response.json())
        except ValueError:
            detail = response.text
        wait = response.headers.get("Retry-After", "")
        return self._classified(
            response.status_code, detail or response.reason_phrase, float(wait) if wait.isdecimal() else 0.0
        )

    def _classified(self, status: int, detail: str, retry_after: float = 0.0) -> ModelError:
        detail = self._masked(detail)
        said = f"The model server at {self.url} answered {status}: {detail.rstrip('.')}."
        if "token repeat limit" in detail:
            return RepeatingError(said)
        if OUT_OF_MEMORY.search(detail):
            return ModelError(f"{said} Choose a smaller model in llm.models, or free some memory.")
        if status != 429 and (status == 413 or _TOO_LONG.search(detail)):
            return PromptTooLongError(f"{said} Shorten the question, or use a model with a larger context.")
        if status in (429, 503):
            return TransientError(f"{said} It is busy: try again in a while.", retry_after)
        if status in _TRANSIENT_STATUSES:
            return TransientError(f"{said} Its log has the cause. {self._down_advice}".strip(), retry_after)
        advice = "Check llm.api_key." if status in (401, 403) else "Check llm.base_url and llm.models."
        return RefusedError(f"{said} {advice}", status, detail)

    def _masked(self, text: str) -> str:
        # Servers quote a rejected key back.
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return " ".join(text.split())[:400]


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _error_text(content: Any) -> str:
    while isinstance(content, dict):
        content = content.get("error") or content.get("message") or content.get("detail") or ""
    return str(content)
