#!/usr/bin/env bash
# The tests, built for i686. `portability.sh` checks that the library compiles for armv7 too.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

apt_install gcc-multilib
use_oldest_rust
RUSTC_BOOTSTRAP=1 CARGO_PROFILE_DEV_DEBUG=false cargo test --locked --quiet --tests --target i686-unknown-linux-gnu -Zbuild-std \
    -p nodeloop -p nodeloop-executor -p nodeloop-io -p nodeloop-timers
