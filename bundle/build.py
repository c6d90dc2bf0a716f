"""Builds the Claude Desktop extension: the manifest, the launcher, Toolkiln's wheel and its pins."""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from toolkiln import __version__

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent
PYTHON = "==3.11.*"  # The pins are tested on it, and have wheels for it.
# The last releases with a wheel for Intel Macs, where the pinned one has none.
INTEL_MAC_PINS = {"cryptography": "48.0.1"}
LISTS = ("tools/list", "prompts/list", "resources/list", "resources/templates/list")
APPS = {"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}}


def build(target: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        recording = pool.submit(first_answers, Path(scratch, "home"))
        wheel = build_wheel(Path(scratch))
        project, answers = project_file().encode(), recording.result()
        # An update may be unpacked over an earlier bundle with the same version number.
        build_id = hashlib.sha256(wheel.read_bytes() + project).hexdigest()[:16]
        wheel_path = f"wheels/{build_id}/{wheel.name}"
        files = {
            "manifest.json": json.dumps(manifest(answers["tools/list"]["tools"]), indent=2).encode(),
            "pyproject.toml": project,
            "LICENSE": (CHECKOUT / "LICENSE").read_bytes(),
            "build.json": json.dumps(launcher_data(wheel_path, answers)).encode(),
            wheel_path: wheel.read_bytes(),
            **{f"launcher/{file.name}": file.read_bytes() for file in sorted(HERE.glob("launcher/*.py"))},
        }
    target.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)


def build_wheel(folder: Path) -> Path:
    options = ["--quiet", "--disable-pip-version-check", "--no-deps", "--wheel-dir", str(folder)]
    subprocess.run([sys.executable, "-m", "pip", "wheel", *options, str(CHECKOUT)], check=True)
    (wheel,) = folder.glob("*.whl")
    return wheel


def manifest(tools: list[dict[str, Any]]) -> dict[str, Any]:
    named = [{"name": tool["name"], "description": tool["title"]} for tool in tools]
    return {**json.loads((HERE / "manifest.json").read_bytes()), "version": __version__, "tools": named}


def project_file() -> str:
    """Toolkiln itself is no dependency: a registry's package of that name would be a stranger's.

    There is no lock file either, since one names the registry of the machine that made it.
    """
    needed = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    return f"""\
[project]
name = "toolkiln-bundle"
version = "{__version__}"
requires-python = "{PYTHON}"
dependencies = {json.dumps(needed, indent=4)}

[tool.uv]
package = false
no-build = true
constraint-dependencies = {json.dumps(list(pins()), indent=4)}
"""


def pins() -> Iterator[str]:
    for line in (CHECKOUT / "constraints.txt").read_text("utf-8").splitlines():
        pin = line.partition("#")[0].strip()
        if (name := pin.partition("==")[0]) in INTEL_MAC_PINS:
            yield f"{pin}; sys_platform != 'darwin' or platform_machine != 'x86_64'"
            yield f"{name}=={INTEL_MAC_PINS[name]}; sys_platform == 'darwin' and platform_machine == 'x86_64'"
        elif pin:
            yield pin


def launcher_data(wheel: str, answers: dict[str, Any]) -> dict[str, Any]:
    return {"wheel": wheel, "revisions": HANDSHAKE_PROTOCOL_VERSIONS, "answers": answers}


def first_answers(home: Path) -> dict[str, Any]:
    """What a server with an empty home says as a client connects. The launcher says it while it installs."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TOOLKILN_")}
    hello = {
        "protocolVersion": HANDSHAKE_PROTOCOL_VERSIONS[-1],
        "capabilities": APPS,
        "clientInfo": {"name": "bundle", "version": __version__},
    }
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "toolkiln", "serve", "-q"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=home.anchor,
        env=environment | {"TOOLKILN_HOME": str(home)},
        encoding="utf-8",
    ) as server:

        def send(**message: Any) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def ask(method: str, params: dict[str, Any]) -> Any:
            send(id=method, method=method, params=params)
            for reply in map(json.loads, server.stdout or ()):
                if reply.get("id") == method:
                    return reply["result"]
            raise SystemExit(f"The server ended before it answered {method}.")

        answers = {"initialize": ask("initialize", hello)}
        send(method="notifications/initialized")
        return answers | {method: ask(method, {}) for method in LISTS}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", type=Path, default=CHECKOUT / "dist" / "toolkiln.mcpb")
    bundle = parser.parse_args().target
    build(bundle)
    print(f"Built {bundle} ({bundle.stat().st_size / 1e6:.1f} MB)")
