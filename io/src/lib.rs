//! The pool, files, sockets, signals and child processes of [nodeloop](https://docs.rs/nodeloop),
//! which re-exports everything here.

mod bell;
pub mod fs;
pub mod io;
pub mod net;
mod pool;
#[cfg(unix)]
pub mod process;
mod reactor;
pub mod signal;

pub use pool::{Blocking, LARGEST_POOL, set_pool_size, spawn_blocking};

/// For `Config::install_reactor`.
pub const INSTALL_REACTOR: Option<fn() -> std::io::Result<()>> = Some(reactor::install);
