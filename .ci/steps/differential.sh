#!/usr/bin/env bash
# Compares seeded random programs, and the recorded ones, with real Node.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

cc -std=c11 -Wall -Wextra -Wpedantic -Werror -fanalyzer -O1 -c -o /dev/null \
    tests/differential/node/clock.c

# compare MAJOR PROGRAMS [ARGUMENT...]
compare() {
    local node
    node=$(node_path "$1")
    NODE=$node SEED=0 PROGRAMS=$2 cargo test --test differential -- --ignored --nocapture --test-threads 1 \
        --skip the_explorer "${@:3}"
}

compare 26 4000
compare 10 1000 --skip _of_io_
NODE=$(node_path 26) cargo test --test recipes -- --ignored
NODE=$(node_path 26) cargo test --test core node_agrees -- --ignored
