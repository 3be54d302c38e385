#!/usr/bin/env bash
# Runs one table of clients against Node's server and ours, and checks the Python that does it.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

apt_install curl
conda_env python python=3.13 ruff mypy
PATH=$TOOLS/python/bin:$PATH
node=$(node_path 26)
target=${CARGO_TARGET_DIR:-target}
judge=tests/interop/judge

ruff check --no-cache --line-length 100 "$judge"
ruff format --no-cache --line-length 100 --check "$judge"
mypy --strict --cache-dir "$target/mypy" "$judge"

# With --workspace, the features are those of the main test run, so nothing is built again.
cargo build --workspace --example judged
NODE=$node python -B "$judge/judge.py" "$target/debug/examples/judged" "$@"
