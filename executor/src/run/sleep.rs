//! Waiting in real time: how long poll may sleep, the sleep, and taking what has arrived.

use std::thread;
use std::time::Duration;

use crate::base::event::Event;
use crate::base::phase::Phase;
use crate::base::platform::{IN_BROWSER, Instant, can_have_threads};
use crate::base::traits::Wait;
use crate::run::guard::fail_with;
use crate::run::observe::emit;
use crate::run::{hold, notice};
use crate::state::Core;
use crate::state::inbox::Message;

/// Longer timeouts overflow some system calls, and a turn a day costs nothing.
const LONGEST_SLEEP: Duration = Duration::from_secs(24 * 60 * 60);

/// Often enough that memory follows what is live, and not so often that each burst starts from nothing.
const SHRINK_EVERY: Duration = Duration::from_millis(500);

/// How long poll may sleep, by the loop's clock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PollTimeout {
    No,
    Until(Duration),
    Forever,
}

/// libuv's `uv_backend_timeout`.
#[inline]
pub(crate) fn timeout(core: &Core) -> PollTimeout {
    if core.ops.any_queued() || core.phases.stop.get() || !hold::of(core).is_alive() {
        return PollTimeout::No;
    }
    if core.poll.has_arrived() { PollTimeout::No } else { timeout_of_sources(core) }
}

fn timeout_of_sources(core: &Core) -> PollTimeout {
    let first = core.phases.with_first_deadline(|deadline, source| match deadline {
        Duration::ZERO => PollTimeout::No,
        _ if deadline <= core.clock.elapsed() => PollTimeout::No,
        _ if core.clock.is_virtual() => PollTimeout::Until(deadline),
        _ => PollTimeout::Until(source.sleep_until(deadline)),
    });
    first.unwrap_or(PollTimeout::Forever)
}

/// Waits, and then takes what has arrived. Returns whether there is anything to run.
#[inline(always)]
pub(crate) fn wait(core: &Core, timeout: PollTimeout) -> bool {
    let ready =
        if timeout == PollTimeout::No { ask_reactor(core, Wait::No) } else { sleep(core, timeout) };
    take_any_messages(core) | ready
}

/// Returns whether anything has arrived.
#[inline(always)]
pub(crate) fn take_any_messages(core: &Core) -> bool {
    if core.has_messages() {
        take_messages(core);
    }
    core.poll.has_arrived()
}

/// When a sleep has to end.
pub(crate) fn real_deadline(core: &Core, timeout: PollTimeout) -> Option<Instant> {
    let PollTimeout::Until(deadline) = timeout else { return None };
    // A loop that sleeps only once is spared the descriptors. On Linux, parking is only 50 µs less punctual.
    if core.poll.has_slept.replace(true) || !cfg!(target_os = "linux") {
        install_default_reactor(core);
    }
    Some(core.clock.instant(deadline.min(core.clock.elapsed() + LONGEST_SLEEP)))
}

fn sleep(core: &Core, timeout: PollTimeout) -> bool {
    sleep_for(core, real_deadline(core, timeout).map_or(Wait::Forever, Wait::Until))
}

fn sleep_for(core: &Core, mut wait: Wait) -> bool {
    if core.tokio.is_inside() && core.clock.is_virtual() {
        // If tokio slept, its paused clock would jump. So the two take turns.
        wait = Wait::Until(Instant::now() + Duration::from_millis(1));
    }
    shrink_tables_now_and_then(core);
    let (inbox, began, patience) = (core.inbox(), core.clock.elapsed(), patience(core));
    emit(core, || Event::Sleep);
    inbox.set_wants_place(false);
    // A pool job is often done in less time than falling asleep takes.
    let answered = core.pool_jobs.any_out() && core.poll.spin.until(|| !inbox.is_empty());
    let ready = if answered || !inbox.fall_asleep() {
        ask_reactor(core, Wait::No)
    } else {
        let ready = block_while_held(core, wait, patience);
        inbox.wake_up();
        ready
    };
    order_messages(core);
    core.clock.count_idle(began);
    emit(core, || Event::Wake);
    ready
}

/// Has the next message take a place among the reactor's events, if there can be any.
pub(crate) fn order_messages(core: &Core) {
    let on = !core.clock.is_virtual() && core.poll.places_messages();
    core.with_inbox(|inbox| inbox.set_wants_place(on));
}

/// Parking is as correct as a reactor, so a failure only costs precision, and is tried again.
pub(crate) fn install_default_reactor(core: &Core) {
    if let Some(install) = core.poll.install_reactor.get().filter(|_| !core.poll.has_reactor()) {
        let _ = install();
    }
}

pub(crate) fn shrink_tables_now_and_then(core: &Core) {
    if core.clock.elapsed() < core.poll.shrink_at.get() {
        return;
    }
    core.poll.shrink_at.set(core.clock.elapsed() + SHRINK_EVERY);
    hold::count_clones(core);
    core.tasks.shrink();
    core.ops.shrink();
    core.phases.shrink();
    core.poll.shrink();
}

/// How long the loop may sleep before it has to ask again what holds it: until the threads are to be
/// counted again, or a notice is due.
pub(crate) fn patience(core: &Core) -> Wait {
    let hold = hold::of(core);
    let notice_at = notice::due_at(core, hold);
    if !hold.is_alive() || notice_at.is_some_and(|at| at <= Instant::now()) {
        return Wait::No;
    }
    let recount_at = core.outside.recount_at().filter(|_| hold.needs_recount());
    recount_at.into_iter().chain(notice_at).min().map_or(Wait::Forever, Wait::Until)
}

/// Blocks for as long as `wait` says, unless nothing holds the loop any more. Asking that from time to
/// time is no reason to turn the loop.
fn block_while_held(core: &Core, wait: Wait, mut limit: Wait) -> bool {
    loop {
        let ask_at = match (limit, wait) {
            (Wait::No, _) => return ask_reactor(core, Wait::No),
            (Wait::Until(at), Wait::Until(deadline)) if at < deadline => at,
            (Wait::Until(at), Wait::Forever) => at,
            _ => return block(core, wait),
        };
        let ready = block(core, Wait::Until(ask_at));
        if ready || core.has_messages() || Instant::now() < ask_at {
            return ready;
        }
        limit = patience(core);
    }
}

/// A wait of the virtual clock that ends after `limit` of real time at the latest.
pub(crate) fn wait_at_most(core: &Core, limit: Duration) -> bool {
    let ready = sleep_for(core, Wait::Until(Instant::now() + limit));
    take_any_messages(core) | ready
}

fn block(core: &Core, wait: Wait) -> bool {
    if core.poll.has_reactor() {
        return ask_reactor(core, wait);
    }
    let time = match wait {
        Wait::Until(at) => at.saturating_duration_since(Instant::now()),
        _ => LONGEST_SLEEP,
    };
    if can_have_threads() {
        thread::park_timeout(time);
    } else if !IN_BROWSER {
        // With no thread to unpark this one, std's `park` returns at once.
        thread::sleep(time);
    } else {
        let cure = "drive a `Loop` with `run_nowait` and `next_deadline`, or use the virtual clock";
        fail_with(core, format_args!("the loop cannot sleep in a browser: {cure}"));
        return true;
    }
    false
}

/// Returns whether the reactor has anything to deliver.
#[inline(always)]
pub(crate) fn ask_reactor(core: &Core, wait: Wait) -> bool {
    match core.poll.wait(wait) {
        None => false,
        Some(Ok(ready)) => ready,
        Some(Err(error)) => {
            reactor_failed(core, error);
            true
        }
    }
}

#[cold]
fn reactor_failed(core: &Core, error: std::io::Error) {
    fail_with(core, format_args!("the loop cannot wait for I/O: {error}"));
}

fn take_messages(core: &Core) {
    order_messages(core);
    hold::count_clones(core);
    for message in core.inbox().batch() {
        let message = match message {
            Message::Complete(done) => core.pool_jobs.withhold(done).map(Message::Complete),
            message => Some(message),
        };
        if let Some(message) = message {
            core.poll.push_arrived(message);
        }
    }
}

/// The loop has nothing to do, which is what `until_idle` waits for.
pub(crate) fn release_idlers(core: &Core) {
    for id in core.poll.take_idlers() {
        core.queue_op(id, Phase::Poll);
    }
}
