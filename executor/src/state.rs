//! The state of this thread's loop. Each module adds the methods for its own fields.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use crate::clock::LoopClock;
use crate::config::Compat;
use crate::drain::Drains;
use crate::failure::Failures;
use crate::home::LoopId;
use crate::inbox::Inbox;
use crate::jobs::JobQueue;
use crate::lifecycle::Hooks;
use crate::observe::Observers;
use crate::op_table::OpTable;
use crate::phase::Phase;
use crate::poll::PollState;
use crate::task::Tasks;
use crate::turn::Phases;
use crate::virtual_time::VirtualTime;

/// An observer is installed.
pub(crate) const OBSERVED: u8 = 1;
/// A panic is waiting to be reported.
pub(crate) const THROWN: u8 = 2;
/// The loop is ending: no further callback may run.
pub(crate) const HALTED: u8 = 4;
/// A drain hook is installed.
pub(crate) const HOOKED: u8 = 8;

/// No `RefCell` in here is borrowed while user code runs. Waking a waker and dropping a closure
/// both count as user code.
pub(crate) struct Core {
    /// `LoopId::NONE` while the thread has no loop.
    pub id: Cell<LoopId>,
    /// False while a host has control, between turns.
    pub running: Cell<bool>,
    /// Everything rare shares one byte, so that a callback pays one branch for all of it.
    flags: Cell<u8>,
    pub compat: Cell<Compat>,
    pub phase: Cell<Phase>,
    pub ticks: JobQueue,
    pub microtasks: JobQueue,
    pub tasks: Tasks,
    pub ops: RefCell<OpTable>,
    pub phases: Phases,
    pub drains: Drains,
    pub clock: LoopClock,
    pub poll: PollState,
    pub inbox: RefCell<Option<Arc<Inbox>>>,
    pub virtual_time: VirtualTime,
    pub failures: Failures,
    pub hooks: Hooks,
    pub observers: Observers,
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
            ticks: JobQueue::new(),
            microtasks: JobQueue::new(),
            tasks: Tasks::new(),
            ops: RefCell::new(OpTable::new()),
            phases: Phases::new(),
            drains: Drains::new(),
            clock: LoopClock::new(),
            poll: PollState::new(),
            inbox: RefCell::new(None),
            virtual_time: VirtualTime::new(),
            failures: Failures::new(),
            hooks: Hooks::new(),
            observers: Observers::new(),
        })
    };
}

/// This thread's state, whether or not it has a loop. The reference must not be stored.
///
/// `LocalKey::with` is not inlined around a large closure, which makes a microtask a fifth slower.
#[inline(always)]
pub(crate) fn here() -> &'static Core {
    // SAFETY: the value lives until its thread ends. `Core` is not `Sync`, so the reference stays on
    // that thread, and no caller keeps it beyond its own return.
    unsafe { &*CORE.with(|core| std::ptr::from_ref::<Core>(core)) }
}

/// Whether this thread has a loop.
#[inline(always)]
pub(crate) fn has_loop() -> bool {
    here().id.get() != LoopId::NONE
}

/// This thread's loop. `what` names the public call, for the panic if there is none.
#[inline(always)]
#[track_caller]
pub(crate) fn loop_for(what: &str) -> &'static Core {
    if !has_loop() {
        no_loop(what);
    }
    here()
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
    #[inline(always)]
    pub fn is(&self, flags: u8) -> bool {
        self.flags.get() & flags != 0
    }

    pub fn set(&self, flags: u8, on: bool) {
        let others = self.flags.get() & !flags;
        self.flags.set(if on { others | flags } else { others });
    }

    #[inline]
    pub fn is_node10(&self) -> bool {
        self.compat.get() == Compat::Node10
    }

    /// Notes a change in what the loop has to do. Between turns, the host has to hear of it.
    #[inline(always)]
    pub fn changed(&self) {
        if !self.running.get() {
            self.call_host();
        }
    }

    #[cold]
    pub fn call_host(&self) {
        let inbox = self.inbox.borrow().clone();
        if let Some(inbox) = inbox {
            inbox.notify();
        }
    }
}
