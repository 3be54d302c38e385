//! Runs the binary on small scripts. What a script should print is what Node 24 prints.

mod api;
mod files;
mod loading;
mod traces;

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use tempfile::TempDir;

struct Outcome {
    code: i32,
    /// Its lines, joined by commas.
    out: String,
    err: String,
    folder: TempDir,
}

/// Runs the binary in a folder of `files`.
fn run_in(files: &[(&str, &str)], arguments: &[&str]) -> Outcome {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    run_again(folder, arguments, "")
}

/// Runs the binary in a folder that is ready, with `input` on its stdin.
fn run_again(folder: TempDir, arguments: &[&str], input: &str) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_js-host"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.args(arguments).current_dir(&folder).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let code = output.status.code().unwrap_or_else(|| panic!("it was killed: {err}"));
    Outcome { code, out: out.lines().collect::<Vec<_>>().join(", "), err, folder }
}

/// Runs a script in which `log` is `console.log`.
fn run(options: &[&str], script: &str) -> Outcome {
    let script = format!("const {{ log }} = console; {script}");
    run_in(&[("main.js", &script)], &[options, &["main.js"]].concat())
}

#[track_caller]
fn assert_ends(script: &str, out: &str, code: i32) {
    let outcome = run(&["--virtual"], script);
    assert_eq!((outcome.out.as_str(), outcome.code), (out, code), "{}", outcome.err);
}

#[track_caller]
fn assert_prints(script: &str, out: &str) {
    assert_ends(script, out, 0);
}

#[track_caller]
fn assert_fails(outcome: Outcome, words: &[&str]) {
    assert_eq!(outcome.code, 1, "{}", outcome.err);
    assert!(words.iter().all(|word| outcome.err.contains(word)), "{}", outcome.err);
}

#[test]
fn the_queues_run_in_nodes_order_on_the_real_clock() {
    let script = "require('fs').readFile(__filename, () => {
        setTimeout(log, 0, 'timeout');
        setImmediate(log, 'immediate');
        Promise.resolve().then(() => { process.nextTick(log, 'late tick'); log('then'); });
        queueMicrotask(() => log('microtask'));
        (async () => { await null; log('await'); })();
        process.nextTick(log, 'tick');
    })";
    assert_eq!(run(&[], script).out, "tick, then, microtask, await, late tick, immediate, timeout");
}

#[test]
fn timer_objects_refresh_clear_and_unref() {
    assert_prints(
        "let runs = 0;
        const again = setTimeout(function () { log('run', ++runs, this === again); }, 100);
        setTimeout(() => again.refresh(), 150);
        setTimeout(log, 200, 'between');
        clearTimeout(+setTimeout(log, 1, 'cleared by number'));
        clearImmediate(setImmediate(log, 'cleared'));
        log(setInterval(log, 9000, 'unreferenced').unref().hasRef());",
        "false, run 1 true, between, run 2 true",
    );
}

#[test]
fn bad_arguments_throw_and_long_delays_warn() {
    let script =
        "for (const f of [setTimeout, setInterval, setImmediate, queueMicrotask, process.nextTick])
            require('assert').throws(() => f('code'), { code: 'ERR_INVALID_ARG_TYPE' });
        setTimeout(log, 2 ** 31, 'soon');";
    let outcome = run(&[], script);
    assert_eq!(outcome.out, "soon");
    assert!(outcome.err.contains("TimeoutOverflowWarning: 2147483648"), "{}", outcome.err);
}

#[test]
fn promise_timers_resolve_repeat_and_abort() {
    assert_prints(
        "const timers = require('node:timers/promises');
        require('util').promisify(setTimeout)(250, 'promisified').then(log);
        const controller = new AbortController();
        timers.setTimeout(9000, 0, controller).catch((error) => log(error.code));
        (async () => {
            let ticks = 0;
            for await (const word of timers.setInterval(100, 'tick')) if (log(word), ++ticks > 2) break;
            controller.abort();
        })();",
        "tick, tick, promisified, tick, ABORT_ERR",
    );
}

#[test]
fn the_loop_carries_on_after_handled_exceptions_and_rejections() {
    assert_prints(
        "process.on('uncaughtException', (error, origin) => log(error.message, origin));
        queueMicrotask(() => { throw new Error('job'); });
        const inTime = Promise.reject(new Error('in time'));
        queueMicrotask(() => process.nextTick(() => inTime.catch(() => {})));
        Promise.reject(new Error('promise'));
        setTimeout(() => {
            process.on('unhandledRejection', (reason) => log(reason));
            process.on('rejectionHandled', () => log('handled'));
            const late = Promise.reject('reason');
            setImmediate(() => late.catch(() => {}));
            throw new Error('timer');
        }, 50);",
        "job uncaughtException, promise unhandledRejection, timer uncaughtException, reason, handled",
    );
}

#[test]
fn the_process_ends_with_nodes_events_and_codes() {
    let ends = |script, out, code| {
        let listen =
            "for (const e of ['beforeExit', 'exit']) process.on(e, (code) => log(e, code));";
        assert_ends(&format!("{listen} {script}"), out, code);
    };
    ends("process.exitCode = 3", "beforeExit 3, exit 3", 3);
    ends(
        "process.once('beforeExit', () => setImmediate(() => {}))",
        "beforeExit 0, beforeExit 0, exit 0",
        0,
    );
    ends("setImmediate(log, 'no'); throw new Error()", "exit 1", 1);
    ends("setImmediate(log, 'no'); Promise.reject(1)", "exit 1", 1);
    ends("try { process.exit(4) } finally { log('no') }", "exit 4", 4);
    ends("new Promise(() => process.exit(5)); log('no')", "exit 5", 5);
    ends("(async () => { await 0; process.exit(6) })().finally(log)", "exit 6", 6);
    ends("process.on('uncaughtException', () => { throw 2 }); throw 1", "", 7);
}

#[test]
fn emitters_can_be_inherited_the_old_way() {
    assert_prints(
        "const EventEmitter = require('events');
        function Thing() { EventEmitter.call(this); process.nextTick(() => this.emit('a', 1) && this.emit('a', 2)); }
        require('util').inherits(Thing, EventEmitter);
        const thing = new Thing().on('a', (n) => log('on', n)).once('a', (n) => log('once', n));
        EventEmitter.once(thing, 'a').then(log);",
        "on 1, once 1, on 2, [ 1 ]",
    );
}

#[test]
fn files_give_their_contents_or_a_coded_error() {
    assert_prints(
        "const fs = require('fs');
        fs.readFile(__filename, (error, bytes) => {
            log(error, bytes[0], String(bytes).slice(0, 5));
            fs.stat(__dirname, (error, stats) => {
                log(stats.isDirectory());
                fs.readFile('missing', 'utf8', (error) => log(error.code));
            });
        });",
        "null 99 const, true, ENOENT",
    );
}

#[test]
fn assertions_pass_and_fail() {
    assert_prints(
        "const assert = require('assert');
        const passes = (check) => { try { check(); return 1; } catch { return 0; } };
        log([
            () => assert.deepStrictEqual({ a: [new Set([1, 2])] }, { a: [new Set([2, 1])] }),
            () => assert.throws(() => null.x, TypeError),
            () => assert.deepStrictEqual({ a: [1] }, { a: ['1'] }),
            () => assert.deepStrictEqual(new Date(1), new Date(2)),
            () => assert.throws(() => null.x, RangeError),
            () => assert.throws(() => {}),
            () => assert.strictEqual(0, -0),
            () => assert(''),
        ].map(passes).join(''));",
        "11000000",
    );
}

#[test]
fn console_formats_values() {
    assert_prints(
        "log('%s is %d%%', 'é', '5', { a: ['b'], c: new Map([[1, null]]) }, '\\ud800')",
        "é is 5% { a: [ 'b' ], c: Map(1) { 1 => null } } \u{fffd}",
    );
}

#[test]
fn require_finds_files_folders_and_the_nearest_package() {
    let main = "exports.early = 'cycle';
        console.log(require('./a'), require('../dir'), require('pkg/b'), require('./c').n);
        console.log(require('./a') === require('./a.js'), require.main === module, process.argv[2]);";
    let files = [
        ("app/main.js", main),
        ("app/a.js", "module.exports = [require('./main').early]"),
        ("app/c.json", "\u{feff}{\"n\": 1}"),
        ("dir/index.js", "module.exports = require('pkg/b')"),
        ("app/node_modules/pkg/b.js", "module.exports = 'near'"),
        ("node_modules/pkg/b.js", "module.exports = 'far'"),
    ];
    let outcome = run_in(&files, &["app/main.js", "--virtual"]);
    assert_eq!(outcome.out, "[ 'cycle' ] far near 1, true true --virtual", "{}", outcome.err);
}

#[test]
fn a_bom_crlf_or_shebang_changes_neither_the_output_nor_the_lines() {
    for first in ["\u{feff}// comment", "#!/usr/bin/env node", "// comment"] {
        let script = format!("{first}\r\nconsole.log('ok');\r\nnull.x // no final newline");
        let outcome = run_in(&[("a b (é).js", &script)], &["a b (é).js"]);
        assert_eq!(outcome.out, "ok");
        assert_fails(outcome, &["TypeError", "a b (é).js:3"]);
    }
}

#[test]
fn bad_input_gets_a_message_and_code_1() {
    assert_fails(run(&[], "\nlet = = 1"), &["SyntaxError", "main.js:2"]);
    assert_fails(run(&[], "require('http')"), &["Node's module 'http'", "main.js:1"]);
    assert_fails(run(&[], "require('./gone')"), &["Cannot find module './gone'"]);
    assert_fails(run(&[], "\0"), &["UTF-8"]);
    assert_fails(run(&[], "(function f() { f(); })()"), &["RangeError"]);
    assert_fails(run_in(&[], &["gone.js"]), &["'gone.js'", "no such file"]);
    assert_fails(run_in(&[], &[]), &["name a script", "usage"]);
    assert_fails(run(&["--fast"], ""), &["--fast", "usage"]);
    assert_fails(run(&["--trace", "out.txt"], ""), &["out.txt", ".html"]);
    assert_fails(run(&["--explore", "--trace", "out.html"], ""), &["--replay"]);
}

#[test]
fn the_virtual_clock_jumps_over_waits_and_moves_under_a_spin() {
    assert_prints(
        "const start = Date.now();
        setTimeout(() => log(new Date() - start), 86400000);
        setTimeout(() => log(performance.now()), 1000);
        while (Date.now() - start < 5000);",
        "5000, 86400000",
    );
}

#[test]
fn explore_lists_each_order_and_replay_repeats_it() {
    let script =
        "setTimeout(log, 0, 'timeout'); setImmediate(() => { log('immediate'); process.exit(2); })";
    let explored = run(&["--explore"], script).out;
    let orders: Vec<_> = explored.split("order ").skip(1).collect();
    let expected = ["timeout, immediate", "immediate"];
    assert_eq!(orders.len(), expected.len(), "{explored}");
    for (order, expected) in orders.into_iter().zip(expected) {
        let (token, lines) = order.split_once("--replay ").unwrap().1.split_once("), ").unwrap();
        assert!(lines.replace("  ", "").starts_with(&format!("{expected}, (exit code 2)")));
        let replayed = run(&["--replay", token], script);
        assert_eq!((replayed.out.as_str(), replayed.code), (expected, 2));
    }
}

#[test]
fn the_trace_has_the_scripts_own_lines() {
    let script = "\nsetTimeout(() => {\nprocess.nextTick(() =>\nrequire('fs').stat('.', () => process.exit()));\n})";
    let outcome = run(&["--trace", "out.json"], script);
    let text = fs::read_to_string(outcome.folder.path().join("out.json")).unwrap();
    let trace: serde_json::Value = serde_json::from_str(&text).unwrap();
    let events: Vec<_> =
        trace["traceEvents"].as_array().unwrap().iter().map(|e| e.to_string()).collect();
    for (kind, site) in
        [("setTimeout", "main.js:2"), ("nextTick", "main.js:3"), ("fs.stat", "main.js:4")]
    {
        assert!(events.iter().any(|e| e.contains(kind) && e.contains(site)), "{kind}: {text}");
    }
}

#[test]
fn a_capture_callback_takes_exceptions_until_it_is_removed() {
    let script = "process.on('uncaughtException', (error) => log('listener', error));
        process.setUncaughtExceptionCaptureCallback((error) => {
          log('captured', error);
          process.setUncaughtExceptionCaptureCallback(null);
        });
        try { process.setUncaughtExceptionCaptureCallback(log); } catch (error) { log(error.code); }
        setImmediate(() => { throw 2; });
        throw 1;";
    assert_prints(script, "ERR_UNCAUGHT_EXCEPTION_CAPTURE_ALREADY_SET, captured 1, listener 2");
}

#[test]
fn a_module_is_known_as_node_knows_it_and_its_microtasks_come_before_its_ticks() {
    let order = "process.nextTick(console.log, 'tick'); queueMicrotask(() => console.log('job'));";
    let with_import = format!("import 'node:fs'; {order}");
    let typed = ("package.json", r#"{"type": "module"}"#);
    for files in [&[("a.mjs", order)][..], &[("a.js", order), typed], &[("a.js", &with_import)]] {
        assert_eq!(run_in(files, &[files[0].0]).out, "job, tick");
    }
    assert_eq!(run_in(&[("a.cjs", order), typed], &["a.cjs"]).out, "tick, job");
}

#[test]
fn modules_import_each_other_and_await_at_the_top() {
    let main =
        "import old, { named } from './old.cjs'; import { setTimeout } from 'timers/promises';
        console.log(old.named, named, await setTimeout(1, 'waited'));
        console.log((await import('./new.mjs')).default, import.meta.url.endsWith('main.mjs'));
        await new Promise(() => {});";
    let files =
        [("main.mjs", main), ("old.cjs", "exports.named = 1"), ("new.mjs", "export default 2")];
    let outcome = run_in(&files, &["main.mjs"]);
    assert_eq!((outcome.out.as_str(), outcome.code), ("1 1 waited, 2 true", 13), "{}", outcome.err);
    assert_fails(run_in(&[("a.mjs", "await 0; null.x")], &["a.mjs"]), &["TypeError", "a.mjs:1"]);
}

#[test]
fn a_dynamic_import_takes_as_many_microtasks_as_on_node() {
    let main = "globalThis.hops = 0;
        queueMicrotask(function hop() { if (++hops < 20) queueMicrotask(hop); });
        import('./other.mjs').then(() => console.log(hops));";
    assert_eq!(
        run_in(&[("a.mjs", main), ("other.mjs", "console.log(hops)")], &["a.mjs"]).out,
        "5, 11"
    );
}

#[test]
fn a_missing_part_is_named_though_the_script_catches_the_error() {
    let outcome =
        run(&[], "for (const f of [() => require('fs').watch(), fetch]) try { f() } catch {}");
    assert!(outcome.err.contains("Node's fs.watch") && outcome.err.contains("Node's fetch"));
}

#[test]
fn leaving_a_for_await_waits_for_the_cleanup() {
    assert_prints(
        "async function* one() { try { yield 1 } finally { await new Promise(setImmediate); log('cleaned') } }
        (async () => { for await (const _ of one()) break; log('left'); })()",
        "cleaned, left",
    );
}

#[test]
fn sockets_streams_and_the_pool_give_their_events_in_order() {
    let echo = "const net = require('net');
        const server = net.createServer((socket) => socket.pipe(socket)).listen(0, () => {
          const client = net.connect(server.address().port, '127.0.0.1', () => client.end('hi'));
          for (const name of ['data', 'end', 'close']) client.on(name, (it) => log(name, `${it}`));
          client.on('close', () => server.close(() => log('stopped')));
        });";
    assert_eq!(run(&[], echo).out, "data hi, end undefined, close false, stopped");
    assert_prints(
        "const fs = require('fs');
        fs.writeFileSync(require('path').join(__dirname, 'a'), 'abc');
        const stream = fs.createReadStream('a', { highWaterMark: 2, encoding: 'utf8' });
        for (const name of ['ready', 'data', 'end']) stream.on(name, (it = '') => log(name + it));
        stream.on('close', async () => {
          log(await fs.promises.readFile('a'));
          require('crypto').pbkdf2('a', 'b', 2, 4, 'sha256', (_, key) => process.stdout.write(key.toString('hex')));
        });",
        "ready, dataab, datac, end, <Buffer 61 62 63>, a14585f5",
    );
}

#[test]
fn a_store_follows_awaits_handlers_timers_and_messages() {
    assert_prints(
        "const storage = new (require('async_hooks').AsyncLocalStorage)();
        const show = () => log(storage.getStore());
        const { port1, port2 } = new MessageChannel();
        const messages = require('events').on(port2, 'message');
        storage.run('a', async () => {
          setTimeout(show, 5);
          Promise.resolve().then(show);
          try { await Promise.reject() } catch { show() }
          for await (const [text] of messages) return log(text, storage.getStore());
        });
        queueMicrotask(show);
        port1.postMessage('message');",
        "a, a, undefined, message a, a",
    );
}

#[test]
fn explore_takes_no_printed_time_for_an_order_and_counts_a_long_loop() {
    let timers = "const start = Date.now();
        for (const delay of [10, 20, 30]) setTimeout(() => log(delay, Date.now() - start), delay);";
    assert!(run(&["--explore"], timers).out.starts_with("order 1 of 1 "));
    let counting = "setTimeout(log, 8, 'timeout'); setImmediate(log, 'immediate');
        for (let i = 0; i < 2e9; i++);";
    let usual_first = "n-s5),   timeout,   immediate, order 2";
    assert!(run(&["--explore"], counting).out.contains(usual_first));
    // This one is really run.
    let summing = "setTimeout(log, 2, 'timeout'); setImmediate(log, 'immediate');
        for (let i = 0, sum = 0; i < 1e6; i++) sum += i;";
    assert!(run(&["--explore"], summing).out.contains(usual_first));
}

#[test]
fn a_token_with_no_pace_replays_as_it_always_has() {
    let script = "log('start'); setTimeout(log, 0, 'timeout'); setImmediate(log, 'immediate')";
    assert_eq!(run(&["--replay", "s5"], script).out, "start, immediate, timeout");
    assert_eq!(run(&["--replay", "s5-t1.1"], script).out, "start, timeout, immediate");
}

#[test]
fn the_trace_has_each_jobs_line_and_the_callback_that_queued_it() {
    let script = "const { promise, resolve } = Promise.withResolvers();
        promise.then(() => log('then'));
        (async () => { await promise; log('await'); })();
        queueMicrotask(() => log('microtask'));
        setTimeout(resolve);";
    let outcome = run(&["--trace", "out.json"], script);
    assert_eq!(outcome.out, "microtask, then, await");
    let text = fs::read_to_string(outcome.folder.path().join("out.json")).unwrap();
    let trace: serde_json::Value = serde_json::from_str(&text).unwrap();
    let callbacks =
        trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["cat"] == "callback");
    let rows = callbacks.skip(1).take(4).map(|it| {
        let line = it["args"]["site"].as_str().unwrap().rsplit(':').next().unwrap();
        format!("{} at {line} from {}", it["name"].as_str().unwrap(), it["args"]["parent"])
    });
    let expected = [
        "queueMicrotask at 4 from 1",
        "setTimeout at 5 from 1",
        "then at 2 from 3",
        "await at 3 from 3",
    ];
    assert_eq!(rows.collect::<Vec<_>>(), expected);
}
