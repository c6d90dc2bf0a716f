#!/bin/sh
# Installs the pinned MCP clients that `pytest -m clients` drives, outside the checkout.
# Usage: tests/clients/install.sh [PYTHON]   (PYTHON: one that has Toolkiln installed)
set -eu

python=${1:-${PYTHON:-$(dirname "$0")/../../.venv/bin/python}}
clients=${MCP_CLIENTS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/toolkiln-test-clients}
node="nodejs >=22.19,<23"
npm_packages="@modelcontextprotocol/inspector@2.12.0 @modelcontextprotocol/sdk@1.32.3 @modelcontextprotocol/conformance@0.1.16"
codeagent="weijie-codeagent==0.1.0"
playwright="playwright==1.66.1"

wanted="$node $npm_packages $codeagent $playwright"
if [ "$(cat "$clients/installed" 2>/dev/null)" = "$wanted" ]; then
    exit 0
fi
echo "Installing MCP clients into $clients" >&2
mkdir -p "$clients"

"$python" - "$node" "$clients/node" <<'PYTHON'
import asyncio
import os
import sys

import rattler


async def install(spec, prefix):
    found = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(found, target_prefix=prefix, show_progress=False)


asyncio.run(install(*sys.argv[1:]))
os._exit(0)  # rattler's threads can outlive the interpreter's own shutdown
PYTHON

# shellcheck disable=SC2086
PATH="$clients/node/bin:$PATH" npm install --prefix "$clients" --no-audit --no-fund --ignore-scripts \
    --loglevel=error --save-exact $npm_packages

# Its MCP module needs only langchain-core and mcp, which Toolkiln's environment has.
"$python" -m pip install --quiet --disable-pip-version-check --no-deps --upgrade --target "$clients/python" "$codeagent"
"$python" -m pip install --quiet --disable-pip-version-check --no-compile --upgrade --target "$clients/browser" "$playwright"

echo "$wanted" >"$clients/installed"
