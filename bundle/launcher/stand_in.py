"""Answers the client while Toolkiln is installed, then relays to the real server on the same connection.

Claude Desktop lists tools only once, so it is given the real server's list, as recorded in the build.
"""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import installation

Message = dict[str, Any]
WAIT_SECONDS = 20.0  # As long as a job's call waits, which every client allows.
METHOD_NOT_FOUND, SERVER_ERROR = -32601, -32000
VIEWS = "io.modelcontextprotocol/ui"
INSTALLING = (
    "Toolkiln is still installing its Python libraries, {seconds:.0f} s so far. This happens once, and takes "
    "a few minutes on a slow connection. Nothing was run. Tell the user, and make the same call again."
)
FAILED = (
    "Toolkiln could not install its Python libraries, so nothing was run. It needs the internet once, and "
    "1 GB of disk. Tell the user. The next call tries again. The cause: {cause}"
)


class StandIn:
    """Other threads only put work on `_events`, so all state belongs to the thread in `run`."""

    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._events: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._began: float | None = None  # Of the installation in progress.
        self._hello: Message | None = None
        self._waiting: list[tuple[float, Message]] = []
        self._server: subprocess.Popen[bytes] | None = None
        self._answered = self._relaying = self._ended = False

    def run(self) -> int:
        self._begin()
        threading.Thread(target=self._read_client, daemon=True).start()
        while not self._ended:
            with suppress(Empty):
                self._events.get(timeout=0.2)()
            while self._waiting and (now := time.monotonic()) > self._waiting[0][0]:
                _refuse(self._waiting.pop(0)[1], INSTALLING.format(seconds=now - (self._began or now)))
        return self._server.wait() if self._server else 0

    def _begin(self) -> None:
        if self._began is None:
            self._began = time.monotonic()
            print("Installing Toolkiln's libraries. This happens once.", file=sys.stderr)
            threading.Thread(target=self._install_and_read_server, daemon=True).start()

    def _read_client(self) -> None:
        # Not sys.stdin, whose lock the interpreter takes as it exits.
        with suppress(OSError), open(0, "rb", closefd=False) as wire:
            for line in wire:
                self._events.put(partial(self._from_client, line))
        self._events.put(self._client_left)

    def _install_and_read_server(self) -> None:
        try:
            installation.install()
            server = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except (installation.InstallError, OSError) as error:
            self._events.put(partial(self._failed, FAILED.format(cause=error)))
            return
        self._events.put(partial(self._started, server))
        for line in server.stdout or ():
            self._events.put(partial(self._from_server, line))
        self._events.put(self._end)

    def _from_client(self, line: bytes) -> None:
        if self._relaying:
            self._to_server(line)
            return
        try:
            message = json.loads(line)
            method, params = str(message["method"]), dict(message.get("params") or {})
        except (ValueError, KeyError, TypeError):
            return
        if method == "notifications/cancelled":
            self._waiting = [held for held in self._waiting if held[1]["id"] != params.get("requestId")]
        elif "id" in message:
            self._answer_or_hold(message, method, params)

    def _answer_or_hold(self, request: Message, method: str, params: Message) -> None:
        answers, revisions = installation.BUILD["answers"], installation.BUILD["revisions"]
        if method == "initialize":
            self._hello = request
            revision = asked if (asked := params.get("protocolVersion")) in revisions else revisions[-1]
            _send(id=request["id"], result=answers[method] | {"protocolVersion": revision})
        elif method == "server/discover":  # A newer client then falls back on the handshake.
            _send(id=request["id"], error={"code": METHOD_NOT_FOUND, "message": "Send initialize."})
        elif self._hello and method == "tools/list":
            _send(id=request["id"], result=_offered(answers[method], self._hello))
        elif self._hello and method in (*answers, "ping", "logging/setLevel"):
            _send(id=request["id"], result=answers.get(method, {}))
        else:
            self._waiting.append((time.monotonic() + WAIT_SECONDS, request))
            self._begin()

    def _failed(self, why: str) -> None:
        print(why, file=sys.stderr)
        self._began = None
        while self._waiting:
            _refuse(self._waiting.pop(0)[1], why)

    def _started(self, server: subprocess.Popen[bytes]) -> None:
        self._server = server
        if self._hello:
            self._to_server(_line(**self._hello))
        else:
            self._relay()

    def _from_server(self, line: bytes) -> None:
        if self._relaying:
            _write(line)
        elif "id" in json.loads(line):  # Its answer to the handshake, which the client has had from us.
            self._to_server(_line(method="notifications/initialized"))
            self._relay()
            _send(method="notifications/tools/list_changed")  # The home may hold tools already.
        if not self._answered:
            self._answered = True
            installation.mark_complete()

    def _relay(self) -> None:
        self._relaying = True
        while self._waiting:
            self._to_server(_line(**self._waiting.pop(0)[1]))

    def _to_server(self, line: bytes) -> None:
        assert self._server and self._server.stdin
        with suppress(OSError, ValueError):  # It has ended, and so will we.
            self._server.stdin.write(line)
            self._server.stdin.flush()

    def _client_left(self) -> None:
        if self._server and self._server.stdin:
            with suppress(OSError):
                self._server.stdin.close()
        else:
            self._end()

    def _end(self) -> None:
        self._ended = True


def _offered(listing: Message, hello: Message) -> Message:
    """Only a host of the view knows to hide the view's own tool from its model."""
    if VIEWS in hello.get("params", {}).get("capabilities", {}).get("extensions", {}):
        return listing
    tools = [tool for tool in listing["tools"] if "visibility" not in tool.get("_meta", {}).get("ui", {})]
    return listing | {"tools": tools}


def _refuse(request: Message, why: str) -> None:
    if request["method"] == "tools/call":  # A model is shown a result, but not always an error.
        content = [{"type": "text", "text": why}]
        _send(id=request["id"], result={"content": content, "isError": True, "resultType": "complete"})
    else:
        _send(id=request["id"], error={"code": SERVER_ERROR, "message": why})


def _line(**message: Any) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


def _send(**message: Any) -> None:
    _write(_line(**message))


def _write(line: bytes) -> None:
    with suppress(OSError):  # The client has gone.
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
