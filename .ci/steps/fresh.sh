#!/usr/bin/env bash
# The README's test command passes wherever the checkout is, and on the oldest Rust that the README names.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

repository=$PWD
scratch=$(mktemp --directory)
trap 'rm -rf "$scratch"' EXIT
copy="$scratch/a folder with spaces and a name that is long enough to wrap a line/nodeloop"
mkdir -p "$copy"
git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents --target-directory "$copy"
cd "$copy"

# macOS allows a process only this many descriptors.
ulimit -S -n 256

# Not the usual target directory: cargo would keep these builds for later steps, with this copy's path in them.
CARGO_TARGET_DIR=$repository/target/fresh cargo test --workspace --quiet

version=$(grep --only-matching --max-count 1 --perl-regexp 'With Rust \K[0-9.]+' README.md)
conda_env "rust-$version" "rust=$version"
PATH=$TOOLS/rust-$version/bin:$PATH CARGO_TARGET_DIR=$repository/target/rust-$version cargo test --workspace --quiet
