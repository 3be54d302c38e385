//! Whether anything outside the loop could wake it, remembered for a while since counting is slow.

use std::cell::Cell;
use std::time::Duration;

use crate::base::platform::Instant;
use crate::state::threads::has_other_threads;

/// A thread's exit wakes nobody, so the threads are counted again: soon at first, and then less often.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// The longest pause while wakes keep coming. A shorter sleep would end before the kernel's next tick,
/// and so have to set the hardware's timer, which makes a wake a seventh slower.
const BUSY_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Outside {
    /// If the last count found a thread: until when that answer stands.
    recount_at: Cell<Option<Instant>>,
    /// How long the next answer will stand.
    pause: Cell<Duration>,
}

impl Outside {
    pub const fn new() -> Self {
        Outside { recount_at: Cell::new(None), pause: Cell::new(SHORTEST_PAUSE) }
    }

    /// Whether the program has another thread.
    pub fn has_threads(&self) -> bool {
        let now = Instant::now();
        if self.recount_at.get().is_none_or(|at| at <= now) {
            self.recount_at.set(has_other_threads().then(|| now + self.pause.get()));
            self.pause.set((self.pause.get() * 2).min(LONGEST_PAUSE));
        }
        self.recount_at.get().is_some()
    }

    /// When to ask [`has_threads`](Self::has_threads) again, if it was true.
    pub fn recount_at(&self) -> Option<Instant> {
        self.recount_at.get()
    }

    /// Something outside has woken a task.
    pub fn note_wake(&self) {
        self.pause.set(self.pause.get().min(BUSY_PAUSE));
    }

    pub fn reset(&self) {
        self.pause.set(SHORTEST_PAUSE);
        self.recount_at.set(None);
    }
}
