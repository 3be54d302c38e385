#!/usr/bin/env bash
# The library builds with each of its dependencies at the lowest version that it allows.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

repository=$PWD
scratch=$(mktemp --directory)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/src"
touch "$scratch/src/lib.rs"
cat >"$scratch/Cargo.toml" <<TOML
[package]
name = "minimum"
edition = "2024"

[dependencies]
nodeloop = { path = "$repository", features = ["hyper", "trace", "tokio-test-util", "tracing"] }
TOML

cd "$scratch"
RUSTC_BOOTSTRAP=1 cargo generate-lockfile --quiet -Z minimal-versions
CARGO_TARGET_DIR=$repository/target/minimum cargo check --locked
