//! The loop's clock. Inside the loop, a time is the `Duration` since the loop was made.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use crate::base::phase::Clock;
use crate::base::platform::Instant;
use crate::base::stopwatch::Stopwatch;
use crate::base::traits::Chooser;

/// Longer durations are cut to this, 35 million years, so that no sum of them overflows.
#[doc(hidden)]
pub const LONGEST: Duration = Duration::from_secs(1 << 50);

/// The virtual clock stops here, short of where an `Instant` would overflow.
const END: Duration = Duration::from_secs(1 << 62);

pub(crate) struct LoopClock {
    /// When the loop began: the stopwatch, an `Instant` read just after it, and one read just before. Converting
    /// between the two kinds of time uses whichever makes a timer late, so that none ever fires early.
    epoch: Cell<Option<(Stopwatch, Instant, Instant)>>,
    /// The virtual time; `None` on the real clock.
    frozen: Cell<Option<Duration>>,
    /// How long the poll phase has slept, in all.
    idle: Cell<Duration>,
    /// How many guards of `hold_clock` live.
    holds: Cell<usize>,
    /// How many turns in a row have not waited, on the virtual clock.
    pub busy_turns: Cell<u32>,
    /// Since when, in real time, the present holds have kept a timer from firing.
    pub held_up_since: Cell<Option<Instant>>,
    /// The user has been told of that.
    pub has_named_hold: Cell<bool>,
    chooser: RefCell<Option<Rc<dyn Chooser>>>,
}

impl LoopClock {
    pub const fn new() -> Self {
        LoopClock {
            epoch: Cell::new(None),
            frozen: Cell::new(None),
            idle: Cell::new(Duration::ZERO),
            holds: Cell::new(0),
            busy_turns: Cell::new(0),
            held_up_since: Cell::new(None),
            has_named_hold: Cell::new(false),
            chooser: RefCell::new(None),
        }
    }

    pub fn start(&self, clock: Clock, chooser: Option<Rc<dyn Chooser>>) {
        let before = Instant::now();
        self.epoch.set(Some((Stopwatch::start(), Instant::now(), before)));
        self.frozen.set((clock == Clock::Virtual).then_some(Duration::ZERO));
        self.idle.set(Duration::ZERO);
        self.chooser.replace(chooser);
    }

    /// Forgets the holds, and hands over the chooser.
    pub fn reset(&self) -> Option<Rc<dyn Chooser>> {
        self.holds.set(0);
        self.busy_turns.set(0);
        self.held_up_since.set(None);
        self.has_named_hold.set(false);
        self.chooser.take()
    }

    pub fn chooser(&self) -> Option<Rc<dyn Chooser>> {
        self.chooser.borrow().clone()
    }

    pub fn count_hold(&self, taken: bool) {
        self.held_up_since.set(None);
        self.holds.set(if taken { self.holds.get() + 1 } else { self.holds.get() - 1 });
    }

    pub fn holds(&self) -> usize {
        self.holds.get()
    }

    pub fn is_held(&self) -> bool {
        self.holds.get() > 0
    }

    #[inline]
    pub fn is_virtual(&self) -> bool {
        self.frozen.get().is_some()
    }

    #[inline]
    fn epoch(&self) -> (Stopwatch, Instant, Instant) {
        self.epoch.get().expect("the clock starts with the loop")
    }

    #[inline(always)]
    pub fn elapsed(&self) -> Duration {
        match self.frozen.get() {
            Some(time) => time,
            None => self.epoch().0.elapsed(),
        }
    }

    /// True if `time` is certainly still ahead, by a cheap and coarse clock. If false, it may be either.
    #[inline(always)]
    pub fn is_far_from(&self, time: Duration) -> bool {
        !self.is_virtual() && self.epoch().0.is_far_from(time)
    }

    pub fn instant(&self, time: Duration) -> Instant {
        self.epoch().1 + time.min(END)
    }

    #[inline]
    pub fn time_of(&self, instant: Instant) -> Duration {
        let (_, after, before) = self.epoch();
        instant.saturating_duration_since(if self.is_virtual() { after } else { before })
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

    /// How long the loop has slept, in all.
    pub fn idle(&self) -> Duration {
        self.idle.get()
    }

    pub fn count_idle(&self, since: Duration) {
        self.idle.set(self.idle.get() + (self.elapsed() - since));
    }
}
