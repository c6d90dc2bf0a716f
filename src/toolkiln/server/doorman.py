"""Turns HTTP requests away before anything else sees them: too many, or too late."""

import math
import time
from collections.abc import Callable

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

MAX_CLIENTS = 10_000


class RateLimit:
    """A bucket for each client, which holds one minute's allowance and refills evenly."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.per_minute = per_minute
        self._clock = clock
        self._buckets: dict[str, tuple[float, float]] = {}  # Least recently seen first.

    def seconds_to_wait(self, client: str) -> float:
        """Zero admits the request, and counts it."""
        now, per_second = self._clock(), self.per_minute / 60
        left, seen = self._buckets.pop(client, (self.per_minute, now))
        left = min(self.per_minute, left + (now - seen) * per_second)
        self._buckets[client] = (left - 1 if left >= 1 else left, now)
        if len(self._buckets) > MAX_CLIENTS:
            del self._buckets[next(iter(self._buckets))]
        return max(0.0, (1 - left) / per_second)


class Doorman:
    """Sits outside authentication, so that wrong tokens count towards the rate too."""

    def __init__(self, app: ASGIApp, limit: RateLimit, is_stopping: Callable[[], bool]) -> None:
        self._app = app
        self._limit = limit
        self._is_stopping = is_stopping

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = (self._turn_away(scope) if scope["type"] == "http" else None) or self._app
        await handler(scope, receive, send)

    def _turn_away(self, scope: Scope) -> ASGIApp | None:
        if self._is_stopping():
            return _refusal(503, "The server is stopping. Jobs go on; call again when it is back.", 5)
        if scope["path"] == "/health":
            # Answered here, as a load balancer knows neither a token nor an allowed host name.
            return JSONResponse({"status": "ok"})
        client = scope["client"][0] if scope.get("client") else ""
        if wait := self._limit.seconds_to_wait(client):
            limit = f"{self._limit.per_minute} requests a minute (server.requests_per_minute)"
            return _refusal(429, f"Too many requests: the limit is {limit}.", wait)
        return None


def _refusal(status: int, message: str, seconds: float) -> JSONResponse:
    body = {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": message}}
    return JSONResponse(body, status, headers={"Retry-After": str(math.ceil(seconds))})
