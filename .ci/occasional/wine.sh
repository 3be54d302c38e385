#!/usr/bin/env bash
# The tests, built for Windows and run under wine.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

target=x86_64-pc-windows-gnu
apt_install wine wine64 gcc-mingw-w64-x86-64-win32
use_oldest_rust
export RUSTC_BOOTSTRAP=1

# -Zbuild-std leaves out the start-up objects.
rustlib=$(rustc --print sysroot)/lib/rustlib
mkdir -p "$rustlib/$target/lib" "$TOOLS/wine"
for object in rsbegin rsend; do
    rustc --target $target --emit=obj -o "$rustlib/$target/lib/$object.o" "$rustlib/src/rust/library/rtstartup/$object.rs"
done

# Wine 8 lacks the library from which Rust takes random numbers.
printf 'LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng=advapi32.SystemFunction036\n' >"$TOOLS/wine/random.def"
x86_64-w64-mingw32-gcc -shared -o "$TOOLS/wine/bcryptprimitives.dll" "$TOOLS/wine/random.def"

# Wine's appends are not atomic: those of four plain threads overwrite each other. So that test is skipped.
export WINEPREFIX=$TOOLS/wine/prefix WINEPATH=$TOOLS/wine WINEDLLOVERRIDES='mscoree,mshtml=' WINEDEBUG=-all
CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine \
    cargo test -p nodeloop -p embedding --tests --no-fail-fast --target $target -Zbuild-std "$@" \
    -- --skip appends_make_the_file
