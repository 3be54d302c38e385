//! The trace, in its three forms.

mod browser;
#[path = "../support/mod.rs"]
mod common;
mod events;
mod page;
mod process;
mod reasons;
mod unfinished;

use std::path::Path;

use nodeloop::testing::{Log, busy_wait};
use nodeloop::trace::Trace;
use nodeloop::{Builder, Clock, queue_tick, set_immediate, sleep, spawn};
use serde_json::Value;

use common::ms;

/// Markup, a quotation mark, a new line and a terminal's escape.
const AWKWARD: &str = "</script><!--<b id=\"bold\">&amp;\n\u{1b}[2J";

/// The line of the first call in [`program`].
const FIRST_LINE: u32 = line!() + 2;
async fn program(log: Log) {
    set_immediate(log.later("immediate"));
    queue_tick(log.later("tick"));
    spawn(std::future::pending::<()>());
    sleep(ms(10)).await;
    busy_wait(ms(3));
    set_immediate(log.later(AWKWARD));
}

/// The place of a line of [`program`].
fn site(offset: u32) -> String {
    format!("{}:{}", file!(), FIRST_LINE + offset)
}

fn traced(trace: Trace) -> Builder {
    Builder::new().clock(Clock::Virtual).trace(trace)
}

fn read_json(path: impl AsRef<Path>) -> Value {
    parse(&std::fs::read_to_string(path).unwrap())
}

/// The events of a trace in either format.
fn parse(text: &str) -> Value {
    let json = &text[text.find(r#"{"otherData""#).unwrap()..];
    serde_json::from_str(json.split("</script>").next().unwrap()).unwrap()
}

/// The events of one category.
fn of<'a>(trace: &'a Value, category: &str) -> Vec<&'a Value> {
    let events = trace["traceEvents"].as_array().unwrap();
    events.iter().filter(|event| event["cat"] == category).collect()
}

fn names<'a>(trace: &'a Value, category: &str) -> Vec<&'a str> {
    of(trace, category).iter().map(|event| event["name"].as_str().unwrap()).collect()
}
