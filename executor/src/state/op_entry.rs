//! One op's record. `ops.rs` has the table of them, and the diagram of their states.

use std::task::Waker;

use crate::base::context::AsyncContext;
use crate::base::ids::{QueuedWake, TaskKey};
use crate::base::kind::Kind;
use crate::base::site::Caller;
use crate::base::small_fn::SmallFn;

/// What firing an op does, unless it only polls a task.
pub(crate) enum Action {
    /// Wakes a waker that is not simply a task's, such as one of `FuturesUnordered`.
    Wake(Waker),
    /// Polls a task whose wake was put off until the check phase.
    Resume(QueuedWake),
    /// Calls a closure once. It is boxed because it is the largest, and there may be a million entries.
    Once(Box<SmallFn>),
    /// Calls a closure, and keeps it.
    Repeat(Box<Repeated<dyn FnMut()>>),
}

/// A closure that can run many times.
pub(crate) struct Repeated<F: ?Sized> {
    pub context: AsyncContext,
    /// Once it has fired and is not armed, it has no context, and gets that of whoever refreshes it.
    pub is_refreshable: bool,
    pub f: F,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    /// Nobody is going to fire it.
    Idle,
    /// A source will fire it.
    Waiting,
    /// It is in a phase's queue.
    Queued,
    /// It was cancelled, but is still in a phase's queue.
    Void,
    /// The entry is unused.
    Free,
}

pub(crate) struct OpEntry {
    /// The task that polled it last, or `TaskKey::NONE`.
    pub task: TaskKey,
    pub action: Option<Action>,
    pub kind: &'static Kind,
    /// The line that made it.
    pub site: Caller,
    /// Firings that the future has not consumed.
    pub fired: u32,
    /// Only `Ops` changes this and `referenced`, because it keeps counts of both.
    pub(super) state: State,
    /// Node's `ref` flag: whether it holds the loop while it is armed.
    pub(super) referenced: bool,
    pub(super) flags: u8,
    /// Counts the uses of this entry, so that a debug build can catch a stale id.
    pub(super) generation: u8,
}

/// Its `Op` exists.
pub(crate) const OWNED: u8 = 1;
/// It is a callback, and so outlives its `Op`.
pub(crate) const CALLBACK: u8 = 2;
/// Its callback is running, or being dropped.
pub(crate) const FIRING: u8 = 4;
/// It stays `Waiting` when it fires.
pub(crate) const REPEATS: u8 = 8;
/// It will never fire again.
pub(crate) const SPENT: u8 = 16;
/// `task` waits for it with its own waker, so firing polls that.
pub(crate) const AWAITED: u8 = 32;
/// The search for holders has passed it by, and it has not changed since.
pub(crate) const DISMISSED: u8 = 64;
/// It is on the list of doubts, which `holders.rs` explains.
pub(crate) const DOUBTED: u8 = 128;

impl OpEntry {
    #[inline(always)]
    pub fn is(&self, flags: u8) -> bool {
        self.flags & flags != 0
    }

    #[inline(always)]
    pub fn set(&mut self, flag: u8, on: bool) {
        self.flags = if on { self.flags | flag } else { self.flags & !flag };
    }

    #[inline(always)]
    pub fn has_ref(&self) -> bool {
        self.referenced
    }

    pub fn poller(&self) -> Option<TaskKey> {
        Some(self.task).filter(|task| *task != TaskKey::NONE)
    }

    #[inline(always)]
    pub fn is_armed(&self) -> bool {
        matches!(self.state, State::Waiting | State::Queued)
    }

    /// Whether it holds the loop, provided that somebody wants it.
    #[inline(always)]
    pub fn may_hold(&self) -> bool {
        self.referenced && self.is_armed()
    }

    /// Whether it is awaited through another crate's wrapper, which can change hands unseen.
    pub fn is_wrapped(&self) -> bool {
        matches!(self.action, Some(Action::Wake(_)))
    }

    /// Whether dropping its `Op` has to cancel it: a future that has not fired, but not a callback.
    #[inline(always)]
    pub fn needs_cancel(&self) -> bool {
        self.state != State::Idle && !self.is(CALLBACK)
    }
}
