//! The two queues of a drain: ticks, and microtasks.

use std::cell::{Cell, RefCell};
use std::mem::{self, ManuallyDrop};

use crate::base::ids::{QueuedWake, TaskKey};
use crate::base::small_fn::SmallFn;

/// Place 0 is left for futures to mean that they have finished.
const FIRST_PLACE: u64 = 1;
const SMALLEST: usize = 16;
/// A buffer that a burst has grown past this is freed once it is empty.
const LARGEST_KEPT: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum DrainQueue {
    Tick,
    Microtask,
}

impl DrainQueue {
    /// What observers call its items.
    #[inline(always)]
    pub fn name(self) -> &'static str {
        if self == DrainQueue::Tick { "tick" } else { "microtask" }
    }
}

/// One tick or microtask. It has no destructor, which lets it travel in registers: see `into_callback`.
pub(crate) enum Item {
    /// A future that nobody has polled yet, or one that was dropped.
    Vacant,
    Call(ManuallyDrop<SmallFn>),
    /// Polls a task.
    Resume(TaskKey),
    /// Polls a task, unless an earlier phase has overtaken this wake.
    Woken(QueuedWake),
}

impl Item {
    #[inline(always)]
    pub fn call(f: SmallFn) -> Item {
        Item::Call(ManuallyDrop::new(f))
    }

    /// The part that has to be dropped, if the item will not run.
    #[inline(always)]
    pub fn into_callback(self) -> Option<SmallFn> {
        match self {
            Item::Call(callback) => Some(ManuallyDrop::into_inner(callback)),
            _ => None,
        }
    }
}

/// A ring buffer whose entries are numbered for good. A future holds only its number, its *place*,
/// and is finished once `head` has passed it.
pub(crate) struct Ring {
    /// The place of the oldest entry.
    head: Cell<u64>,
    /// The place that the next entry will get.
    tail: Cell<u64>,
    /// Its length is zero or a power of two. Slots outside `head..tail` are vacant.
    ring: RefCell<Vec<Item>>,
}

#[inline(always)]
fn slot(ring: &mut [Item], place: u64) -> &mut Item {
    &mut ring[place as usize & ring.len().wrapping_sub(1)]
}

impl Ring {
    pub const fn new() -> Self {
        Ring {
            head: Cell::new(FIRST_PLACE),
            tail: Cell::new(FIRST_PLACE),
            ring: RefCell::new(Vec::new()),
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.head.get() == self.tail.get()
    }

    #[inline(always)]
    pub fn has_passed(&self, place: u64) -> bool {
        place < self.head.get()
    }

    #[inline(always)]
    pub fn push(&self, item: Item) -> u64 {
        let mut ring = self.ring.borrow_mut();
        let place = self.tail.get();
        if (place - self.head.get()) as usize == ring.len() {
            self.grow(&mut ring);
        }
        *slot(&mut ring, place) = item;
        self.tail.set(place + 1);
        place
    }

    #[cold]
    fn grow(&self, ring: &mut Vec<Item>) {
        let mut larger = Vec::new();
        larger.resize_with((ring.len() * 2).max(SMALLEST), || Item::Vacant);
        for place in self.head.get()..self.tail.get() {
            mem::swap(slot(&mut larger, place), slot(ring, place));
        }
        *ring = larger;
    }

    #[inline(always)]
    pub fn pop(&self) -> Option<(u64, Item)> {
        let place = self.head.get();
        if place == self.tail.get() {
            if self.ring.borrow().len() > LARGEST_KEPT {
                self.ring.take();
            }
            return None;
        }
        self.head.set(place + 1);
        Some((place, self.replace(place, Item::Vacant)))
    }

    /// If the first item resumes a task, and `is_taken` of its key, removes it and returns true.
    #[inline(always)]
    pub fn skip_if(&self, is_taken: impl FnOnce(TaskKey) -> bool) -> bool {
        let (place, mut ring) = (self.head.get(), self.ring.borrow_mut());
        let skips = !self.is_empty()
            && matches!(slot(&mut ring, place), Item::Resume(key) if is_taken(*key));
        if skips {
            *slot(&mut ring, place) = Item::Vacant;
            self.head.set(place + 1);
        }
        skips
    }

    #[inline(always)]
    pub fn replace(&self, place: u64, item: Item) -> Item {
        mem::replace(slot(&mut self.ring.borrow_mut(), place), item)
    }

    /// Empties the queue, and hands over what it held.
    pub fn reset(&self) -> Vec<SmallFn> {
        let mut ring = self.ring.take();
        let places = self.head.replace(FIRST_PLACE)..self.tail.replace(FIRST_PLACE);
        places
            .filter_map(|at| mem::replace(slot(&mut ring, at), Item::Vacant).into_callback())
            .collect()
    }
}
