//! Keeping tokio's paused clock level with the virtual one. Without the feature `tokio-test-util` it is
//! never paused, and nothing here does anything.
//!
//! Only tokio knows when its next timer is due. So where the loop would jump ahead, it lends the thread
//! and tokio jumps, to its own timer or to ours, and the loop's clock *follows*. When the loop's clock
//! moves by itself, as in `busy_wait`, it *pushes* tokio's along.
//!
//! tokio cannot be asked whether it has a timer at all. To find out, the loop makes a *probe*: it lets
//! tokio's clock run for a century, and sees whether any task wakes.

use std::time::Duration;

use tokio::runtime::Builder;
use tokio::time::Instant;

use crate::state::clock::LoopClock;
use crate::state::tokio::Tokio;

/// The length of a probe.
pub(crate) const PROBE: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

#[cfg(feature = "tokio-test-util")]
mod pausing {
    use std::task::{Context, Waker};

    /// Returns whether the runtime's clock will be paused.
    pub fn pause(builder: &mut tokio::runtime::Builder) -> bool {
        builder.start_paused(true);
        true
    }

    /// tokio's future moves the clock in its first poll, and after that only yields.
    pub fn advance(by: std::time::Duration) {
        let advance = std::pin::pin!(tokio::time::advance(by));
        let _ = advance.poll(&mut Context::from_waker(Waker::noop()));
    }
}

#[cfg(not(feature = "tokio-test-util"))]
mod pausing {
    pub fn pause(_: &mut tokio::runtime::Builder) -> bool {
        false
    }

    pub fn advance(_: std::time::Duration) {}
}

/// Has the runtime start with its clock paused, if the loop's is virtual. Returns whether it will.
pub(crate) fn pause_if_virtual(builder: &mut Builder, clock: &LoopClock) -> bool {
    clock.is_virtual() && pausing::pause(builder)
}

impl Tokio {
    /// The epoch and the present, by tokio's clock, if that is paused and the loop is running.
    fn paused_times(&self) -> Option<(Instant, Instant)> {
        let epoch = self.epoch.get().filter(|_| self.is_inside())?;
        Some((epoch, self.within(Instant::now)))
    }

    /// Moves the loop's clock up to tokio's. tokio jumps in several steps, most of which wake nobody, so
    /// while it has the thread this is called only when somebody asks the time.
    pub fn follow_clock(&self, clock: &LoopClock) {
        let Some((epoch, now)) = self.paused_times() else { return };
        let ahead = (now - epoch).saturating_sub(clock.elapsed());
        if self.probe_ends.get().is_some_and(|end| end <= now) {
            // The probe has found no timer. Moving the epoch hides that century from the program.
            self.epoch.set(Some(epoch + ahead));
            self.may_have_work.set(false);
        } else if !ahead.is_zero() {
            clock.jump_to(now - epoch);
        }
    }

    /// Moves tokio's clock up to the loop's.
    pub fn push_clock(&self, clock: &LoopClock) {
        let Some((epoch, now)) = self.paused_times() else { return };
        let behind = clock.elapsed().saturating_sub(now - epoch);
        if !behind.is_zero() {
            self.within(|| pausing::advance(behind));
        }
    }
}
