#!/usr/bin/env bash
# Runs the code that `prefixsim plan` prints, with the official SDKs, against a mock on loopback.
# Usage: tests/snippets/run.sh BIN, after `cargo test`, which writes the recipes of cases.toml.
# It needs python3 and npm, and installs the rest under target/.
set -euo pipefail

bin=$(realpath "${1:?usage: $0 BIN}")
here=$(dirname "$(realpath "$0")")
target=$(dirname "$(dirname "$bin")")
mkdir -p "$target/snippets"
cd "$target/snippets"

python3 -m venv venv
venv/bin/pip install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0 \
    openai==3.77.0 'anthropic[bedrock,vertex]==2.25.0' google-genai==3.12.0 mistralai==3.14.0
echo '{ "private": true, "type": "module" }' > package.json
npm install --silent --no-audit --no-fund typescript@7.1.2 @types/node@20 openai@7.83.0 \
    @anthropic-ai/{sdk@1.25.0,bedrock-sdk@1.4.2,vertex-sdk@1.2.3,foundry-sdk@1.2.3} \
    @google/genai@2.32.0 @mistralai/mistralai@2.7.0

rm -rf cases
cp -r "$target/tmp/recipes" cases
venv/bin/ruff check --quiet --no-cache "$here"
venv/bin/mypy --strict --no-error-summary "$here"
venv/bin/python -B "$here/check.py" "$bin"
