#!/usr/bin/env bash
# Checks that the explorer lists the orders of real runs, that their tokens replay, and that it finds
# the example's planted bugs and passes the mended program.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

# With --workspace, the features are those of the main test run, so nothing is built again.
cargo test --workspace --test differential -- --ignored --nocapture the_explorer
cargo build --workspace --bin nodeloop-example-journal
"${CARGO_TARGET_DIR:-target}/debug/nodeloop-example-journal"
