//! Asking a running loop about its health.
//!
//! | Question | Tool |
//! |---|---|
//! | Why is it still running? | [`active_resources`](crate::active_resources), [`Inspector`] |
//! | How late is it? | [`monitor_event_loop_delay`] |
//! | How busy is it? | [`event_loop_utilization`] |
//! | Who blocked it? | [`on_slow_callback`], [`Builder::max_tick_depth`](crate::Builder::max_tick_depth) |
//!
//! ```
//! nodeloop::block_on(async {
//!     let start = nodeloop::diagnostics::event_loop_utilization();
//!     nodeloop::sleep(std::time::Duration::from_millis(5)).await;
//!     let busy = nodeloop::diagnostics::event_loop_utilization().since(start).ratio();
//!     assert!((0.0..=1.0).contains(&busy));
//! });
//! ```

mod delay;
mod inspector;
mod slow;
mod tick_limit;
mod utilization;

pub use delay::{DelayMonitor, Histogram, monitor_event_loop_delay};
pub use inspector::{InspectError, Inspector};
pub use slow::{SlowCallback, on_slow_callback};
pub(crate) use tick_limit::TickLimit;
pub use utilization::{Utilization, event_loop_utilization};

use crate::observe::Callback;

/// Such as `sleep at src/main.rs:7`.
pub(crate) fn describe(callback: &Callback) -> String {
    match &callback.site {
        Some(site) => format!("{} at {site}", callback.kind),
        None => callback.kind.to_owned(),
    }
}
