#!/bin/sh
# Usage: tests/browser/run.sh BIN. It needs Chromium, Firefox and npm.
# Lints and type-checks the explorer's page, drives it in both browsers, and checks docs/course.md.
set -eu
PREFIXSIM=$(realpath "${1:?name a built prefixsim}")
export PREFIXSIM
cd "$(dirname "$0")/../.."

npm ci --prefix tests/browser --loglevel error
PATH=$PWD/tests/browser/node_modules/.bin:$PATH

eslint --config tests/browser/eslint.config.js --max-warnings 0 src tests
tsc --project tests/browser
node --test --test-concurrency 1 --test-reporter spec tests/browser/*.test.js
node tests/browser/docs.js --check
