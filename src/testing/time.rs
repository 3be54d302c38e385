//! Letting time pass in a test.

use std::panic::Location;
use std::time::Duration;

use super::run_until_idle;
use crate::observe::attribute;
use crate::sleep;

/// Lets `duration` pass, and everything that comes due run: Jest's `advanceTimersByTimeAsync`.
///
/// It is a [`sleep`] and then [`run_until_idle`], so it resumes in the poll phase, holds the loop,
/// and is cancelled by dropping it. `duration` is rounded up to whole milliseconds. It takes no time
/// on the virtual clock, but waits while a [`hold_clock`](super::hold_clock) guard lives.
///
/// ```
/// use nodeloop::testing::{Log, advance};
/// use std::time::Duration;
///
/// Log::record(async |log| {
///     nodeloop::set_timeout(Duration::from_secs(60), log.later("expired"));
///     advance(Duration::from_secs(59)).await;
///     assert!(log.lines().is_empty());
///     advance(Duration::from_secs(1)).await;
///     assert_eq!(log.lines(), ["expired"]);
/// });
/// ```
///
/// # Panics
/// The future panics if it is polled on another thread, or after its loop has ended.
#[doc(alias = "advanceTimersByTime", alias = "tick")]
#[track_caller]
pub fn advance(duration: Duration) -> impl Future<Output = ()> + Send + Sync + 'static {
    let site = Location::caller();
    let passing = if duration.is_zero() { None } else { Some(sleep(duration)) };
    async move {
        if let Some(passing) = passing {
            passing.await;
        }
        attribute("advance", || site.into(), run_until_idle).await;
    }
}
