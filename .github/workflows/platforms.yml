# Runs the README's two commands on the systems that `.ci/run` can only compile for.
name: platforms

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      # Tests compare text with files of the repository, so line ends must stay as they are.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: cargo run --locked --example tour
      - run: cargo test --locked --workspace --no-fail-fast
