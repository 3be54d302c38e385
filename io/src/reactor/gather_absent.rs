//! Stands in for `gather.rs` on systems that have no `MSG_MORE`. There each write is sent by itself.

use crate::sys::Descriptor;

#[derive(Debug, Default)]
pub struct Run {}

impl Run {
    /// # Safety
    /// As in `gather.rs`.
    pub unsafe fn flags(&self, _: Descriptor<'_>, _: usize) -> i32 {
        0
    }
}

pub fn push() {}
