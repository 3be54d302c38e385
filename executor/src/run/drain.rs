//! The drain: all ticks, then all microtasks, again until both are empty.

use std::mem::ManuallyDrop;
use std::rc::Rc;

use crate::base::traits::DrainHook;
use crate::run::callback::{call, report_thrown};
use crate::run::guard::{catch, guarded};
use crate::run::task;
use crate::state::observers::Trigger;
use crate::state::ring::{DrainQueue, Item};
use crate::state::{Core, HALTED, HOOKED, THROWN};

/// Node's `processTicksAndRejections`.
#[inline(always)]
pub(crate) fn drain(core: &Core) {
    if core.has_items() || core.is(HOOKED | THROWN) {
        drain_all(core);
    }
}

fn drain_all(core: &Core) {
    report_thrown(core);
    while !core.is(HALTED) {
        run_items(core, DrainQueue::Tick);
        run_microtasks(core);
        if core.is(HOOKED) && core.ticks.is_empty() {
            tell_hooks_of_the_end(core);
        }
        if !core.has_items() && hook_with_job(core).is_none() {
            break;
        }
    }
    core.drain_number.set(core.drain_number.get().wrapping_add(1));
}

/// Runs our microtasks and the engines' jobs, until neither has any.
#[inline(always)]
pub(crate) fn run_microtasks(core: &Core) {
    run_items(core, DrainQueue::Microtask);
    while let Some(hook) = hook_with_job(core) {
        let trigger = || {
            let (site, queued) = catch(core, || (hook.job_site(), hook.job_queued())).unzip();
            Trigger::EngineJob(site.flatten(), queued.flatten())
        };
        call(core, trigger, || hook.run_job());
        run_items(core, DrainQueue::Microtask);
    }
}

#[inline(never)]
fn run_items(core: &Core, queue: DrainQueue) {
    let ring = core.ring(queue);
    while !core.is(HALTED) {
        let Some((place, item)) = ring.pop() else { break };
        let trigger = move || Trigger::Item(queue, place);
        match item {
            Item::Call(callback) => {
                let callback = ManuallyDrop::into_inner(callback);
                call(core, trigger, move || callback.call());
            }
            Item::Resume(key) if queue == DrainQueue::Microtask && ring.is_empty() => {
                call(core, trigger, || task::resume_alone(core, key));
            }
            Item::Resume(key) => _ = call(core, trigger, || task::resume(core, key)),
            Item::Woken(wake) => match core.tasks.task_of(wake, core.id.get()) {
                Some(key) => _ = call(core, trigger, || task::resume(core, key)),
                None => core.unscheduled(trigger),
            },
            Item::Vacant => core.unscheduled(trigger),
        }
    }
}

#[inline]
fn hook_with_job(core: &Core) -> Option<Rc<dyn DrainHook>> {
    if !core.is(HOOKED) || core.is(HALTED) {
        return None;
    }
    core.hooks.drain_hooks().find(|hook| catch(core, || hook.has_job()) == Some(true))
}

fn tell_hooks_of_the_end(core: &Core) {
    for hook in core.hooks.drain_hooks() {
        if !core.is(HALTED) {
            guarded(core, || hook.drain_ended());
            report_thrown(core);
        }
    }
}
