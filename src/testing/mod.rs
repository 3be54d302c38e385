//! Tools for testing order and time.
//!
//! [`Log`] records one order, and [`explore`] finds every order that a real machine could give.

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
