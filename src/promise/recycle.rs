//! Using a promise's memory again for the next.
//!
//! Promises are small, and come and go in thousands. The system's allocator caches only a few freed
//! blocks of each size; it merges the rest, splits them again, and takes a lock if the process has a second
//! thread. So each thread keeps the blocks of its dropped promises here, by size.
//!
//! A burst may leave many more than a thread keeps for good. Those serve the next burst, and are freed
//! when the loop has time to sleep, or ends.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Deref;
use std::pin::Pin;
use std::ptr;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::Phase;
use crate::source::{self, LoopId, Pass, Source};

type Word = MaybeUninit<usize>;

/// A value of this many words or more is left to the allocator.
const SIZES: usize = 32;
/// How much a thread keeps of each size, for good.
const KEPT_BYTES: usize = 256 << 10;
/// How much it keeps of each size while its loop is busy.
const BURST_BYTES: usize = 16 << 20;
/// Up to this much stays in the processor's cache, where sorting it would cost more than it saves.
const CACHED_BYTES: usize = 2 << 20;

thread_local! {
    /// The spare blocks, by their length.
    static SPARE: RefCell<[Spare; SIZES]> =
        const { RefCell::new([const { Spare { blocks: Vec::new(), unsorted: 0 } }; SIZES]) };
    /// This thread's loop has a [`Trimmer`].
    static HAS_TRIMMER: Cell<bool> = const { Cell::new(false) };
}

/// Blocks of one length that nobody else refers to. The last is used first.
struct Spare {
    blocks: Vec<Rc<[Word]>>,
    /// How many have come on top of `KEPT_BYTES` since they were last sorted.
    unsorted: usize,
}

impl Spare {
    #[inline(always)]
    fn take(&mut self) -> Option<Rc<[Word]>> {
        if self.unsorted > self.blocks.len() / 2 {
            self.sort();
        }
        self.blocks.pop()
    }

    /// Each burst shuffles the blocks, and a large one does not fit in the cache. In the order of their
    /// addresses, the processor can fetch them ahead, which saves over a third of such a burst's time.
    #[cold]
    fn sort(&mut self) {
        let size = self.blocks.first().map_or(0, |block| size_of_val(&**block));
        if self.blocks.len() * size > CACHED_BYTES {
            self.blocks.sort_unstable_by_key(|block| Reverse(Rc::as_ptr(block).addr()));
        }
        self.unsorted = 0;
    }

    /// Keeps `block`, unless there are enough.
    #[inline(always)]
    fn offer(&mut self, block: Rc<[Word]>) {
        let bytes = self.blocks.len() * size_of_val(&*block);
        if bytes >= KEPT_BYTES {
            if bytes >= BURST_BYTES || !(HAS_TRIMMER.get() || Trimmer::install()) {
                return;
            }
            self.unsorted += 1;
        }
        self.blocks.push(block);
    }
}

/// Calls `f` with the spare blocks of one length, unless the thread is ending and has freed them.
#[inline(always)]
fn with_spare<R>(words: usize, f: impl FnOnce(&mut Spare) -> R) -> Option<R> {
    // `LocalKey::try_with` is not inlined around a large closure.
    let spare = SPARE.try_with(ptr::from_ref).ok()?;
    // SAFETY: the value is this thread's, and lives until the thread ends, which is not during `f`.
    Some(f(&mut unsafe { &*spare }.borrow_mut()[words]))
}

/// The length, in words, of the spare blocks that have exactly this layout, if such blocks are kept.
#[inline(always)]
fn words(size: usize, align: usize) -> Option<usize> {
    Some(size / size_of::<Word>()).filter(|words| align == align_of::<Word>() && *words < SIZES)
}

/// `Rc::new_uninit`, in a spare block if there is one.
#[inline(always)]
pub fn allocate<T>() -> Block<T> {
    let take = |words: usize| with_spare(words, Spare::take)?;
    Block(match words(size_of::<T>(), align_of::<T>()).and_then(take) {
        // SAFETY: the block has the size and alignment of a `T`, which is what `from_raw` asks of a
        // pointer from another type's `into_raw`.
        Some(block) => unsafe { Rc::from_raw(Rc::into_raw(block).cast()) },
        None => Rc::new_uninit(),
    })
}

/// Memory for one value, with no other owner. Getting it before the value is built lets the compiler
/// build that in place.
pub struct Block<T>(Rc<MaybeUninit<T>>);

impl<T> Block<T> {
    #[inline(always)]
    pub fn fill(self, value: T) -> Rc<T> {
        let place = Rc::into_raw(self.0).cast::<T>();
        // SAFETY: nobody else refers to the block, and once written it holds a `T`.
        unsafe {
            place.cast_mut().write(value);
            Rc::from_raw(place)
        }
    }
}

/// An `Rc` whose block is kept for [`allocate`] if this is its last owner.
pub struct Recycled<T: ?Sized>(ManuallyDrop<Rc<T>>);

impl<T: ?Sized> Recycled<T> {
    #[inline(always)]
    pub fn new(rc: Rc<T>) -> Self {
        Recycled(ManuallyDrop::new(rc))
    }

    /// The value, if there is no other owner.
    #[inline(always)]
    pub fn get_mut(&mut self) -> Option<&mut T> {
        Rc::get_mut(&mut self.0)
    }
}

impl<T: ?Sized> Clone for Recycled<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        Recycled(self.0.clone())
    }
}

impl<T: ?Sized> Deref for Recycled<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: ?Sized> Drop for Recycled<T> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let rc = unsafe { ManuallyDrop::take(&mut self.0) };
        if Rc::strong_count(&rc) == 1 {
            recycle(rc);
        }
    }
}

/// `Box::pin`, in a spare block if there is one.
#[inline(always)]
pub fn pinned<F: Future>(future: F) -> Pinned<F> {
    Pinned(Recycled::new(allocate().fill(future)))
}

/// The future of [`pinned`], and the only owner of its block.
pub struct Pinned<F>(Recycled<F>);

impl<F: Future> Future for Pinned<F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let future = self.get_mut().0.get_mut().expect("it is never cloned");
        // SAFETY: nothing moves the future out of its block, and `recycle` drops it in place.
        unsafe { Pin::new_unchecked(future) }.poll(cx)
    }
}

fn recycle<T: ?Sized>(mut rc: Rc<T>) {
    let words = Rc::get_mut(&mut rc).and_then(|it| words(size_of_val(it), align_of_val(it)));
    let Some(words) = words else { return };
    let value = Rc::into_raw(rc).cast_mut();
    // SAFETY: there is no other owner, and the value is dropped only here. What is left has the size
    // and alignment of the slice, whose words may hold anything.
    let block = unsafe {
        value.drop_in_place();
        Rc::from_raw(ptr::slice_from_raw_parts(value.cast::<Word>(), words))
    };
    with_spare(words, |spare| spare.offer(block));
}

/// Frees what a burst has left. It is a source only to be told when, and never runs.
struct Trimmer;

impl Trimmer {
    /// Returns false if there is no loop that would call it.
    #[cold]
    fn install() -> bool {
        if LoopId::current().is_some() && !source::is_ending() {
            source::install(Rc::new(Trimmer));
            HAS_TRIMMER.set(true);
        }
        HAS_TRIMMER.get()
    }
}

impl Source for Trimmer {
    /// The one phase that no turn skips, so a source in it changes nothing.
    fn phase(&self) -> Phase {
        Phase::Poll
    }

    fn deadline(&self) -> Option<Duration> {
        None
    }

    fn run(&self, _: &Pass<'_>) {}

    fn shrink(&self) {
        for words in 1..SIZES {
            let kept = KEPT_BYTES / (words * size_of::<Word>());
            with_spare(words, |spare| {
                spare.blocks.truncate(kept);
                spare.blocks.shrink_to(kept);
                spare.unsorted = 0;
            });
        }
    }

    fn close(&self) {
        self.shrink();
        HAS_TRIMMER.set(false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make<T>(value: T) -> Recycled<T> {
        Recycled::new(allocate().fill(value))
    }

    fn spare_blocks() -> usize {
        SPARE.with_borrow(|spare| spare.iter().map(|it| it.blocks.len()).sum())
    }

    #[test]
    fn the_last_owner_drops_the_value_and_leaves_its_block_to_any_type_of_that_size() {
        let value = Rc::new(());
        let first: Recycled<dyn Send> = Recycled::new(allocate().fill([1_usize, 2]));
        let address = ptr::from_ref(&*first).addr();
        drop(first);
        let second = make((Rc::clone(&value), 3_usize));
        assert_eq!((ptr::from_ref(&*second).addr(), spare_blocks()), (address, 0));
        drop(second.clone());
        assert_eq!((Rc::strong_count(&value), second.1, spare_blocks()), (2, 3, 0));
        drop(second);
        assert_eq!((Rc::strong_count(&value), spare_blocks()), (1, 1));
    }

    #[test]
    fn other_layouts_are_left_to_the_allocator() {
        #[repr(align(64))]
        struct Aligned;
        drop((make((Aligned, 1_u8)), make([0_usize; SIZES]), make([0_u8; 9])));
        assert_eq!(spare_blocks(), 0);
    }

    type Large = [usize; 16];

    /// Makes and drops that many bytes of values.
    fn burst(bytes: usize) {
        drop((0..bytes / size_of::<Large>()).map(|_| make(Large::default())).collect::<Vec<_>>());
    }

    fn spare_bytes() -> usize {
        spare_blocks() * size_of::<Large>()
    }

    #[test]
    fn with_no_loop_a_burst_leaves_only_so_much() {
        burst(4 * KEPT_BYTES);
        assert_eq!(spare_bytes(), KEPT_BYTES);
    }

    #[test]
    fn the_blocks_of_a_large_burst_are_used_again_in_the_order_of_their_addresses() {
        crate::block_on(async {
            let count = 2 * CACHED_BYTES / size_of::<Large>();
            let fill = || (0..count).map(|_| make(Large::default())).collect::<Vec<_>>();
            let mut values = fill();
            fastrand::Rng::with_seed(1).shuffle(&mut values);
            drop(values);
            assert!(fill().is_sorted_by_key(|value| ptr::from_ref(&**value).addr()));
        });
    }

    #[test]
    fn a_loop_keeps_a_burst_until_it_sleeps_or_ends() {
        for _ in 0..2 {
            crate::block_on(async {
                burst(4 * KEPT_BYTES);
                assert_eq!(spare_bytes(), 4 * KEPT_BYTES);
                // On a loaded machine, a timer can be due before the loop gets to sleep.
                for _ in 0..1000 {
                    if spare_bytes() > KEPT_BYTES {
                        crate::sleep(Duration::from_millis(5)).await;
                    }
                }
                assert_eq!(spare_bytes(), KEPT_BYTES);
                burst(BURST_BYTES + KEPT_BYTES);
                assert_eq!(spare_bytes(), BURST_BYTES);
            });
            assert_eq!(spare_bytes(), KEPT_BYTES);
        }
    }

    #[test]
    fn a_destructor_may_allocate_also_while_the_thread_ends() {
        struct Busy(usize);
        impl Drop for Busy {
            fn drop(&mut self) {
                assert_eq!((*make(7_usize), self.0), (7, 1));
            }
        }
        thread_local!(static LATE: RefCell<Option<Recycled<Busy>>> = const { RefCell::new(None) });
        let run = || {
            LATE.set(None);
            drop(make(Busy(1)));
            LATE.set(Some(make(Busy(1))));
        };
        std::thread::spawn(run).join().unwrap();
    }
}
