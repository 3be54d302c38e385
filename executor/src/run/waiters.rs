//! Learning who waits for an op that seems to be unwanted, before the loop ends without it.
//!
//! Suppose that main polls a `FuturesUnordered` of timers, spawns a task for the rest, and returns. That
//! task polls the wrapper, but the wrapper does not poll the timers again, so each still names main as
//! its poller. The only way to learn better is to wake the wrapper, for nothing. It then wakes whoever
//! has it now, and that task polls the timer again. Work that was given up wakes nobody.

use crate::base::ids::OpId;
use crate::run::callback::call;
use crate::run::drain::drain;
use crate::run::{hold, op, task};
use crate::state::observers::Trigger;
use crate::state::op_entry::{Action, DOUBTED, FIRING, OpEntry};
use crate::state::{Core, HALTED};

/// Whether asking could find a holder. A wrapper has to keep the waker of the task that has it.
pub(crate) fn are_in_doubt(core: &Core) -> bool {
    core.ops.has_doubts() && core.tasks.any_kept_in_foreground() && !core.is(HALTED)
}

/// Asks about the ops in doubt, the newest first, until one turns out to hold the loop.
///
/// Each is asked about once. One that goes back to a background task is in doubt again, for next time.
pub(crate) fn ask(core: &Core) {
    if !are_in_doubt(core) {
        return;
    }
    let mut doubts = core.ops.take_doubts();
    while let Some(index) = doubts.pop() {
        ask_about(core, core.ops.id_at(index as usize));
        if hold::by_op(core).is_some() {
            break;
        }
    }
    core.ops.put_back_doubts(doubts);
}

fn ask_about(core: &Core, id: OpId) {
    let is_wrapped_wait = |op: &OpEntry| op.may_hold() && op.is_wrapped();
    let site = core.ops.with(id, |op| {
        op.set(DOUBTED, false);
        is_wrapped_wait(op).then_some(op.site)
    });
    let Some(site) = site else { return };
    let Some(Action::Wake(wrapper)) = core.ops.take_action(id) else { return };

    // The flag keeps the entry from going to another op, should the task drop this one.
    core.ops.with(id, |op| op.set(FIRING, true));
    let mut waiter = None;
    let trigger = || Trigger::Foreign("who waits", Some(site.into()));
    call(core, trigger, || waiter = task::resume_through(core, wrapper));
    if let Some(task) = waiter {
        // If the op has a wrapper again, it was polled again. Of several tasks behind a `Shared`, a
        // background task may have been the one to do that, so the op is given to this one.
        core.ops.with(id, |op| op.task = if is_wrapped_wait(op) { task } else { op.task });
        core.tasks.set_displaced(task, false);
        core.ops.reconsider(id);
    }
    op::unflag(core, id, FIRING);
    drain(core);
}
