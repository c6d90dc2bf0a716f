"""Streamable HTTP on uvicorn, for a team."""

import asyncio
import ipaddress
import shlex
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp

from toolkiln.errors import SettingsError, SetupError
from toolkiln.server.auth import token_file, verifier_for
from toolkiln.server.backend import Backend
from toolkiln.server.build import assemble
from toolkiln.server.doorman import Doorman, RateLimit

PATH = "/mcp"
FLUSH_SECONDS = 0.2


def http_app(backend: Backend, host: str) -> ASGIApp:
    """Refuses settings under which serving `host` would be unsafe."""
    settings = backend.settings.server
    if not backend.access.roots:
        raise SettingsError(
            "HTTP needs at least one data root, since clients name files on this machine. "
            "Add --data-root FOLDER, or set data.roots."
        )
    local = _is_loopback(host)
    if token_file(backend.settings) and not local:
        raise SettingsError(
            f"Serving on {host!r} needs authentication. Set server.token (TOOLKILN_SERVER__TOKEN) "
            "or server.jwt, or leave out --host to serve this machine only."
        )
    if backend.settings.sandbox.mode == "unconfined" and not local:
        raise SettingsError(
            f"With sandbox.mode unconfined, every client of {host!r} could run any code on this machine. "
            "Choose another mode, or leave out --host."
        )
    server = assemble(backend, verifier_for(backend.settings))
    app = server.http_app(
        path=PATH,
        stateless_http=False,
        host_origin_protection=True,
        allowed_hosts=[*settings.allowed_hosts, *([] if local else [host, socket.gethostname()])],
        allowed_origins=settings.allowed_origins,
        max_request_body_size=settings.max_request_bytes,
    )
    return Doorman(app, RateLimit(settings.requests_per_minute), lambda: backend.stopping)


async def serve_http(backend: Backend, host: str, port: int) -> None:
    """The first signal lets calls finish, for up to `server.stop_seconds`; a second one does not wait."""
    app = http_app(backend, host)
    # No access log: a client may put its token in the address.
    config = uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=1)
    server = _Server(config)
    loop = asyncio.get_running_loop()
    asked_to_stop = asyncio.Event()

    def on_signal(*_: object) -> None:
        if backend.stopping:
            server.handle_exit(signal.SIGTERM, None)
        backend.stopping = True
        loop.call_soon_threadsafe(asked_to_stop.set)

    async def stop_when_asked() -> None:
        await asked_to_stop.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(backend.settings.server.stop_seconds):
                while backend.calls_in_flight:
                    await asyncio.sleep(0.05)
        await asyncio.sleep(FLUSH_SECONDS)
        server.handle_exit(signal.SIGTERM, None)

    with _listen(host, port) as listener:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, on_signal)
        name = f"[{host}]" if ":" in host else host
        lines = [f"Toolkiln is serving at http://{name}:{listener.getsockname()[1]}{PATH}"]
        if path := token_file(backend.settings):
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
        """uvicorn's own handlers cut every open stream at once, replies in progress included."""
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
