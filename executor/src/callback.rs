//! A `Box<dyn FnOnce()>` that keeps small closures in place.
//!
//! A tick that queues the next costs about half as much without the allocation.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};

type Words = MaybeUninit<[usize; 2]>;

pub(crate) struct Callback {
    /// Holds the closure that `finish` was made for.
    words: Words,
    /// Moves the closure out of the words, and calls it if told to.
    finish: unsafe fn(&Words, bool),
    not_send: PhantomData<*const ()>,
}

const fn fits<F>() -> bool {
    size_of::<F>() <= size_of::<Words>() && align_of::<F>() <= align_of::<Words>()
}

/// # Safety
/// `words` must hold an `F`, and must not be used again.
unsafe fn finish<F: FnOnce()>(words: &Words, call: bool) {
    // SAFETY: the caller's promise.
    let f = unsafe { words.as_ptr().cast::<F>().read() };
    if call {
        f();
    }
}

impl Callback {
    #[inline(always)]
    pub fn new<F: FnOnce() + 'static>(f: F) -> Self {
        if fits::<F>() { Self::in_place(f) } else { Self::in_place(Box::new(f)) }
    }

    #[inline(always)]
    fn in_place<F: FnOnce() + 'static>(f: F) -> Self {
        assert!(fits::<F>());
        let mut words = Words::uninit();
        // SAFETY: the words are large enough and aligned for an `F`, as just asserted.
        unsafe { words.as_mut_ptr().cast::<F>().write(f) };
        Callback { words, finish: finish::<F>, not_send: PhantomData }
    }

    #[inline(always)]
    pub fn call(self) {
        let this = ManuallyDrop::new(self);
        // SAFETY: `finish` matches the words, and `ManuallyDrop` rules out a second use.
        unsafe { (this.finish)(&this.words, true) }
    }
}

impl Drop for Callback {
    fn drop(&mut self) {
        // SAFETY: `finish` matches the words, and `call` has not taken them, or we would not be here.
        unsafe { (self.finish)(&self.words, false) }
    }
}
