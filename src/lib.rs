//! A single-threaded executor for Rust futures that runs things in the order Node.js does.

mod builder;
pub mod diagnostics;
mod events;
#[cfg(feature = "hyper")]
pub mod hyper;
mod main_result;
mod promise;
pub mod testing;
#[cfg(feature = "trace")]
pub mod trace;

pub use builder::{Builder, block_on};
pub use events::*;
pub use main_result::MainResult;
pub use nodeloop_executor::{
    ActiveResources, Clock, Compat, Immediate, ImmediateHandle, JoinHandle, KeepAlive, Loop,
    LoopEnded, Microtask, NextTick, Phase, Remote, Resource, Stopper, Uncaught, active_resources,
    exit, host, immediate, microtask, next_tick, now, observe, on_before_exit, on_exit,
    on_uncaught, phase, queue_in, queue_microtask, queue_tick, set_immediate, source, spawn,
    spawn_eager, yield_to,
};
#[cfg(unix)]
pub use nodeloop_io::process;
pub use nodeloop_io::{Blocking, fs, io, net, signal, spawn_blocking};
pub use nodeloop_macros::{main, test};
pub use nodeloop_timers::{
    Elapsed, Interval, Sleep, Tick, Timeout, TimerHandle, interval, js_delay, set_interval,
    set_timeout, set_timeout_mut, sleep, sleep_until, timeout,
};
pub use promise::*;
