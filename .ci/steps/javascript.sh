#!/usr/bin/env bash
# Checks the types, format and lints of the JavaScript that runs on Node and in js-host.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

tools=$PWD/.ci/javascript
PATH=$(dirname "$(node_path 26)"):$tools/node_modules/.bin:$PATH
npm install --prefix "$tools" --no-package-lock --no-audit --no-fund --silent

on_node=(tests/differential/node/*.js benches/peers/js/*.js tests/interop/peers/*.mjs)
check=(tsc --noEmit --allowJs --checkJs --strict --target esnext --lib esnext --module nodenext)
"${check[@]}" --typeRoots "$tools/node_modules/@types" --types node "${on_node[@]}"
"${check[@]}" examples/js-host/js/*
prettier --check --print-width 100 --single-quote "${on_node[@]}" examples/js-host/js
eslint --config "$tools/eslint.config.js" "${on_node[@]}" examples/js-host/js
