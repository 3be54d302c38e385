//! The pool, files, sockets, signals and child processes of [nodeloop](https://docs.rs/nodeloop),
//! which re-exports everything here.

pub mod fs;
pub mod io;
pub mod net;
mod pool;
mod reactor;

pub use pool::{Blocking, LARGEST_POOL, set_pool_size, spawn_blocking};

/// For `Config::install_reactor`.
pub const INSTALL_REACTOR: Option<fn() -> std::io::Result<()>> = Some(reactor::install);
