#!/usr/bin/env bash
# The trace's page in Chromium. Also the build without the trace.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

cargo clippy --quiet --package nodeloop --lib -- -D warnings

apt_install chromium
cargo test --package nodeloop --test trace -- --ignored
