//! Tools for testing order and time.
//!
//! [`Log`] records one order, and [`explore`] finds every order that a real machine could give.
//!
//! ```
//! use nodeloop::{set_timeout, testing::Log};
//! use std::time::Duration;
//!
//! // It runs on the virtual clock, so the hour takes no time.
//! let order = Log::record(async |log| {
//!     set_timeout(Duration::from_secs(3600), log.later("an hour later"));
//!     log.push("now");
//! });
//! assert_eq!(order, ["now", "an hour later"]);
//! ```

mod explore;
mod log;
mod time;
mod watchdog;

pub use explore::{
    Ending, Explorer, Faults, Order, Orders, ParseTokenError, Shortfall, Token, assert_fixed_order,
    explore,
};
pub use log::Log;
pub use nodeloop_executor::{
    ClockHold, UntilIdle, busy_wait, hold_clock, until_idle as run_until_idle,
};
pub use time::advance;
pub(crate) use watchdog::Watchdog;
