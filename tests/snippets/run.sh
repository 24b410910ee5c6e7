#!/usr/bin/env bash
# Runs the code that `prefixsim plan` prints, with the official SDKs, against a mock on loopback.
# Usage: tests/snippets/run.sh BIN. It needs python3 and npm, and installs the rest under target/.
set -euo pipefail

bin=$(realpath "${1:?usage: $0 BIN}")
here=$(dirname "$(realpath "$0")")
tools=$here/../../target/snippets
mkdir -p "$tools"
cd "$tools"

python3 -m venv venv
venv/bin/pip install --quiet --disable-pip-version-check openai==3.77.0 ruff==0.17.8 mypy==2.5.0
echo '{ "private": true, "type": "module" }' > package.json
npm install --silent --no-audit --no-fund openai@7.83.0 typescript@7.1.2 @types/node@20

rm -rf cases
venv/bin/ruff check --quiet --no-cache "$here"
venv/bin/python "$here/check.py" "$bin"
