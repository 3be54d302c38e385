#!/usr/bin/env bash
# Runs the servers against curl and Node and under load, and the tests of sockets and processes on the portable driver.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

apt_install curl
node=$(node_path 26)

# With --workspace, the features are those of the main test run, so nothing is built again.
NODE=$node cargo test --workspace --test interop --test net -- --ignored --nocapture

# The flag would rebuild the usual target directory.
export RUSTFLAGS="${RUSTFLAGS:-} --cfg nodeloop_portable"
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/portable
cargo test --test net --test process --test conformance
