//! Each row of `docs/porting.md` is shown by a recipe, which logs what its twin in `twins.js` logs.
//!
//! `node.tsv` has Node's logs. To write it anew: `NODE=node RECORD=1 cargo test --test recipes -- --ignored`.

#![cfg(unix)]

mod io;
mod scheduling;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use nodeloop::testing::Log;
use nodeloop::{Builder, immediate, queue_microtask, queue_tick, set_immediate};

struct Recipe {
    name: &'static str,
    /// The first piece of code in each row that it shows.
    rows: &'static [&'static str],
    run: fn(Log) -> LocalBoxFuture<'static, ()>,
}

macro_rules! recipes {
    ($($module:ident::$name:ident $rows:expr,)*) => {
        const RECIPES: &[Recipe] = &[$(
            Recipe { name: stringify!($name), rows: &$rows, run: |log| $module::$name(log).boxed_local() }
        ),*];
    };
}

recipes! {
    scheduling::callbacks ["setTimeout", "setImmediate", "process.nextTick", "queueMicrotask", "Number"],
    scheduling::handles ["setInterval", "clearTimeout", "ref", "performance.now()"],
    scheduling::promised_timers ["timers/promises"],
    scheduling::emitters ["emitter.on", "emitter.once", "emitter.removeAllListeners", "emitter.emit"],
    scheduling::awaited_events ["events.on", "events.once"],
    scheduling::async_functions ["async function", "await promise", "return promise"],
    scheduling::handlers ["new Promise", "Promise.resolve", "then", "then(ok, fail)", "catch"],
    scheduling::combinators ["Promise.all"],
    scheduling::generator ["async function*"],
    scheduling::rejections ["uncaughtException", "rejectionHandled"],
    scheduling::ending ["beforeExit"],
    scheduling::module [".mjs"],
    scheduling::storage ["AsyncLocalStorage"],
    scheduling::abort_signals ["AbortController", "addEventListener('abort')", "{ signal }"],
    scheduling::abort_limit ["AbortSignal.timeout"],
    scheduling::abort_group ["Promise.race"],
    io::files ["fs.readFile", "fs.open", "fs.readdir"],
    io::positions ["fs.appendFile", "fs.read", "fs.open(path, flags, mode)"],
    io::listening ["server.listen(port, host)", "socket.setKeepAlive"],
    io::child_group ["spawn(.., { stdio: [other.stdout] })", "spawn(.., { detached: true })", "process.stdout.isTTY"],
    io::sockets ["net", "socket.write(data, callback)"],
    io::back_pressure ["pipeline"],
    io::child ["child_process.spawn", "spawn(.., { timeout })"],
    io::worker ["crypto.pbkdf2", "new Worker"],
}

/// Logs a tick, six microtasks and an immediate from here on, against which hops show.
fn ruler(log: &Log) {
    fn hop(log: Log, number: u32) {
        queue_microtask(move || {
            log.push(number);
            if number < 6 {
                hop(log, number + 1);
            }
        });
    }
    queue_tick(log.later("tick"));
    hop(log.clone(), 1);
    set_immediate(log.later("immediate"));
}

#[test]
fn each_recipe_logs_what_node_logged() {
    let rows = RECIPES.iter().map(|recipe| {
        let is_module = recipe.name == "module";
        let log = Log::record_with(Builder::new().es_module(is_module), async |log| {
            if !is_module {
                immediate().await;
            }
            (recipe.run)(log).await;
        });
        format!("{}\t{}", recipe.name, log.join(", "))
    });
    let differences: Vec<_> =
        rows.zip(include_str!("node.tsv").lines()).filter(|(a, b)| a != b).collect();
    assert!(differences.is_empty(), "nodeloop, and then Node: {differences:#?}");
    assert_eq!(include_str!("node.tsv").lines().count(), RECIPES.len());
}

#[test]
fn each_row_of_the_porting_page_has_a_recipe() {
    let rows = include_str!("../../docs/porting.md").lines().filter(|line| line.starts_with("| "));
    let mut rows: Vec<_> = rows.filter_map(|row| row.split('`').nth(1)).collect();
    let mut shown: Vec<_> = RECIPES.iter().flat_map(|recipe| recipe.rows).copied().collect();
    rows.sort();
    shown.sort();
    assert_eq!(rows, shown);
}

#[test]
#[ignore = "it needs NODE"]
fn the_recording_is_what_node_logs() {
    let run = |recipe: &Recipe| {
        let mut node = Command::new(std::env::var("NODE").unwrap());
        let output = node.args(["tests/recipes/twins.js", recipe.name]).output().unwrap();
        assert!(output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
        format!("{}\t{}", recipe.name, String::from_utf8_lossy(&output.stdout))
    };
    let rows: String = RECIPES.iter().map(run).collect();
    if std::env::var_os("RECORD").is_some() {
        std::fs::write("tests/recipes/node.tsv", &rows).unwrap();
    }
    assert_eq!(std::fs::read_to_string("tests/recipes/node.tsv").unwrap(), rows);
}
