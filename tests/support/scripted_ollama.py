"""A real HTTP server that speaks Ollama's protocol and /v1, and replies from a script."""

import json
import math
import re
import select
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any


@dataclass
class CutOff:
    """The reply ends at the token limit."""

    text: str = "def run(df):\n    return df["


@dataclass
class Dropped:
    """The stream ends without its final event: abruptly, or with a well-formed end of the HTTP body."""

    text: str = "def run("
    cleanly: bool = False


@dataclass
class Repeats:
    """One token over and over. Ollama 0.24 sends it 31 times, and then ends the body with no final event."""

    text: str = "def run(df):\n    return 1"
    token: str = "0"


@dataclass
class Hidden:
    """Thoughts that count against the limit of a /v1 request and are never sent, and then the text."""

    tokens: int
    text: str = "def run(df):\n    return len(df)"
    shown_in: str = ""  # The key of `usage` that shows them, if any.


@dataclass
class ErrorLine:
    """An error arrives inside an HTTP 200 stream."""

    message: str = "model runner has unexpectedly stopped"
    text: str = "def run("


@dataclass
class HttpStatus:
    status: int
    message: str = "scripted failure"
    headers: dict = field(default_factory=dict)


@dataclass
class Delay:
    """Silence, then the reply. It ends early if the client hangs up."""

    seconds: float
    reply: Any = ""


@dataclass
class Dies:
    """The server stops mid-stream and refuses every later connection."""

    text: str = "def run("


@dataclass
class Thinks:
    """Thoughts in their own field, then the reply."""

    thoughts: str
    reply: Any = ""


@dataclass
class Likely:
    """A reply with token probabilities: `probability` for each word, but `doubts` for those that it names."""

    text: str
    probability: float = 0.99
    doubts: dict = field(default_factory=dict)

    @property
    def tokens(self):
        return [
            (token, self.doubts.get(token.strip(), self.probability))
            for token in re.findall(r"\s*\w+|\s*\S|\s+", self.text)
        ]


@dataclass
class FakeModel:
    name: str
    parameter_size: str = "7B"
    capabilities: tuple = ("completion",)
    context_length: int = 32768
    listing: dict = field(default_factory=dict)  # Further keys of its entry in /api/tags.
    architecture: str = ""
    facts: dict = field(default_factory=dict)  # Further keys of its `model_info` in /api/show.
    parent: str = ""
    shown: dict = field(default_factory=dict)  # Further keys of /api/show.


class ScriptedOllama:
    """A reply is text, a dict (sent as JSON), a function of the request body, or one of the classes above."""

    def __init__(self, models=("scripted:7b",), port=0, handler=None):
        self.models = list(models)  # Names or FakeModels.
        self.requests = []  # The chat bodies, oldest first.
        self.headers = []  # Theirs.
        self.probability = 0.99  # Of a reply that is not `Likely`. None: the server gives none.
        self.delay = 0.0  # Before every chat reply.
        self.hang_ups = 0  # Clients that left during a delay.
        self._scripts = {None: ["def run(df):\n    return len(df)"]}
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._server = _Server(("127.0.0.1", port), handler or Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

    def script(self, *replies, model=None):
        """Replaces the replies to requests without a schema, or one model's. The last repeats for ever."""
        self.script_json((None, model) if model else None, *replies)

    def script_json(self, title, *replies):
        """The same for requests whose schema has this title. Others get the smallest valid instance."""
        with self._lock:
            self._scripts[title] = list(replies)

    @property
    def code_requests(self):
        return [body for body in self.requests if _schema_of(body) is None]

    def stop(self):
        if not self._stopped.is_set():
            self._stopped.set()
            self._server.shutdown()
            self._server.server_close()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def _fakes(self):
        return [FakeModel(model) if isinstance(model, str) else model for model in self.models]

    def _next_reply(self, body):
        schema = _schema_of(body)
        with self._lock:
            title = None if schema is None else schema.get("title", "")
            queue = self._scripts.get((title, body["model"])) or self._scripts.get(title)
            if not queue:
                return smallest_instance(schema, schema) if schema else ""
            return queue.pop(0) if len(queue) > 1 else queue[0]


def smallest_instance(schema, root):
    if "default" in schema:
        return schema["default"]
    if "$ref" in schema:
        return smallest_instance(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "const" in schema or "enum" in schema:
        return schema["const"] if "const" in schema else schema["enum"][0]
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return smallest_instance(options[0], root)
    kind = schema.get("type", "object" if "properties" in schema else "null")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        return {key: smallest_instance(part, root) for key, part in schema.get("properties", {}).items()}
    if kind == "array":
        return [smallest_instance(schema.get("items", {}), root) for _ in range(schema.get("minItems", 0))]
    if kind in ("integer", "number"):
        return schema.get("minimum", 0)
    return {"string": "scripted_tool", "boolean": False, "null": None}[kind]


def _schema_of(body):
    schema = body.get("format") or body.get("response_format", {}).get("json_schema", {}).get("schema")
    return schema if isinstance(schema, dict) else None


def _prompt_tokens(body):
    return sum(len(message["content"]) for message in body["messages"]) // 4 + 1


class _Server(ThreadingTCPServer):
    """Not HTTPServer, whose name lookup can crash in glibc while another thread sets a variable."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        try:
            self.handle_one_request()
        except ConnectionError:
            self.close_connection = True

    def do_GET(self):
        fakes = self.server.owner._fakes()
        tags = [
            {"name": fake.name, "size": 1000}
            | {"details": {"parameter_size": fake.parameter_size, "family": fake.architecture}}
            | fake.listing
            for fake in fakes
        ]
        pages = {
            "/api/version": {"version": "0.24.0"},
            "/api/tags": {"models": tags},
            "/v1/models": {"data": [{"id": fake.name} for fake in fakes]},
        }
        self._send(*((200, pages[self.path]) if self.path in pages else (404, {"error": "page not found"})))

    def do_POST(self):
        owner = self.server.owner
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path not in ("/api/show", "/api/chat", "/v1/chat/completions"):
            return self._send(404, {"error": "page not found"})
        if self.path != "/api/show":
            owner.requests.append(body)
            owner.headers.append(dict(self.headers))
        name = body["model"]
        fake = next((fake for fake in owner._fakes() if fake.name in (name, f"{name}:latest")), None)
        if fake is None:
            return self._send(404, {"error": f"model '{name}' not found"})
        if self.path == "/api/show":
            info = {"llama.context_length": fake.context_length} | fake.facts
            details = {"parent_model": fake.parent}
            return self._send(
                200, {"capabilities": fake.capabilities, "model_info": info, "details": details} | fake.shown
            )
        if body.get("think") and "thinking" not in fake.capabilities:
            return self._send(400, {"error": f'"{name}" does not support thinking'})
        if _prompt_tokens(body) > body.get("options", {}).get("num_ctx", fake.context_length):
            return self._send(400, {"error": "the input length exceeds the context length"})
        return self._reply(body, Delay(owner.delay, owner._next_reply(body)))

    def _reply(self, body, reply):
        thoughts = ""
        while callable(reply) or isinstance(reply, Delay | Thinks):
            if isinstance(reply, Delay) and not self._waited(reply.seconds):
                return
            thoughts += getattr(reply, "thoughts", "")
            reply = reply(body) if callable(reply) else reply.reply
        if isinstance(reply, HttpStatus):
            self._send(reply.status, {"error": reply.message}, reply.headers)
            return
        text = json.dumps(reply) if isinstance(reply, dict) else getattr(reply, "text", reply)
        self._start(200, {"Transfer-Encoding": "chunked"})
        likely = isinstance(reply, Likely) and body.get("logprobs")
        usual = self.server.owner.probability if body.get("logprobs") else None
        for start in range(0, len(thoughts), 50):
            self._piece("", thoughts[start : start + 50], 0.01 if likely else None)
        if isinstance(reply, Hidden):
            self._after_hidden_thoughts(body, reply)
            return
        halves = [(text[: len(text) // 2], usual), (text[len(text) // 2 :], usual)]
        for piece, probability in reply.tokens if likely else halves:
            self._piece(piece, "", probability)
        if isinstance(reply, Dies):
            self.server.owner.stop()
        if isinstance(reply, Dies) or (isinstance(reply, Dropped) and not reply.cleanly):
            return
        if isinstance(reply, Repeats):
            for _ in range(31):
                self._piece(reply.token, "", usual)
        elif isinstance(reply, ErrorLine):
            self._event({"error": reply.message})
        elif not isinstance(reply, Dropped):
            self._finish(
                "length" if isinstance(reply, CutOff) else "stop", _prompt_tokens(body), len(text) // 4
            )
        self._chunk(b"")

    def _after_hidden_thoughts(self, body, reply):
        limit = body.get("max_tokens") or body["max_completion_tokens"]
        spent = min(reply.tokens, limit)
        text = reply.text[: (limit - spent) * 4]
        usage = {"prompt_tokens": 5, "completion_tokens": len(text) // 4}
        usage |= {
            "total_tokens": {"total_tokens": 5 + len(text) // 4 + spent},
            "completion_tokens_details": {"completion_tokens_details": {"reasoning_tokens": spent}},
            "": {},
        }[reply.shown_in]
        finish = "stop" if text == reply.text else "length"
        self._event({"choices": [{"delta": {"content": text}, "finish_reason": finish}], "usage": usage})
        self._chunk(b"data: [DONE]\n\n")
        self._chunk(b"")

    def _waited(self, seconds):
        owner = self.server.owner
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and not owner._stopped.is_set():
            if select.select([self.connection], [], [], min(left, 0.1))[0]:
                owner.hang_ups += 1
                return False
        return not owner._stopped.is_set()

    def _piece(self, content, thoughts, probability):
        logprobs = probability and [{"token": content or thoughts, "logprob": math.log(probability)}]
        if self.path == "/api/chat":
            message = {"role": "assistant", "content": content, "thinking": thoughts}
            self._event({"message": message, "done": False} | ({"logprobs": logprobs} if logprobs else {}))
        else:
            delta = {"content": content, "reasoning": thoughts}
            self._event({"choices": [{"delta": delta, "logprobs": logprobs and {"content": logprobs}}]})

    def _finish(self, reason, read, written):
        if self.path == "/api/chat":
            self._event(
                {"done": True, "done_reason": reason, "prompt_eval_count": read, "eval_count": written}
            )
        else:
            self._event({"choices": [{"delta": {}, "finish_reason": reason}]})
            self._event({"choices": [], "usage": {"prompt_tokens": read, "completion_tokens": written}})
            self._chunk(b"data: [DONE]\n\n")

    def _event(self, content):
        line = json.dumps(content, ensure_ascii=False).encode(errors="replace")
        self._chunk(line + b"\n" if self.path == "/api/chat" else b"data: " + line + b"\n\n")

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _send(self, status, content, headers=None):
        data = json.dumps(content).encode()
        self._start(status, {"Content-Length": len(data)} | (headers or {}))
        self.wfile.write(data)

    def _start(self, status, headers):
        self.send_response(status)
        for key, value in ({"Content-Type": "application/json", "Connection": "close"} | headers).items():
            self.send_header(key, str(value))
        self.end_headers()
