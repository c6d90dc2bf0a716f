import asyncio
import shutil
import signal
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import httpx2
import jwt
import pytest
import uvicorn
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.server.calls import answer, http_process, promote, refusal, the_value
from tests.support.live_files import stored_bytes
from toolkiln import Kiln
from toolkiln.errors import SettingsError, StorageError
from toolkiln.jobs.job import JobSpec
from toolkiln.server.auth import verifier_for
from toolkiln.server.http import RateLimit, http_app
from toolkiln.server.state import ServerState
from toolkiln.settings import load_settings
from toolkiln.sources.locate import open_inputs
from toolkiln.tools.reply import Reply, Request

TOKEN = "correct-horse-battery"
JWT_KEY = "a shared secret of thirty-two bytes or more"
JWT = {"key": JWT_KEY, "algorithm": "HS256", "audience": "us"}
HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    },
}


@pytest.fixture
def state_with(sandbox, tmp_path, workers):
    def state(settings=None):
        chosen = load_settings(overrides={"data.roots": [tmp_path]} | (settings or {}))
        kiln = Kiln(settings=chosen, sandbox=sandbox)
        return ServerState(kiln, workers.queue(kiln), shared=True)

    return state


def signed(key=JWT_KEY, **claims):
    claims = {"sub": "ada", "aud": "us", "exp": time.time() + 600} | claims
    return jwt.encode({name: value for name, value in claims.items() if value is not None}, key, "HS256")


@asynccontextmanager
async def serving(state):
    config = uvicorn.Config(http_app(state, "127.0.0.1"), "127.0.0.1", 0, log_config=None, ws="none")
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup()
    try:
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}/mcp"
    finally:
        await server.shutdown()
        state.kiln.close()


@asynccontextmanager
async def connected(url, token=TOKEN, **options):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=90, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client


async def status(url, token=None, body=HELLO, **headers):
    headers |= {"Accept": "application/json, text/event-stream"}
    if token is not None:
        headers["Authorization"] = b"Bearer " + token.encode()
    async with httpx2.AsyncClient(trust_env=False, verify=False) as http:
        return (await http.post(url, json=body, headers=headers)).status_code


@pytest.mark.parametrize(
    ("settings", "host", "cause"),
    [
        ({"data.roots": []}, "127.0.0.1", "--data-root"),
        ({}, "0.0.0.0", "server.token"),
        ({}, "", "server.token"),
        ({"server.token": " "}, "::", "server.token"),
        ({"server.token": TOKEN, "sandbox.mode": "unconfined"}, "0.0.0.0", "unconfined"),
        ({"server.jwt.key": JWT_KEY}, "127.0.0.1", "audience"),
        ({"server.jwt.audience": "us"}, "127.0.0.1", "exactly one"),
    ],
)
def test_unsafe_settings_are_refused_before_anything_listens(state_with, settings, host, cause):
    with pytest.raises(SettingsError, match=cause):
        http_app(state_with(settings), host)


async def test_tokens_hosts_origins_and_sizes_are_checked(state_with):
    settings = {
        "server.token": TOKEN,
        "server.jwt": JWT,
        "server.allowed_hosts": ["kiln.example"],
        "server.max_request_bytes": 2000,
    }
    async with serving(state_with(settings)) as url:
        for token in (TOKEN, signed()):
            assert await status(url, token) == 200
        for token in (
            None,
            TOKEN[:-1],
            TOKEN + "é",
            signed(aud="them"),
            signed(exp=1),
            signed(JWT_KEY[::-1]),
        ):
            assert await status(url, token) == 401
        assert await status(url, TOKEN, Host="kiln.example") == 200
        assert await status(url, TOKEN, Host="other.example") == 421
        assert await status(url, TOKEN, Origin="https://other.example") == 403
        assert await status(url, TOKEN, HELLO | {"padding": "x" * 2000}) == 413


async def test_with_no_token_set_the_server_makes_one_and_keeps_it(state_with, home):
    file = home / ".http-token"
    async with serving(state_with({"server.token": " "})) as url:
        assert [await status(url, token) for token in (None, "x")] == [401, 401]
        token = file.read_text()
        assert len(token) >= 32
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        assert await status(url, token) == 200
    file.chmod(0o644)
    async with serving(state_with()) as url:
        assert await status(url, token) == 200
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    for settings in ({"server.token": TOKEN}, {"server.jwt": JWT}):
        async with serving(state_with(settings)) as url:
            assert await status(url, token) == 401
    file.write_text("\n")
    async with serving(state_with()) as url:
        assert [await status(url, given) for given in (token, file.read_text())] == [401, 200]
    file.write_bytes(b"\xff")
    with pytest.raises(StorageError, match="Delete that file"):
        http_app(state_with(), "127.0.0.1")


async def test_servers_that_start_at_once_agree_on_the_token(home):
    with ThreadPoolExecutor(8) as pool:
        verifiers = list(pool.map(verifier_for, [load_settings()] * 8))
    token = (home / ".http-token").read_text()
    assert all([await verifier.verify_token(token) for verifier in verifiers])


@pytest.mark.slow
async def test_the_server_says_where_its_token_is_and_never_what_it_is(tmp_path, home):
    log = tmp_path / "server.log"
    with http_process(tmp_path, log, TOOLKILN_LOGGING__LEVEL="debug") as (_, url):
        token = (home / ".http-token").read_text()
        assert await status(url) == 401
        assert await status(url, token + "x") == 401
        for mode in ("auto", "legacy"):
            async with connected(url, token, mode=mode) as client:
                assert (await answer(client, "list_tools"))["total"] == 0
    assert f"Authorization: Bearer $(cat {home / '.http-token'})" in log.read_text()
    assert token.encode() not in log.read_bytes()
    assert stored_bytes(home).count(token.encode()) == 1


async def test_wrong_tokens_count_towards_the_rate_and_health_does_not(state_with):
    async with serving(state_with({"server.token": TOKEN, "server.requests_per_minute": 2})) as url:
        assert [await status(url, "wrong") for _ in range(3)] == [401, 401, 429]
        async with httpx2.AsyncClient(trust_env=False) as http:
            assert (await http.get(url.replace("/mcp", "/health"))).json() == {"status": "ok"}


def test_the_rate_is_per_client_and_recovers():
    now = [0.0]
    limit = RateLimit(2, lambda: now[0])
    assert [limit.seconds_to_wait(client) for client in "aaab"] == [0, 0, 30, 0]
    now[0] = 30
    assert [limit.seconds_to_wait("a") for _ in range(2)] == [0, 30]


async def test_every_handshake_client_hears_of_a_change(state_with, kiln):
    promote(kiln)
    heard = asyncio.Event()

    async def listen(message):
        if getattr(message, "method", "") == "notifications/tools/list_changed":
            heard.set()

    async with (
        serving(state_with({"server.token": TOKEN})) as url,
        connected(url, mode="legacy", message_handler=listen) as idle,
        connected(url) as busy,
    ):
        await idle.list_tools()
        await answer(busy, "retire_tool", name="mean_of")
        await asyncio.wait_for(heard.wait(), 30)


async def test_a_job_on_a_file_outside_the_roots_is_not_shown(state_with, people, tmp_path):
    (tmp_path / "root").mkdir()
    state = state_with({"data.roots": [tmp_path / "root"], "server.token": TOKEN})
    theirs, ours = (
        state.jobs.record(
            JobSpec(request=Request(query="?", inputs=open_inputs(path))), Reply(status="reused")
        ).id
        for path in (people, shutil.copy(people, tmp_path / "root"))
    )
    async with serving(state) as url, connected(url) as client:
        assert (await answer(client, "get_job", job_id=ours))["status"] == "reused"
        for tool in ("get_job", "cancel_job"):
            assert "outside this server's data roots" in await refusal(client, tool, job_id=theirs)


@pytest.mark.slow
async def test_a_stop_lets_a_call_finish_and_logs_no_token(tmp_path, home):
    log = tmp_path / "server.log"
    variables = {
        "TOOLKILN_SERVER__TOKEN": TOKEN,
        "TOOLKILN_SERVER__STOP_SECONDS": "60",
        "TOOLKILN_LOGGING__LEVEL": "debug",
    }
    with http_process(tmp_path, log, **variables) as (process, url):
        assert await status(f"{url}?token={TOKEN}", TOKEN + "x") == 401
        async with connected(url, mode="legacy") as client:
            await client.list_tools()
            call = asyncio.create_task(answer(client, "run_code", code="sum(range(10**8))"))
            await asyncio.sleep(1)
            process.send_signal(signal.SIGTERM)
            assert the_value(await call) == 10**8 * (10**8 - 1) // 2
        assert process.wait(30) == 0
    assert "Traceback" not in log.read_text()
    assert TOKEN.encode() not in log.read_bytes() + stored_bytes(home, "**/*.log")
