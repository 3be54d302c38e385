//! A task's waker, and where a wake goes. A wake only queues: it never polls.
//!
//! The waker is a [`TaskKey`] in place of a pointer, so there is nothing to allocate. async-task's own
//! waker would not do: it swallows the second wake of a queued task, which has to overtake the first.
//!
//! | Who wakes | How that is known | The task is polled |
//! |---|---|---|
//! | Another thread | The key's tag is not that of this thread's loop | In the poll phase, by a message to the inbox |
//! | An op that fires through a wrapped waker | `Cause::Firing`, set by `task::resume_through` | As that op's own callback |
//! | A task that has ended | `Cause::Join`, set as its poll returns | In a microtask |
//! | tokio, while it has the thread | `Cause::Outside` | In the poll phase, as a callback of its own |
//! | Anybody else, such as a channel | `Cause::Other` | In a microtask; past its budget, in the check phase |
//!
//! Our own futures mostly do not wake at all. They ask [`Waiter::of`] for the task's key, and firing
//! polls that task directly.
//!
//! Clones are counted, because a task holds the loop while another crate keeps its waker (`hold.rs`).
//! Where our own futures need a waker, as promises and join handles do, they keep an uncounted one.
//! That has a second vtable, so `will_wake` is false between the two.

use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::Arc;
use std::task::{RawWaker, RawWakerVTable, Wake, Waker};

use crate::base::ids::{LoopId, QueuedWake, TaskKey};
use crate::base::kind::Kind;
use crate::base::site::Caller;
use crate::run::guard;
use crate::state::inbox::{Inbox, Message};
use crate::state::op_entry::Action;
use crate::state::ring::{DrainQueue, Item};
use crate::state::tasks::{Cause, WakeRoute};
use crate::state::{Core, current, registry};

static COUNTED: RawWakerVTable = RawWakerVTable::new(clone, wake_and_drop, wake, drop_waker);
static UNCOUNTED: RawWakerVTable =
    RawWakerVTable::new(|data| RawWaker::new(data, &UNCOUNTED), wake, wake, |_| {});

static OVER_BUDGET: Kind = Kind::new("rationed wake");

#[inline(always)]
fn waker_of(key: TaskKey, vtable: &'static RawWakerVTable) -> Waker {
    // SAFETY: the data is a number and is never dereferenced, so every function in both tables is
    // sound on any thread, at any time.
    unsafe { Waker::new(ptr::without_provenance(key.bits() as usize), vtable) }
}

/// The waker that a task is polled with. It is not counted, but its clones are.
#[inline(always)]
pub(crate) fn lend(key: TaskKey) -> ManuallyDrop<Waker> {
    ManuallyDrop::new(waker_of(key, &COUNTED))
}

/// A clone that does not hold the loop, if `waker` is that of one of its tasks.
#[inline]
pub(crate) fn uncounted(core: &Core, waker: &Waker) -> Waker {
    match Waiter::of(core, waker) {
        Waiter::Task(key) => waker_of(key, &UNCOUNTED),
        Waiter::Foreign(waker) => waker.clone(),
    }
}

/// Who polls one of our futures.
pub(crate) enum Waiter<'a> {
    /// A task of this loop, with its own waker. Its key is all that has to be kept.
    Task(TaskKey),
    /// Anybody else: a wrapper such as `FuturesUnordered`, another executor, or another loop's task.
    Foreign(&'a Waker),
}

impl<'a> Waiter<'a> {
    #[inline(always)]
    pub fn of(core: &Core, waker: &'a Waker) -> Self {
        let key = key_in(waker.data());
        // Nearly always it is the running task's, which is the quicker test.
        let is_own = || key == core.tasks.running.get() || key.tag() == core.id.get().tag();
        if (ptr::eq(waker.vtable(), &COUNTED) || ptr::eq(waker.vtable(), &UNCOUNTED)) && is_own() {
            Waiter::Task(key)
        } else {
            Waiter::Foreign(waker)
        }
    }
}

#[inline(always)]
fn key_in(data: *const ()) -> TaskKey {
    TaskKey::from_bits(data.addr() as u64)
}

/// Does `local` on the thread of the key's loop, and elsewhere `remote`, unless that loop has ended.
#[inline(always)]
fn at_home(data: *const (), local: impl FnOnce(&Core, TaskKey), remote: fn(&Inbox, TaskKey)) {
    #[cold]
    fn away(key: TaskKey, remote: fn(&Inbox, TaskKey)) {
        if let Some((_, inbox)) = registry::find(key.tag()) {
            remote(&inbox, key);
        }
    }

    let (core, key) = (current(), key_in(data));
    if core.id.get().tag() == key.tag() { local(core, key) } else { away(key, remote) }
}

fn clone(data: *const ()) -> RawWaker {
    at_home(data, |core, key| core.tasks.count_wakers(key, 1), |it, key| it.count_wakers(key, 1));
    RawWaker::new(data, &COUNTED)
}

fn drop_waker(data: *const ()) {
    let local = |core: &Core, key| {
        core.tasks.count_wakers(key, -1);
        // A wrapper drops its old owner's waker when its new owner first polls it.
        if ![key, TaskKey::NONE].contains(&core.tasks.running.get()) {
            core.tasks.set_displaced(key, true);
        }
        // That may have been all that held the loop.
        core.notify_host();
    };
    at_home(data, local, |inbox, key| inbox.count_wakers(key, -1));
}

fn wake(data: *const ()) {
    at_home(data, wake_local, Inbox::wake);
}

fn wake_and_drop(data: *const ()) {
    let local = |core: &Core, key| {
        core.tasks.count_wakers(key, -1);
        wake_local(core, key);
    };
    at_home(data, local, Inbox::wake_and_drop);
}

#[inline(always)]
fn wake_local(core: &Core, key: TaskKey) {
    match core.tasks.cause.get() {
        Cause::Other => match core.tasks.route_wake(key, core.drain_number.get()) {
            WakeRoute::Nowhere => {}
            WakeRoute::Microtask(wake, site) => {
                core.queue_item(DrainQueue::Microtask, Item::Woken(wake), "wake", site);
            }
            // Woken 128 times in this drain: wait for the check phase, so that timers and I/O get a turn.
            WakeRoute::OverBudget(wake, site) => wake_for_check(core, key, wake, site),
        },
        Cause::Join => resume_later(core, key, "join"),
        Cause::Firing => core.tasks.note_fired(key),
        Cause::Outside => wake_for_poll(core, key),
    }
}

#[inline(never)]
fn wake_for_check(core: &Core, key: TaskKey, wake: QueuedWake, site: Caller) {
    core.queue_for_check(&OVER_BUDGET, site, Action::Resume(wake), key);
}

#[inline(never)]
fn wake_for_poll(core: &Core, key: TaskKey) {
    if let Some(wake) = core.tasks.queue_wake(key) {
        core.poll.push_arrived(Message::Woken(wake));
        core.notify_host();
    }
}

/// Queues a microtask that polls the task, whatever else is queued for it.
pub(crate) fn resume_later(core: &Core, key: TaskKey, kind: &'static str) {
    if let Some(site) = core.tasks.site(key) {
        core.queue_item(DrainQueue::Microtask, Item::Resume(key), kind, site);
    }
}

/// A waker to hand to async-task, which aborts the process if one panics.
#[inline]
pub(crate) fn shielded(core: &Core, waker: &Waker) -> Waker {
    match Waiter::of(core, waker) {
        Waiter::Task(key) => waker_of(key, &UNCOUNTED),
        Waiter::Foreign(waker) => {
            let is_tokios = core.tasks.running.get() == TaskKey::TOKIO;
            Arc::new(Shield { waker: Some(waker.clone()), home: core.id.get(), is_tokios }).into()
        }
    }
}

/// Makes the panic of a waker, or of its destructor, an uncaught one of the loop.
struct Shield {
    /// `None` only while it is dropped.
    waker: Option<Waker>,
    home: LoopId,
    /// It wakes a task of the hosted tokio runtime.
    is_tokios: bool,
}

fn catching(home: LoopId, f: impl FnOnce()) {
    catch_unwind(AssertUnwindSafe(f)).unwrap_or_else(|payload| guard::throw_to(home, payload));
}

impl Wake for Shield {
    fn wake(self: Arc<Self>) {
        catching(self.home, || self.waker.iter().for_each(Waker::wake_by_ref));
        if self.is_tokios {
            current().tokio.note_foreign_wake();
        }
    }
}

impl Drop for Shield {
    fn drop(&mut self) {
        catching(self.home, || self.waker = None);
    }
}
