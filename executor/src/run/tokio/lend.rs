//! Handing the thread to tokio, and taking it back.
//!
//! While tokio has it, the loop is as it is between a host's runs: whatever gives it work notifies its
//! inbox, which wakes the future of `block_on`. A task that is woken then is delivered afterwards, as a
//! callback of the poll phase.

use std::future::poll_fn;
use std::task::{Context, Poll};

use crate::base::event::Event;
use crate::base::ids::TaskKey;
use crate::run::callback::report_thrown;
use crate::run::observe::{callback_begins, callback_ends, emit};
use crate::state::observers::Trigger;
use crate::state::tasks::Cause;
use crate::state::tokio::Loan;
use crate::state::{Core, OBSERVED};

/// Lends the thread to tokio, until the `loan` is over, the loop has work, or `alarm` is ready.
///
/// `alarm` is polled on both sides of the loan, so that it can register a wake and see whether that came.
pub(crate) async fn lend(
    core: &Core,
    loan: Loan,
    mut alarm: impl FnMut(&mut Context<'_>) -> Poll<()>,
) {
    let mut is_lent = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut is_lent, true) {
            take_back(core);
            let _ = alarm(cx);
            return Poll::Ready(());
        }
        let is_quiet = core.with_inbox(|inbox| inbox.lend(cx.waker()));
        if alarm(cx).is_ready() || !is_quiet || loan == Loan::Once {
            cx.waker().wake_by_ref();
        }
        hand_over(core, loan);
        Poll::Pending
    })
    .await;
}

fn hand_over(core: &Core, loan: Loan) {
    let tokio = &core.tokio;
    tokio.loan.set(loan);
    tokio.due.set(false);
    tokio.went_idle.set(false);
    tokio.had_tasks.set(tokio.has_tasks());
    core.running.set(false);
    core.tasks.running.set(TaskKey::TOKIO);
    core.tasks.set_usual_cause(Cause::Outside);
    begin_callback(core);
}

fn take_back(core: &Core) {
    core.with_inbox(|inbox| inbox.wake_up());
    core.running.set(true);
    core.tasks.running.set(TaskKey::NONE);
    core.tasks.set_usual_cause(Cause::Other);
    core.tokio.follow_clock(&core.clock);
    end_callback(core);
    report_thrown(core);
}

/// tokio's stable API does not tell of each task, so all that run between two sleeps are one callback.
fn begin_callback(core: &Core) {
    if core.is(OBSERVED) && core.tokio.has_tasks() && !core.tokio.in_callback.replace(true) {
        callback_begins(core, Trigger::Foreign("tokio tasks", None));
    }
}

fn end_callback(core: &Core) {
    if core.tokio.in_callback.take() {
        callback_ends(core, false);
    }
}

/// tokio has nothing to do, and is about to sleep.
pub(crate) fn before_park(core: &Core) {
    end_callback(core);
    if core.tokio.loan.get() == Loan::UntilIdle {
        core.tokio.went_idle.set(true);
        core.wake_host();
    } else if core.tokio.had_tasks.get() != core.tokio.has_tasks() {
        // Whether main is stuck, or parked, depends on whether tokio has a task.
        core.wake_host();
    } else if core.tokio.is_inside() && !core.clock.is_virtual() {
        emit(core, || Event::Sleep);
        core.tokio.slept_at.set(Some(core.clock.elapsed()));
    }
}

pub(crate) fn after_park(core: &Core) {
    if let Some(began) = core.tokio.slept_at.take() {
        core.clock.count_idle(began);
        emit(core, || Event::Wake);
    }
    if core.tokio.is_inside() && !core.tokio.went_idle.get() {
        begin_callback(core);
    }
}
