//! The loop itself: the phases in order, and when to stop.

use crate::base::event::Event;
use crate::base::phase::Phase::{Check, Close, Idle, Pending, Prepare, Timers};
use crate::run::drain::drain;
use crate::run::hold::{self, Hold};
use crate::run::observe::emit;
use crate::run::tokio::Lender;
use crate::run::{exit, notice, phase, poll, sleep, stuck, waiters};
use crate::state::Core;

/// libuv's `uv_run_mode`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Turn until nothing holds the loop, or it is stopped.
    Default,
    /// One turn.
    Once,
    /// One turn, which does not sleep.
    NoWait,
}

/// Turns the loop, as libuv's `uv_run` does. Returns whether it is still alive.
///
/// It is `async` for tokio's sake alone: each `.await` lends the thread to a hosted runtime. A loop that
/// hosts none never reaches one.
#[allow(clippy::manual_async_fn, reason = "an `async fn` cannot ask for its body to be inlined")]
pub(crate) fn run(core: &Core, mode: Mode) -> impl Future<Output = bool> {
    // Inlined, it keeps its variables in registers, which saves a turn 3% of its instructions.
    #[inline(always)]
    async move {
        let mut tokio = Lender::default();
        // A task of tokio's that one of our futures has woken runs before the loop leaves that phase.
        macro_rules! run_phase {
            ($phase:expr) => {
                if phase::run(core, $phase) && core.tokio.is_due() {
                    tokio.run_woken_tasks(core).await;
                }
            };
        }

        if core.has_leftovers() {
            drain(core);
        }
        let mut may_block = mode != Mode::NoWait;
        let mut alive = hold::of(core).is_alive();
        loop {
            if alive {
                // Since libuv 1.45 timers end a turn, so one extra pass comes before the first.
                if !core.phases.begun.replace(true) && !core.is_node10() {
                    let is_watched = mode == Mode::Once && !core.clock.is_virtual();
                    let before = is_watched.then(|| sleep::timeout(core));
                    run_phase!(Timers);
                    // `UV_RUN_ONCE` returns once it has run a timer, which changes the time to the next.
                    may_block &= before.is_none_or(|before| before == sleep::timeout(core));
                }
                emit(core, || Event::Turn);
                if core.is_node10() {
                    run_phase!(Timers);
                }
                // Most turns have nothing for these three, and one test finds that out.
                if phase::is_needed(core, &[Pending, Idle, Prepare]) {
                    run_phase!(Pending);
                    run_phase!(Idle);
                    run_phase!(Prepare);
                }

                poll::begin(core);
                if core.tokio.is_inside() {
                    tokio.wait(core, may_block).await;
                } else {
                    poll::wait(core, may_block);
                }
                poll::deliver(core);
                if core.tokio.is_due() {
                    tokio.run_woken_tasks(core).await;
                }
                // What poll has left pending runs before check: eight rounds at most, as in libuv.
                let mut rounds = 0;
                while core.phases.has_queued(Pending) && !core.is_node10() && rounds < 8 {
                    run_phase!(Pending);
                    rounds += 1;
                }

                run_phase!(Check);
                run_phase!(Close);
                if !core.is_node10() {
                    run_phase!(Timers);
                }
            }
            let hold = hold::of(core);
            alive = (hold == Hold::Work && !core.ending.is_timing.get()) || goes_on(core, hold);
            if core.phases.stop.replace(false) || !alive || mode != Mode::Default {
                return alive;
            }
        }
    }
}

/// Decides whether a loop goes on that has no plain reason to, as Node's `SpinEventLoop` does.
#[inline(never)]
fn goes_on(core: &Core, mut hold: Hold) -> bool {
    if !notice::is_due(core, hold) && hold.is_alive() {
        return true;
    }
    hold = make_sure(core, hold);
    if notice::is_due(core, hold) {
        notice::give(core, hold);
    }
    // `beforeExit` comes once each time that the loop runs dry, and may give it new work.
    if !hold.is_alive()
        && (core.phases.begun.replace(false) | core.phases.entered.replace(false))
        && exit::run_before_exit_hooks(core)
    {
        hold = make_sure(core, hold::of(core));
    }
    if hold == Hold::Stuck {
        stuck::halt(core);
    }
    hold.is_alive()
}

/// Looks for work that has changed hands, which `hold` may have missed.
fn make_sure(core: &Core, hold: Hold) -> Hold {
    if hold == Hold::Work || !waiters::are_in_doubt(core) {
        return hold;
    }
    waiters::ask(core);
    hold::of(core)
}
