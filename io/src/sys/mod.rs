//! The system's calls. Nothing here knows of a loop's state, and most of the crate's `unsafe` is here.

mod bytes;
mod descriptor;
#[cfg_attr(any(not(target_os = "linux"), nodeloop_portable), path = "portable.rs")]
#[cfg_attr(all(target_os = "linux", not(nodeloop_portable)), path = "epoll.rs")]
pub mod driver;
pub mod exit;
pub mod file;
pub mod memory;
#[cfg(unix)]
pub mod mode;
pub mod signal;
pub mod signal_action;
#[cfg(all(target_os = "linux", not(nodeloop_portable)))]
pub mod signal_mask;
pub mod signal_pipe;
mod thread;

pub use bytes::into_bytes;
pub use descriptor::{
    Descriptor, Direction, Event, MESSAGES, Pollable, check_ready, descriptor, wait_at_most,
};
#[cfg(unix)]
pub use descriptor::{check_watchable, wait_until_ready, which_are_ready};
pub use thread::{lock, spawn_helper};
