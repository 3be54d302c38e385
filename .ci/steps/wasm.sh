#!/usr/bin/env bash
# The light dependency on WASI and on the browser's target, under Node; and the example page in Chromium.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

apt_install chromium wasi-libc
node=$(node_path 26)
manifest=(--manifest-path tests/wasm/Cargo.toml)
cargo fmt "${manifest[@]}" --check --package nodeloop-wasm-tests --package bindgen --package nodeloop-example-browser

use_oldest_rust
cargo build "${manifest[@]}" --locked --package bindgen
export RUSTC_BOOTSTRAP=1
# -Zbuild-std leaves out WASI's C library, so the linker is shown Debian's.
libc=/usr/lib/wasm32-wasi
export CARGO_TARGET_WASM32_WASIP1_RUSTFLAGS="-C link-self-contained=no -L $libc -C link-arg=$libc/crt1-command.o"
for command in build clippy; do
    build=(cargo "$command" "${manifest[@]}" --locked '-Zbuild-std=std,panic_abort')
    deny=()
    [[ $command == build ]] || deny=(-- --deny warnings)
    "${build[@]}" --target wasm32-wasip1 --bin nodeloop-wasm-tests "${deny[@]}"
    "${build[@]}" --target wasm32-unknown-unknown --lib -p nodeloop-wasm-tests -p nodeloop-example-browser "${deny[@]}"
done

built=$CARGO_TARGET_DIR/wasm32-unknown-unknown/debug
"$CARGO_TARGET_DIR/debug/bindgen" "$built/nodeloop_wasm_tests.wasm" "$built/pkg"
"$CARGO_TARGET_DIR/debug/bindgen" "$built/nodeloop_example_browser.wasm" examples/browser/pkg
WASI_MODULE=$CARGO_TARGET_DIR/wasm32-wasip1/debug/nodeloop-wasm-tests.wasm BROWSER_MODULE=$built/pkg/nodeloop_wasm_tests \
    "$node" --test tests/wasm/check.mjs

use_javascript_tools
tsc --noEmit --allowJs --checkJs --strict --target esnext --module preserve --lib esnext,dom examples/browser/page.mjs
