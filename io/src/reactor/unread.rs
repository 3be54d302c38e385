//! Bytes that `io::pipe` has read from a stream and could not pass on: what Node's `unshift` keeps.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::{Mutex, OnceLock};

use crate::sys::lock;

/// The stream's next reads give these first. A stream that never had any pays no lock and no allocation.
#[derive(Debug, Default)]
pub struct Unread(OnceLock<Box<Mutex<VecDeque<u8>>>>);

impl Unread {
    pub const fn new() -> Self {
        Unread(OnceLock::new())
    }

    /// Puts `bytes` in front of those that are there.
    pub fn put_back(&self, bytes: &[u8]) {
        if !bytes.is_empty() {
            prepend(&mut lock(self.0.get_or_init(Box::default)), bytes);
        }
    }

    /// Makes `read`, unless there is nothing to read.
    #[inline]
    pub fn read<T>(&self, read: impl FnOnce(&mut dyn Read) -> T) -> Option<T> {
        let mut bytes = lock(self.0.get()?);
        (!bytes.is_empty()).then(|| read(&mut *bytes))
    }
}

/// Puts `bytes` at the front of `queue`.
pub fn prepend(queue: &mut VecDeque<u8>, bytes: &[u8]) {
    queue.extend(bytes);
    queue.rotate_right(bytes.len());
}
