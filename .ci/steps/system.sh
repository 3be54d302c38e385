#!/usr/bin/env bash
# Fails each system call of some programs in turn, and compares others with Node under real launchers.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

apt_install strace
node=$(node_path 26)

export CARGO_TARGET_DIR=$PWD/target/system
cd tests/system
cargo fmt --check
cargo clippy -- --deny warnings
cargo run -- twins "$node"
cargo run -- sweep
