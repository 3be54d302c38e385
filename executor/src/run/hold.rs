//! What holds the loop, as one value. Asking runs no user code and prints nothing, and its cost does not
//! grow with the number of tasks.
//!
//! | What | Holds the loop |
//! |---|---|
//! | Main, and a task with `set_ref(true)` | Until it ends |
//! | A referenced op | While it is armed, unless the task that polled it last has ended, is a background task or is tokio's |
//! | Any other task in the foreground | While another crate keeps its waker, and another thread or tokio could use that |
//!
//! The second row can err in one way: a wrapper such as `FuturesUnordered` changes hands without polling
//! its ops. So before the loop acts on [`Hold::Ended`], `waiters.rs` brings the pollers up to date.

use crate::base::site::Resource;
use crate::state::op_entry::OpEntry;
use crate::state::{Core, HALTED};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hold {
    /// The loop has work under way, or has been told to wait.
    Work,
    /// It only has messages to read, or a background task's pool job to wait for.
    Errand,
    /// Main waits, and only tokio could wake it.
    MainAwaitsTokio,
    /// Main waits, and only another thread could wake it.
    MainAwaitsThread,
    /// Nothing can wake main, but other threads live, and would die with the process.
    MainIsParked,
    /// Main has returned, and tokio could wake another task.
    TasksAwaitTokio,
    /// Main has returned, and only another thread could wake another task.
    TasksAwaitThread,
    /// Main has returned and nothing holds the loop, or the loop was halted.
    Ended,
    /// Main waits, and nothing can wake it.
    Stuck,
}

impl Hold {
    /// libuv's `uv_loop_alive`.
    #[inline(always)]
    pub fn is_alive(self) -> bool {
        !matches!(self, Hold::Ended | Hold::Stuck)
    }

    /// Whether it changes when the last other thread exits, which wakes nobody.
    pub fn needs_recount(self) -> bool {
        matches!(self, Hold::MainAwaitsThread | Hold::MainIsParked | Hold::TasksAwaitThread)
    }
}

#[inline(always)]
pub(crate) fn of(core: &Core) -> Hold {
    if core.is(HALTED) {
        Hold::Ended
    } else if !core.tasks.has_main() {
        after_main(core)
    } else if core.ops.any_referenced() {
        Hold::Work
    } else {
        while_main_waits(core)
    }
}

fn after_main(core: &Core) -> Hold {
    count_clones(core);
    if core.tasks.any_referenced() {
        Hold::Work
    } else if let Some(hold) = by_op(core) {
        hold
    } else if core.poll.has_arrived() {
        Hold::Errand
    } else if !heeds_wakers(core) || !core.tasks.any_kept_in_foreground() {
        Hold::Ended
    } else if core.tokio.is_hosted() {
        Hold::TasksAwaitTokio
    } else if core.outside.has_threads() {
        Hold::TasksAwaitThread
    } else {
        unless_messages(core, Hold::Ended)
    }
}

/// No referenced op is armed.
fn while_main_waits(core: &Core) -> Hold {
    count_clones(core);
    // An unreferenced timer may yet wake main. The guard of `hold_clock` is armed too, but never fires.
    if core.ops.count_unreferenced() > core.clock.holds()
        || core.phases.any_source_acts_alone()
        || core.poll.reactor().is_some_and(|reactor| reactor.wakes_without_ops())
    {
        return Hold::Work;
    } else if core.poll.has_arrived() || core.has_leftovers() {
        return Hold::Errand;
    } else if core.tokio.is_hosted() && (core.tasks.any_kept() || core.tokio.has_tasks()) {
        // There is no telling whether a kept waker is with tokio's driver, or with a deadlocked channel.
        return Hold::MainAwaitsTokio;
    }
    // A thread can reach the loop through a waker, a `Remote`, an `AbortHandle` or a timer's handle.
    let has_way_in = core.tasks.any_kept()
        || core.with_inbox(|inbox| inbox.has_doors())
        || core.ops.repeating.get() > 0;
    let waits_for_threads = has_way_in || core.ending.parks_main.get();
    if !waits_for_threads || is_explored(core) || !core.outside.has_threads() {
        unless_messages(core, Hold::Stuck)
    } else if has_way_in {
        Hold::MainAwaitsThread
    } else {
        Hold::MainIsParked
    }
}

/// The inbox is read after the threads are counted, because a thread can wake a task and then exit.
fn unless_messages(core: &Core, otherwise: Hold) -> Hold {
    if core.has_messages() { Hold::Errand } else { otherwise }
}

/// How an op holds the loop, if one does.
pub(crate) fn by_op(core: &Core) -> Option<Hold> {
    let how = |op: &OpEntry| if is_awaited(core, op) { Hold::Work } else { Hold::Errand };
    core.ops.find_holder(|op| is_wanted(core, op), how)
}

/// A pool job is finished whoever waits for it, since it may be writing the user's data.
pub(crate) fn is_wanted(core: &Core, op: &OpEntry) -> bool {
    op.kind.is_pool_job || is_awaited(core, op)
}

/// Whether the op is a callback, has not been polled yet, or was polled by a task in the foreground.
fn is_awaited(core: &Core, op: &OpEntry) -> bool {
    match op.poller() {
        None => true,
        Some(task) if op.is_wrapped() => core.tasks.has_its_wrappers(task),
        Some(task) => core.tasks.is_foreground(task),
    }
}

/// The explorer never waits for another thread, since it could not replay that.
fn is_explored(core: &Core) -> bool {
    core.clock.chooser().is_some()
}

/// Whether a kept waker can hold the loop. The virtual clock waits for other threads only while it is
/// held, but tokio's tasks and paused timers take no real time.
fn heeds_wakers(core: &Core) -> bool {
    !core.clock.is_virtual()
        || core.tokio.may_have_work()
        || (core.clock.is_held() && !is_explored(core))
}

/// Counts the clones of wakers that other threads have made.
pub(crate) fn count_clones(core: &Core) {
    for (key, count) in core.with_inbox(|inbox| inbox.take_clones()).into_iter().flatten() {
        core.tasks.count_wakers(key, count);
    }
}

/// What holds the loop, and the tasks that do not.
pub(crate) fn list_resources(core: &Core) -> (Vec<Resource>, Vec<Resource>) {
    count_clones(core);
    let has_outside = || core.tokio.is_hosted() || core.outside.has_threads();
    let wakers_hold = heeds_wakers(core) && core.tasks.any_kept_in_foreground() && has_outside();
    let (mut holding, others) = core.tasks.list(wakers_hold);
    let ops = core.ops.list_holding(|op| is_wanted(core, op)).into_iter();
    holding.extend(ops.map(|(index, own)| core.observers.name_of(index).unwrap_or(own)));
    (holding, others)
}
