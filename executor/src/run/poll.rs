//! The poll phase: wait, and then deliver what has arrived.

use crate::base::ids::TaskKey;
use crate::base::phase::Phase;
use crate::run::callback::{call, report_thrown};
use crate::run::drain::drain;
use crate::run::sleep::{self, PollTimeout};
use crate::run::{guard, op, phase, task, virtual_time};
use crate::state::Core;
use crate::state::inbox::Message;
use crate::state::observers::Trigger;
use crate::state::op_entry::State;
use crate::state::pool_jobs::{Delivery, Done};

#[inline(always)]
pub(crate) fn begin(core: &Core) {
    phase::enter(core, Phase::Poll);
    core.poll.begin_phase();
}

#[inline(always)]
pub(crate) fn wait(core: &Core, may_block: bool) {
    let timeout = if may_block { sleep::timeout(core) } else { PollTimeout::No };
    if core.clock.is_virtual() {
        virtual_time::wait(core, timeout, may_block);
    } else if timeout == PollTimeout::No || !core.wants_idle() {
        sleep::wait(core, timeout);
    } else if !sleep::wait(core, PollTimeout::No) {
        sleep::release_idlers(core);
    }
}

#[inline(always)]
pub(crate) fn deliver(core: &Core) {
    phase::run_work(core, Phase::Poll);
    if core.poll.has_arrived() {
        deliver_messages(core);
    }
}

pub(crate) fn deliver_messages(core: &Core) {
    while let Some(message) = core.poll.pop_arrived() {
        match message {
            Message::Wake(key) => wake_from_outside(core, key, "thread wake"),
            Message::WakeAndDrop(key) => {
                core.tasks.count_wakers(key, -1);
                wake_from_outside(core, key, "thread wake");
            }
            Message::Drop(key) => core.tasks.count_wakers(key, -1),
            Message::Woken(wake) => {
                if let Some(key) = core.tasks.task_of(wake, core.id.get()) {
                    wake_from_outside(core, key, "tokio wake");
                }
            }
            Message::Complete(done) => complete(core, done),
            Message::Post(f, site) => {
                call(core, || Trigger::Foreign("post", Some(site.into())), f);
            }
            Message::Chore(f) => guard::guarded(core, f),
            Message::Throw(payload) => guard::throw(core, payload),
        }
        drain(core);
    }
}

fn wake_from_outside(core: &Core, key: TaskKey, kind: &'static str) {
    if let Some(site) = core.tasks.site(key) {
        core.outside.note_wake();
        if core.ending.quiet_since.get().is_some() && core.tasks.is_foreground(key) {
            core.ending.quiet_since.set(None);
        }
        let trigger = || Trigger::Foreign(kind, Some(site.into()));
        call(core, trigger, || task::resume(core, key));
    }
}

/// Fires a completion's op, or queues it if its time has not come.
fn complete(core: &Core, Done { delivery, result }: Done) {
    let Delivery { id, phase, earliest, job, .. } = delivery;
    if job.is_some() {
        core.pool_jobs.count_delivered();
    }
    drop(result);
    if phase == Phase::Poll && core.poll.turn() >= earliest {
        report_thrown(core);
        op::fire(core, id);
    } else {
        // Not `queue_op`: for observers it is still the op that was scheduled when the work began.
        core.ops.schedule(id, State::Queued);
        core.phases.push(phase, id);
    }
}
