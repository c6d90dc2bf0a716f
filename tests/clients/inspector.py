"""MCP Inspector's web client in Chromium, as a real host for the result view."""

import base64
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from tests.clients.desk import CLIENTS, NODE
from tests.jobs.workers import wait_until

TOKEN = "for-the-view"
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@dataclass
class Host:
    page: Any
    address: str
    server: str
    requests_of_the_view: list = field(default_factory=list)
    faults: list = field(default_factory=list)

    def open(self, tool, /, **arguments):
        """Has the host call the tool, and gives the frame of its view."""
        given = base64.urlsafe_b64encode(json.dumps(arguments, default=str).encode()).decode().rstrip("=")
        link = {"serverUrl": self.server, "openApp": tool, "appArgs": given}
        link |= dict.fromkeys(["MCP_INSPECTOR_API_TOKEN", "autoConnect"], TOKEN)
        self.page.goto(f"{self.address}/?{urlencode(link)}")
        self.page.get_by_test_id("open-app").click()
        self.page.wait_for_selector("[data-app-status=ready]")
        self.page.get_by_label("Maximize").click()
        self.set_width(760)
        (frame,) = [frame for frame in self.page.frames if frame.url == "about:srcdoc"]
        return frame

    def set_width(self, pixels):
        self.page.locator("iframe").evaluate("(frame, pixels) => frame.style.width = `${pixels}px`", pixels)

    def toggle_theme(self):
        self.page.get_by_label("Toggle color scheme").click()

    def note_request(self, request):
        if request.frame.url == "about:srcdoc":
            self.requests_of_the_view.append(request.url)

    def note_message(self, message):
        """A request that the view's own policy stops shows only here."""
        if message.location["url"] == "about:srcdoc" and "Content Security Policy" in message.text:
            self.requests_of_the_view.append(message.text)


def free_ports(count):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [str(listener.getsockname()[1]) for listener in listeners]


@contextmanager
def inspector(at, server):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    assert chromium, "Install Chromium, as in `apt-get install chromium`."
    sys.path.append(str(CLIENTS / "browser"))
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    ports = dict(zip(["CLIENT_PORT", "MCP_SANDBOX_PORT", "MCP_APP_ORIGIN_PORT"], free_ports(3), strict=True))
    options = {"HOST": "127.0.0.1", "MCP_AUTO_OPEN_ENABLED": "false", "MCP_INSPECTOR_API_TOKEN": TOKEN}
    log = at.folder / "inspector.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [NODE, CLIENTS / "node_modules" / ".bin" / "mcp-inspector", "--web"],
            env=at.environment | ports | options | {"MCP_INSPECTOR_SECRET_STORE": "memory"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        address = f"http://127.0.0.1:{ports['CLIENT_PORT']}"
        wait_until(lambda: address in log.read_text() or process.poll() is not None)
        assert address in log.read_text(), log.read_text()
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)
            page = browser.new_page(viewport={"width": 1400, "height": 1700})
            page.set_default_timeout(60_000)
            # Inspector's own page asks a font service for its typeface.
            page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
            host = Host(page, address, server)
            page.on("request", host.note_request)
            page.on("console", host.note_message)
            page.on("pageerror", lambda error: host.faults.append(str(error)))
            yield host
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(30)
