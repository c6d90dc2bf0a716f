#!/usr/bin/env bash
# Runs a command beside a private Docker engine that holds the sandbox image:
#
#   .ci/docker-engine.sh .venv/bin/pytest -m slow tests/sandbox
#
# For root on Debian 12. It needs no image registry: the base image comes from debootstrap and the
# libraries from wheels. Images are kept in DOCKER_TEST_CACHE, so only the first run takes minutes.
set -euo pipefail

if [ $# -eq 0 ] || [ "$(id -u)" -ne 0 ]; then
    echo "usage, as root: $0 COMMAND [ARGUMENT]..." >&2
    exit 2
fi

python=${PYTHON:-$(cd "$(dirname "$0")/.." && pwd)/.venv/bin/python}
cache=${DOCKER_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/toolkiln-test-engine}
base=toolkiln-test-base:bookworm
docker=/usr/bin/docker # The client from the engine's own package.
export PATH=$PATH:/usr/sbin:/sbin

mkdir -p "$cache"
exec 9>"$cache/lock" # Two engines must never share a data root.
flock 9
run=$(mktemp -d /tmp/toolkiln-engine.XXXXXX) # Short, since it holds sockets.
engine=
finish() {
    if [ -n "$engine" ]; then
        kill "$engine" 2>/dev/null || true
        wait "$engine" || true
    fi
    umount "$run"/exec/netns/* 2>/dev/null || true
    rm -rf --one-file-system "$run"
}
trap finish EXIT
trap 'exit 130' INT TERM

# Shows a step's output only if it fails.
quietly() {
    local log
    log=$(mktemp -p "$run")
    "$@" >"$log" 2>&1 9>&- || { tail -n 40 "$log" >&2; return 1; }
}

pins=$("$python" -c '
from toolkiln.sandbox.host.containers.image import requirements
from toolkiln.settings.sections import SandboxSettings
print(*requirements(SandboxSettings()))')
wheels=$cache/wheels-$(echo "$pins" | sha256sum | cut -c1-12)
fetch_wheels() {
    [ -d "$wheels" ] && return
    # For the Python of the base image, whichever one runs this script.
    # shellcheck disable=SC2086
    quietly "$python" -m pip download --only-binary :all: --python-version 3.11 --dest "$wheels.part" $pins
    mv "$wheels.part" "$wheels"
}
fetch_wheels &
fetching=$!

if ! [ -x /usr/sbin/dockerd ] || ! command -v debootstrap >/dev/null; then
    echo "Installing docker.io and debootstrap" >&2
    quietly apt-get update || true # A source that has nothing we need may be out of reach.
    DEBIAN_FRONTEND=noninteractive quietly apt-get install -y --no-install-recommends docker.io debootstrap
fi

export DOCKER_HOST=unix://$run/docker.sock
echo '{}' >"$run/daemon.json"
/usr/sbin/dockerd --config-file "$run/daemon.json" -H "$DOCKER_HOST" --data-root "$cache/data" \
    --exec-root "$run/exec" --pidfile "$run/docker.pid" \
    --bridge=none --iptables=false --ip-forward=false --ip-masq=false >"$run/engine.log" 2>&1 9>&- &
engine=$!
for _ in $(seq 120); do
    "$docker" version >/dev/null 2>&1 && break
    kill -0 "$engine" 2>/dev/null || break
    sleep 0.5
done
"$docker" version >/dev/null || { tail -n 40 "$run/engine.log" >&2; exit 1; }

if ! "$docker" image inspect "$base" >/dev/null 2>&1; then
    echo "Building the base image" >&2
    quietly debootstrap --variant=minbase --include=python3,python3-pip bookworm "$run/root"
    tar -C "$run/root" --exclude='./var/cache/apt/archives/*.deb' -c . | "$docker" import - "$base" >/dev/null
fi
wait "$fetching"

TOOLKILN_HOME=$run/home TOOLKILN_SANDBOX__MODE=docker TOOLKILN_SANDBOX__DOCKER_BASE_IMAGE=$base \
    TOOLKILN_SANDBOX__DOCKER_WHEELS=$wheels "$python" -c '
import sys
from toolkiln.sandbox.host.modes import prepare_sandbox
from toolkiln.settings import load_settings
def say(text): print(text, file=sys.stderr)
say(prepare_sandbox(load_settings(), say))'

# The Docker tests and benchmarks run only against an engine that names its base image here.
DOCKER_TEST_BASE_IMAGE=$base "$@" 9>&-
