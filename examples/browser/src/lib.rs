//! A loop in a browser. The page owns the thread, so it drives the loop: see `page.mjs`.
//!
//! To try it, run this in this folder, and serve the folder:
//!
//! ```sh
//! cargo build --target wasm32-unknown-unknown --target-dir target
//! wasm-bindgen --target web --out-dir pkg target/wasm32-unknown-unknown/debug/nodeloop_example_browser.wasm
//! ```

use std::time::Duration;

use nodeloop::{Builder, Loop, interval, now, phase, queue_tick, set_immediate, spawn};
use wasm_bindgen::prelude::wasm_bindgen;

thread_local! {
    static LOOP: Loop = {
        // A panic is a trap in WebAssembly, so only the hook can tell of it.
        console_error_panic_hook::set_once();
        Builder::new().build()
    };
}

#[wasm_bindgen]
extern "C" {
    /// Adds a line to the page.
    fn show(line: &str);
}

fn say(what: &str) {
    show(&format!("{what} in {}", phase()));
}

/// Starts a countdown, as a script does.
#[wasm_bindgen]
pub fn launch() {
    LOOP.with(|guest| {
        guest.enter(|| {
            spawn(async {
                let mut ticks = interval(Duration::from_millis(300));
                for count in ["3", "2", "1"] {
                    ticks.tick().await;
                    say(count);
                }
                set_immediate(|| say("lift-off"));
            });
            queue_tick(|| say("tick"));
            say("script");
        });
    });
}

/// Runs one turn. Returns the milliseconds until the next is due, or nothing if the loop has no work.
#[wasm_bindgen]
pub fn turn() -> Option<f64> {
    LOOP.with(|guest| {
        guest.run_nowait();
        Some(guest.next_deadline()?.saturating_duration_since(now()).as_secs_f64() * 1000.0)
    })
}
