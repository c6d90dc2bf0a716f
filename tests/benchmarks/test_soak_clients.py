"""The soak's verdicts on its unruly clients must be able to go either way."""

import asyncio
from collections import Counter

import httpx2
import pytest
from starlette.responses import PlainTextResponse

from benchmarks.soak_clients import PER_MINUTE, RATES, drop, pass_the_rate
from toolkiln.server.http import AdmissionMiddleware, RateLimit


@pytest.mark.parametrize(("limit", "passes"), [(PER_MINUTE, True), (PER_MINUTE // 4, False), (10**6, False)])
async def test_the_greedy_client_notices_a_limit_that_is_too_tight_or_missing(limit, passes):
    app = AdmissionMiddleware(PlainTextResponse("explore_data"), RateLimit(limit), lambda: False)
    tally = Counter()
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app)) as http:
        await pass_the_rate(http, "http://soak/mcp", tally)
    assert (all(right for _, right in tally), tally[RATES[1], True]) == (passes, passes)


@pytest.mark.parametrize("answers", [True, False])
async def test_a_drop_counts_only_if_it_comes_before_the_reply(answers):
    closed = asyncio.Event()

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        if answers:
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        await reader.read()
        writer.close()
        closed.set()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server, httpx2.AsyncClient() as http:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        assert await drop(http, url, "drop mid-call", {"name": "x"}, 60 if answers else 0.05) is not answers
        if not answers:
            await asyncio.wait_for(closed.wait(), 30)
