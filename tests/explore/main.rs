//! The race explorer, and the tools for time.

mod articles;
mod exhaustive;
mod pool;
mod search;
mod time;

use std::time::Duration;

use nodeloop::testing::{Log, Orders};
use nodeloop::{set_immediate, set_timeout};

const A_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

async fn timeout_and_immediate(log: Log) {
    set_timeout(ms(0), log.later("timeout"));
    set_immediate(log.later("immediate"));
}

/// Each output of a finished search, as one line.
#[track_caller]
fn all(orders: Orders) -> Vec<String> {
    assert_eq!(orders.stopped_short(), None, "{orders}");
    orders.outputs().iter().map(|lines| lines.join(", ")).collect()
}
