//! Polling, firing, clearing and releasing an op. `state/ops.rs` has its states.

use std::task::{Poll, Waker};

use crate::base::ids::{OpId, TaskKey};
use crate::base::traits::Fired;
use crate::run::bind::call_in;
use crate::run::callback::call;
use crate::run::guard::discard;
use crate::run::task;
use crate::run::waker::Waiter;
use crate::state::observers::Trigger;
use crate::state::op_entry::{AWAITED, Action, DISMISSED, FIRING, OWNED, SPENT, State};
use crate::state::{Core, HALTED};

/// Ready if the op has fired, and then it consumes `firings` of those. If not, it notes who waits.
#[inline(always)]
pub(crate) fn poll(core: &Core, id: OpId, firings: u32, waker: &Waker) -> Poll<()> {
    let answer = core.ops.with(id, |entry| {
        if entry.fired > 0 {
            entry.fired -= firings;
            return Some(Poll::Ready(()));
        }
        match Waiter::of(core, waker) {
            Waiter::Task(key) if entry.action.is_none() && !entry.is(DISMISSED) => {
                entry.task = key;
                entry.set(AWAITED, true);
            }
            _ => return None,
        }
        Some(Poll::Pending)
    });
    answer.unwrap_or_else(|| {
        note_waiter(core, id, waker);
        Poll::Pending
    })
}

/// The slow path of [`poll`]: the waker is a wrapper, or the op had one, or was thought to be unwanted.
fn note_waiter(core: &Core, id: OpId, waker: &Waker) {
    core.ops.reconsider(id);
    let outdated = match Waiter::of(core, waker) {
        Waiter::Task(key) => {
            core.ops.with(id, |entry| {
                entry.task = key;
                entry.set(AWAITED, true);
            });
            core.ops.take_action(id)
        }
        Waiter::Foreign(wrapper) => keep_wrapper(core, id, wrapper),
    };
    if let Some(action) = outdated {
        discard(core, action);
    }
}

/// Has the op wake `wrapper`, and hands over the action that it had instead.
fn keep_wrapper(core: &Core, id: OpId, wrapper: &Waker) -> Option<Action> {
    let has_it = core.ops.with(id, |entry| {
        let has_it = matches!(&entry.action, Some(Action::Wake(old)) if old.will_wake(wrapper));
        let running = core.tasks.running.get();
        // Several tasks can wait behind one wrapper, as behind a `Shared`. The op stays with one in the
        // foreground, or a background task's poll would make it seem unwanted.
        if !(has_it && entry.task != running && core.tasks.is_foreground(entry.task)) {
            entry.task = running;
        }
        entry.set(AWAITED, false);
        has_it
    });
    if has_it { None } else { core.ops.replace_waker(id, wrapper.clone()) }
}

/// Runs the op's closure, or polls the task that awaits it, as a callback of its own.
#[inline]
pub(crate) fn fire(core: &Core, id: OpId) -> Fired {
    let threw = match core.ops.begin_firing(id) {
        None => run_action(core, id),
        Some(TaskKey::NONE) => false,
        Some(key) => call(core, || Trigger::Op(id), || task::resume(core, key)),
    };
    Fired { waiting: unflag(core, id, FIRING), threw }
}

/// Returns whether it threw.
fn run_action(core: &Core, id: OpId) -> bool {
    let trigger = || Trigger::Op(id);
    match core.ops.take_action(id) {
        None => false,
        Some(Action::Wake(waker)) => call(core, trigger, || _ = task::resume_through(core, waker)),
        Some(Action::Resume(wake)) => call(core, trigger, || task::run_wake(core, wake)),
        Some(Action::Once(callback)) => {
            core.ops.with(id, |entry| entry.set(SPENT, true));
            call(core, trigger, || callback.call())
        }
        Some(Action::Repeat(mut repeated)) => {
            let threw = call(core, trigger, || call_in(&repeated.context, &mut repeated.f));
            let has_lapsed = repeated.is_refreshable && !core.ops.is_armed(id);
            let lapsed = has_lapsed.then(|| std::mem::take(&mut repeated.context));
            let spent = core.ops.keep_action(id, Action::Repeat(repeated));
            if spent.is_some() || has_lapsed {
                discard(core, (spent, lapsed));
            }
            threw
        }
    }
}

/// Fires an awaitable op as part of the calling callback.
pub(crate) fn resume(core: &Core, id: OpId) {
    let key = core.ops.begin_firing(id).unwrap_or(TaskKey::NONE);
    let action = core.ops.take_action(id);
    unflag(core, id, FIRING);
    match action {
        Some(Action::Wake(waker)) => task::resume_waker(core, waker),
        Some(closure) => discard(core, closure),
        None if core.is(HALTED) => {}
        None => task::resume(core, key),
    }
}

/// Clears a flag, which may free the op. Returns whether it is still with a source.
#[inline(always)]
pub(crate) fn unflag(core: &Core, id: OpId, flag: u8) -> bool {
    let (state, has_action) = core.ops.unflag(id, flag);
    if state == State::Free {
        core.unscheduled(|| Trigger::Op(id));
        if has_action {
            drop_action(core, id);
        }
    }
    state == State::Waiting
}

#[inline(never)]
fn drop_action(core: &Core, id: OpId) {
    discard(core, core.ops.take_action(id));
}

#[inline(always)]
fn withdraw(core: &Core, id: OpId, running: bool) {
    let (has_action, cancel) = core.ops.withdraw(id, running);
    if let Some(cancel) = cancel {
        cancel(id);
    }
    if has_action {
        drop_action(core, id);
    }
}

/// `clearTimeout` and `clearImmediate`: the op never fires again.
pub(crate) fn clear(core: &Core, id: OpId) {
    // A timer that clears itself while it runs still tidies its list in Node's `unenroll`.
    let running = core.ops.with(id, |entry| {
        entry.set(SPENT, true);
        entry.is(FIRING)
    });
    withdraw(core, id, running);
    core.notify_host();
}

/// Sets whether the op holds the loop while it is armed.
pub(crate) fn set_ref(core: &Core, id: OpId, on: bool) {
    core.ops.set_ref(id, on);
    core.notify_host();
}

/// The op's `Op` is gone. That cancels a future, but not a callback.
#[inline]
pub(crate) fn release(core: &Core, id: OpId) {
    if core.ops.with(id, |entry| entry.needs_cancel()) {
        cancel(core, id);
    } else {
        unflag(core, id, OWNED);
    }
}

#[inline]
fn cancel(core: &Core, id: OpId) {
    withdraw(core, id, false);
    unflag(core, id, OWNED);
    core.notify_host();
}
