//! The loop's clock. Inside the loop, a time is the `Duration` since the loop was made.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::state::{Core, has_loop, here, loop_for};
use crate::stopwatch::Stopwatch;

/// Longer durations are cut to this, 35 million years, so that no sum of them overflows.
pub const LONGEST: Duration = Duration::from_secs(1 << 50);

/// The virtual clock stops here, short of where an `Instant` would overflow.
const END: Duration = Duration::from_secs(1 << 62);

/// The clock that a loop's timers follow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Clock {
    /// The system's monotonic clock.
    #[default]
    Real,
    /// A clock that makes a run repeatable, and takes no time to wait.
    ///
    /// When the loop would sleep, it waits for the oldest pool job and delivers it; with none out,
    /// the clock jumps to the next timer. After 1,000 turns with no wait it does the same, but moves
    /// only 1 ms. Otherwise only `busy_wait` moves it. So a pool job that waits for a timer, or for
    /// a younger job's result, waits for ever.
    Virtual,
}

pub(crate) struct LoopClock {
    epoch: Cell<Option<(Stopwatch, Instant)>>,
    /// The virtual time; `None` on the real clock.
    frozen: Cell<Option<Duration>>,
    idle: Cell<Duration>,
}

impl LoopClock {
    pub const fn new() -> Self {
        LoopClock {
            epoch: Cell::new(None),
            frozen: Cell::new(None),
            idle: Cell::new(Duration::ZERO),
        }
    }

    pub fn start(&self, clock: Clock) {
        // In this order, so that a deadline made into an `Instant` is never early.
        self.epoch.set(Some((Stopwatch::start(), Instant::now())));
        self.frozen.set((clock == Clock::Virtual).then_some(Duration::ZERO));
        self.idle.set(Duration::ZERO);
    }

    #[inline]
    pub fn is_virtual(&self) -> bool {
        self.frozen.get().is_some()
    }

    #[inline]
    fn epoch(&self) -> (Stopwatch, Instant) {
        self.epoch.get().expect("the clock starts with the loop")
    }

    #[inline(always)]
    pub fn elapsed(&self) -> Duration {
        match self.frozen.get() {
            Some(time) => time,
            None => self.epoch().0.elapsed(),
        }
    }

    /// A quick test that spares most turns a reading. False tells nothing.
    #[inline(always)]
    pub fn is_far_from(&self, time: Duration) -> bool {
        !self.is_virtual() && self.epoch().0.is_far_from(time)
    }

    pub fn instant(&self, time: Duration) -> Instant {
        self.epoch().1 + time.min(END)
    }

    pub fn advance(&self, by: Duration) {
        self.frozen.set(self.frozen.get().map(|now| (now + by.min(LONGEST)).min(END)));
    }

    /// Moves the virtual clock over a sleep. Returns false if that time never comes.
    pub fn jump_to(&self, time: Duration) -> bool {
        let began = self.elapsed();
        if time <= END {
            self.frozen.set(Some(time.max(began)));
            self.count_idle(began);
        }
        time <= END
    }

    pub fn count_idle(&self, since: Duration) {
        self.idle.set(self.idle.get() + (self.elapsed() - since));
    }
}

impl Core {
    /// A reading that decides order, and so one before which a chooser may let time pass.
    #[inline(always)]
    pub fn read_clock(&self) -> Duration {
        if self.clock.is_virtual() {
            self.drift();
        }
        self.clock.elapsed()
    }

    #[cold]
    fn drift(&self) {
        let chooser = self.virtual_time.chooser.borrow().clone();
        if let Some(chooser) = chooser {
            self.clock.advance(chooser.drift(self.clock.elapsed()));
        }
    }
}

/// The time on the loop's clock, real or virtual; with no loop, the real time.
///
/// It is Node's `performance.now()`.
#[doc(alias = "performance.now")]
pub fn now() -> Instant {
    let core = here();
    match core.clock.frozen.get() {
        Some(time) if has_loop() => core.clock.instant(time),
        _ => Instant::now(),
    }
}

/// How long the loop has slept in the poll phase, in all: Node's `nodeTiming.idleTime`.
///
/// # Panics
/// On a thread with no loop.
#[track_caller]
pub fn idle_time() -> Duration {
    loop_for("idle_time").clock.idle.get()
}

/// Blocks the loop for `duration`, like `while (Date.now() < end) {}` in Node.
///
/// On the virtual clock it moves the time and returns at once.
pub fn busy_wait(duration: Duration) {
    if has_loop() && here().clock.is_virtual() {
        here().clock.advance(duration);
    } else {
        std::thread::sleep(duration);
    }
}
