#!/bin/sh
# Usage: tests/browser/run.sh BIN
# Lints and type-checks the explorer's page, drives it in headless Chromium, and checks docs/course.md.
set -eu
PREFIXSIM=$(realpath "${1:?name a built prefixsim}")
export PREFIXSIM
cd "$(dirname "$0")/../.."

missing=
command -v "${CHROMIUM:-chromium}" >/dev/null || missing=chromium
command -v npm >/dev/null || missing="$missing nodejs npm"
if [ -n "$missing" ]; then
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    $sudo apt-get update -qq
    # shellcheck disable=SC2086 # a list of packages
    $sudo apt-get install -y -qq --no-install-recommends $missing fonts-liberation
fi
npm ci --prefix tests/browser --loglevel error
PATH=$PWD/tests/browser/node_modules/.bin:$PATH

eslint --config tests/browser/eslint.config.js --max-warnings 0 src tests
tsc --project tests/browser
node --test --test-reporter spec tests/browser/page.test.js
node tests/browser/docs.js --check
