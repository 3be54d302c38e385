//! Ending a loop whose main will never return.

use crate::base::panic::{STUCK_CODE, Stuck};
use crate::run::{guard, hold, notice, waiters};
use crate::state::Core;

/// Halts the loop, because main waits and nothing can wake it.
#[cold]
pub(crate) fn halt(core: &Core) {
    halt_because(core, "it waits, and nothing is left that could wake it");
}

/// Called whenever virtual time passes. It halts a test that has deadlocked beside a heartbeat.
///
/// An unreferenced interval, or a background task's, keeps the virtual clock jumping for ever. It might
/// wake main at any of its ticks, so the loop goes on for the test's grace before it gives up.
pub(crate) fn check_for_deadlock(core: &Core) {
    let Some(grace) = core.ending.grace.get().filter(|_| core.tasks.has_main()) else { return };
    let (since, is_deserted) = (&core.ending.deserted_since, || hold::by_op(core).is_none());
    since.set(is_deserted().then(|| notice::keep_timing(since)));
    let is_overdue = || since.get().is_some_and(|since| since.elapsed() > grace);
    if is_overdue() {
        waiters::ask(core);
        if is_overdue() && is_deserted() {
            let reason = format!(
                "for {grace:?} of real time, which is the test's `grace`, the virtual clock has moved \
                 only for background tasks and unreferenced timers"
            );
            halt_because(core, &reason);
        }
    }
}

fn halt_because(core: &Core, reason: &str) {
    let message = format!(
        "main is stuck: {reason}. These are unfinished:\n{}Look for a promise that nobody settles, a \
         channel or lock whose other side waits too, or an event that was emitted before it was awaited.",
        notice::list_unfinished(core)
    );
    guard::halt(core, STUCK_CODE);
    guard::fail(core, Box::new(Stuck(message)));
}
