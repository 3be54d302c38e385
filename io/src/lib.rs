//! The pool, files, sockets, signals and child processes of nodeloop, which re-exports them.

mod bell;
pub mod fs;
pub mod io;
pub mod net;
mod pool;
#[cfg(unix)]
pub mod process;
mod reactor;
pub mod signal;

pub use pool::{Blocking, DEFAULT_POOL, LARGEST_POOL, set_pool_size, spawn_blocking};
pub use reactor::install as install_reactor;
