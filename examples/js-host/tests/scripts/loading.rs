//! Where a script comes from, the packages that it loads, and what it is told if it does not parse.

use tempfile::TempDir;

use crate::{assert_fails, run, run_again, run_in};

#[test]
fn a_package_is_found_by_its_main_its_exports_and_its_imports() {
    let exports = r##"{"name": "@a/new", "imports": {"#own": "./lib/x.js"}, "exports": {
        ".": {"browser": "./no.js", "import": "./esm.mjs", "default": "./cjs.js"},
        "./parts/*": "./lib/*.js", "./parts/secret": null}}"##;
    let main = "console.log(require('old'), require('@a/new'), require('@a/new/parts/x'));
        for (const name of ['@a/new/parts/secret', '@a/new/cjs.js', 'empty'])
          try { require(name) } catch (error) { console.log(error.code, /under node_m/.test(error)) }
        import('@a/new').then((it) => console.log(it.default));";
    let files = [
        ("main.js", main),
        ("node_modules/old/package.json", r#"{"main": "lib"}"#),
        ("node_modules/old/lib/index.js", "module.exports = 'main'"),
        ("node_modules/empty/package.json", r#"{"main": "unbuilt.js"}"#),
        ("node_modules/@a/new/package.json", exports),
        (
            "node_modules/@a/new/cjs.js",
            "module.exports = require('#own') + require('@a/new/parts/x')",
        ),
        ("node_modules/@a/new/esm.mjs", "export default 'imported'"),
        ("node_modules/@a/new/lib/x.js", "module.exports = 'x'"),
        ("node_modules/@a/new/lib/secret.js", ""),
    ];
    let outcome = run_in(&files, &["main.js"]);
    let hidden = "ERR_PACKAGE_PATH_NOT_EXPORTED false";
    let expected = format!("main xx x, {hidden}, {hidden}, MODULE_NOT_FOUND false, imported");
    assert_eq!(outcome.out, expected, "{}", outcome.err);
}

#[test]
fn require_runs_an_es_module_at_once_unless_it_awaits_or_leads_back() {
    let requirer = "for (const name of ['plain', 'waits', 'throws', 'main', 'back'])
        try { console.log(require(`./${name}.mjs`).value) } catch (e) { console.log(e.code ?? e.name) }";
    let files = [
        ("main.mjs", "import './requirer.cjs'; import './plain.mjs'; console.log('main')"),
        ("requirer.cjs", requirer),
        ("plain.mjs", "console.log('once'); export const value = 1"),
        ("waits.mjs", "await 0"),
        ("throws.mjs", "null.x"),
        ("back.mjs", "import './main.mjs'"),
    ];
    let outcome = run_in(&files, &["main.mjs"]);
    let cycle = "ERR_REQUIRE_CYCLE_MODULE";
    let expected = format!("once, 1, ERR_REQUIRE_ASYNC_MODULE, TypeError, {cycle}, {cycle}, main");
    assert_eq!((outcome.out, outcome.code), (expected, 0), "{}", outcome.err);
}

#[test]
fn stream_is_the_installed_package_or_else_names_it() {
    assert_fails(run(&[], "require('node:stream')"), &["'stream'", "npm install readable-stream"]);
    let package =
        "exports.Readable = class extends require('stream') {}; exports.promises = { a: 1 };";
    let main = "import { Readable } from 'stream'; import promises from 'node:stream/promises';
        new Readable().on('a', console.log).emit('a', promises.a);";
    let files = [
        ("main.mjs", main),
        ("node_modules/readable-stream/index.js", package),
        ("node_modules/readable-stream/package.json", r#"{"name": "readable-stream"}"#),
    ];
    assert_eq!(run_in(&files, &["main.mjs"]).out, "1");
}

#[test]
fn a_script_comes_from_the_command_line_or_from_stdin() {
    let code = "console.log(require('./a'), fs.existsSync('a.js'), process.argv.slice(1))";
    assert_eq!(
        run_in(&[("a.js", "exports.a = 1")], &["-e", code, "x"]).out,
        "{ a: 1 } true [ 'x' ]"
    );

    let piped = |arguments, code| run_again(TempDir::new().unwrap(), arguments, code).out;
    assert_eq!(piped(&["-", "x"], "console.log(await process.argv.slice(1))"), "[ '-', 'x' ]");
    let race = "setTimeout(console.log, 0, 'timeout'); setImmediate(console.log, 'immediate')";
    assert!(piped(&["--explore"], race).contains("order 2 of 2"));
}

#[test]
fn a_syntax_error_names_what_was_pasted_with_the_script() {
    let pastes = [
        ("a.js", "console.log(“hi”)", "smart quotes"),
        ("a.js", "\n```js\nconsole.log(1)\n```", "Markdown fence"),
        ("a.js", "Try this one:\n```js\nconsole.log(1)\n```", "Markdown fence"),
        ("a.js", "<script>\nlet a\n</script>", "HTML"),
        ("a.js", "const wait = (ms: number) => ms", "TypeScript"),
        ("a.js", "interface A {}\nawait 1", "TypeScript"),
        ("a.js", "async function f(): Promise<void> {}", "TypeScript"),
        ("a.ts", "class A<T> {}", "TypeScript"),
    ];
    for (name, text, cause) in pastes {
        assert_fails(run_in(&[(name, text)], &[name]), &["SyntaxError", cause]);
    }
    assert!(!run(&[], "let a = { b: 1 c: 2 }").err.contains("(js-host)"));
    assert_eq!(run(&[], "log('“fine”')").out, "“fine”");
}

#[test]
fn a_column_is_that_of_the_file_on_every_line() {
    let line = "'é😀'; async () => { await 0 }; let = = 1";
    for name in ["a.cjs", "a.mjs"] {
        for (before, number) in [("", 1), ("\n", 2)] {
            let fails = |line: &str| run_in(&[(name, &format!("{before}{line}"))], &[name]);
            let place = |column| format!("{name}:{number}:{column}\n");
            assert_fails(fails(&line.replace("let = = 1", "null.x")), &[&place(33)]);
            assert_fails(fails(&line.replace("let =", "var a =")), &[&place(41)]);
        }
    }
}
