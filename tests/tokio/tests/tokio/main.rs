//! The feature `tokio`. Every peer is on loopback.
//!
//! The tests that need a database are ignored; `.ci/steps/tokio.sh` starts the servers and runs them.

mod bridge;
#[path = "../../../support/mod.rs"]
mod common;
mod peers;
mod runtime;
mod tasks;
mod time;
mod web;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn hosting() -> nodeloop::Builder {
    nodeloop::Builder::new().tokio(true)
}
