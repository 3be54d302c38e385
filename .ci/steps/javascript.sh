#!/usr/bin/env bash
# Type-checks and lints the JavaScript that runs on Node and in js-host.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

tools=$PWD/.ci/javascript
PATH=$(dirname "$(node_path 26)"):$tools/node_modules/.bin:$PATH
npm install --prefix "$tools" --no-package-lock --no-audit --no-fund --silent

tsc --noEmit --allowJs --checkJs --strict --target es2022 --module nodenext \
    --typeRoots "$tools/node_modules/@types" --types node tests/differential/node/interpret.js
eslint --config "$tools/eslint.config.js" tests/differential/node
