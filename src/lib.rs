//! A single-threaded executor for Rust futures that runs things in the order Node.js does: timers,
//! pending, idle and prepare, poll, check, close, with ticks and microtasks between callbacks.
//!
//! Code after an `.await` runs where Node would run the callback, and an operation is scheduled when
//! it is called, not when it is first polled.
//!
//! ```
//! use nodeloop::{Phase, fs, immediate, phase, sleep};
//! use std::time::Duration;
//!
//! #[nodeloop::main]
//! async fn main() -> std::io::Result<()> {
//!     fs::read("Cargo.toml").await?;
//!     assert_eq!(phase(), Phase::Poll);
//!     immediate().await;
//!     assert_eq!(phase(), Phase::Check);
//!     sleep(Duration::from_millis(1)).await;
//!     assert_eq!(phase(), Phase::Timers);
//!     Ok(())
//! }
//! ```
//!
//! | In Node | To await | As a callback |
//! | --- | --- | --- |
//! | `setTimeout` | [`sleep`], [`timeout`] | [`set_timeout`] |
//! | `setInterval` | [`interval`] | [`set_interval`] |
//! | `setImmediate` | [`immediate()`] | [`set_immediate`] |
//! | `process.nextTick` | [`next_tick`] | [`queue_tick`] |
//! | `queueMicrotask` | [`microtask`] | [`queue_microtask`] |
//! | Calling an `async function` | [`spawn_eager`], [`spawn`] | |
//! | `Promise`, `EventEmitter` | [`Promise`], [`EventEmitter`] | the same |
//! | `AbortController`, a group of tasks | [`AbortSignal`], [`JoinSet`] | [`AbortSignal::on_abort`] |
//! | `AsyncLocalStorage` | [`AsyncLocalStorage::scope`] | [`AsyncLocalStorage::run`] |
//! | The thread pool, `fs`, `net` | [`spawn_blocking`], [`fs`], [`net`] | |
//!
//! The [`manual`] teaches all this, from [first steps](manual::first_steps) on. [`testing`] and [`diagnostics`] look
//! into the loop. [`Loop`], [`host`], [`observe`] and [`source`] are for library authors.
//!
//! # Features
//! A feature adds names, and changes no program.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `io` (default) | [`fs`], [`net`], [`io`], [`process`], [`signal`] and [`spawn_blocking`] |
//! | `macros` (default) | [`macro@main`] and [`macro@test`] |
//! | `tokio` | The option `tokio`, with which a loop [runs tokio's crates](manual::tokio); tokio's I/O traits |
//! | `tokio-test-util` | On the virtual clock, `tokio::time` follows it |
//! | `hyper` | The module `hyper`: [an HTTP server](manual::servers) |
//! | `trace` | The module `trace`: [a timeline](manual::debugging) |
//! | `tracing` | The current span [follows tasks and callbacks](manual::context) |
//!
//! # What is not `Send`
//! [`Promise`], [`Resolver`], [`Settled`], [`Generator`], [`EventEmitter`] with its futures, [`Loop`] and `hyper::Serve`
//! stay on their loop's thread. Timers, files, sockets and handles are `Send + Sync`, so that they fit
//! libraries which ask for that, but their futures can only be polled on their loop's thread.

#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(all(feature = "io", target_family = "wasm"))]
compile_error!("nodeloop has no I/O on WebAssembly: depend on it with `default-features = false`");

mod abort;
mod builder;
pub mod diagnostics;
mod events;
#[cfg(feature = "hyper")]
pub mod hyper;
mod join_set;
#[doc(hidden)]
pub mod macro_support;
mod main_result;
#[cfg(any(doc, doctest))]
pub mod manual;
mod promise;
pub mod testing;
#[cfg(feature = "trace")]
pub mod trace;
mod trace_setting;

pub use abort::{AbortController, AbortListener, AbortReason, AbortSignal, Race, WhenAborted};
pub use builder::{Builder, block_on};
pub use events::{EventEmitter, Events, ListenerId, NextEvent, WeakEmitter};
pub use join_set::{JoinNext, JoinSet};
pub use main_result::MainResult;
pub use nodeloop_executor::{
    AbortHandle, Aborted, ActiveResources, AsyncContext, AsyncLocalStorage, Clock, Compat,
    Immediate, ImmediateHandle, Instant, JoinHandle, KeepAlive, Loop, LoopEnded, Microtask,
    NextTick, Phase, Remote, Resource, Scope, Stopper, Uncaught, active_resources, exit, host,
    immediate, microtask, next_tick, now, observe, on_before_exit, on_exit, on_uncaught, phase,
    queue_in, queue_microtask, queue_tick, set_exit_code, set_immediate, source, spawn,
    spawn_background, spawn_eager, yield_to,
};
#[cfg(feature = "io")]
pub use nodeloop_io::{Blocking, fs, io, net, process, signal, spawn_blocking};
#[cfg(feature = "macros")]
pub use nodeloop_macros::{main, test};
pub use nodeloop_timers::{
    Elapsed, Interval, Sleep, Tick, Timeout, TimerHandle, interval, js_delay, set_interval,
    set_timeout, set_timeout_mut, sleep, sleep_until, timeout, timeout_at,
};
pub use promise::{
    Generator, Promise, PromiseValue, Promises, Resolution, Resolver, Settled, Thenable, Yielder,
    on_rejection_handled,
};
