//! The core of nodeloop: phases, queues, tasks and the clock.
//!
//! It knows neither timers nor sockets; those plug in through [`source`]. Programs should depend
//! on `nodeloop`, which re-exports what they need. To read the code, start at `run/turn.rs`.
//!
//! # The four layers
//! Imports go only down this table, and `tests/layers.rs` sees to it.
//!
//! | Layer | Holds | Rule |
//! |---|---|---|
//! | `api` | Public functions and futures, with their docs | Nothing else imports it |
//! | `run` | Free functions of `&Core` | All user code runs here, with nothing borrowed |
//! | `state` | This thread's loop: `Core`, and every `RefCell` | It hands closures and wakers back, and never calls or drops one |
//! | `base` | Values and traits | It has no state |
//!
//! There are two exceptions. `OpId`, `LoopId`, `Pass` and `AsyncContext` are declared in `base`, and
//! get their public methods in `api`. And `state` wakes the host, with nothing locked, and asks
//! `Source::deadline`, `sleep_until` and `acts_alone`, and `Reactor::wait` while their lists are borrowed.
//!
//! # Words
//! | Word | Meaning |
//! |---|---|
//! | callback | One call of a user's closure, or one poll of a task |
//! | turn | One round of the phases |
//! | op | Something that is waited for: a timer, an immediate, a read, a pool job's result |
//! | arm | Promise that an op will be fired |
//! | fire | Run an op's callback, or poll the task that awaits it |
//! | source | What decides when armed ops fire: the timers, the reactor |
//! | pass | One run of a source, or of a phase's queue |
//! | drain | Running all ticks and microtasks, after a callback |
//! | item | One tick or microtask |
//! | pool job | A closure that runs on another thread. An engine's promise reaction is an *engine job* |
//! | hold | Keep the loop from ending. What is *referenced* holds it while it is armed |
//! | background task | A task with `set_ref(false)`, which holds nothing. Any other is in the *foreground* |
//! | wrapper | Another crate's future that polls ours with a waker of its own, such as `FuturesUnordered` |
//! | kept waker | A clone of a task's waker that another crate has, such as a channel |
//! | hand over | Of a function of `state`: return a closure or a waker, for the caller to run or drop |
//! | site | The line of source that made something |
//! | halt | Decide that the loop ends, so that no further callback runs |
//! | host | A program that drives a `Loop` from a loop of its own |

mod api;
mod base;
mod run;
mod state;

pub use api::config::{Config, Script};
pub use api::context::{AsyncLocalStorage, Scope};
pub use api::event_loop::{Loop, Stopper};
pub use api::immediate::{
    Immediate, ImmediateHandle, immediate, queue_in, set_immediate, yield_to,
};
pub use api::inspect::{ActiveResources, active_resources, phase};
pub use api::process::{exit, on_before_exit, on_exit, on_uncaught, set_exit_code};
pub use api::remote::{KeepAlive, LoopEnded, Remote};
pub use api::spawn::{AbortHandle, Aborted, JoinHandle, spawn, spawn_background, spawn_eager};
pub use api::tick::{Microtask, NextTick, microtask, next_tick, queue_microtask, queue_tick};
pub use api::time::{ClockHold, UntilIdle, busy_wait, hold_clock, now, until_idle};
pub use api::{host, observe, source};
pub use base::context::AsyncContext;
pub use base::panic::{Exited, Uncaught};
pub use base::phase::{Clock, Compat, Phase};
pub use base::platform::Instant;
pub use base::role::Role;
pub use base::site::Resource;
