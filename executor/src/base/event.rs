//! What an observer is told.

use std::time::Duration;

use crate::base::phase::Phase;
use crate::base::site::{Resource, Site};

/// One run of a callback, or one poll of a task. Times count from the loop's start, on its clock.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Callback {
    /// Counts callbacks from 1.
    pub number: u64,
    /// What it is, such as `sleep`, `tick` or `spawn`.
    pub kind: &'static str,
    /// The line that scheduled it; for a woken task, the line that spawned that.
    pub site: Option<Site>,
    /// The number of the callback that scheduled it.
    pub parent: Option<u64>,
    /// The phase that it runs in.
    pub phase: Phase,
    /// Whether it is a tick, a microtask or an engine's job, and so part of a drain.
    pub in_drain: bool,
    /// Whether it is a tick.
    pub is_tick: bool,
    /// When it began.
    pub began: Duration,
    /// How long before that it was scheduled.
    pub waited: Duration,
    /// For a timer, when it came due. It was set `waited` before it `began`.
    pub due: Option<Duration>,
}

/// Who was running at some moment, and when that was.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// The callback's number.
    pub(crate) callback: Option<u64>,
    pub(crate) at: Duration,
}

impl Moment {
    /// The number of the callback that was running, if one was.
    pub fn callback(self) -> Option<u64> {
        self.callback
    }
}

/// What an [`Observer`] is told.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A turn begins.
    Turn,
    /// A phase begins, whether or not it has anything to run.
    Phase(Phase),
    /// The poll phase begins to wait in real time.
    Sleep,
    /// That wait is over.
    Wake,
    /// A callback is about to run.
    Begin(&'a Callback),
    /// The running callback has learnt what it is, and has this kind and site from now on.
    Renamed(&'a Callback),
    /// It has returned.
    #[non_exhaustive]
    End {
        /// The callback.
        callback: &'a Callback,
        /// How long it ran.
        ran: Duration,
        /// Whether it left an uncaught panic.
        threw: bool,
    },
    /// Main has returned, and the loop is about to wait only because something outside may wake this
    /// task, or others like it.
    Held(&'a Resource),
    /// The loop is ending, and this task is unfinished.
    Abandoned(&'a Resource),
    /// The last event: the loop has ended with this exit code, and the process may be about to.
    Exit(i32),
}

/// Hears what the loop does. A panic in it is an uncaught panic.
pub trait Observer {
    /// Called on the loop's thread; `now` counts from the loop's start, on its clock.
    fn event(&self, now: Duration, event: Event<'_>);
}
