#!/usr/bin/env bash
# Installs Toolkiln outside the checkout, from a wheel and then from a git URL, and runs the main job on each.
# Usage: .ci/installed.sh PYTHON   (one that has the development tools)
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$1" -m build --wheel --outdir "$scratch" "$checkout" >/dev/null
"$1" -m venv --without-pip "$scratch/venv"
pip=("$1" -m pip --python "$scratch/venv/bin/python" --quiet --disable-pip-version-check)

main_job() {
    (cd "$checkout" && INSTALLED_TOOLKILN="$scratch/venv/bin/toolkiln" "$1" -m pytest -q -m slow tests/test_installed.py)
}

# Python compiles what the job imports, which is a small part of what pip would.
"${pip[@]}" install --no-compile -c "$checkout/constraints.txt" "$scratch"/toolkiln-*.whl
main_job "$1"
"${pip[@]}" install --force-reinstall --no-deps "git+file://$checkout"
main_job "$1"
