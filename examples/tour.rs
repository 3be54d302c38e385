//! One trip round the loop. Each line names the phase in which it runs.

use std::time::Duration;

use nodeloop::{
    Phase, fs, immediate, microtask, next_tick, phase, queue_in, queue_microtask, queue_tick,
    set_immediate, set_timeout, sleep,
};

#[track_caller]
fn say(what: &str) {
    println!("{:<7} {what}", phase());
    // With `NODELOOP_TRACE=tour.html`, the page shows the line too.
    nodeloop::trace::note(what);
}

#[nodeloop::main]
async fn main() -> std::io::Result<()> {
    say("the script begins");
    set_immediate(|| say("an immediate, before any file is read"));
    queue_microtask(|| say("a microtask, after the ticks"));
    queue_tick(|| say("a tick, as soon as the script waits"));

    let manifest = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")).await?;
    say(&format!("read Cargo.toml: {} lines", manifest.lines().count()));
    set_timeout(Duration::ZERO, || say("a timeout of 0, which after I/O loses to an immediate"));
    queue_in(Phase::Close, || say("where a socket would report that it has closed"));

    next_tick().await;
    say("next_tick().await stays in the phase");
    microtask().await;
    say("so does microtask().await");
    immediate().await;
    say("immediate().await");
    sleep(Duration::from_millis(10)).await;
    say("sleep(10 ms).await; nothing is left, so the loop ends");
    Ok(())
}
