//! Finding an op that holds the loop, without looking at the same ops again in every turn.
//!
//! Whether an op holds depends on the task that waits for it. A count would have to be kept at every
//! poll, so the table is searched instead, and only once main has returned. The search remembers its
//! work: it marks each op that does not hold as *dismissed*, and looks at that again only when it has
//! been armed, polled or referenced anew. So it costs a constant for each change, however many tasks
//! sleep.
//!
//! A dismissed op that is awaited through a wrapper is also noted as a *doubt*: the wrapper may since
//! have gone to another task. `run/waiters.rs` settles those before the loop ends.

use crate::state::op_entry::{DISMISSED, DOUBTED, OpEntry};

/// All three fields are indexes into the table of ops.
pub(crate) struct Holders {
    /// The search has never been here or beyond. Every entry before it is dismissed, or in `changed`.
    frontier: usize,
    /// The entries that have changed since they were dismissed.
    changed: Vec<u32>,
    /// The entries with the flag `DOUBTED`, the newest last.
    pub doubts: Vec<u32>,
}

impl Holders {
    pub const fn new() -> Self {
        Holders { frontier: 0, changed: Vec::new(), doubts: Vec::new() }
    }

    /// An op that is armed, referenced and wanted. It stays the first to be tried.
    pub fn find<'a>(
        &mut self,
        entries: &'a mut [OpEntry],
        is_wanted: impl Fn(&OpEntry) -> bool,
    ) -> Option<&'a OpEntry> {
        loop {
            let index = self.changed.last().map_or(self.frontier, |index| *index as usize);
            let entry = entries.get_mut(index)?;
            if entry.may_hold() {
                if is_wanted(entry) {
                    return Some(&entries[index]);
                } else if entry.is_wrapped() && !entry.is(DOUBTED) {
                    entry.set(DOUBTED, true);
                    self.doubts.push(index as u32);
                }
            }
            entry.set(DISMISSED, true);
            if self.changed.pop().is_none() {
                self.frontier += 1;
            }
        }
    }

    /// Has the search look at a dismissed entry again.
    #[cold]
    pub fn reconsider(&mut self, index: usize, entry: &mut OpEntry) {
        entry.set(DISMISSED, false);
        self.changed.push(index as u32);
    }

    /// The table has shrunk to `length` entries.
    pub fn truncate(&mut self, length: usize) {
        if length < self.frontier {
            self.frontier = length;
            for indexes in [&mut self.changed, &mut self.doubts] {
                indexes.retain(|index| (*index as usize) < length);
                indexes.shrink_to_fit();
            }
        }
    }
}
