//! The table of tasks, and where a wake goes.
//!
//! To async-task, a task is always scheduled: its `Runnable` is parked in its slot between polls, and
//! the queues hold only keys. So a `Runnable` never leaves the loop's thread.
//!
//! | State | In its slot | Left by |
//! |---|---|---|
//! | queued | The `Runnable`, and the number of a wake | A poll, for that wake or for any other reason |
//! | running | No `Runnable`: it is on the stack | The poll's return: parked, or queued if it was woken meanwhile, or ended |
//! | parked | The `Runnable` | A wake queues it. An op that fires, or a wake from another thread, polls it at once |
//! | ended | Its serial number, while another crate keeps its waker | The drop of the last such waker |
//! | free | Nothing | A spawn |
//!
//! A task is spawned as queued. It has at most one queued wake, and any poll makes that void. That is
//! how a timer overtakes a microtask which was queued for the same task. Aborting ends a task at once,
//! or if it is running, when its poll returns.
//!
//! The state *ended* exists because a waker has only 16 bits of the serial number. If the slot were used again
//! while another crate still kept a waker, dropping that could be counted against the newer task.

use std::cell::{Cell, RefCell};
use std::collections::BinaryHeap;

use async_task::Runnable;

use crate::base::ids::{LoopId, QueuedWake, TaskId, TaskKey};
use crate::base::site::{Caller, Resource};
use crate::base::slots::Slots;

/// How often other crates' futures may wake one task in one drain before it waits for check.
const WAKE_BUDGET: u8 = 128;

/// Who is waking, which decides where the task resumes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    /// Another crate's future: a microtask, within the budget.
    Other,
    /// A task has ended: a microtask.
    Join,
    /// An op is firing through a wrapped waker: the task is polled as that op's callback.
    Firing,
    /// tokio has the thread: a callback of the poll phase, as for a wake from another thread.
    #[cfg_attr(not(feature = "tokio"), allow(dead_code))]
    Outside,
}

/// Where a wake by another crate's future goes. The line is the one that spawned the task.
pub(crate) enum WakeRoute {
    /// The task has ended, or is queued already.
    Nowhere,
    Microtask(QueuedWake, Caller),
    /// The task has used up `WAKE_BUDGET`, and so resumes in the check phase.
    OverBudget(QueuedWake, Caller),
}

struct Slot {
    /// What polls the task. It is `None` during a poll, and once the task has ended.
    runnable: Option<Runnable>,
    /// The line that spawned it.
    site: Caller,
    /// Tells this task from earlier ones in the slot. It is 0 while the slot is free.
    serial: u32,
    /// The number of the wake that is queued, or 0.
    queued_wake: u32,
    /// How many clones of its waker other crates keep.
    kept: i32,
    /// The drain that `wakes` counts in.
    drain: u16,
    /// How often other crates have woken it in that drain, for `WAKE_BUDGET`.
    wakes: u8,
    /// The constants below.
    flags: u8,
}

/// It has not ended.
const LIVE: u8 = 1;
/// It holds the loop, whatever it waits on.
const REFERENCED: u8 = 2;
/// Nothing that it waits on holds the loop.
const BACKGROUND: u8 = 4;
/// It is the future given to `block_on`.
const MAIN: u8 = 8;
/// It aborted itself, and is dropped when its poll returns.
const ABORTED: u8 = 16;
/// It has used up its budget by waking itself, and has not really waited since.
const SPINNING: u8 = 32;
/// Another task has dropped a clone of its waker, as a wrapper does when it changes hands.
const DISPLACED: u8 = 64;

impl Slot {
    fn blank(site: Caller) -> Self {
        Slot {
            runnable: None,
            site,
            serial: 0,
            queued_wake: 0,
            kept: 0,
            drain: 0,
            wakes: 0,
            flags: 0,
        }
    }

    #[inline(always)]
    fn is(&self, flags: u8) -> bool {
        self.flags & flags != 0
    }

    fn is_foreground(&self) -> bool {
        self.is(LIVE) && !self.is(BACKGROUND)
    }

    fn is_kept(&self) -> bool {
        self.kept > 0 && self.is_foreground()
    }

    fn resource(&self) -> Resource {
        let kind = match self.flags & (MAIN | BACKGROUND) {
            0 => "task",
            BACKGROUND => "background task",
            _ => "main",
        };
        Resource { kind, site: self.site.into() }
    }
}

#[inline(always)]
fn find(slots: &mut Slots<Slot>, key: TaskKey) -> Option<&mut Slot> {
    slots.get_mut(key.index()).filter(|slot| key.has_serial(slot.serial) && slot.is(LIVE))
}

fn find_exactly(slots: &mut Slots<Slot>, id: TaskId) -> Option<&mut Slot> {
    slots.get_mut(id.index as usize).filter(|slot| slot.serial == id.serial && slot.is(LIVE))
}

pub(crate) struct Tasks {
    slots: RefCell<Slots<Slot>>,
    /// The source of serial numbers and of wakes' numbers.
    counter: Cell<u32>,
    /// How many live tasks have the flag `REFERENCED`.
    referenced: Cell<usize>,
    /// Main has been spawned, and has not ended.
    has_main: Cell<bool>,
    /// The sums of `kept` over the live tasks: those in the foreground, and the background tasks.
    kept: [Cell<i32>; 2],
    /// Where [`find_kept`](Tasks::find_kept) last succeeded.
    last_kept: Cell<usize>,
    /// The task that is being polled, or `TaskKey::NONE`.
    pub running: Cell<TaskKey>,
    /// The task that `task::resume_alone` is polling, or `TaskKey::NONE`.
    pub alone: Cell<TaskKey>,
    /// What to call as soon as a task's poll returns. See `source::after_this_poll`.
    pub after_poll: Cell<Option<fn()>>,
    /// Carries a `Runnable` from async-task's schedule function back to [`park`](Tasks::park).
    pub handed_back: Cell<Option<Runnable>>,
    /// Whom a wake on this thread is put down to right now.
    pub cause: Cell<Cause>,
    /// What `cause` goes back to.
    usual_cause: Cell<Cause>,
    /// The usual cause while a host has the thread.
    pub cause_between_runs: Cell<Cause>,
    /// The tasks woken under `Cause::Firing`.
    fired: RefCell<Vec<TaskKey>>,
}

impl Tasks {
    pub const fn new() -> Self {
        Tasks {
            slots: RefCell::new(Slots::new()),
            counter: Cell::new(0),
            referenced: Cell::new(0),
            has_main: Cell::new(false),
            kept: [const { Cell::new(0) }; 2],
            last_kept: Cell::new(0),
            running: Cell::new(TaskKey::NONE),
            alone: Cell::new(TaskKey::NONE),
            after_poll: Cell::new(None),
            handed_back: Cell::new(None),
            cause: Cell::new(Cause::Other),
            usual_cause: Cell::new(Cause::Other),
            cause_between_runs: Cell::new(Cause::Other),
            fired: RefCell::new(Vec::new()),
        }
    }

    #[inline(always)]
    fn next_number(&self) -> u32 {
        self.counter.set(self.counter.get().wrapping_add(1).max(1));
        self.counter.get()
    }

    /// Adds a task, and returns the wake for its first poll.
    #[inline(always)]
    pub fn insert(&self, runnable: Option<Runnable>, site: Caller) -> (TaskId, QueuedWake) {
        let serial = self.next_number();
        let mut slots = self.slots.borrow_mut();
        let (index, slot) = slots.claim(|| Slot::blank(site));
        // The slot is empty, so there is nothing to drop.
        std::mem::forget(std::mem::replace(&mut slot.runnable, runnable));
        (slot.site, slot.serial, slot.queued_wake, slot.flags) = (site, serial, serial, LIVE);
        (TaskId { index, serial }, QueuedWake::new(index, serial))
    }

    /// Adds a task that is running already, and gets its `Runnable` when it is first parked.
    #[inline(always)]
    pub fn reserve(&self, home: LoopId, site: Caller) -> TaskKey {
        let (TaskId { index, serial }, _) = self.insert(None, site);
        self.slots.borrow_mut()[index as usize].queued_wake = 0;
        TaskKey::new(home, index, serial)
    }

    #[inline(always)]
    pub fn any_referenced(&self) -> bool {
        self.referenced.get() > 0
    }

    /// The line that spawned the task, if that still lives.
    #[inline(always)]
    pub fn site(&self, key: TaskKey) -> Option<Caller> {
        find(&mut self.slots.borrow_mut(), key).map(|slot| slot.site)
    }

    #[inline(always)]
    pub fn usual_cause(&self) -> Cause {
        self.usual_cause.get()
    }

    #[inline]
    pub fn set_usual_cause(&self, cause: Cause) {
        self.usual_cause.set(cause);
        self.cause.set(cause);
    }

    /// Notes a wake that the caller will queue, unless the task has ended or has one queued.
    pub fn queue_wake(&self, key: TaskKey) -> Option<QueuedWake> {
        let mut slots = self.slots.borrow_mut();
        let slot = find(&mut slots, key).filter(|slot| slot.queued_wake == 0)?;
        slot.queued_wake = self.next_number();
        // Waiting for the outside is a real wait.
        (slot.flags, slot.wakes) = (slot.flags & !SPINNING, 0);
        Some(QueuedWake::new(key.index() as u32, slot.queued_wake))
    }

    #[inline(always)]
    pub fn has_main(&self) -> bool {
        self.has_main.get()
    }

    /// Whether the task lives, and is no background task.
    pub fn is_foreground(&self, key: TaskKey) -> bool {
        find(&mut self.slots.borrow_mut(), key).is_some_and(|slot| slot.is_foreground())
    }

    /// Whether the task is in the foreground, and has given none of its wrappers away as far as we know.
    pub fn has_its_wrappers(&self, key: TaskKey) -> bool {
        let has_them = |slot: &mut Slot| slot.is_foreground() && !slot.is(DISPLACED);
        find(&mut self.slots.borrow_mut(), key).is_some_and(has_them)
    }

    #[cold]
    pub fn set_displaced(&self, key: TaskKey, on: bool) {
        if let Some(slot) = find(&mut self.slots.borrow_mut(), key) {
            slot.flags = if on { slot.flags | DISPLACED } else { slot.flags & !DISPLACED };
        }
    }

    /// Whether another crate keeps the waker of any task that lives.
    pub fn any_kept(&self) -> bool {
        self.kept.iter().any(|sum| sum.get() > 0)
    }

    /// Whether it keeps that of a task in the foreground.
    pub fn any_kept_in_foreground(&self) -> bool {
        self.kept[0].get() > 0
    }

    /// Adds to the sum that a live task counts in.
    #[inline(always)]
    fn add_kept(&self, slot: &Slot, by: i32) {
        let sum = &self.kept[usize::from(slot.is(BACKGROUND))];
        sum.set(sum.get().wrapping_add(by));
    }

    /// A task in the foreground whose waker another crate keeps. The last to be found is tried first.
    pub fn find_kept(&self) -> Option<Resource> {
        let slots = self.slots.borrow();
        let start = self.last_kept.get().min(slots.len());
        let index = (start..slots.len()).chain(0..start).find(|index| slots[*index].is_kept())?;
        self.last_kept.set(index);
        Some(slots[index].resource())
    }

    pub fn list_kept(&self) -> Vec<Resource> {
        self.slots.borrow().iter().filter(|slot| slot.is_kept()).map(Slot::resource).collect()
    }

    /// The tasks that hold the loop, and those that do not.
    pub fn list(&self, wakers_hold: bool) -> (Vec<Resource>, Vec<Resource>) {
        let (mut holding, mut others) = (Vec::new(), Vec::new());
        for slot in self.slots.borrow().iter().filter(|slot| slot.is(LIVE)) {
            let holds = slot.is(REFERENCED) || (wakers_hold && slot.is_kept());
            if holds { &mut holding } else { &mut others }.push(slot.resource());
        }
        (holding, others)
    }

    /// Counts clones and drops of a task's waker. The last drop frees the slot of one that has ended.
    #[inline(always)]
    pub fn count_wakers(&self, key: TaskKey, by: i32) {
        let mut slots = self.slots.borrow_mut();
        let is_its = |slot: &&mut Slot| key.has_serial(slot.serial) && slot.serial != 0;
        let Some(slot) = slots.get_mut(key.index()).filter(is_its) else { return };
        slot.kept = slot.kept.wrapping_add(by);
        if slot.is(LIVE) {
            self.add_kept(slot, by);
        } else if slot.kept == 0 {
            slot.serial = 0;
            slots.free(key.index() as u32);
        }
    }

    #[inline(always)]
    pub fn route_wake(&self, key: TaskKey, drain: u16) -> WakeRoute {
        let mut slots = self.slots.borrow_mut();
        let Some(slot) = find(&mut slots, key).filter(|slot| slot.queued_wake == 0) else {
            return WakeRoute::Nowhere;
        };
        slot.queued_wake = self.next_number();
        let wake = QueuedWake::new(key.index() as u32, slot.queued_wake);
        if slot.drain != drain {
            (slot.drain, slot.wakes) = (drain, 0);
        }
        if slot.wakes == WAKE_BUDGET || slot.is(SPINNING) {
            // The next drain must count afresh, even if this one turns out to have no items.
            slot.wakes = 0;
            slot.flags |= if key == self.running.get() { SPINNING } else { 0 };
            return WakeRoute::OverBudget(wake, slot.site);
        }
        slot.wakes += 1;
        WakeRoute::Microtask(wake, slot.site)
    }

    /// The task that `wake` is for, unless that is void.
    #[inline(always)]
    pub fn task_of(&self, wake: QueuedWake, home: LoopId) -> Option<TaskKey> {
        let slots = self.slots.borrow();
        let slot = slots.get(wake.index() as usize)?;
        (slot.queued_wake == wake.number()).then(|| TaskKey::new(home, wake.index(), slot.serial))
    }

    /// Takes out a task to poll it. It is `None` if the task has ended, and `Some(None)` if it is
    /// running further up the stack.
    #[inline(always)]
    pub fn unpark(&self, key: TaskKey) -> Option<Option<Runnable>> {
        let mut slots = self.slots.borrow_mut();
        let slot = find(&mut slots, key)?;
        slot.queued_wake = 0;
        Some(slot.runnable.take())
    }

    /// Puts back the task whose poll has returned `Pending`. Returns whether it was aborted meanwhile.
    #[inline(always)]
    pub fn park(&self, key: TaskKey) -> bool {
        let mut slots = self.slots.borrow_mut();
        let slot = &mut slots[key.index()];
        // The slot is empty, so there is nothing to drop.
        std::mem::forget(std::mem::replace(&mut slot.runnable, self.handed_back.take()));
        slot.is(ABORTED | SPINNING) && {
            if slot.queued_wake == 0 {
                slot.flags &= !SPINNING;
            }
            slot.is(ABORTED)
        }
    }

    /// Whether the running task is the one in `alone`, and not one that it has started or resumed.
    #[inline(always)]
    pub fn runs_alone(&self) -> bool {
        self.alone.get() == self.running.get()
    }

    /// Stands for [`park`](Self::park) and then [`unpark`](Self::unpark) of the running task. If `park`
    /// would have more to do, it does nothing, and returns false.
    #[inline(always)]
    pub fn keep_running(&self, key: TaskKey) -> bool {
        let slot = &mut self.slots.borrow_mut()[key.index()];
        let is_plain = !slot.is(ABORTED | SPINNING);
        if is_plain {
            slot.queued_wake = 0;
        }
        is_plain
    }

    /// Marks the task as aborted. Returns whether it can be removed now, since it is not running.
    pub fn mark_aborted(&self, id: TaskId) -> bool {
        find_exactly(&mut self.slots.borrow_mut(), id).is_some_and(|slot| {
            slot.flags |= ABORTED;
            slot.runnable.is_some()
        })
    }

    pub fn set_ref(&self, id: TaskId, on: bool) {
        if let Some(slot) = find_exactly(&mut self.slots.borrow_mut(), id) {
            let others = self.referenced.get() - usize::from(slot.is(REFERENCED));
            self.referenced.set(others + usize::from(on));
            self.add_kept(slot, -slot.kept);
            slot.flags &= !(REFERENCED | BACKGROUND);
            slot.flags |= if on { REFERENCED } else { BACKGROUND };
            self.add_kept(slot, slot.kept);
        }
    }

    pub fn mark_main(&self, id: TaskId) {
        self.set_ref(id, true);
        self.has_main.set(true);
        self.slots.borrow_mut()[id.index as usize].flags |= MAIN;
    }

    pub fn shrink(&self) {
        self.slots.borrow_mut().shrink();
    }

    pub fn note_fired(&self, key: TaskKey) {
        self.fired.borrow_mut().push(key);
    }

    /// Swaps the list of the tasks that were woken under `Cause::Firing`.
    pub fn replace_fired(&self, list: Vec<TaskKey>) -> Vec<TaskKey> {
        self.fired.replace(list)
    }

    /// Ends the task, and hands it over if it has not finished.
    #[inline(always)]
    pub fn remove(&self, index: usize) -> Option<Runnable> {
        let mut slots = self.slots.borrow_mut();
        let slot = &mut slots[index];
        if slot.is(REFERENCED) {
            self.referenced.set(self.referenced.get() - 1);
            self.has_main.set(self.has_main.get() && !slot.is(MAIN));
        }
        if slot.kept != 0 {
            self.add_kept(slot, -slot.kept);
        }
        (slot.queued_wake, slot.wakes, slot.flags) = (0, 0, 0);
        let runnable = slot.runnable.take();
        if slot.kept == 0 {
            slot.serial = 0;
            slots.free(index as u32);
        }
        runnable
    }

    /// Empties the table, and hands over the tasks, oldest first.
    pub fn reset(&self) -> impl Iterator<Item = Runnable> + use<> {
        self.referenced.set(0);
        self.has_main.set(false);
        self.kept.iter().for_each(|sum| sum.set(0));
        self.running.set(TaskKey::NONE);
        self.alone.set(TaskKey::NONE);
        self.set_usual_cause(Cause::Other);
        self.cause_between_runs.set(Cause::Other);
        self.fired.take();
        let mut slots = self.slots.borrow_mut().take();
        // A heap sorts in a tenth of the code that `sort` adds to every program.
        let by_age: BinaryHeap<_> = slots.iter().map(|slot| slot.serial).zip(0_u32..).collect();
        let oldest_first = by_age.into_sorted_vec().into_iter();
        oldest_first.filter_map(move |(_, index)| slots[index as usize].runnable.take())
    }
}
