#!/usr/bin/env bash
# Builds, installs, lints and tests the Python package. Usage: python/ci.sh PATH/TO/prefixsim
set -euo pipefail
PREFIXSIM=$(realpath "$1")
cd "$(dirname "$0")/.."
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export PREFIXSIM CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target} PIP_CACHE_DIR=$scratch/cache

python3 -m venv "$scratch/venv"
PATH=$scratch/venv/bin:$PATH

# A repository of the working tree, so that what is not yet committed is tested too.
git init -q "$scratch/repo"
snapshot() { git --git-dir "$scratch/repo/.git" --work-tree "$root" -c user.name=ci -c user.email= "$@"; }
snapshot add -A
snapshot commit -qm snapshot
url=git+file://$scratch/repo@$(snapshot rev-parse HEAD)

# pip keeps the wheel that it builds from a commit, so the two ways to install compile once.
cd "$scratch"
pip install -q "$url"
python -c 'import prefixsim; assert prefixsim.check(key="stable")'
pip uninstall -qy prefixsim
pip wheel -q --no-deps --wheel-dir dist "$url"
pip install -q "$(echo dist/prefixsim-*.whl)[dev]"
pytest -q -p no:cacheprovider "$root/python/tests"
mypy --config-file "$root/pyproject.toml" "$root/python/prefixsim" "$root/python/examples" "$root/benches"

cd "$root"
ruff check --no-cache .
ruff format --no-cache --check .
cargo clippy --locked -p prefixsim-python -- -D warnings
