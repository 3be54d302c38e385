//! Hooks for a program that runs another language's engine on the loop.
//!
//! A [`DrainHook`] gives the engine's promise jobs their place. The functions pass on its exceptions and its exit.
//!
//! ```
//! use nodeloop::{host, on_uncaught, set_immediate, testing::Log};
//!
//! let seen = Log::record(async |log| {
//!     // What a host does when a script's callback has thrown.
//!     set_immediate(|| host::throw(Box::new("TypeError")));
//!     on_uncaught(move |error| log.push(error));
//! });
//! assert_eq!(seen, ["TypeError"]);
//! ```

use std::any::Any;
use std::rc::Rc;
use std::sync::OnceLock;

pub use crate::base::traits::DrainHook;
use crate::run::guard;
use crate::state::{HOOKED, loop_for};

/// Adds a hook for the rest of this loop's life. It does not hold the loop.
///
/// # Panics
/// On a thread with no loop.
#[track_caller]
pub fn add_drain_hook(hook: Rc<dyn DrainHook>) {
    let core = loop_for("add_drain_hook");
    core.hooks.add_drain_hook(hook);
    core.set(HOOKED, true);
}

/// Reports `payload` as an uncaught exception once the current callback has returned.
///
/// It is what a panic in a callback does, without unwinding and without the panic message.
///
/// # Panics
/// On a thread with no loop.
#[track_caller]
pub fn throw(payload: Box<dyn Any + Send>) {
    guard::throw(loop_for("throw"), payload);
}

/// Ends the loop with a panic once the current callback has returned, past `on_uncaught`.
///
/// # Panics
/// On a thread with no loop.
#[track_caller]
pub fn fail(payload: Box<dyn Any + Send>) {
    guard::fail(loop_for("fail"), payload);
}

/// Ends the loop once the current callback has returned: `process.exit`, but the process lives on.
///
/// No other callback runs, and the `on_exit` hooks get `code`. It is meant for a
/// [`Loop`](crate::Loop): `block_on` panics if main has not returned.
///
/// # Panics
/// On a thread with no loop.
#[track_caller]
pub fn end(code: i32) {
    guard::halt(loop_for("end"), code);
}

pub(crate) static BEFORE_PROCESS_EXIT: OnceLock<fn()> = OnceLock::new();

/// Has [`exit`](crate::exit) call `hook` just before it ends the process. It is for Windows, where that runs no
/// `atexit` handler. Only the first hook counts.
#[doc(hidden)]
pub fn before_process_exit(hook: fn()) {
    BEFORE_PROCESS_EXIT.get_or_init(|| hook);
}
