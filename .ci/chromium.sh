#!/usr/bin/env bash
# Installs the browser that the tests of the view drive, for root on Debian 12.
set -euo pipefail

if command -v chromium >/dev/null; then
    exit 0
fi
apt-get update -q || true # A source that has nothing we need may be out of reach.
DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends chromium fonts-dejavu-core
