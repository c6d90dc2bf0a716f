"""Streamable HTTP on uvicorn, for a team: safety checks at start-up, a rate limit and a graceful stop."""

import asyncio
import ipaddress
import math
import shlex
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from toolkiln.errors import SettingsError, SetupError
from toolkiln.server.auth import token_file, verifier_for
from toolkiln.server.build import server_for
from toolkiln.server.state import ServerState

PATH = "/mcp"
MAX_CLIENTS = 10_000
FLUSH_SECONDS = 0.2


def http_app(state: ServerState, host: str) -> ASGIApp:
    """The ASGI application. Raises for settings under which serving `host` would be unsafe."""
    settings = state.settings.server
    if not state.access.roots:
        raise SettingsError(
            "HTTP needs at least one data root, since clients name files on this machine. "
            "Add --data-root FOLDER, or set data.roots."
        )
    local = _is_loopback(host)
    if token_file(state.settings) and not local:
        raise SettingsError(
            f"Serving on {host!r} needs authentication. Set server.token (TOOLKILN_SERVER__TOKEN) "
            "or server.jwt, or leave out --host to serve this machine only."
        )
    if state.settings.sandbox.mode == "unconfined" and not local:
        raise SettingsError(
            f"With sandbox.mode unconfined, every client of {host!r} could run any code on this machine. "
            "Choose another mode, or leave out --host."
        )
    server = server_for(state, verifier_for(state.settings))
    app = server.http_app(
        path=PATH,
        stateless_http=False,
        host_origin_protection=True,
        allowed_hosts=[*settings.allowed_hosts, *([] if local else [host, socket.gethostname()])],
        allowed_origins=settings.allowed_origins,
        max_request_body_size=settings.max_request_bytes,
    )
    return AdmissionMiddleware(app, RateLimit(settings.requests_per_minute), lambda: state.stopping)


async def serve_http(state: ServerState, host: str, port: int) -> None:
    """The first signal lets calls finish, for up to `server.stop_seconds`; a second one does not wait."""
    app = http_app(state, host)
    # No access log: a client may put its token in the address.
    config = uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=1)
    server = _Server(config)
    loop = asyncio.get_running_loop()
    asked_to_stop = asyncio.Event()

    def on_signal(*_: object) -> None:
        if state.stopping:
            server.handle_exit(signal.SIGTERM, None)
        state.stopping = True
        loop.call_soon_threadsafe(asked_to_stop.set)

    async def stop_when_asked() -> None:
        await asked_to_stop.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(state.settings.server.stop_seconds):
                while state.calls_in_flight:
                    await asyncio.sleep(0.05)
        await asyncio.sleep(FLUSH_SECONDS)
        server.handle_exit(signal.SIGTERM, None)

    with _listen(host, port) as listener:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, on_signal)
        name = f"[{host}]" if ":" in host else host
        lines = [f"Toolkiln is serving at http://{name}:{listener.getsockname()[1]}{PATH}"]
        if path := token_file(state.settings):
            # Never the token itself: standard error often ends up in a log.
            header = f"Authorization: Bearer $(cat {shlex.quote(str(path))})"
            lines += [f"Its token is in {path}", f'Clients send it as a header: "{header}"']
        print("\n".join(lines), file=sys.stderr)
        stopper = asyncio.create_task(stop_when_asked())
        try:
            await server.serve([listener])
        finally:
            stopper.cancel()


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Disables uvicorn's signal handlers, which would cut off replies in progress."""
        yield


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from None
    # Connections inherit this. Without it each streamed reply waits for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class RateLimit:
    """A token bucket for each client, which holds one minute's allowance and refills evenly."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.per_minute = per_minute
        self._clock = clock
        self._buckets: dict[str, tuple[float, float]] = {}  # Least recently seen first.

    def seconds_to_wait(self, client: str) -> float:
        """Zero means that the request is admitted, and has been counted."""
        now, per_second = self._clock(), self.per_minute / 60
        left, seen = self._buckets.pop(client, (self.per_minute, now))
        left = min(self.per_minute, left + (now - seen) * per_second)
        self._buckets[client] = (left - 1 if left >= 1 else left, now)
        if len(self._buckets) > MAX_CLIENTS:
            del self._buckets[next(iter(self._buckets))]
        return max(0.0, (1 - left) / per_second)


class AdmissionMiddleware:
    """Answers /health, and rejects requests that are over the rate limit or come during shutdown.

    It runs before authentication, so that wrong tokens count towards the rate too.
    """

    def __init__(self, app: ASGIApp, limit: RateLimit, is_stopping: Callable[[], bool]) -> None:
        self._app = app
        self._limit = limit
        self._is_stopping = is_stopping

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = (self._early_response(scope) if scope["type"] == "http" else None) or self._app
        await handler(scope, receive, send)

    def _early_response(self, scope: Scope) -> ASGIApp | None:
        if self._is_stopping():
            return _retry_later(503, "The server is stopping. Jobs go on; call again when it is back.", 5)
        if scope["path"] == "/health":
            # Answered here, as a load balancer knows neither a token nor an allowed host name.
            return JSONResponse({"status": "ok"})
        client = scope["client"][0] if scope.get("client") else ""
        if wait := self._limit.seconds_to_wait(client):
            limit = f"{self._limit.per_minute} requests a minute (server.requests_per_minute)"
            return _retry_later(429, f"Too many requests: the limit is {limit}.", wait)
        return None


def _retry_later(status: int, message: str, seconds: float) -> JSONResponse:
    body = {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": message}}
    return JSONResponse(body, status, headers={"Retry-After": str(math.ceil(seconds))})
