#!/usr/bin/env bash
# A new project outside the checkout runs the README's first program, from the packages and from git.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

repository=$PWD
scratch=$(mktemp --directory)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR=$repository/target/newcomer

# first_block LANGUAGE: the README's first code block in that language.
first_block() {
    awk -v open="\`\`\`$1" '$0 == open { on = 1; next } on && /^```/ { exit } on' "$repository/README.md"
}

# try NAME DEPENDENCY [PATCHES]: makes a project, and compares what it prints with the README.
try() {
    mkdir -p "$scratch/$1/src"
    printf '[package]\nname = "%s"\nedition = "2024"\n[dependencies]\nnodeloop = %s\n%s\n' "$1" "$2" "${3:-}" \
        >"$scratch/$1/Cargo.toml"
    first_block rust >"$scratch/$1/src/main.rs"
    (cd "$scratch/$1" && cargo run --quiet) | diff - <(first_block text)
    echo "the README's first program runs $1"
}

rm -rf "$CARGO_TARGET_DIR/package"
cargo package --workspace --allow-dirty --no-verify --quiet
patches='[patch.crates-io]'
for name in nodeloop nodeloop-executor nodeloop-io nodeloop-macros nodeloop-timers; do
    mkdir "$scratch/$name"
    tar --extract --strip-components=1 --directory "$scratch/$name" --file "$CARGO_TARGET_DIR/package/$name"-[0-9]*.crate
    test -s "$scratch/$name/LICENSE-MIT" -a -s "$scratch/$name/LICENSE-APACHE" -a -s "$scratch/$name/README.md"
    patches+=$'\n'"$name = { path = \"$scratch/$name\" }"
done
try from-packages '{ version = "0.2", features = ["hyper", "trace"] }' "$patches"
try from-git "{ git = \"file://$repository\", rev = \"$(git rev-parse HEAD)\" }"

# Nothing can be caught under `panic = "abort"`, but a rejection is no panic until nobody handles it.
cat >"$scratch/from-git/src/main.rs" <<'RUST'
#[nodeloop::main]
async fn main() {
    nodeloop::on_uncaught(|_| println!("uncaught"));
    nodeloop::on_exit(|code| println!("exit {code}"));
    nodeloop::Promise::<(), _>::reject("unhandled");
}
RUST
(cd "$scratch/from-git" && CARGO_PROFILE_DEV_PANIC=abort cargo run --quiet 2>&1) | diff - <(printf 'uncaught\nexit 0\n')

# The Node snippet beside it prints the same.
first_block js >"$scratch/snippet.js"
"$(node_path 24)" "$scratch/snippet.js" | diff - <(first_block text)
