//! Telling wakers apart without keeping one.

use std::task::Waker;

/// What `Waker::will_wake` compares, as a value that can be stored and hashed.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WakerId(usize, usize);

impl WakerId {
    /// That of `waker` and of its clones.
    #[inline]
    pub fn of(waker: &Waker) -> Self {
        WakerId(waker.data().addr(), std::ptr::from_ref(waker.vtable()).addr())
    }
}
