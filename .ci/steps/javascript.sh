#!/usr/bin/env bash
# Checks the types, format and lints of the JavaScript that runs on Node, in js-host and in the trace's page.
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/../lib.sh"

use_javascript_tools
tools=$PWD/.ci/javascript

on_node=(tests/differential/node/*.js tests/{recipes,system}/*.js benches/peers/js/*.js tests/interop/{peers,judge}/*.mjs)
in_browser=(src/trace/page/*.js tests/trace/*.js)
check=(tsc --noEmit --allowJs --checkJs --strict --target esnext --module nodenext)
"${check[@]}" --lib esnext --typeRoots "$tools/node_modules/@types" --types node "${on_node[@]}"
"${check[@]}" --lib esnext,dom --moduleDetection legacy "${in_browser[@]}"
"${check[@]}" --lib esnext examples/js-host/js/*
"${check[@]}" --lib esnext,dom --typeRoots "$tools/node_modules/@types" --types node tests/wasm/*.mjs

# The example's page imports what wasm.sh generates, so that script checks its types.
all=("${on_node[@]}" "${in_browser[@]}" tests/wasm/*.mjs examples/browser/*.mjs examples/js-host/js)
prettier --check --print-width 100 --single-quote "${all[@]}"
eslint --config "$tools/eslint.config.js" "${all[@]}"
