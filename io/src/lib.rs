//! The pool, files, sockets, signals and child processes of nodeloop, which re-exports them.
//!
//! Two mechanisms carry everything here. A call that blocks, as those on files do, is a job of the
//! `pool`. Whatever can answer "not now" waits in the `reactor`: sockets, pipes, signals and children.
//!
//! Imports go only down this table, so a call can be followed downwards to the system.
//!
//! | Module | Holds |
//! |---|---|
//! | `explored` | The explorer's handle to a loop's I/O |
//! | `pipe` | Passing any stream of the modules below on to another |
//! | `fs`, `net`, `process`, `signal`, `stdio` | What users call. `fs` also orders the jobs of files |
//! | `stream` | What byte streams share: `Async`, reading to the end, other crates' traits |
//! | `reactor` | Which descriptors are ready, who waits for them, and in what order they resume |
//! | `pool` | Threads that run closures |
//! | `chance` | The virtual clock's record of sockets, and the points at which the explorer chooses |
//! | `op` | What operations share: labels, beginning when called, failures that must be heard |
//! | `sys` | The system's calls: epoll, signal actions, terminal modes, the exit hook |

mod chance;
#[doc(hidden)]
pub mod explored;
pub mod fs;
pub mod io;
pub mod net;
mod op;
mod pipe;
mod pool;
pub mod process;
mod reactor;
pub mod signal;
mod stdio;
mod stream;
mod sys;

pub use pool::{Blocking, DEFAULT_POOL, LARGEST_POOL, set_pool_size, spawn_blocking};
pub use reactor::install as install_reactor;
