//! The executor, timers, the pool and files, through the public API.

mod abort;
mod auto_traits;
mod chains;
#[path = "../support/mod.rs"]
mod common;
mod context;
mod driving;
mod file_handles;
mod files;
mod hooks;
mod join_set;
mod lone_task;
mod misuse;
mod order;
mod panics;
mod pool;
mod process;
mod random_use;
mod real_clock;
mod scale;
mod seam;
mod support;
mod teardown;
mod threads;
mod timers;
mod virtual_clock;
mod wakes;
