//! Node's timers, for nodeloop, which re-exports everything here.
//!
//! They are kept as Node keeps them, one list for each duration, because that shows in the order.
//! `lists.rs` is the data, which `index.rs` finds by delay and `heap.rs` by expiry. `pass.rs` is the
//! timers phase, and the rest are the two faces.

mod callback;
mod delay;
mod future;
mod heap;
mod index;
mod lists;
mod pass;
mod timeout;

pub use callback::{TimerHandle, set_interval, set_timeout, set_timeout_mut};
pub use delay::js_delay;
pub use future::{Interval, Sleep, Tick, interval, sleep, sleep_until};
pub use timeout::{Elapsed, Timeout, timeout, timeout_at};
