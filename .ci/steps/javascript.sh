#!/usr/bin/env bash
# Checks the types, format and lints of the JavaScript that runs on Node, in js-host and in the trace's page.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

tools=$PWD/.ci/javascript
PATH=$(dirname "$(node_path 26)"):$tools/node_modules/.bin:$PATH
npm install --prefix "$tools" --no-package-lock --no-audit --no-fund --silent

on_node=(tests/differential/node/*.js tests/{recipes,system}/*.js benches/peers/js/*.js tests/interop/{peers,judge}/*.mjs)
in_browser=(src/trace/page/*.js tests/trace/*.js)
check=(tsc --noEmit --allowJs --checkJs --strict --target esnext --module nodenext)
"${check[@]}" --lib esnext --typeRoots "$tools/node_modules/@types" --types node "${on_node[@]}"
"${check[@]}" --lib esnext,dom --moduleDetection legacy "${in_browser[@]}"
"${check[@]}" --lib esnext examples/js-host/js/*

all=("${on_node[@]}" "${in_browser[@]}" examples/js-host/js)
prettier --check --print-width 100 --single-quote "${all[@]}"
eslint --config "$tools/eslint.config.js" "${all[@]}"
