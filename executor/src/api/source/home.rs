//! Reaching the loop that a key belongs to, from any thread.

use std::any::Any;

use crate::base::ids::LoopId;
use crate::run::guard;
use crate::state::inbox::Message;
use crate::state::{current, registry};

impl LoopId {
    /// This thread's loop. A library calls this to ask whether there is one.
    ///
    /// ```
    /// use nodeloop::source::LoopId;
    ///
    /// assert!(LoopId::current().is_none());
    /// let id = nodeloop::block_on(async { LoopId::current().unwrap() });
    /// assert!(id.has_ended());
    /// ```
    #[inline]
    pub fn current() -> Option<LoopId> {
        Some(current().id.get()).filter(|id| *id != LoopId::NONE)
    }

    /// Whether this is the calling thread's loop.
    #[inline(always)]
    pub fn is_current(self) -> bool {
        current().id.get() == self
    }

    /// Whether the loop has ended.
    pub fn has_ended(self) -> bool {
        !self.is_current() && registry::inbox_of(self).is_none()
    }

    /// Does bookkeeping on the loop: now if this is its thread, and otherwise in its next poll
    /// phase. If the loop ends first, `chore` is dropped.
    #[inline]
    pub fn run(self, chore: impl FnOnce() + Send + 'static) {
        if self.is_current() {
            chore();
        } else {
            registry::post(self, Message::Chore(Box::new(chore)));
        }
    }

    /// Makes `payload` an uncaught panic of this loop, from any thread. After the loop has ended,
    /// it does nothing.
    pub fn throw(self, payload: Box<dyn Any + Send>) {
        guard::throw_to(self, payload);
    }

    /// Panics, at the caller's line, to say that a future of this loop was polled away from it.
    #[doc(hidden)]
    #[cold]
    #[track_caller]
    pub fn polled_elsewhere(self) -> ! {
        if self == LoopId::EARLY {
            panic!(
                "a nodeloop future was polled on a thread with no loop: await it inside \
                 `#[nodeloop::main]` or `nodeloop::block_on`"
            )
        } else if self.has_ended() {
            panic!(
                "a nodeloop future was polled after its loop had ended: make it and await it inside \
                 the same `block_on`"
            )
        } else {
            panic!(
                "a nodeloop future was polled on another thread than its loop's: await it on the \
                 thread that made it, and send the result over a channel"
            )
        }
    }
}
