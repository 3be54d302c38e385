//! What operations of every kind share.

mod begun;
mod eager;
mod failure;
mod label;
mod unheard;

pub use begun::Begun;
pub use eager::Eager;
pub use failure::{Blame, Failure, Polled, mark_pool_thread};
pub(crate) use label::pool_job;
pub use label::{Caller, Label, require_loop, wait_kind};
pub use unheard::Watch;
