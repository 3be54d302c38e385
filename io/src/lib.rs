//! The pool and files of [nodeloop](https://docs.rs/nodeloop), which re-exports everything here.

pub mod fs;
mod pool;

pub use pool::{Blocking, LARGEST_POOL, set_pool_size, spawn_blocking};

/// For `Config::install_reactor`.
pub const INSTALL_REACTOR: Option<fn() -> std::io::Result<()>> = None;
