//! The names of the phases.

use std::fmt;

use crate::state::loop_for;

/// A stop on the loop's round. Ticks and microtasks keep the phase of the callback before them.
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
}

/// The name in lower case, as Node's guide writes it.
impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Phase::Main => "main",
            Phase::Timers => "timers",
            Phase::Pending => "pending",
            Phase::Idle => "idle",
            Phase::Prepare => "prepare",
            Phase::Poll => "poll",
            Phase::Check => "check",
            Phase::Close => "close",
        })
    }
}

/// The phase in which the calling code runs. Node has no way to ask.
///
/// # Panics
/// On a thread with no loop.
#[inline]
#[track_caller]
pub fn phase() -> Phase {
    loop_for("phase").phase.get()
}
