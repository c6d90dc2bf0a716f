"""What a host does with a bundle, by way of the official package and a real uv."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import psutil
from mcp import Client, StdioServerParameters

from tests.clients.desk import CLIENTS, NODE

MCPB = "@anthropic-ai/mcpb@2.1.2"
UV = "uv==0.9.7"  # The one that Claude Desktop is reported to carry.
TOOLS = CLIENTS / "bundle"
_LAUNCH = """
import {readFileSync} from "node:fs";
import {getMcpConfigForManifest} from "@anthropic-ai/mcpb";
const [extensionPath, folders] = JSON.parse(process.argv[1]);
const manifest = JSON.parse(readFileSync(`${extensionPath}/manifest.json`));
const options = {manifest, extensionPath, userConfig: {folders}, systemDirs: {}, pathSeparator: "/"};
console.log(JSON.stringify(await getMcpConfigForManifest(options) ?? null));
"""


def run(*command, cwd=None):
    path = f"{NODE.parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install_tools():
    stamp = TOOLS / f"{MCPB.rpartition('/')[2]} {UV}"
    if not stamp.exists():
        run("npm", "install", "--prefix", TOOLS, "--no-audit", "--no-fund", "--ignore-scripts", MCPB)
        run(sys.executable, "-m", "pip", "install", "--upgrade", "--target", TOOLS / "uv", UV)
        stamp.touch()


def mcpb(*words):
    return run(NODE, TOOLS / "node_modules" / ".bin" / "mcpb", *words)


def launch_config(extension, folders):
    """None if a host would not start it."""
    given = json.dumps([str(extension), list(map(str, folders))])
    return json.loads(run(NODE, "--input-type=module", "-e", _LAUNCH, given, cwd=TOOLS))


def client_of(config, user, **options):
    """From `/`, with a bare PATH but for uv. Only the machine's way to its registry is passed on."""
    kept = ("UV_", "SSL_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
    environment = {
        "UV_CACHE_DIR": str(TOOLS / "cache"),
        **{name: value for name, value in os.environ.items() if name.upper().startswith(kept)},
        "PATH": f"{TOOLS / 'uv' / 'bin'}:/usr/bin:/bin",
        "HOME": str(user),
        "OLLAMA_HOST": "127.0.0.1:0",  # No model, even on a machine that has one.
    }
    server = StdioServerParameters(command=config["command"], args=config["args"], env=environment, cwd="/")
    return Client(server, **options)


def end_compiling(extension):
    for process in psutil.process_iter(["cmdline"]):
        if str(extension / "launcher" / "installation.py") in (process.info["cmdline"] or ()):
            with suppress(psutil.NoSuchProcess):
                process.kill()
