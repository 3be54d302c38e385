//! The queue behind ticks and microtasks.

use std::cell::{Cell, RefCell};
use std::mem::{self, ManuallyDrop};

use crate::callback::Callback;
use crate::observe::{Entry, Location};
use crate::state::Core;
use crate::task::Ticket;
use crate::waker::TaskKey;

const SMALLEST: usize = 16;
/// A buffer that a burst has grown past this is freed once it is empty.
const LARGEST_KEPT: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lane {
    Tick,
    Microtask,
}

/// It has no destructor, which lets it travel in registers: see `into_callback`.
pub(crate) enum Job {
    /// A future that nobody has polled yet, or one that was dropped.
    Vacant,
    Call(ManuallyDrop<Callback>),
    /// Polls a task.
    Resume(TaskKey),
    /// Polls a task, unless an earlier phase has overtaken this wake.
    Woken(Ticket),
}

impl Job {
    #[inline(always)]
    pub fn call(f: impl FnOnce() + 'static) -> Job {
        Job::Call(ManuallyDrop::new(Callback::new(f)))
    }

    /// The part that has to be dropped, if the job will not run.
    #[inline(always)]
    pub fn into_callback(self) -> Option<Callback> {
        match self {
            Job::Call(callback) => Some(ManuallyDrop::into_inner(callback)),
            _ => None,
        }
    }
}

/// A ring buffer whose entries are numbered for good. A future holds only its number, its *place*,
/// and is finished once `head` has passed it.
pub(crate) struct JobQueue {
    head: Cell<u64>,
    tail: Cell<u64>,
    /// Its length is zero or a power of two. Slots outside `head..tail` are vacant.
    ring: RefCell<Vec<Job>>,
}

#[inline(always)]
fn slot(ring: &mut [Job], place: u64) -> &mut Job {
    &mut ring[place as usize & ring.len().wrapping_sub(1)]
}

impl JobQueue {
    pub const fn new() -> Self {
        JobQueue { head: Cell::new(0), tail: Cell::new(0), ring: RefCell::new(Vec::new()) }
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
    fn push(&self, job: Job) -> u64 {
        let mut ring = self.ring.borrow_mut();
        let place = self.tail.get();
        if (place - self.head.get()) as usize == ring.len() {
            self.grow(&mut ring);
        }
        *slot(&mut ring, place) = job;
        self.tail.set(place + 1);
        place
    }

    #[cold]
    fn grow(&self, ring: &mut Vec<Job>) {
        let mut larger = Vec::new();
        larger.resize_with((ring.len() * 2).max(SMALLEST), || Job::Vacant);
        for place in self.head.get()..self.tail.get() {
            mem::swap(slot(&mut larger, place), slot(ring, place));
        }
        *ring = larger;
    }

    #[inline(always)]
    pub fn pop(&self) -> Option<(u64, Job)> {
        let place = self.head.get();
        if place == self.tail.get() {
            if self.ring.borrow().len() > LARGEST_KEPT {
                self.ring.take();
            }
            return None;
        }
        self.head.set(place + 1);
        Some((place, self.replace(place, Job::Vacant)))
    }

    #[inline(always)]
    pub fn replace(&self, place: u64, job: Job) -> Job {
        mem::replace(slot(&mut self.ring.borrow_mut(), place), job)
    }

    /// Empties the queue, and hands over what it held.
    pub fn reset(&self) -> Vec<Callback> {
        let mut ring = self.ring.take();
        let places = self.head.take()..self.tail.take();
        places
            .filter_map(|at| mem::replace(slot(&mut ring, at), Job::Vacant).into_callback())
            .collect()
    }
}

impl Core {
    #[inline(always)]
    pub fn lane(&self, lane: Lane) -> &JobQueue {
        match lane {
            Lane::Tick => &self.ticks,
            Lane::Microtask => &self.microtasks,
        }
    }

    /// Puts `job` in line, and returns its place.
    #[inline(always)]
    pub fn queue_job(&self, lane: Lane, job: Job, kind: &'static str, site: Location) -> u64 {
        let place = self.lane(lane).push(job);
        self.scheduled(|| Entry::Job(lane, place), kind, site);
        self.changed();
        place
    }
}
