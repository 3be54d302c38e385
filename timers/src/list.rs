//! The record of one list of timers, which the heap and the index both link through.

use crate::delay::Delay;

/// In place of an index: no timer, no list, or no place in the heap.
pub(crate) const NONE: u32 = u32::MAX;

/// The timers of one delay, oldest first. Its links for the heap and the index are here too, so that
/// finding a list and using it costs one cache miss.
#[derive(Clone, Copy)]
pub(crate) struct List {
    pub delay: Delay,
    /// Its first timer, as the index of an `OpId`.
    pub head: u32,
    /// Its last timer.
    pub tail: u32,
    /// The next list in its bucket of the index.
    pub chain: u32,
    /// Its place in the heap, or `NONE` once it has been deleted.
    pub place: u32,
}
