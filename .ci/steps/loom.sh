#!/usr/bin/env bash
# Model-checks the paths between threads.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

RUSTFLAGS='--cfg loom' cargo test --target-dir target/loom -p nodeloop-executor -p nodeloop-io --lib loom_
