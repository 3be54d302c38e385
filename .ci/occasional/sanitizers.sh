#!/usr/bin/env bash
# The tests under valgrind, AddressSanitizer and ThreadSanitizer. ASan needs a nightly toolchain.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

host=x86_64-unknown-linux-gnu
tests=(-p nodeloop --test core --test net --test process --test promise --test events)
export NODELOOP_SEEDS=300

# Under valgrind a child shares no memory with its parent, so `posix_spawn` cannot report a missing program.
apt_install valgrind
CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER='valgrind --quiet --error-exitcode=1 --fair-sched=yes --leak-check=full --show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect' \
    cargo test "${tests[@]}" -- --skip a_missing_program_is_named --skip a_program_that_cannot_start

RUSTFLAGS=-Zsanitizer=address cargo +nightly test "${tests[@]}" --target $host --target-dir target/asan

# Without a rebuilt standard library, TSan reports races in correct code.
use_oldest_rust
RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zsanitizer=thread cargo test "${tests[@]}" --target $host -Zbuild-std
