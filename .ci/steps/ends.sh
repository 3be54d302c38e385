#!/usr/bin/env bash
# Random programs whose right ending is known: with the feature `tokio` off, on, and hosting a runtime.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

export NODELOOP_SEEDS=${NODELOOP_SEEDS:-1500}
cargo test --workspace --test ends -- random_programs

# The fixed programs run here too, since a feature must change none of them.
cargo test --package nodeloop --features tokio --test ends
