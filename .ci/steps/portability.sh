#!/usr/bin/env bash
# The published crates build on the oldest Rust, for each system, with each feature alone and all together.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

use_oldest_rust
export RUSTFLAGS='--deny warnings'
cargo build --locked -p nodeloop --all-features
for features in '' io macros hyper trace tokio default,hyper,trace,tokio-test-util,tracing; do
    check=(cargo check --locked -p nodeloop --no-default-features --features "$features")
    "${check[@]}"
    "${check[@]}" --target aarch64-apple-darwin
    "${check[@]}" --target x86_64-pc-windows-msvc
    RUSTC_BOOTSTRAP=1 "${check[@]}" --target x86_64-unknown-freebsd -Zbuild-std
done
RUSTC_BOOTSTRAP=1 "${check[@]}" --target armv7-unknown-linux-gnueabihf -Zbuild-std

# The light dependency has no I/O, no proc macro and no system crate.
if cargo tree --locked -p nodeloop --no-default-features --edges normal,build --prefix none |
    grep -E '^(nodeloop-io|syn|libc|rustix|polling) '; then
    exit 1
fi
