"""A program that stands in for `ollama serve`, and a server that stands in for Hugging Face."""

import hashlib
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.scripted_ollama import Delay, Handler, ScriptedOllama

TEMPLATE = b"{{ '<|im_start|>' + role }}"
GGUF = b"GGUF....tokenizer.chat_template\x08\0\0\0" + len(TEMPLATE).to_bytes(8, "little") + TEMPLATE


def gguf_of(architecture):
    name = architecture.encode()
    return GGUF + b"general.architecture\x08\0\0\0" + len(name).to_bytes(8, "little") + name


def install_stand_in(folder, say=None):
    program = folder.prefix / "bin" / "ollama"
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(
        f"#!{sys.executable}\nimport sys\nsys.path.insert(0, {str(Path(__file__).parents[2])!r})\n"
        "from tests.llm.stand_ins import serve\nserve()\n"
    )
    program.chmod(0o755)


def serve():
    """Replies with its process id, after as many seconds as the prompt says."""
    store = Path(os.environ["OLLAMA_MODELS"])
    for part in ("blobs", "manifests"):
        (store / part).mkdir(parents=True, exist_ok=True)
    host, port = os.environ["OLLAMA_HOST"].split(":")
    assert (host, os.environ["OLLAMA_NO_CLOUD"]) == ("127.0.0.1", "1")
    assert int(os.environ["OLLAMA_MAX_LOADED_MODELS"]) >= 2
    names = [path.name for path in (store / "manifests").iterdir()]
    server = ScriptedOllama(names, int(port), handler=_Importer)
    server.script(lambda body: Delay(float(body["messages"][0]["content"]), str(os.getpid())))
    with server:
        threading.Event().wait()


class _Importer(Handler):
    def do_HEAD(self):
        self._start(404, {"Content-Length": 0})

    def do_DELETE(self):
        name = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["model"]
        (Path(os.environ["OLLAMA_MODELS"]) / "manifests" / name).unlink()
        self.server.owner.models.remove(name)
        self._send(200, {})

    def do_POST(self):
        """The errors are those that Ollama 0.24 gave, in the order in which it gave them."""
        store = Path(os.environ["OLLAMA_MODELS"])
        if self.path.startswith("/api/blobs/"):
            content = b""
            while size := int(self.rfile.readline(), 16):
                content += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
            (store / "blobs" / f"sha256-{hashlib.sha256(content).hexdigest()}").write_bytes(content)
            self._send(201, {})
        elif self.path == "/api/create":
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            uploaded = [store / "blobs" / digest.replace(":", "-") for digest in body["files"].values()]
            if "config.json" in body["files"]:
                contents = dict(zip(body["files"], map(Path.read_bytes, uploaded), strict=True))
                (architecture,) = json.loads(contents["config.json"]).get("architectures", [None])
                if architecture != "LlamaForCausalLM":
                    cause = (
                        f'unsupported architecture "{architecture}"'
                        if architecture
                        else "unknown architecture"
                    )
                    return self._send(200, {"error": cause})
                if not contents["model.safetensors"]:
                    return self._send(200, {"error": "unknown tokenizer format"})
            (store / "blobs" / "sha256-f00df00d").write_bytes(
                b"".join(path.read_bytes() for path in uploaded)
            )
            manifest = body | {"files": sorted(body["files"]), "layer": "sha256:f00df00d"}
            (store / "manifests" / body["model"]).write_text(json.dumps(manifest))
            self.server.owner.models.append(body["model"])
            self._send(200, {"status": "success"})
        elif self.path == "/api/generate":
            self.rfile.read(int(self.headers["Content-Length"]))
            weights = (store / "blobs" / "sha256-f00df00d").read_bytes()
            error = {
                gguf_of("future"): "unable to load model: sha256-f00df00d",
                gguf_of("huge"): "model requires more system memory (90 GiB) than is available (9 GiB)",
            }.get(weights)
            self._send(*((500, {"error": error}) if error else (200, {"done": True, "done_reason": "load"})))
        else:
            super().do_POST()
        return None


class Hub(ThreadingHTTPServer):
    """`repositories` maps a name to its files; any other gets 403."""

    def __init__(self, repositories):
        super().__init__(("127.0.0.1", 0), _HubHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = repositories
        self.budget = sys.maxsize  # The bytes of files that it sends before its connections break.
        self.sent = 0
        self.honours_ranges = True
        self.corrupts = False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _HubHandler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        hub = self.server
        repository, _, name = self.path.removeprefix("/api/models")[1:].partition("/resolve/main/")
        files = hub.repositories.get(repository)
        if files is None:
            self.send_error(403)
            return
        listing = {"id": repository, "siblings": [{"rfilename": each} for each in files]}
        content = files[name] if name else json.dumps(listing).encode()
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.honours_ranges else 0
        self.send_response(206 if start else 200)
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        if self.command == "GET":
            if name:
                content = (content[::-1] if hub.corrupts else content)[start:][: hub.budget - hub.sent]
                hub.sent += len(content)
            self.wfile.write(content)

    do_HEAD = do_GET
