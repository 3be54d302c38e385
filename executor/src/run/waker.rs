//! A task's waker, and where a wake goes. A wake only queues: it never polls.
//!
//! The waker carries only a [`TaskKey`], in the way that `base/waker_data.rs` describes. async-task's
//! own waker would not do: it swallows the second wake of a queued task, which has to overtake the first.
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
use crate::base::waker_data::{self, Owner};
use crate::run::guard;
use crate::state::inbox::{Inbox, Message};
use crate::state::op_entry::Action;
use crate::state::ring::{DrainQueue, Item};
use crate::state::tasks::{Cause, WakeRoute};
use crate::state::{Core, current, registry};

// SAFETY: `Waker` calls each of these with the valid data of a live waker, on any thread. A clone
// retains that data, and the two functions that use up their waker release it.
static COUNTED: RawWakerVTable = unsafe {
    RawWakerVTable::new(
        |data| {
            count_clone(waker_data::key(data));
            clone_raw(data, &COUNTED)
        },
        |data| wake_and_drop(into_key(data)),
        |data| wake(waker_data::key(data)),
        |data| count_drop(into_key(data)),
    )
};
// SAFETY: as for `COUNTED`.
static UNCOUNTED: RawWakerVTable = unsafe {
    RawWakerVTable::new(
        |data| clone_raw(data, &UNCOUNTED),
        |data| wake(into_key(data)),
        |data| wake(waker_data::key(data)),
        waker_data::release,
    )
};

static OVER_BUDGET: Kind = Kind::new("rationed wake");

/// # Safety
/// `data` must be valid.
#[inline(always)]
unsafe fn clone_raw(data: *const (), vtable: &'static RawWakerVTable) -> RawWaker {
    // SAFETY: the caller's promise.
    unsafe { waker_data::retain(data) };
    RawWaker::new(data, vtable)
}

/// # Safety
/// `data` must be that of a waker which is being used up.
#[inline(always)]
unsafe fn into_key(data: *const ()) -> TaskKey {
    // SAFETY: the waker had retained it, and it is not used after the release.
    unsafe {
        let key = waker_data::key(data);
        waker_data::release(data);
        key
    }
}

/// Calls `f` with the waker that a task is polled with. That is not counted, but its clones are.
#[inline(always)]
pub(crate) fn lend<R>(owner: &mut Owner, key: TaskKey, f: impl FnOnce(&Waker) -> R) -> R {
    // SAFETY: `owner` keeps the data valid for as long as the waker is lent, and it is never dropped.
    f(&ManuallyDrop::new(unsafe { Waker::new(owner.data(key), &COUNTED) }))
}

/// A clone that does not hold the loop, if `waker` is that of one of its tasks.
#[inline]
pub(crate) fn uncounted(core: &Core, waker: &Waker) -> Waker {
    match Waiter::of(core, waker) {
        // SAFETY: it is a live waker of ours, so its data is valid.
        Waiter::Task(_) => unsafe { Waker::from_raw(clone_raw(waker.data(), &UNCOUNTED)) },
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
        if ptr::eq(waker.vtable(), &COUNTED) || ptr::eq(waker.vtable(), &UNCOUNTED) {
            // SAFETY: it is a live waker of ours, so its data is valid.
            let key = unsafe { waker_data::key(waker.data()) };
            // Nearly always it is the running task's, which is the quicker test.
            if key == core.tasks.running.get() || key.tag() == core.id.get().tag() {
                return Waiter::Task(key);
            }
        }
        Waiter::Foreign(waker)
    }
}

/// Does `local` on the thread of the key's loop, and elsewhere `remote`, unless that loop has ended.
#[inline(always)]
fn at_home(key: TaskKey, local: impl FnOnce(&Core, TaskKey), remote: fn(&Inbox, TaskKey)) {
    #[cold]
    fn away(key: TaskKey, remote: fn(&Inbox, TaskKey)) {
        if let Some((_, inbox)) = registry::find(key.tag()) {
            remote(&inbox, key);
        }
    }

    let core = current();
    if core.id.get().tag() == key.tag() { local(core, key) } else { away(key, remote) }
}

#[inline(always)]
fn count_clone(key: TaskKey) {
    at_home(key, |core, key| core.tasks.count_wakers(key, 1), Inbox::clone_waker);
}

#[inline(always)]
fn count_drop(key: TaskKey) {
    let local = |core: &Core, key| {
        core.tasks.count_wakers(key, -1);
        // A wrapper drops its old owner's waker when its new owner first polls it.
        if ![key, TaskKey::NONE].contains(&core.tasks.running.get()) {
            core.tasks.set_displaced(key, true);
        }
        // That may have been all that held the loop.
        core.notify_host();
    };
    at_home(key, local, Inbox::drop_waker);
}

fn wake(key: TaskKey) {
    at_home(key, wake_local, Inbox::wake);
}

#[inline(always)]
fn wake_and_drop(key: TaskKey) {
    let local = |core: &Core, key| {
        core.tasks.count_wakers(key, -1);
        wake_local(core, key);
    };
    at_home(key, local, Inbox::wake_and_drop);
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
        Waiter::Task(_) => uncounted(core, waker),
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
