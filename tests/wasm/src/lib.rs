//! Programs that `check.mjs` runs on both of WebAssembly's targets. Each returns what it has to say.

#![allow(dead_code, reason = "the differential test uses more of its modules than this does")]

#[path = "../../differential/interpret.rs"]
mod interpret;
#[path = "../../differential/program.rs"]
mod program;
#[path = "../../differential/stores.rs"]
mod stores;

use std::time::Duration;

use futures::channel::oneshot;
use nodeloop::testing::{Explorer, busy_wait};
use nodeloop::{Compat, Promise, block_on, now, set_immediate, set_timeout, sleep, spawn};

use program::Block;

#[cfg_attr(target_os = "unknown", wasm_bindgen::prelude::wasm_bindgen)]
pub fn run(name: &str) -> String {
    #[cfg(target_os = "unknown")]
    console_error_panic_hook::set_once();
    let (_sender, never) = oneshot::channel::<()>();
    let began = now();
    match name {
        "corpus" => {
            let modern =
                replay(include_str!("../../differential/corpus/modern.tsv"), Compat::Modern);
            let node10 =
                replay(include_str!("../../differential/corpus/node10.tsv"), Compat::Node10);
            return (modern + node10).to_string();
        }
        "race" => return explore_a_race(),
        "sleep" => block_on(sleep(Duration::from_millis(500))),
        "busy" => busy_wait(Duration::from_millis(20)),
        "idle consumer" => block_on(async { drop(spawn(never)) }),
        "stuck" => block_on(never).unwrap(),
        "rejection" => block_on(async { drop(Promise::<(), _>::reject("unheard")) }),
        "panic" => block_on(async { drop(set_immediate(|| panic!("boom"))) }),
        _ => panic!("there is no program {name:?}"),
    }
    (now() - began).as_millis().to_string()
}

/// Requires each recorded program to log what Node logged, and returns how many there are.
fn replay(recording: &str, compat: Compat) -> usize {
    // Node 10 oversleeps, so there only the order counts.
    let entries = |log: &str| -> Vec<String> {
        let end = |entry: &str| entry.find('@').filter(|_| compat == Compat::Node10);
        log.split(' ').map(|entry| entry[..end(entry).unwrap_or(entry.len())].to_owned()).collect()
    };
    let check = |line: &str| {
        let row: Vec<&str> = line.split('\t').collect();
        let log = interpret::run(&Block::parse(row[1]), compat);
        assert_eq!(entries(&log), entries(row[2]), "{}", row[0]);
    };
    recording.lines().map(check).count()
}

fn explore_a_race() -> String {
    let orders = Explorer::new().explore(async |log| {
        set_timeout(Duration::ZERO, log.later("timeout"));
        set_immediate(log.later("immediate"));
    });
    orders.iter().map(|order| order.lines.join(" ")).collect::<Vec<_>>().join(", ")
}
