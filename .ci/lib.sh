# shellcheck shell=bash
# Helpers for the scripts in steps/. Source it; it moves to the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

TOOLS=${NODELOOP_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/nodeloop-tools}

# conda_env NAME PACKAGE...: installs the packages from conda-forge, once, in $TOOLS/NAME.
conda_env() {
    local prefix=$TOOLS/$1
    shift
    if [[ ! -f $prefix/.complete ]]; then
        micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" >&2
        touch "$prefix/.complete"
    fi
}

# node_path MAJOR: prints the path of that Node.
node_path() {
    conda_env "node$1" "nodejs=$1"
    echo "$TOOLS/node$1/bin/node"
}

# apt_install PACKAGE...: installs the Debian packages that are missing.
apt_install() {
    if ! dpkg --status "$@" >/dev/null 2>&1; then
        apt-get update --quiet
        apt-get install --quiet --yes --no-install-recommends "$@"
    fi
}

# use_oldest_rust: puts the oldest supported Rust, with other systems' libraries, first on PATH.
use_oldest_rust() {
    conda_env rust-1.85 rust=1.85.1 rust-src rust-std-aarch64-apple-darwin rust-std-x86_64-pc-windows-msvc
    export PATH=$TOOLS/rust-1.85/bin:$PATH CARGO_TARGET_DIR=$PWD/target/oldest
}

# use_javascript_tools: puts Node 26, tsc, prettier and eslint first on PATH.
use_javascript_tools() {
    PATH=$(dirname "$(node_path 26)"):$PWD/.ci/javascript/node_modules/.bin:$PATH
    npm install --prefix .ci/javascript --no-package-lock --no-audit --no-fund --silent
}
