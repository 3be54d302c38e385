//! How much of its time the loop works.

use std::time::Duration;

use crate::source::{self, idle_time};

/// How the loop has spent its time since it was made: `performance.eventLoopUtilization()`.
///
/// Main's first poll counts as active, whereas Node begins to count after the script.
///
/// ```
/// use nodeloop::testing::{Log, busy_wait};
/// use std::time::Duration;
///
/// Log::record(async |_| {
///     busy_wait(Duration::from_secs(1));
///     nodeloop::sleep(Duration::from_secs(3)).await;
///     assert_eq!(nodeloop::diagnostics::event_loop_utilization().ratio(), 0.25);
/// });
/// ```
///
/// # Panics
/// On a thread with no loop.
#[doc(alias = "eventLoopUtilization", alias = "utilisation")]
#[track_caller]
pub fn event_loop_utilization() -> Utilization {
    let idle = idle_time();
    Utilization { idle, active: source::clock().saturating_sub(idle) }
}

/// The answer of [`event_loop_utilization`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Utilization {
    /// The time spent asleep in the poll phase.
    pub idle: Duration,
    /// All the rest, whether the thread computed or was blocked.
    pub active: Duration,
}

impl Utilization {
    /// The active share, from 0 to 1; 0 if no time has passed. Node calls it `utilization`.
    pub fn ratio(&self) -> f64 {
        let total = self.idle + self.active;
        if total.is_zero() { 0.0 } else { self.active.div_duration_f64(total) }
    }

    /// The part that came after an `earlier` answer.
    #[must_use]
    pub fn since(&self, earlier: Utilization) -> Utilization {
        Utilization {
            idle: self.idle.saturating_sub(earlier.idle),
            active: self.active.saturating_sub(earlier.active),
        }
    }
}
