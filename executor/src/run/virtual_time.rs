//! What poll does in place of sleeping on the virtual clock, and reading either clock.
//!
//! Time moves only when the loop has nothing else to do. A pool job takes no time, so it comes before
//! the next timer: poll waits for the oldest job, and only with none out does the clock jump.

use std::time::Duration;

use crate::base::platform::Instant;
use crate::run::sleep::{self, PollTimeout};
use crate::run::{notice, stuck};
use crate::state::Core;
use crate::state::inbox::Message;
use crate::state::pool_jobs::{NOTICE_AFTER, STALLED_AFTER};

/// After this many turns in a row with no wait, time moves all the same, so that a spin ends.
const MOST_BUSY_TURNS: u32 = 1000;

/// A reading that decides order, and so one before which a chooser may let time pass.
#[inline(always)]
pub(crate) fn read_clock(core: &Core) -> Duration {
    if core.clock.is_virtual() {
        drift(core);
    }
    core.clock.elapsed()
}

#[cold]
fn drift(core: &Core) {
    catch_up(core);
    if let Some(chooser) = core.clock.chooser() {
        core.clock.advance(chooser.drift(core.clock.elapsed()));
    }
}

/// The virtual time. tokio may have moved it.
pub(crate) fn catch_up(core: &Core) -> Duration {
    core.tokio.follow_clock(&core.clock);
    core.clock.elapsed()
}

pub(crate) fn wait(core: &Core, timeout: PollTimeout, may_block: bool) {
    let clock = &core.clock;
    let busy = sleep::wait(core, PollTimeout::No);
    let timeout = if busy { PollTimeout::No } else { timeout };
    let spinning = clock.busy_turns.get() >= MOST_BUSY_TURNS;
    let oldest_job = core.pool_jobs.oldest();

    let chosen = ask_chooser(core, timeout);
    let waited = match (oldest_job, timeout) {
        _ if chosen == Some(true) => true,
        (_, PollTimeout::No) if !spinning => false,
        // The chooser has decided that the jobs take longer than the timer.
        (Some(_), PollTimeout::Until(deadline)) if chosen.is_some() => jump(core, deadline),
        (Some(number), _) => await_job(core, number, busy || !may_block),
        (None, PollTimeout::No) => {
            if !clock.is_held() {
                stuck::check_for_deadlock(core);
                clock.advance(Duration::from_millis(1));
            }
            true
        }
        (None, _) if clock.chooser().is_some_and(|it| it.release_late(clock.is_held())) => true,
        (None, _) if core.wants_idle() => {
            sleep::release_idlers(core);
            false
        }
        (None, PollTimeout::Until(deadline)) => jump(core, deadline),
        (None, PollTimeout::Forever) => {
            wait_for_the_outside(core, None);
            true
        }
    };
    clock.busy_turns.set(if waited { 0 } else { clock.busy_turns.get().saturating_add(1) });
}

fn jump(core: &Core, deadline: Duration) -> bool {
    if core.clock.is_held() {
        wait_for_the_outside(core, time_the_hold(core));
    } else if core.clock.jump_to(deadline) {
        stuck::check_for_deadlock(core);
    } else {
        wait_for_the_outside(core, None);
    }
    true
}

/// Sleeps in real time, for `limit` at most, and no longer than a chooser allows.
fn wait_for_the_outside(core: &Core, limit: Option<Duration>) {
    let patience = core.clock.chooser().and_then(|it| it.patience(&core.ops.list_armed()));
    match limit.into_iter().chain(patience).min() {
        Some(limit) => sleep::wait_at_most(core, limit),
        None => sleep::wait(core, PollTimeout::Forever),
    };
}

/// A hold keeps a timer from firing. Returns how long it may go on before the user is told.
fn time_the_hold(core: &Core) -> Option<Duration> {
    let clock = &core.clock;
    let since = notice::keep_timing(&clock.held_up_since);
    let left = notice::NOTICE_AFTER.checked_sub(since.elapsed());
    if left.is_none() && !clock.has_named_hold.replace(true) {
        notice::name_clock_hold(core);
    }
    left
}

/// Waits for one job and queues its result. Gives up if other work turns up first, because the job
/// may be waiting for that work. It may also be waiting for what a younger job brings, so after a
/// while that one takes its place.
fn await_job(core: &Core, number: u64, mut give_up: bool) -> bool {
    let (jobs, chooser, began) = (&core.pool_jobs, core.clock.chooser(), Instant::now());
    let may_need_the_loop = || {
        let has_stalled = jobs.has_stalled(number);
        chooser.as_ref().is_none_or(|it| it.await_job(number, has_stalled) || has_stalled)
    };
    give_up &= may_need_the_loop();
    while jobs.is_out(number) {
        let result = jobs.take_result(number);
        if let Some(mut done) = result.or_else(|| jobs.take_result(jobs.stand_in_for(number)?)) {
            let delivery = &mut done.delivery;
            let is_held_back = delivery.may_be_early && delivery.earliest > core.poll.turn();
            if is_held_back && core.clock.chooser().is_some_and(|it| it.reads_in_one_step()) {
                delivery.earliest -= 1;
            }
            core.poll.push_arrived(Message::Complete(done));
            return true;
        }
        if give_up {
            break;
        }
        let has_work = sleep::wait_at_most(core, STALLED_AFTER) || core.tokio.is_inside();
        let to_name = jobs.note_wait(number, began);
        give_up = may_need_the_loop() && has_work;
        if let Some(id) = to_name {
            let (kind, site) = core.ops.with(id, |entry| (entry.kind.name, entry.site));
            eprintln!(
                "nodeloop: the virtual clock has stood still for {NOTICE_AFTER:?}, waiting for the \
                 {kind} at {site}. No timer fires while a pool job is out: if the job waits for \
                 one, give it a thread of its own, or use the real clock."
            );
        }
    }
    false
}

/// Queues the results that the chooser picks, and says whether it picked any.
fn ask_chooser(core: &Core, timeout: PollTimeout) -> Option<bool> {
    let (chooser, now) = (core.clock.chooser()?, core.clock.elapsed());
    if let Some(deadline) = core.phases.with_first_deadline(|deadline, _| deadline) {
        chooser.timer_ahead(deadline.saturating_sub(now));
    }
    let mut sleep = match timeout {
        PollTimeout::No => Duration::ZERO,
        PollTimeout::Until(deadline) => deadline.saturating_sub(now),
        PollTimeout::Forever => Duration::MAX,
    };
    let label = |id| core.ops.with(id, |entry| (entry.kind.name, entry.site));
    let (mut numbers, mut jobs) = core.pool_jobs.describe(now, core.poll.turn(), label);
    let mut picked = false;
    while !jobs.is_empty() {
        let Some(pick) = chooser.arrival(&jobs, sleep) else { break };
        jobs.remove(pick);
        await_job(core, numbers.remove(pick), false);
        (picked, sleep) = (true, Duration::ZERO);
    }
    Some(picked)
}
