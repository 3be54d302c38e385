//! The table of live tasks, and one poll of a task.
//!
//! To async-task, a task is always scheduled: its `Runnable` is parked in its slot between polls,
//! and the queues hold only keys. So a `Runnable` never leaves the loop's thread.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

use async_task::{Runnable, Task};
use pin_project_lite::pin_project;

use crate::observe::Location;
use crate::outcome::Outcome;
use crate::state::{Core, here};
use crate::table::Table;
use crate::waker::{Cause, MOST_TASKS, TaskKey};

/// How often other crates' futures may wake one task in one drain before it waits for check.
const RATION: u8 = 128;

/// Names a task for as long as it lives, unlike a `TaskKey`, which may match a later one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TaskId {
    index: u32,
    serial: u32,
}

/// One queued wake. It is void once the task has been polled for any reason.
#[derive(Clone, Copy)]
pub(crate) struct Ticket(u64);

impl Ticket {
    /// One word, so that a `Job` is copied in whole words.
    #[inline(always)]
    fn new(index: u32, number: u32) -> Self {
        Ticket(u64::from(number) << 32 | u64::from(index))
    }
}

/// Where a wake by another crate's future goes.
pub(crate) enum Turnout {
    /// The task has ended, or is queued already.
    Nothing,
    Microtask(Ticket, Location),
    Check(Ticket, Location),
}

pub(crate) struct Slot {
    /// `None` while the task is being polled.
    pub runnable: Option<Runnable>,
    pub site: Location,
    /// 0 while the slot is free.
    serial: u32,
    /// The number of the wake that is queued, or 0.
    ticket: u32,
    /// The drain that `wakes` counts in.
    drain: u32,
    wakes: u8,
    pub referenced: bool,
    /// It aborted itself, and is dropped when its poll returns.
    aborted: bool,
    pub is_main: bool,
}

impl Slot {
    fn blank(site: Location) -> Self {
        Slot {
            runnable: None,
            site,
            serial: 0,
            ticket: 0,
            drain: 0,
            wakes: 0,
            referenced: false,
            aborted: false,
            is_main: false,
        }
    }

    #[inline(always)]
    pub fn is_live(&self) -> bool {
        self.serial != 0
    }
}

pub(crate) struct Tasks {
    pub slots: RefCell<Table<Slot>>,
    /// The source of serial and ticket numbers.
    counter: Cell<u32>,
    referenced: Cell<usize>,
    /// The task that is being polled.
    current: Cell<TaskKey>,
    /// Carries a `Runnable` from the schedule function back to `run_task`.
    parked: Cell<Option<Runnable>>,
    pub cause: Cell<Cause>,
    /// The tasks woken under `Cause::Firing`.
    pub firing: RefCell<Vec<TaskKey>>,
}

impl Tasks {
    pub const fn new() -> Self {
        Tasks {
            slots: RefCell::new(Table::new()),
            counter: Cell::new(0),
            referenced: Cell::new(0),
            current: Cell::new(TaskKey::NONE),
            parked: Cell::new(None),
            cause: Cell::new(Cause::Other),
            firing: RefCell::new(Vec::new()),
        }
    }

    #[inline]
    fn next_number(&self) -> u32 {
        self.counter.set(self.counter.get().wrapping_add(1).max(1));
        self.counter.get()
    }

    #[inline]
    pub fn any_referenced(&self) -> bool {
        self.referenced.get() > 0
    }

    #[inline(always)]
    fn find(slots: &mut Table<Slot>, key: TaskKey) -> Option<&mut Slot> {
        let slot = slots.get_mut(key.index() as usize)?;
        (slot.serial as u16 == key.bits() as u16 && slot.is_live()).then_some(slot)
    }

    fn find_exactly(slots: &mut Table<Slot>, id: TaskId) -> Option<&mut Slot> {
        slots.get_mut(id.index as usize).filter(|slot| slot.serial == id.serial)
    }

    #[inline]
    pub fn site(&self, key: TaskKey) -> Option<Location> {
        Self::find(&mut self.slots.borrow_mut(), key).map(|slot| slot.site)
    }

    #[inline]
    pub fn turn_out(&self, key: TaskKey, drain: u32) -> Turnout {
        let mut slots = self.slots.borrow_mut();
        let Some(slot) = Self::find(&mut slots, key).filter(|slot| slot.ticket == 0) else {
            return Turnout::Nothing;
        };
        slot.ticket = self.next_number();
        let ticket = Ticket::new(key.index(), slot.ticket);
        if slot.drain != drain {
            (slot.drain, slot.wakes) = (drain, 0);
        }
        if slot.wakes == RATION {
            // The next drain must count afresh, even if this one turns out to have no jobs.
            slot.wakes = 0;
            return Turnout::Check(ticket, slot.site);
        }
        slot.wakes += 1;
        Turnout::Microtask(ticket, slot.site)
    }

    pub fn set_ref(&self, id: TaskId, on: bool) {
        if let Some(slot) = Self::find_exactly(&mut self.slots.borrow_mut(), id) {
            let others = self.referenced.get() - usize::from(slot.referenced);
            self.referenced.set(others + usize::from(on));
            slot.referenced = on;
        }
    }

    pub fn mark_main(&self, id: TaskId) {
        self.set_ref(id, true);
        self.slots.borrow_mut()[id.index as usize].is_main = true;
    }

    #[inline]
    fn remove(&self, index: u32) -> Option<Runnable> {
        let mut slots = self.slots.borrow_mut();
        slots.free(index);
        let slot = &mut slots[index as usize];
        if slot.referenced {
            self.referenced.set(self.referenced.get() - 1);
        }
        (slot.serial, slot.ticket, slot.wakes) = (0, 0, 0);
        (slot.referenced, slot.aborted, slot.is_main) = (false, false, false);
        slot.runnable.take()
    }

    /// Empties the table, and hands over the tasks, oldest first.
    pub fn reset(&self) -> impl Iterator<Item = Runnable> + use<> {
        self.referenced.set(0);
        self.firing.take();
        let mut slots = self.slots.borrow_mut().take();
        slots.sort_unstable_by_key(|slot| slot.serial);
        slots.into_iter().filter_map(|slot| slot.runnable)
    }
}

impl Core {
    /// Makes a task, and the ticket for its first poll.
    ///
    /// # Safety
    /// The loop must be torn down before anything that `future` borrows ends.
    #[inline]
    pub unsafe fn add_task<F: Future>(
        &self,
        future: F,
        site: Location,
    ) -> (Task<Outcome<F::Output>>, TaskId, Ticket) {
        let park = |runnable| here().tasks.parked.set(Some(runnable));
        // SAFETY: the future is neither `Send` nor `'static`. The `Runnable` stays in this thread's
        // table until it is dropped here, in teardown at the latest, and async-task's waker never
        // leaves `Guarded::poll`. `park` is `Send + Sync + 'static`.
        let (runnable, task) =
            unsafe { async_task::spawn_unchecked(Guarded { future: Some(future) }, park) };
        let serial = self.tasks.next_number();
        let mut slots = self.tasks.slots.borrow_mut();
        let (index, slot) = slots.claim(|| Slot::blank(site));
        if index as usize >= MOST_TASKS {
            drop(slots);
            panic!("a loop holds {MOST_TASKS} tasks at most: await some before spawning more");
        }
        (slot.runnable, slot.site, slot.serial, slot.ticket) =
            (Some(runnable), site, serial, serial);
        (task, TaskId { index, serial }, Ticket::new(index, serial))
    }

    /// Polls the task behind a waker, if it still lives.
    #[inline(always)]
    pub fn resume_task(&self, key: TaskKey) {
        let runnable = match Tasks::find(&mut self.tasks.slots.borrow_mut(), key) {
            Some(slot) => {
                slot.ticket = 0;
                slot.runnable.take()
            }
            None => return,
        };
        match runnable {
            Some(runnable) => self.poll_task(key, runnable),
            // It is being polled further up the stack.
            None => self.resume_later(key, "wake"),
        }
    }

    /// The task that holds the ticket, unless that is void.
    #[inline(always)]
    pub fn holder(&self, ticket: Ticket) -> Option<TaskKey> {
        let (index, number) = (ticket.0 as u32, (ticket.0 >> 32) as u32);
        let slots = self.tasks.slots.borrow();
        let slot = slots.get(index as usize).filter(|slot| slot.ticket == number)?;
        Some(TaskKey::new(self.id.get(), index, slot.serial))
    }

    /// Polls the task that holds the ticket, unless that is void.
    pub fn redeem(&self, ticket: Ticket) {
        if let Some(key) = self.holder(ticket) {
            self.resume_task(key);
        }
    }

    #[inline(always)]
    fn poll_task(&self, key: TaskKey, runnable: Runnable) {
        let tasks = &self.tasks;
        tasks.current.set(key);
        if !runnable.run() {
            tasks.cause.set(Cause::Other);
            tasks.remove(key.index());
            return;
        }
        let mut slots = tasks.slots.borrow_mut();
        let slot = &mut slots[key.index() as usize];
        // The slot is empty, so there is nothing to drop.
        std::mem::forget(std::mem::replace(&mut slot.runnable, tasks.parked.take()));
        if slot.aborted {
            drop(slots);
            self.discard(tasks.remove(key.index()));
        }
    }

    pub fn abort_task(&self, id: TaskId) {
        let mut slots = self.tasks.slots.borrow_mut();
        let Some(slot) = Tasks::find_exactly(&mut slots, id) else { return };
        slot.aborted = true;
        if slot.runnable.is_some() {
            drop(slots);
            self.discard(self.tasks.remove(id.index));
            self.changed();
        }
    }
}

pin_project! {
    /// Polls a user's future with our waker, and keeps its panics from async-task, which would
    /// swallow one in `poll` and abort on one in `drop`.
    struct Guarded<F> {
        #[pin]
        future: Option<F>,
    }

    impl<F> PinnedDrop for Guarded<F> {
        fn drop(this: Pin<&mut Self>) {
            this.drop_future();
        }
    }
}

impl<F> Guarded<F> {
    #[inline]
    fn drop_future(self: Pin<&mut Self>) {
        let mut future = self.project().future;
        if future.is_some() {
            here().guarded(|| future.set(None));
        }
    }
}

impl<F: Future> Future for Guarded<F> {
    type Output = Outcome<F::Output>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let waker = std::mem::ManuallyDrop::new(here().tasks.current.get().waker());
        let future = self.as_mut().project().future.as_pin_mut().expect("a task ends only once");
        let poll = || future.poll(&mut Context::from_waker(&waker));
        let result = match catch_unwind(AssertUnwindSafe(poll)) {
            Ok(Poll::Pending) => {
                // Has async-task hand the `Runnable` straight back, to be parked.
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            Ok(Poll::Ready(value)) => Ok(value),
            Err(payload) => Err(payload),
        };
        self.drop_future();
        let core = here();
        // async-task wakes the `JoinHandle`'s waiter next.
        core.tasks.cause.set(Cause::Join);
        Poll::Ready(Outcome::new(result, core.id.get()))
    }
}
