//! Tools for testing order and time.

mod log;

pub use log::Log;
pub use nodeloop_executor::busy_wait;
