"""The soak's unruly clients. They speak plain HTTP, since an SDK would always take its leave."""

import asyncio
import json
import time
from collections import Counter
from contextlib import suppress
from typing import Any

import httpx2

MODERN, HANDSHAKE = "2026-07-28", "2025-11-25"
PER_MINUTE = 200  # More than a well-behaved client's share of the calls.
BURST = 20
DROPS = ("drop mid-call", "drop in a session", "drop mid-request", "drop during a job")
RATES = ("over the rate", "after Retry-After")
_ACCEPT = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
_WHO = {"name": "soak", "version": "0"}


def request(method: str, **params: Any) -> dict[str, Any]:
    """Options for `post`, on the revision that needs no session."""
    known = {"protocolVersion": MODERN, "clientCapabilities": {}, "clientInfo": _WHO}
    meta = {f"io.modelcontextprotocol/{key}": value for key, value in known.items()}
    headers = _ACCEPT | {"MCP-Protocol-Version": MODERN, "Mcp-Method": method}
    if "name" in params:
        headers["Mcp-Name"] = params["name"]
    return {"headers": headers, "json": _message(method, id=1, params=params | {"_meta": meta})}


def _message(method: str, **fields: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "method": method, **fields}


async def _hang_up(http: httpx2.AsyncClient, url: str, seconds: float, **options: Any) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(None) as limit:

            async def trace(event: str, _: object) -> None:
                if event.endswith("send_request_headers.complete"):
                    limit.reschedule(asyncio.get_running_loop().time() + seconds)

            await http.post(url, extensions={"trace": trace}, **options)
            return False
    return True


async def drop(http: httpx2.AsyncClient, url: str, kind: str, call: dict[str, Any], seconds: float) -> bool:
    """Closes the connection `seconds` after sending the call. False if a reply came first."""
    options = request("tools/call", **call)
    if kind == "drop in a session":  # Which is never deleted.
        hello = {"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": _WHO}
        opened = await http.post(url, headers=_ACCEPT, json=_message("initialize", id=0, params=hello))
        session = {"Mcp-Session-Id": opened.headers["mcp-session-id"], "MCP-Protocol-Version": HANDSHAKE}
        await http.post(url, headers=_ACCEPT | session, json=_message("notifications/initialized"))
        options = {"headers": _ACCEPT | session, "json": _message("tools/call", id=1, params=call)}
    elif kind == "drop mid-request":
        body = json.dumps(options.pop("json")).encode()

        async def half() -> Any:
            yield body[: len(body) // 2]
            await asyncio.Event().wait()

        options["headers"]["Content-Length"] = str(len(body))
        options["content"] = half()
    return await _hang_up(http, url, seconds, **options)


async def pass_the_rate(http: httpx2.AsyncClient, url: str, tally: Counter) -> None:
    """It must get its whole allowance and no more, and be served again when it is told that it will be."""
    start, replies = time.monotonic(), []
    while len(replies) < 10 * PER_MINUTE and sum(reply.status_code == 429 for reply in replies) < BURST:
        replies += await asyncio.gather(*(http.post(url, **request("prompts/list")) for _ in range(BURST)))
    allowance = PER_MINUTE * (1 + (time.monotonic() - start) / 60)
    refused = [reply for reply in replies if reply.status_code != 200]
    served = len(replies) - len(refused)
    for reply in refused:
        tally[RATES[0], reply.status_code == 429 and "requests_per_minute" in reply.text] += 1
    if not refused or not PER_MINUTE <= served <= allowance:
        print(f"{served} requests were served, with an allowance of {PER_MINUTE} to {allowance:.0f}")
        tally[RATES[0], False] += 1
        return
    await asyncio.sleep(int(refused[-1].headers["Retry-After"]))
    tally[RATES[1], "explore_data" in (await http.post(url, **request("prompts/list"))).text] += 1
