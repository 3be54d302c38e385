//! A task's waker, and where a wake goes.
//!
//! The waker is only a key, so there is nothing to allocate or count. async-task's own waker would
//! not do: it swallows the second wake of a queued task, which has to overtake the first.

use std::ptr;
use std::task::{RawWaker, RawWakerVTable, Waker};

use crate::home::{LoopId, TAG_BITS};
use crate::jobs::{Job, Lane};
use crate::observe::Entry;
use crate::op::{Kind, Op};
use crate::phase::Phase;
use crate::state::{Core, here};
use crate::task::Turnout;

const SERIAL_BITS: u32 = u16::BITS;
const INDEX_BITS: u32 = u64::BITS - TAG_BITS - SERIAL_BITS;
pub(crate) const MOST_TASKS: usize = 1 << INDEX_BITS;

/// A loop's tag, a slot's index, and the low bits of the serial number of the task in that slot.
/// If those bits come round again, a stale waker causes a spurious poll, which is legal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TaskKey(u64);

static VTABLE: RawWakerVTable =
    RawWakerVTable::new(|data| RawWaker::new(data, &VTABLE), wake, wake, |_| {});

impl TaskKey {
    pub const NONE: TaskKey = TaskKey(0);

    #[inline]
    pub fn new(home: LoopId, index: u32, serial: u32) -> Self {
        let place = u64::from(home.tag()) << INDEX_BITS | u64::from(index);
        TaskKey(place << SERIAL_BITS | u64::from(serial as u16))
    }

    /// The key in `waker`, if it is a task's own.
    #[inline(always)]
    pub fn of(waker: &Waker) -> Option<Self> {
        ptr::eq(waker.vtable(), &VTABLE).then(|| TaskKey(waker.data().addr() as u64))
    }

    #[inline(always)]
    pub fn waker(self) -> Waker {
        // SAFETY: the data is a number and is never dereferenced, so every function in the table
        // is sound on any thread, at any time.
        unsafe { Waker::new(ptr::without_provenance(self.0 as usize), &VTABLE) }
    }

    pub fn bits(self) -> u64 {
        self.0
    }

    #[inline]
    pub fn tag(self) -> u32 {
        (self.0 >> (INDEX_BITS + SERIAL_BITS)) as u32
    }

    #[inline(always)]
    pub fn index(self) -> u32 {
        (self.0 >> SERIAL_BITS) as u32 & (MOST_TASKS as u32 - 1)
    }
}

/// Who is waking, which decides where the task resumes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    /// Another crate's future: a microtask, and a rationed one.
    Other,
    /// A task has ended: a microtask.
    Join,
    /// An entry is firing through a wrapped waker: the task is polled as that entry's callback.
    Firing,
}

fn wake(data: *const ()) {
    let key = TaskKey(data.addr() as u64);
    let core = here();
    if core.id.get().tag() == key.tag() {
        core.wake(key);
    } else if let Some((_, inbox)) = LoopId::find(key.tag()) {
        inbox.wake(key);
    }
}

static RATIONED: Kind = Kind::new("rationed wake");

impl Core {
    #[inline]
    fn wake(&self, key: TaskKey) {
        match self.tasks.cause.get() {
            Cause::Other => match self.tasks.turn_out(key, self.drains.count.get()) {
                Turnout::Nothing => {}
                Turnout::Microtask(ticket, site) => {
                    self.queue_job(Lane::Microtask, Job::Woken(ticket), "wake", site);
                }
                Turnout::Check(ticket, site) => self.ration(ticket, site),
            },
            Cause::Join => self.resume_later(key, "join"),
            Cause::Firing => self.tasks.firing.borrow_mut().push(key),
        }
    }

    #[cold]
    fn ration(&self, ticket: crate::task::Ticket, site: crate::observe::Location) {
        let resume = move || here().redeem(ticket);
        Op::once_at(self, &RATIONED, site, resume).id().queue(Phase::Check);
    }

    pub fn resume_later(&self, key: TaskKey, kind: &'static str) {
        if let Some(site) = self.tasks.site(key) {
            self.queue_job(Lane::Microtask, Job::Resume(key), kind, site);
        }
    }

    /// Wakes a waker that may wrap those of tasks, as `FuturesUnordered`'s does, and polls them now.
    pub fn resume_through(&self, waker: Waker) {
        let before = self.tasks.cause.replace(Cause::Firing);
        self.guarded(|| waker.wake());
        self.tasks.cause.set(before);

        let mut woken = self.tasks.firing.take();
        woken.dedup();
        for key in woken.drain(..) {
            if self.report_thrown() {
                self.resume_task(key);
            }
        }
        self.tasks.firing.replace(woken);
    }

    /// Delivers a wake from another thread.
    pub fn wake_from_afar(&self, key: TaskKey) {
        if let Some(site) = self.tasks.site(key) {
            self.call(
                || Entry::Foreign("thread wake", Some(site.into())),
                || self.resume_task(key),
            );
        }
    }
}
