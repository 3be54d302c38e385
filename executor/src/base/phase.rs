//! The names of the phases, and the two settings that change their order and their time.

use std::fmt;

/// One of the stages of a turn of the loop, in their order. Ticks and microtasks keep the phase of the callback before them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    /// Outside any turn: main's first poll, [`Loop::enter`](crate::Loop::enter), and the exit hooks.
    Main,
    /// `setTimeout` and `setInterval`.
    Timers,
    /// I/O results that were known at once, such as a connect that failed on the spot.
    Pending,
    /// libuv's idle handles. Only library code runs here.
    Idle,
    /// libuv's prepare handles, just before poll. Only library code runs here.
    Prepare,
    /// Sockets, pool results and wakes from other threads. The loop sleeps here.
    Poll,
    /// `setImmediate`.
    Check,
    /// A socket's `close` event.
    Close,
}

impl Phase {
    pub(crate) const COUNT: usize = Phase::Close as usize + 1;

    #[inline]
    pub(crate) const fn bit(self) -> u8 {
        1 << self as u8
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn assert_has_queue(self) {
        assert!(
            !matches!(self, Phase::Main | Phase::Timers),
            "the {self} phase has no queue: name a phase from `Pending` to `Close`, or use `sleep` \
             to reach the timers phase"
        );
    }
}

impl Phase {
    /// Its name in lower case, as Node's guide writes it and `Display` gives it.
    pub fn name(self) -> &'static str {
        match self {
            Phase::Main => "main",
            Phase::Timers => "timers",
            Phase::Pending => "pending",
            Phase::Idle => "idle",
            Phase::Prepare => "prepare",
            Phase::Poll => "poll",
            Phase::Check => "check",
            Phase::Close => "close",
        }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Which Node the loop follows.
///
/// ```
/// use nodeloop::{Builder, Compat, queue_tick, set_immediate, testing::Log};
///
/// let order = |compat| {
///     Log::record_with(Builder::new().compat(compat), async |log| {
///         let tick = log.later("tick");
///         set_immediate(|| queue_tick(tick));
///         set_immediate(log.later("second immediate"));
///     })
/// };
/// assert_eq!(order(Compat::Modern), ["tick", "second immediate"]);
/// assert_eq!(order(Compat::Node10), ["second immediate", "tick"]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Compat {
    /// Node 22 and later.
    #[default]
    Modern,
    /// Node 10: timers begin a turn, ticks and microtasks wait for a whole list of timers or for
    /// all the immediates, and awaiting a promise takes three hops.
    Node10,
}

/// The clock that a loop's timers follow.
///
/// ```
/// use nodeloop::{Builder, Clock, sleep};
///
/// // This returns at once.
/// Builder::new().clock(Clock::Virtual).block_on(sleep(std::time::Duration::from_secs(86_400)));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Clock {
    /// The system's monotonic clock.
    #[default]
    Real,
    /// A clock that makes a run repeatable, and takes no time to wait.
    ///
    /// Pool jobs take no time on it. So when the loop would sleep, it waits for the oldest job and
    /// delivers that; only with no job under way does the clock jump to the next timer.
    ///
    /// A loop that never sleeps would stop time, so after 1,000 such turns the clock moves by 1 ms.
    /// `busy_wait` moves it too. A job that has not ended after two seconds of real time lets younger
    /// ones pass, and one that seems to wait for a timer is named on stderr.
    Virtual,
}
