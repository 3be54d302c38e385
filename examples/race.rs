//! A timeout of 0 against an immediate: a race in main, and no race inside an I/O callback.
//!
//! Give it one of the tokens that it prints to replay that order of the race, with
//! `NODELOOP_TRACE=1` to see why it comes about.

use std::process::ExitCode;
use std::time::Duration;

use nodeloop::testing::{Explorer, Log, explore};
use nodeloop::{fs, set_immediate, set_timeout};

async fn in_main(log: Log) {
    set_timeout(Duration::ZERO, log.later("timeout"));
    set_immediate(log.later("immediate"));
}

async fn after_io(log: Log) {
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    fs::read(manifest).await.expect("the manifest can be read");
    in_main(log).await;
}

fn main() -> ExitCode {
    match std::env::args().nth(1).map(|token| token.parse()) {
        None => {
            println!("In main: {}\n", explore(in_main));
            println!("In an I/O callback: {}", explore(after_io));
        }
        Some(Ok(token)) => println!("{}", Explorer::new().replay(&token, in_main)),
        Some(Err(error)) => {
            eprintln!("{error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
