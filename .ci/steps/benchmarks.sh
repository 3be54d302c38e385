#!/usr/bin/env bash
# The benchmarks are lint-free, and run. Their figures are not judged here.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

manifest=(--manifest-path benches/peers/Cargo.toml)
cargo fmt "${manifest[@]}" --check
cargo clippy "${manifest[@]}" --all-targets -- --deny warnings
NODE=$(node_path 26) cargo bench -- --samples 1 turn file echo1
