//! How a [`TaskKey`] travels in the one pointer that a `Waker` has.
//!
//! Where a pointer has 64 bits, the key is the pointer: nothing is allocated, and nothing has to be
//! freed. 32 bits would leave too few for the serial number that tells a stale waker from a live one, so
//! there the pointer is that of an `Arc<TaskKey>`, one for each task.
//!
//! Either way, *data* is a pointer from [`Owner::data`]. It is valid while its owner lives, or while a
//! [`retain`] has not been matched by a [`release`]. It is the same for every waker of one task, as
//! `will_wake` needs.

#[cfg(target_pointer_width = "64")]
pub(crate) use inline::{Owner, key, release, retain};
#[cfg(not(target_pointer_width = "64"))]
pub(crate) use shared::{Owner, key, release, retain};

#[cfg(target_pointer_width = "64")]
mod inline {
    use crate::base::ids::TaskKey;

    #[derive(Default)]
    pub(crate) struct Owner(());

    impl Owner {
        #[inline(always)]
        pub fn data(&mut self, key: TaskKey) -> *const () {
            std::ptr::without_provenance(key.bits() as usize)
        }
    }

    /// # Safety
    /// None is needed here. These three are `unsafe` to match their twins.
    #[inline(always)]
    pub(crate) unsafe fn key(data: *const ()) -> TaskKey {
        TaskKey::from_bits(data.addr() as u64)
    }

    #[inline(always)]
    pub(crate) unsafe fn retain(_: *const ()) {}

    #[inline(always)]
    pub(crate) unsafe fn release(_: *const ()) {}
}

#[cfg(not(target_pointer_width = "64"))]
mod shared {
    use std::sync::Arc;

    use crate::base::ids::TaskKey;

    /// A task's own share of its key. It is made at the first poll, which is when the key is known.
    #[derive(Default)]
    pub(crate) struct Owner(Option<Arc<TaskKey>>);

    impl Owner {
        pub fn data(&mut self, key: TaskKey) -> *const () {
            Arc::as_ptr(self.0.get_or_insert_with(|| Arc::new(key))).cast()
        }
    }

    /// # Safety
    /// `data` must be valid.
    pub(crate) unsafe fn key(data: *const ()) -> TaskKey {
        // SAFETY: it points into a live `Arc<TaskKey>`.
        unsafe { *data.cast() }
    }

    /// # Safety
    /// `data` must be valid.
    pub(crate) unsafe fn retain(data: *const ()) {
        // SAFETY: it points into a live `Arc<TaskKey>`.
        unsafe { Arc::increment_strong_count(data.cast::<TaskKey>()) }
    }

    /// # Safety
    /// It must match an earlier `retain`, and the caller must not use `data` afterwards.
    pub(crate) unsafe fn release(data: *const ()) {
        // SAFETY: the caller gives up a count that it owns.
        unsafe { Arc::decrement_strong_count(data.cast::<TaskKey>()) }
    }
}
