"""Adds a token to the requests of a client that cannot send one."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

REQUEST_LINE_END = b" HTTP/1.1\r\n"


@contextmanager
def with_token(url, token):
    """Gives another loopback address for the server at `url`."""
    port = urlsplit(url).port
    signed = REQUEST_LINE_END + f"Authorization: Bearer {token}\r\n".encode()

    def copy(source, target, line_end):
        with suppress(OSError):
            while chunk := source.recv(65536):
                target.sendall(chunk.replace(REQUEST_LINE_END, line_end))
            target.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as server:
                threading.Thread(target=copy, args=(self.request, server, signed), daemon=True).start()
                copy(server, self.request, REQUEST_LINE_END)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield url.replace(f":{port}/", f":{relay.server_address[1]}/")
        finally:
            relay.shutdown()
