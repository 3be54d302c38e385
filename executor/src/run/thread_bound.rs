//! Letting a value that is not `Send` travel inside one that is.

use std::fmt;
use std::mem::ManuallyDrop;
use std::thread::{self, ThreadId};

use crate::base::ids::LoopId;
use crate::run::guard::discard;
use crate::state::inbox::Message;
use crate::state::{current, registry};

/// A value that any thread may hold, but only the thread that wrapped it can use.
///
/// If another thread drops it, it goes back to its loop, and is dropped in the next poll phase. With
/// no loop to go back to, it is leaked.
pub struct ThreadBound<T: 'static> {
    /// `None` once it has been taken out.
    value: ManuallyDrop<Option<T>>,
    thread: ThreadId,
    /// The loop that it goes back to, or `LoopId::NONE`.
    home: LoopId,
}

// SAFETY: `value` is lent, taken and dropped only after a check that this is the thread that wrapped
// it, and no two threads ever have the same `ThreadId`. Other threads only move its bytes.
unsafe impl<T> Send for ThreadBound<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for ThreadBound<T> {}

#[inline]
fn this_thread() -> ThreadId {
    // `thread::current` clones an `Arc` at each call.
    thread_local!(static ID: ThreadId = thread::current().id());
    ID.with(|id| *id)
}

impl<T> ThreadBound<T> {
    /// Binds `value` to the calling thread.
    #[inline]
    pub fn new(value: T) -> Self {
        let value = ManuallyDrop::new(Some(value));
        ThreadBound { value, thread: this_thread(), home: current().id.get() }
    }

    /// The value, if this is its thread.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        if self.thread == this_thread() { self.value.as_ref() } else { None }
    }

    /// Calls `f` with the value: now if this is its thread, and otherwise in its loop's next poll phase.
    pub fn consume(mut self, f: impl FnOnce(T) + Send + 'static) {
        if self.thread == this_thread() {
            if let Some(value) = self.value.take() {
                f(value);
            }
        } else if self.home != LoopId::NONE {
            // If the loop has ended, the message is dropped here, and must not be sent again.
            let home = std::mem::replace(&mut self.home, LoopId::NONE);
            registry::post(home, Message::Chore(Box::new(move || self.consume(f))));
        }
    }
}

impl<T> Drop for ThreadBound<T> {
    fn drop(&mut self) {
        if self.thread == this_thread() {
            self.value.take().into_iter().for_each(|value| discard(current(), value));
        } else if self.home != LoopId::NONE {
            let value = std::mem::take(&mut self.value);
            ThreadBound { value, thread: self.thread, home: self.home }.consume(drop);
        }
    }
}

impl<T> fmt::Debug for ThreadBound<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadBound").field("thread", &self.thread).finish_non_exhaustive()
    }
}
