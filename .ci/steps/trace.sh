#!/usr/bin/env bash
# The trace's page: types and lint, then real use in Chromium. Also the build without the trace.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

cargo clippy --quiet --package nodeloop --lib -- -D warnings

PATH=$(dirname "$(node_path 24)"):$PWD/tests/trace/node_modules/.bin:$PATH
npm ci --prefix tests/trace --no-audit --no-fund
tsc --project tests/trace
eslint --config tests/trace/eslint.config.js src/trace/page tests/trace

apt_install chromium
cargo test --package nodeloop --test trace -- --ignored
