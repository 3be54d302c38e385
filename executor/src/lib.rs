//! The core of nodeloop: phases, queues, tasks and the clock.
//!
//! It knows neither timers nor sockets; those plug in through [`source`]. Programs should depend
//! on `nodeloop`, which re-exports everything here. To read the code, start at `turn.rs`.

#[cfg(not(target_pointer_width = "64"))]
compile_error!("nodeloop needs a 64-bit target: a waker packs its loop and task into one pointer");

mod callback;
mod clock;
mod completion;
mod config;
mod drain;
mod early;
mod event_loop;
mod failure;
mod home;
mod immediate;
mod inbox;
#[cfg(all(test, loom))]
mod inbox_model;
mod jobs;
mod join;
mod lifecycle;
pub mod observe;
mod op;
mod op_table;
mod outcome;
mod phase;
mod poll;
mod remote;
mod resources;
pub mod source;
mod spin;
mod state;
mod stopwatch;
mod table;
mod task;
mod teardown;
mod tick;
mod turn;
mod virtual_time;
mod waker;

pub use clock::{Clock, busy_wait, idle_time, now};
pub use config::{Compat, Config};
pub use event_loop::{Loop, Stopper};
pub use immediate::{Immediate, ImmediateHandle, immediate, queue_in, set_immediate, yield_to};
pub use join::{JoinHandle, spawn, spawn_eager};
pub use lifecycle::{Uncaught, exit, on_before_exit, on_exit, on_uncaught};
pub use phase::{Phase, phase};
pub use poll::until_idle;
pub use remote::{KeepAlive, LoopEnded, Remote};
pub use resources::{ActiveResources, Resource, active_resources};
pub use tick::{Microtask, NextTick, microtask, next_tick, queue_microtask, queue_tick};
pub use virtual_time::{Chooser, ClockHold, PendingJob, hold_clock};

/// Hooks for a program that runs another language's engine on the loop.
pub mod host {
    pub use crate::drain::{DrainHook, add_drain_hook};
    pub use crate::failure::{end, fail, throw};
}
