//! Telling whether bytes that were read earlier are still what the file holds.
//!
//! `AsyncRead` never says that its caller has given up. So the result of an old read could be handed
//! to a new one, though the file has changed between them. Asking the system at every read would
//! slow all readers, so the `Cursor` asks only when a result is not taken in the usual way.

use std::fs::{File, Metadata};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use nodeloop_executor::source;

pub struct Version {
    /// The file's length and time of modification, when they were last looked at.
    seen: Option<(u64, Option<SystemTime>)>,
    /// `set_len` or `write_all_at` has been called on this handle since its last read began.
    was_changed: AtomicBool,
}

fn stamp(metadata: &Metadata) -> (u64, Option<SystemTime>) {
    (metadata.len(), metadata.modified().ok())
}

impl Version {
    pub fn new(metadata: Option<&Metadata>) -> Self {
        Version { seen: metadata.map(stamp), was_changed: AtomicBool::new(false) }
    }

    pub fn note_own_change(&self) {
        self.was_changed.store(true, Relaxed);
    }

    /// Whether `set_len` or `write_all_at` has been called since this was last asked.
    pub fn take_own_change(&mut self) -> bool {
        std::mem::take(self.was_changed.get_mut())
    }

    /// Whether anybody may have changed the file since this was last asked.
    pub fn has_changed(&mut self, file: &File) -> bool {
        // The explorer's runs must not depend on the times of real files.
        if source::has_chooser() {
            return false;
        }
        let now = file.metadata().ok().as_ref().map(stamp);
        now.is_none() || std::mem::replace(&mut self.seen, now) != now
    }
}
