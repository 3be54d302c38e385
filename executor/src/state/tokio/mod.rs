//! The tokio runtime that a loop hosts, and what passes between the two.
//!
//! This is the lower half of the seam, and `run/tokio` the upper. Without the feature `tokio`,
//! `absent.rs` takes the place of each, so no other file asks whether the feature is on.

pub mod clock;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::task::{Context, Waker};
use std::time::Duration;

use tokio::runtime::{Handle, Runtime};
use tokio::task::coop;

/// For how long tokio keeps the thread, unless the loop gains work first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Loan {
    /// It runs one batch of its tasks, and looks at its driver without sleeping.
    Once,
    /// Until it has no task to run.
    UntilIdle,
    /// It may sleep.
    UntilWoken,
}

pub(crate) struct Tokio {
    /// The program has asked for a runtime.
    hosted: Cell<bool>,
    /// The loop wants one of its own, even where another is current.
    pub insists: Cell<bool>,
    /// The loop's own runtime, from its first run. A loop inside somebody else's has none.
    runtime: RefCell<Option<Rc<Runtime>>>,
    /// The loop is running inside that runtime's `block_on`.
    pub inside: Cell<bool>,
    /// One of our futures has woken a task of tokio's, which has not run yet.
    pub due: Cell<bool>,
    /// When tokio last gave the thread back, by the loop's clock. `None` at the start of a run.
    pub served_at: Cell<Option<Duration>>,

    /// The terms of the current loan, or of the last.
    pub loan: Cell<Loan>,
    /// tokio had a task when this loan began.
    pub had_tasks: Cell<bool>,
    /// A loan `UntilIdle` has ended because tokio was idle.
    pub went_idle: Cell<bool>,
    /// Observers have been told that a callback, which stands for tokio's tasks, has begun.
    pub in_callback: Cell<bool>,
    /// If tokio is asleep: since when, by the loop's clock.
    pub slept_at: Cell<Option<Duration>>,

    /// What tokio's paused clock read when the loop's virtual one began. `None` unless it is paused.
    pub epoch: Cell<Option<tokio::time::Instant>>,
    /// During a probe (see `clock.rs`): when it ends, by tokio's clock.
    pub probe_ends: Cell<Option<tokio::time::Instant>>,
    /// On the virtual clock: false once tokio is known to have no task to run and no timer.
    pub may_have_work: Cell<bool>,
}

impl Tokio {
    pub const fn new() -> Self {
        Tokio {
            hosted: Cell::new(false),
            insists: Cell::new(false),
            runtime: RefCell::new(None),
            inside: Cell::new(false),
            due: Cell::new(false),
            served_at: Cell::new(None),
            loan: Cell::new(Loan::Once),
            had_tasks: Cell::new(false),
            went_idle: Cell::new(false),
            in_callback: Cell::new(false),
            slept_at: Cell::new(None),
            epoch: Cell::new(None),
            probe_ends: Cell::new(None),
            may_have_work: Cell::new(false),
        }
    }

    /// Forgets the thread's last loop.
    pub fn start(&self, hosted: bool) {
        self.hosted.set(hosted);
        self.insists.set(false);
        self.due.set(false);
        self.epoch.set(None);
        self.may_have_work.set(false);
    }

    #[inline(always)]
    pub fn is_hosted(&self) -> bool {
        self.hosted.get()
    }

    #[inline(always)]
    pub fn is_inside(&self) -> bool {
        self.inside.get()
    }

    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.due.get()
    }

    pub fn may_have_work(&self) -> bool {
        self.may_have_work.get()
    }

    pub fn has_runtime(&self) -> bool {
        self.runtime.borrow().is_some()
    }

    /// Whether the loop's own runtime has a task that has not ended.
    pub fn has_tasks(&self) -> bool {
        self.runtime.borrow().as_ref().is_some_and(|it| it.metrics().num_alive_tasks() > 0)
    }

    /// One of our futures has woken somebody who is no task of ours, and so may be one of tokio's.
    pub fn note_foreign_wake(&self) {
        self.due.set(self.is_inside() && self.has_tasks());
    }

    /// While the result lives, tokio's futures draw on a budget of their own, so that one callback
    /// cannot use up that of the next. Dropping tokio's guard puts the budget back as it was.
    #[inline(always)]
    pub fn own_budget(&self) -> impl Sized + use<> {
        self.is_hosted().then(|| coop::poll_proceed(&mut Context::from_waker(Waker::noop())))
    }

    /// Wraps a job for another thread, so that it sees the runtime as tokio's own blocking jobs do.
    pub fn share_with<T, F: FnOnce() -> T>(&self, job: F) -> impl FnOnce() -> T + use<T, F> {
        let handle = self.is_hosted().then(Handle::try_current).and_then(Result::ok);
        move || {
            let _entered = handle.as_ref().map(Handle::enter);
            job()
        }
    }

    pub fn runtime(&self) -> Option<Rc<Runtime>> {
        self.runtime.borrow().clone()
    }

    pub fn replace_runtime(&self, runtime: Option<Rc<Runtime>>) -> Option<Rc<Runtime>> {
        self.runtime.replace(runtime)
    }

    /// Calls `f` with the loop's own runtime as the current one. It may not be otherwise, since main can
    /// hold another's `enter` guard across an `.await`.
    pub fn within<R>(&self, f: impl FnOnce() -> R) -> R {
        let runtime = self.runtime();
        let _entered = runtime.as_deref().map(Runtime::enter);
        f()
    }
}
