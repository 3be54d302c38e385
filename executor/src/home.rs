//! Finding the loop that a key belongs to, from any thread.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use crate::inbox::{Inbox, Message};
use crate::state::here;

/// How many low bits of an id fit in a waker. No two live loops agree in them.
pub(crate) const TAG_BITS: u32 = 22;

/// The inboxes of the live loops, by tag.
static LIVE: RwLock<BTreeMap<u32, (LoopId, Arc<Inbox>)>> = RwLock::new(BTreeMap::new());

/// Names one loop, so that a key never reaches another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoopId(u32);

impl LoopId {
    pub(crate) const NONE: LoopId = LoopId(0);
    /// The home of a future that was made with no loop.
    pub(crate) const EARLY: LoopId = LoopId(1 << TAG_BITS);

    #[inline(always)]
    pub(crate) fn from_bits(bits: u32) -> Self {
        LoopId(bits)
    }

    #[inline(always)]
    pub(crate) fn bits(self) -> u32 {
        self.0
    }

    /// An id that no other thread can reach.
    pub(crate) fn fresh() -> LoopId {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        loop {
            let id = LoopId(NEXT.fetch_add(1, Ordering::Relaxed));
            if id.tag() != 0 {
                return id;
            }
        }
    }

    pub(crate) fn register(inbox: &Arc<Inbox>) -> LoopId {
        let mut live = LIVE.write().unwrap_or_else(PoisonError::into_inner);
        loop {
            let id = LoopId::fresh();
            if let std::collections::btree_map::Entry::Vacant(place) = live.entry(id.tag()) {
                place.insert((id, Arc::clone(inbox)));
                return id;
            }
        }
    }

    pub(crate) fn unregister(self) {
        let entry = LIVE.write().unwrap_or_else(PoisonError::into_inner).remove(&self.tag());
        drop(entry);
    }

    #[inline(always)]
    pub(crate) fn tag(self) -> u32 {
        self.0 & ((1 << TAG_BITS) - 1)
    }

    pub(crate) fn find(tag: u32) -> Option<(LoopId, Arc<Inbox>)> {
        LIVE.read().unwrap_or_else(PoisonError::into_inner).get(&tag).cloned()
    }

    fn inbox(self) -> Option<Arc<Inbox>> {
        LoopId::find(self.tag()).and_then(|(id, inbox)| (id == self).then_some(inbox))
    }

    /// This thread's loop.
    #[inline]
    pub fn current() -> Option<LoopId> {
        Some(here().id.get()).filter(|id| *id != LoopId::NONE)
    }

    /// Whether this is the calling thread's loop.
    #[inline(always)]
    pub fn is_current(self) -> bool {
        here().id.get() == self
    }

    /// Whether the loop has ended.
    pub fn has_ended(self) -> bool {
        !self.is_current() && self.inbox().is_none()
    }

    /// Does bookkeeping on the loop: now if this is its thread, and otherwise in its next poll
    /// phase. If the loop ends first, `chore` is dropped.
    #[inline]
    pub fn run(self, chore: impl FnOnce() + Send + 'static) {
        if self.is_current() { chore() } else { self.post(Message::Chore(Box::new(chore))) }
    }

    #[cold]
    pub(crate) fn post(self, message: Message) {
        if let Some(inbox) = self.inbox() {
            inbox.post(message);
        }
    }

    /// Panics, at the caller's line, to say that a future of this loop was polled away from it.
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
