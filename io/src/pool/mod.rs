//! The thread pool: libuv's `uv_queue_work`. Each loop has its own, started on demand.
//!
//! It only runs closures. `blocking.rs` wraps a user's closure as a job, `source.rs` finds the loop's
//! pool, and `queue.rs` hands the job to a thread.

mod blocking;
mod queue;
#[cfg(all(test, loom))]
mod queue_model;
mod source;

pub use blocking::{Blocking, spawn_blocking};
pub(crate) use blocking::{job, start};
pub(crate) use queue::{Job, Share, run};
pub(crate) use source::Pool;
pub use source::{DEFAULT_POOL, LARGEST_POOL, set_pool_size};
