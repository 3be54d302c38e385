//! What a controller shares with its signals: the reason, and who has to hear of it.

use std::error::Error;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::Waker;
use std::{fmt, io, mem};

use crate::source::{SerialMap, ThreadBound, discard};

/// Why an [`AbortSignal`](crate::AbortSignal) was aborted. It converts to an `io::Error`, of kind
/// `TimedOut` or `Other`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AbortReason {
    /// Of [`abort`](crate::AbortController::abort): Node's `AbortError`.
    Aborted,
    /// Of [`AbortSignal::timeout`](crate::AbortSignal::timeout): Node's `TimeoutError`.
    TimedOut,
    /// The text that [`abort_with`](crate::AbortController::abort_with) was given.
    Custom(Arc<str>),
}

impl fmt::Display for AbortReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            AbortReason::Aborted => "the operation was aborted",
            AbortReason::TimedOut => "the time limit has passed",
            AbortReason::Custom(text) => text,
        })
    }
}

impl Error for AbortReason {}

impl From<AbortReason> for io::Error {
    fn from(reason: AbortReason) -> Self {
        match reason {
            AbortReason::TimedOut => io::Error::new(io::ErrorKind::TimedOut, reason),
            _ => io::Error::other(reason),
        }
    }
}

pub type Listener = ThreadBound<Box<dyn FnOnce(&AbortReason)>>;

/// Somebody who has to hear of the abort.
pub enum Watcher {
    /// A future, with its task's waker once it has been polled.
    Future(Option<Waker>),
    Listener(Listener),
    /// A signal of `any`, which has this one among its sources.
    Dependent(Arc<Trigger>),
}

#[derive(Default)]
pub struct State {
    reason: OnceLock<AbortReason>,
    watchers: Mutex<Watchers>,
}

#[derive(Default)]
struct Watchers {
    /// By a key that rises, so the oldest is first.
    list: SerialMap<Watcher>,
    next_key: u64,
    /// The signal has been aborted, or never can be. Either way, no watcher is added.
    is_closed: bool,
}

impl State {
    pub fn reason(&self) -> Option<&AbortReason> {
        self.reason.get()
    }

    /// A watcher must be dropped only after the guard, since that runs user code.
    fn lock(&self) -> MutexGuard<'_, Watchers> {
        self.watchers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a watcher, and returns its key. It gives the watcher back if the signal is closed.
    pub fn add(&self, watcher: Watcher) -> Result<u64, Watcher> {
        let mut watchers = self.lock();
        if watchers.is_closed {
            return Err(watcher);
        }
        watchers.next_key += 1;
        let key = watchers.next_key;
        watchers.list.insert(key, watcher);
        Ok(key)
    }

    pub fn remove(&self, key: u64) -> Option<Watcher> {
        self.lock().list.remove(key)
    }

    /// Has the future of `key` wake `waker`, if it is still waiting.
    pub fn set_waker(&self, key: u64, waker: Waker) {
        let waiting = Watcher::Future(Some(waker));
        let mut watchers = self.lock();
        let _unused = match watchers.list.get_mut(key) {
            Some(earlier) => mem::replace(earlier, waiting),
            None => waiting,
        };
        drop(watchers);
    }

    fn pop_oldest(&self) -> Option<Watcher> {
        self.lock().list.pop_first().map(|(_, watcher)| watcher)
    }

    /// Sets the reason, unless there is one, and returns the signals that depend on this one.
    fn mark(&self, reason: &AbortReason) -> Option<Vec<Arc<State>>> {
        let mut watchers = self.lock();
        self.reason.set(reason.clone()).ok()?;
        watchers.is_closed = true;
        let dependents = watchers.list.values().filter_map(|watcher| match watcher {
            Watcher::Dependent(trigger) => Some(Arc::clone(&trigger.0)),
            _ => None,
        });
        Some(dependents.collect())
    }
}

/// The right to abort a signal. A controller's clones share one, and so do the sources of `any`.
#[derive(Default)]
pub struct Trigger(pub Arc<State>);

impl Trigger {
    /// The DOM's "signal abort": this signal and its dependents are all marked, and only then does each
    /// tell its watchers.
    pub fn abort(&self, reason: &AbortReason) {
        let Some(mut dependents) = self.0.mark(reason) else { return };
        // `any` links only to signals that have no sources, so a dependent has no dependents.
        dependents.retain(|dependent| dependent.mark(reason).is_some());
        for signal in [&self.0].into_iter().chain(&dependents) {
            // One at a time, since a listener may remove a later one.
            while let Some(watcher) = signal.pop_oldest() {
                match watcher {
                    Watcher::Future(waker) => waker.into_iter().for_each(Waker::wake),
                    Watcher::Listener(listener) => call(listener, reason.clone()),
                    Watcher::Dependent(_) => {}
                }
            }
        }
    }
}

/// Calls a listener on its own thread. Its panic is uncaught, and does not reach whoever aborted.
pub fn call(listener: Listener, reason: AbortReason) {
    listener.consume(move |listener| crate::source::guarded(|| listener(&reason)));
}

impl Drop for Trigger {
    /// Nothing can abort the signal now, so its watchers are freed.
    fn drop(&mut self) {
        let mut watchers = self.0.lock();
        watchers.is_closed = true;
        // If it has been aborted, `abort` is still telling them, further up the stack.
        let list = self.0.reason().is_none().then(|| mem::take(&mut watchers.list));
        drop(watchers);
        discard(list);
    }
}
