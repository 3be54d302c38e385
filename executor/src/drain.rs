//! The drain: all ticks, then all microtasks, again until both are empty.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::rc::Rc;

use crate::jobs::{Job, Lane};
use crate::observe::{Entry, Site};
use crate::state::{Core, HALTED, HOOKED, THROWN, loop_for};

/// Lets an engine take part in every drain. A panic in a method is an uncaught panic.
pub trait DrainHook {
    /// Whether the engine has a job of its own, such as a promise reaction. Asked whenever the
    /// loop's microtasks are empty, before any tick that they queued.
    fn has_job(&self) -> bool {
        false
    }

    /// Runs the engine's next job.
    fn run_job(&self) {}

    /// Where the next job comes from, for observers.
    fn job_site(&self) -> Option<Site> {
        None
    }

    /// Ticks, microtasks and jobs are all done: the point at which Node decides that a rejection is
    /// unhandled. If this queues more, the drain goes on, and ends with another call.
    fn drain_ended(&self) {}
}

/// Adds a hook for the rest of this loop's life. It does not hold the loop.
///
/// # Panics
/// On a thread with no loop.
#[track_caller]
pub fn add_drain_hook(hook: Rc<dyn DrainHook>) {
    let core = loop_for("add_drain_hook");
    core.drains.hooks.borrow_mut().push(hook);
    core.set(HOOKED, true);
}

pub(crate) struct Drains {
    /// Counts drains, so that a task can tell how often it has been woken in this one.
    pub count: Cell<u32>,
    pub hooks: RefCell<Vec<Rc<dyn DrainHook>>>,
}

impl Drains {
    pub const fn new() -> Self {
        Drains { count: Cell::new(0), hooks: RefCell::new(Vec::new()) }
    }
}

impl Core {
    /// Node's `processTicksAndRejections`.
    #[inline(always)]
    pub fn drain(&self) {
        if self.has_jobs() || self.is(HOOKED | THROWN) {
            self.drain_all();
        }
    }

    #[inline(always)]
    pub fn has_jobs(&self) -> bool {
        !(self.ticks.is_empty() && self.microtasks.is_empty())
    }

    fn drain_all(&self) {
        self.report_thrown();
        while !self.is(HALTED) {
            self.run_jobs(Lane::Tick);
            self.run_microtasks();
            if self.is(HOOKED) && self.ticks.is_empty() {
                self.end_drain();
            }
            if !self.has_jobs() && self.hook_with_job().is_none() {
                break;
            }
        }
        self.drains.count.set(self.drains.count.get().wrapping_add(1));
    }

    #[inline(always)]
    pub fn run_microtasks(&self) {
        self.run_jobs(Lane::Microtask);
        while let Some(hook) = self.hook_with_job() {
            self.call(|| Entry::Foreign("job", hook.job_site()), || hook.run_job());
            self.run_jobs(Lane::Microtask);
        }
    }

    #[inline(never)]
    fn run_jobs(&self, lane: Lane) {
        let queue = self.lane(lane);
        while !self.is(HALTED) {
            let Some((place, job)) = queue.pop() else { break };
            let entry = move || Entry::Job(lane, place);
            match job {
                Job::Call(callback) => {
                    let callback = ManuallyDrop::into_inner(callback);
                    self.call(entry, move || callback.call());
                }
                Job::Resume(key) => _ = self.call(entry, || self.resume_task(key)),
                Job::Woken(ticket) => match self.holder(ticket) {
                    Some(key) => _ = self.call(entry, || self.resume_task(key)),
                    None => self.unscheduled(entry),
                },
                Job::Vacant => self.unscheduled(entry),
            }
        }
    }

    #[inline]
    fn hook_with_job(&self) -> Option<Rc<dyn DrainHook>> {
        if !self.is(HOOKED) || self.is(HALTED) {
            return None;
        }
        self.each_hook().find(|hook| self.catch(|| hook.has_job()) == Some(true))
    }

    fn end_drain(&self) {
        for hook in self.each_hook() {
            if !self.is(HALTED) {
                self.guarded(|| hook.drain_ended());
                self.report_thrown();
            }
        }
    }

    fn each_hook(&self) -> impl Iterator<Item = Rc<dyn DrainHook>> {
        (0..).map_while(|index: usize| self.drains.hooks.borrow().get(index).cloned())
    }
}
