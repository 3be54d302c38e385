//! The data of this thread's loop. It runs no user code: waking a waker and dropping a closure both
//! count as that, so they are handed to the caller.

pub mod clock;
pub mod ending;
pub mod holders;
pub mod hooks;
pub mod inbox;
#[cfg(all(test, loom))]
mod inbox_model;
pub mod observers;
pub mod op_entry;
pub mod ops;
pub mod outside;
pub mod panics;
pub mod phases;
pub mod poll;
pub mod pool_jobs;
pub mod registry;
pub mod ring;
pub mod tasks;
pub mod threads;
#[cfg_attr(not(feature = "tokio"), path = "tokio/absent.rs")]
pub mod tokio;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;

use crate::base::context::Frame;
use crate::base::event::Observer;
use crate::base::ids::{LoopId, OpId, TaskKey};
use crate::base::kind::Kind;
use crate::base::phase::{Compat, Phase};
use crate::base::site::Caller;
use crate::state::clock::LoopClock;
use crate::state::ending::Ending;
use crate::state::hooks::Hooks;
use crate::state::inbox::Inbox;
use crate::state::observers::{Observers, Trigger};
use crate::state::op_entry::{Action, State};
use crate::state::ops::Ops;
use crate::state::outside::Outside;
use crate::state::panics::Panics;
use crate::state::phases::Phases;
use crate::state::poll::PollState;
use crate::state::pool_jobs::PoolJobs;
use crate::state::ring::{DrainQueue, Item, Ring};
use crate::state::tasks::Tasks;

/// An observer is installed.
pub(crate) const OBSERVED: u8 = 1;
/// A panic is waiting to be reported.
pub(crate) const THROWN: u8 = 2;
/// The loop is ending: no further callback may run.
pub(crate) const HALTED: u8 = 4;
/// A drain hook is installed.
pub(crate) const HOOKED: u8 = 8;

/// All the state of one loop. A field with no comment here is explained in its type's file.
pub(crate) struct Core {
    /// `LoopId::NONE` while the thread has no loop.
    pub id: Cell<LoopId>,
    /// False while a host has control, between turns.
    pub running: Cell<bool>,
    /// The four flags above. Each is rarely set, and in one byte a callback tests them all with one branch.
    flags: Cell<u8>,
    pub compat: Cell<Compat>,
    /// The phase of the running callback, or of the last one during its drain.
    pub phase: Cell<Phase>,
    /// Counts drains, so that a task can tell how often it has been woken in this one.
    pub drain_number: Cell<u16>,
    /// The context of the running code. Unlike the rest, it is used on a thread with no loop too.
    frame: Cell<Option<Rc<Frame>>>,
    pub ticks: Ring,
    pub microtasks: Ring,
    pub tasks: Tasks,
    pub ops: Ops,
    pub phases: Phases,
    pub clock: LoopClock,
    pub poll: PollState,
    pub pool_jobs: PoolJobs,
    inbox: RefCell<Option<Arc<Inbox>>>,
    pub outside: Outside,
    pub panics: Panics,
    pub hooks: Hooks,
    pub observers: Observers,
    pub ending: Ending,
    pub tokio: tokio::Tokio,
}

thread_local! {
    // No destructor: `process::exit` inside a task runs thread-local destructors on Linux, and must
    // not drop the running loop. Teardown frees the contents instead.
    static CORE: ManuallyDrop<Core> = const {
        ManuallyDrop::new(Core {
            id: Cell::new(LoopId::NONE),
            running: Cell::new(false),
            flags: Cell::new(0),
            compat: Cell::new(Compat::Modern),
            phase: Cell::new(Phase::Main),
            drain_number: Cell::new(0),
            frame: Cell::new(None),
            ticks: Ring::new(),
            microtasks: Ring::new(),
            tasks: Tasks::new(),
            ops: Ops::new(),
            phases: Phases::new(),
            clock: LoopClock::new(),
            poll: PollState::new(),
            pool_jobs: PoolJobs::new(),
            inbox: RefCell::new(None),
            outside: Outside::new(),
            panics: Panics::new(),
            hooks: Hooks::new(),
            observers: Observers::new(),
            ending: Ending::new(),
            tokio: tokio::Tokio::new(),
        })
    };
}

/// This thread's state, whether or not it has a loop. The reference must not be stored.
///
/// `LocalKey::with` is not inlined around a large closure, which makes a microtask a fifth slower.
#[inline(always)]
pub(crate) fn current() -> &'static Core {
    // SAFETY: the value lives until its thread ends. `Core` is not `Sync`, so the reference stays on
    // that thread, and no caller keeps it beyond its own return.
    unsafe { &*CORE.with(|core| std::ptr::from_ref::<Core>(core)) }
}

/// Whether this thread has a loop.
#[inline(always)]
pub(crate) fn has_loop() -> bool {
    current().id.get() != LoopId::NONE
}

/// This thread's loop. `what` names the public call, for the panic if there is none.
#[inline(always)]
#[track_caller]
pub(crate) fn loop_for(what: &str) -> &'static Core {
    if !has_loop() {
        no_loop(what);
    }
    current()
}

#[cold]
#[track_caller]
fn no_loop(what: &str) -> ! {
    panic!(
        "`{what}` needs a loop, and this thread has none: call it inside `#[nodeloop::main]` or \
         `nodeloop::block_on`, or reach a loop on another thread through a `Remote`"
    )
}

impl Core {
    /// Whether any of `flags` is set.
    #[inline(always)]
    pub fn is(&self, flags: u8) -> bool {
        self.flags.get() & flags != 0
    }

    pub fn set(&self, flags: u8, on: bool) {
        let others = self.flags.get() & !flags;
        self.flags.set(if on { others | flags } else { others });
    }

    #[inline(always)]
    pub fn is_node10(&self) -> bool {
        self.compat.get() == Compat::Node10
    }

    /// Whether there is a tick or a microtask.
    #[inline(always)]
    pub fn has_items(&self) -> bool {
        !(self.ticks.is_empty() && self.microtasks.is_empty())
    }

    /// Whether something happened between turns that the next run has to finish.
    pub fn has_leftovers(&self) -> bool {
        self.has_items() || self.is(THROWN | HALTED)
    }

    /// Whether somebody waits for the loop to be idle, and no pool job stands in the way.
    pub fn wants_idle(&self) -> bool {
        self.poll.has_idlers() && !self.pool_jobs.any_out()
    }

    #[inline(always)]
    pub fn ring(&self, queue: DrainQueue) -> &Ring {
        match queue {
            DrainQueue::Tick => &self.ticks,
            DrainQueue::Microtask => &self.microtasks,
        }
    }

    /// Queues a tick or a microtask, and returns its place.
    #[inline(always)]
    pub fn queue_item(
        &self,
        queue: DrainQueue,
        item: Item,
        kind: &'static str,
        site: Caller,
    ) -> u64 {
        let place = self.ring(queue).push(item);
        self.scheduled(|| Trigger::Item(queue, place), kind, site);
        self.notify_host();
        place
    }

    #[inline(always)]
    pub fn arm_op(&self, id: OpId) {
        let (kind, site) = self.ops.schedule(id, State::Waiting);
        self.scheduled(|| Trigger::Op(id), kind.name, site);
        self.notify_host();
    }

    #[inline(always)]
    pub fn queue_op(&self, id: OpId, phase: Phase) {
        let (kind, site) = self.ops.schedule(id, State::Queued);
        self.scheduled(|| Trigger::Op(id), kind.name, site);
        self.phases.push(phase, id);
        self.notify_host();
    }

    /// Queues an op of the loop's own, which has no `Op`, for the check phase, on behalf of `task`.
    #[inline(always)]
    pub fn queue_for_check(
        &self,
        kind: &'static Kind,
        site: Caller,
        action: Action,
        task: TaskKey,
    ) {
        let id = self.ops.insert(kind, site, Some(action));
        self.queue_op(id, Phase::Check);
        self.ops.disown(id, task);
    }

    /// Records for observers who has scheduled `trigger`, and when.
    #[inline(always)]
    fn scheduled(&self, trigger: impl FnOnce() -> Trigger, kind: &'static str, site: Caller) {
        if self.is(OBSERVED) {
            self.observers.remember(trigger(), kind, site, &self.clock);
        }
    }

    /// Notes that something which was scheduled will never run.
    #[inline(always)]
    pub fn unscheduled(&self, trigger: impl FnOnce() -> Trigger) {
        if self.is(OBSERVED) {
            self.observers.forget(&trigger());
        }
    }

    /// `f` must not run user code.
    #[inline(always)]
    pub fn with_frame<R>(&self, f: impl FnOnce(Option<&Rc<Frame>>) -> R) -> R {
        let frame = self.frame.take();
        let result = f(frame.as_ref());
        // The cell is empty, so there is nothing to drop.
        std::mem::forget(self.frame.replace(frame));
        result
    }

    #[inline(always)]
    pub fn frame(&self) -> Option<Rc<Frame>> {
        self.with_frame(|frame| frame.cloned())
    }

    #[inline(always)]
    pub fn has_frame(&self) -> bool {
        self.with_frame(|frame| frame.is_some())
    }

    #[inline(always)]
    pub fn replace_frame(&self, frame: Option<Rc<Frame>>) -> Option<Rc<Frame>> {
        self.frame.replace(frame)
    }

    pub fn add_observer(&self, observer: Rc<dyn Observer>) {
        self.observers.add(observer);
        self.set(OBSERVED, true);
    }

    pub fn inbox(&self) -> Arc<Inbox> {
        self.inbox.borrow().clone().expect("a loop has an inbox until its teardown")
    }

    /// `f` must not run user code.
    #[inline(always)]
    pub fn with_inbox<R: Default>(&self, f: impl FnOnce(&Inbox) -> R) -> R {
        self.inbox.borrow().as_deref().map(f).unwrap_or_default()
    }

    pub fn set_inbox(&self, inbox: Option<Arc<Inbox>>) {
        self.inbox.replace(inbox);
    }

    #[inline(always)]
    pub fn has_messages(&self) -> bool {
        self.with_inbox(|inbox| !inbox.is_empty())
    }

    /// Notes a change in what the loop has to do. Between turns, the host has to hear of it.
    #[inline(always)]
    pub fn notify_host(&self) {
        if !self.running.get() {
            self.wake_host();
        }
    }

    #[cold]
    pub fn wake_host(&self) {
        let inbox = self.inbox.borrow().clone();
        if let Some(inbox) = inbox {
            inbox.notify();
        }
    }
}
