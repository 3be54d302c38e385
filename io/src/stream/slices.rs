//! The slices of a vectored read or write.

use std::ops::{Deref, Range};

/// `IOV_MAX`, beyond which `sendmsg` fails.
const MOST_SLICES: usize = 1024;

/// The slices that one call can take. Empty ones in front must not use up the limit, or its result
/// of 0 would look like the end of the stream.
#[inline]
pub fn usable(bufs: &[impl Deref<Target = [u8]>]) -> Range<usize> {
    let first = bufs.iter().position(|buf| !buf.is_empty()).unwrap_or(0);
    first..bufs.len().min(first + MOST_SLICES)
}

/// How many bytes they have together.
#[inline]
pub fn total(bufs: &[impl Deref<Target = [u8]>]) -> usize {
    bufs.iter().map(|buf| buf.len()).sum()
}
