#!/usr/bin/env bash
# Runs tests/windows/on_windows.py in Windows Python under Wine, on Debian 12. Installs nothing in the checkout.
# Usage: tests/windows/run.sh PYTHON [pytest's options]   (PYTHON: one that has Toolkiln installed)
set -euo pipefail

python=$1
checkout=$(cd "$(dirname "$0")/../.." && pwd)
# Docker is the sandbox on Windows. Root can start a private engine; for others, those tests are skipped.
if [ "$(id -u)" = 0 ] && [ -z "${ENGINE_BRIDGE:-}" ]; then
    PYTHON=$python exec "$checkout/.ci/docker-engine.sh" \
        "$python" "$checkout/tests/windows/engine_bridge.py" bash "$0" "$@"
fi
shift
folder=${WINDOWS_TESTS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/toolkiln-test-windows}
packages=$folder/venv/Lib/site-packages
mkdir -p "$folder"

export WINEPREFIX=$folder/prefix WINEDEBUG=-all
# No Mono, Gecko or debugger, which would wait for a click. Python's own C runtime, as Wine's lacks functions.
export WINEDLLOVERRIDES="mscoree=;mshtml=;winedbg.exe=d;winemenubuilder.exe=d;ucrtbase=n,b"
export LC_ALL=C.UTF-8

# Python under Wine cannot use a terminal or a file as a standard stream.
windows() { : | wine "$@" 2>&1 | cat; }
on_drive() { echo "Z:${1//\//\\}"; }

install_wine() {
    command -v wine >/dev/null && command -v x86_64-w64-mingw32-ld >/dev/null && return
    local debs=(wine wine64 binutils-mingw-w64-x86-64)
    if [ "$(id -u)" != 0 ]; then
        echo "Install these first: sudo apt-get install ${debs[*]}" >&2
        exit 1
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${debs[@]}"
}

install_python() {
    "$python" - "$folder/python" <<'PYTHON'
import asyncio
import os
import sys

import rattler


async def install(prefix):
    windows = rattler.Platform("win-64")
    system = rattler.GenericVirtualPackage(
        rattler.PackageName("__win"), rattler.Version("10"), rattler.BuildString("0")
    )
    found = await rattler.solve(
        ["conda-forge"], ["python 3.12.*"], platforms=[windows, "noarch"], virtual_packages=[system]
    )
    found = [record for record in found if record.subdir == "win-64"]
    await rattler.install(found, target_prefix=prefix, platform=windows, show_progress=False)


asyncio.run(install(sys.argv[1]))
os._exit(0)  # rattler's threads can outlive the interpreter's own shutdown
PYTHON
    rm "$folder/python/DLLs/_wmi.pyd" # It hangs under Wine, and `platform` does without it.
}

make_prefix() {
    windows wineboot --init
    windows winecfg -v win10
    # Rust extensions take random bytes from a library that Wine 8 lacks.
    printf 'LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$folder/random.def"
    x86_64-w64-mingw32-as -o "$folder/random.o" /dev/null
    x86_64-w64-mingw32-ld --shared -e 0 "$folder/random.o" "$folder/random.def" \
        -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
}

# A real virtual environment, since its python.exe only starts the real one, and users have that too.
make_venv() {
    windows "$folder/python/python.exe" -m venv --without-pip "$(on_drive "$folder/venv")"
    "$python" -m pip install --quiet --disable-pip-version-check --upgrade --target "$folder/uv" uv
    "$folder/uv/bin/uv" pip install --quiet --python "$python" --python-version 3.12 \
        --python-platform x86_64-pc-windows-msvc --target "$packages" \
        -c "$checkout/constraints.txt" -r "$checkout/pyproject.toml" pytest pytest-asyncio hypothesis
}

install_wine
trap 'wineserver --kill || true' EXIT # Only what runs in this prefix.
wanted=$(declare -f | cat - "$checkout/constraints.txt" "$checkout/pyproject.toml" | sha256sum)
if [ "$(cat "$folder/installed" 2>/dev/null)" != "$wanted" ]; then
    echo "Installing Windows Python into $folder" >&2
    rm -rf "$folder/installed" "$folder/python" "$folder/venv" "$WINEPREFIX"
    install_python
    make_prefix
    make_venv
    echo "$wanted" >"$folder/installed"
fi
on_drive "$checkout/src" >"$packages/toolkiln.pth"

cd "$checkout"
windows "$folder/venv/Scripts/python.exe" -m pytest -p no:cacheprovider -v tests/windows/on_windows.py "$@"
