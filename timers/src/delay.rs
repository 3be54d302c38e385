//! Turning what the caller asked for into the delay that is used.

use std::time::Duration;

use nodeloop_executor::source::LONGEST;

/// A whole number of milliseconds, at least 1; or [`EXACT`](Delay::EXACT).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Delay(u64);

impl Delay {
    /// Marks a timer that was given a deadline instead of a delay, as by `sleep_until`. Node has no such
    /// timers. Each gets a list of its own, so that they fire in the order of their deadlines.
    pub const EXACT: Delay = Delay(0);

    #[inline]
    pub fn millis(self) -> u64 {
        self.0
    }

    /// Rounds up, so that no timer is early.
    #[inline]
    pub fn new(duration: Duration) -> Self {
        let duration = duration.min(LONGEST);
        let millis = duration.subsec_nanos().div_ceil(1_000_000);
        Delay((duration.as_secs() * 1000 + u64::from(millis)).max(1))
    }

    #[inline]
    pub fn after(self, start: Duration) -> Duration {
        start + Duration::from_millis(self.0)
    }
}

/// The start of the next whole millisecond.
pub(crate) fn next_millisecond(time: Duration) -> Duration {
    Duration::new(time.as_secs(), (time.subsec_millis() + 1) * 1_000_000)
}

/// The delay that Node makes of a number given to `setTimeout`.
///
/// It is truncated to whole milliseconds; NaN, or a value below 1 or above 2³¹ − 1, gives 1 ms.
///
/// ```
/// use {nodeloop::js_delay, std::time::Duration};
///
/// assert_eq!(js_delay(2.9), Duration::from_millis(2));
/// assert_eq!(js_delay(f64::INFINITY), Duration::from_millis(1));
/// ```
pub fn js_delay(millis: f64) -> Duration {
    let in_range = (1.0..=f64::from(i32::MAX)).contains(&millis);
    Duration::from_millis(if in_range { millis as u64 } else { 1 })
}
