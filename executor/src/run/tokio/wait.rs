//! The poll phase's wait, when tokio shares the thread.
//!
//! The thread sleeps in tokio's driver. The descriptor of our reactor is *nested* in that driver, so our
//! sockets and our precise timer end the sleep too. Where it cannot be nested, on Windows or while the
//! process is out of descriptors, a helper thread watches the sockets and a timer of tokio's is used.

use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Sleep, sleep_until};

use crate::base::traits::Wait;
use crate::run::drain::drain;
use crate::run::guard::fail_with;
use crate::run::hold::{self, Hold};
use crate::run::sleep::{self, PollTimeout};
use crate::run::tokio::lend::lend;
use crate::run::{stuck, virtual_time};
use crate::state::tokio::Loan;
use crate::state::tokio::clock::PROBE;
use crate::state::{Core, HALTED};

/// While nothing seems to use tokio, its driver is left out for this long, which spares a busy server two
/// system calls in each turn. It cannot be for good: another thread can use it unseen, through a `Handle`.
const LONGEST_SKIP: Duration = Duration::from_millis(1);

/// What a run keeps from one loan of the thread to the next.
#[derive(Default)]
pub(crate) struct Lender {
    reactor: Option<Nested>,
}

impl Lender {
    /// Takes the place of `poll::wait`.
    pub async fn wait(&mut self, core: &Core, may_block: bool) {
        let timeout = if may_block { sleep::timeout(core) } else { PollTimeout::No };
        if core.clock.is_virtual() {
            return Box::pin(self.wait_virtually(core, timeout, may_block)).await;
        } else if wait_without_tokio(core, timeout) {
            return;
        }
        if timeout == PollTimeout::No {
            self.lend_and_look(core, Loan::Once, None).await;
        } else if !core.wants_idle() {
            self.sleep(core, timeout).await;
        } else if !self.lend_and_look(core, Loan::UntilIdle, None).await
            && core.tokio.went_idle.get()
        {
            sleep::release_idlers(core);
        }
    }

    /// Runs the tasks of tokio's that our futures have woken, and then the ticks that those queue.
    pub async fn run_woken_tasks(&mut self, core: &Core) {
        while core.tokio.due.take() && !core.is(HALTED) {
            // One loan runs 61 tasks at most. They run in order, so an empty one marks the end.
            let marker = core.tokio.runtime().map(|runtime| runtime.spawn(async {}));
            while marker.as_ref().is_some_and(|marker| !marker.is_finished()) {
                lend(core, Loan::Once, |_| Poll::Pending).await;
            }
            drain(core);
        }
    }

    /// Nests the reactor, unless it is nested. Returns whether it is now. A failure is not remembered.
    fn nest(&mut self, core: &Core) -> bool {
        if self.reactor.is_none() {
            self.reactor = Nested::new(core);
        }
        self.reactor.is_some()
    }

    /// Lends the thread, for no longer than until `timer` or an event of the reactor. Then it runs what
    /// tokio's tasks have queued, and takes what has arrived. Returns whether there is anything to run.
    async fn lend_and_look(
        &mut self,
        core: &Core,
        loan: Loan,
        mut timer: Option<Pin<&mut Sleep>>,
    ) -> bool {
        let is_nested = self.nest(core);
        let (mut has_events, mut is_lent) = (!is_nested, false);
        let alarm = |cx: &mut Context<'_>| {
            if let Some(reactor) = &self.reactor {
                has_events |= reactor.poll(cx).is_ready();
            } else if let Some(reactor) = core.poll.reactor() {
                // The helper watches for the length of the loan, as it does between a host's runs.
                let is_starting = !std::mem::replace(&mut is_lent, true) && loan != Loan::Once;
                if let Err(error) = reactor.watch(is_starting.then(|| cx.waker().clone())) {
                    fail_with(core, format_args!("cannot watch the loop's sockets: {error}"));
                }
            }
            let is_due = timer.as_mut().is_some_and(|timer| timer.as_mut().poll(cx).is_ready());
            if (is_nested && has_events) || is_due { Poll::Ready(()) } else { Poll::Pending }
        };
        lend(core, loan, alarm).await;
        core.tokio.served_at.set(Some(core.clock.elapsed()));
        let has_worked = core.has_leftovers();
        drain(core);
        let ready = has_events && sleep::ask_reactor(core, Wait::No);
        sleep::take_any_messages(core) || ready || has_worked
    }

    /// Lets tokio sleep, until the loop's next deadline in real time at the latest.
    async fn sleep(&mut self, core: &Core, timeout: PollTimeout) {
        sleep::shrink_tables_now_and_then(core);
        let ask_at = match sleep::patience(core) {
            Wait::No => {
                self.lend_and_look(core, Loan::Once, None).await;
                return;
            }
            Wait::Until(at) => Some(at),
            Wait::Forever => None,
        };
        let mut deadline = ask_at.into_iter().chain(sleep::real_deadline(core, timeout)).min();
        if let Some(at) = deadline {
            // tokio's timers round up to a millisecond, so the reactor's alarm is the first choice.
            sleep::install_default_reactor(core);
            if self.nest(core) && core.poll.reactor().is_some_and(|it| it.set_alarm(at)) {
                deadline = None;
            }
        }
        // A paused clock would jump to a timer of tokio's, and that is no wait in real time.
        if deadline.is_some() && core.tokio.epoch.get().is_some() {
            self.lend_and_look(core, Loan::UntilIdle, None).await;
            sleep::wait(core, timeout);
            return;
        }
        let timer = pin!(deadline.map(|at| core.tokio.within(|| sleep_until(at.into()))));
        self.lend_and_look(core, Loan::UntilWoken, timer.as_pin_mut()).await;
    }

    /// The wait on the virtual clock. tokio's tasks run first, and time passes only once they are idle.
    async fn wait_virtually(&mut self, core: &Core, timeout: PollTimeout, may_block: bool) {
        let tokio = &core.tokio;
        tokio.push_clock(&core.clock);
        let loan = if timeout == PollTimeout::No { Loan::Once } else { Loan::UntilIdle };
        let is_busy = self.lend_and_look(core, loan, None).await || !tokio.went_idle.get();
        let timeout = if is_busy { PollTimeout::No } else { sleep::timeout(core) };
        let stands_still = core.pool_jobs.any_out() || core.clock.is_held() || core.wants_idle();
        let epoch = tokio.epoch.get();
        tokio.may_have_work.set(is_busy || timeout != PollTimeout::Forever || epoch.is_some());

        // How far tokio's paused clock may jump. With `None`, the loop waits as if it hosted nothing.
        let until = match timeout {
            PollTimeout::No => None,
            _ if stands_still => None,
            // tokio counts in whole milliseconds, and the loop jumps the rest itself.
            PollTimeout::Until(deadline) => {
                let whole = Duration::new(deadline.as_secs(), deadline.subsec_millis() * 1_000_000);
                (whole > core.clock.elapsed()).then(|| whole.min(core.clock.elapsed() + PROBE / 2))
            }
            // The loop lasts only if tokio has a timer, so it probes for one.
            PollTimeout::Forever if hold::of(core) != Hold::Work && !core.tasks.has_main() => {
                let end = core.clock.elapsed() + PROBE;
                tokio.probe_ends.set(epoch.map(|epoch| epoch + end));
                Some(end)
            }
            PollTimeout::Forever => {
                self.sleep(core, timeout).await;
                return tokio.may_have_work.set(true);
            }
        };
        if let Some((epoch, until)) = epoch.zip(until) {
            core.clock.busy_turns.set(0);
            let timer = pin!(tokio.within(|| sleep_until(epoch + until)));
            self.lend_and_look(core, Loan::UntilWoken, Some(timer)).await;
            tokio.probe_ends.set(None);
            stuck::check_for_deadlock(core);
        } else {
            virtual_time::wait(core, timeout, may_block);
            tokio.push_clock(&core.clock);
        }
    }
}

/// Waits in the loop's own reactor, if tokio seems unused and has been served within `LONGEST_SKIP`.
/// Returns whether that has finished the poll phase's wait.
fn wait_without_tokio(core: &Core, timeout: PollTimeout) -> bool {
    if core.tasks.any_kept() || core.tokio.has_tasks() || core.wants_idle() {
        return false;
    }
    let Some(limit) = core.tokio.served_at.get().map(|at| at + LONGEST_SKIP) else { return false };
    let short = match timeout {
        PollTimeout::No => timeout,
        PollTimeout::Until(deadline) => PollTimeout::Until(deadline.min(limit)),
        PollTimeout::Forever => PollTimeout::Until(limit),
    };
    core.clock.elapsed() < limit && (sleep::wait(core, short) || short == timeout)
}

/// The reactor's descriptor, registered with tokio's driver.
#[cfg(unix)]
struct Nested(tokio::io::unix::AsyncFd<std::os::fd::OwnedFd>);

#[cfg(unix)]
impl Nested {
    fn new(core: &Core) -> Option<Self> {
        use tokio::io::{Interest, unix::AsyncFd};

        let descriptor = core.poll.reactor()?.descriptor().ok()?;
        // SAFETY: an `OwnedFd` stays open and the same until the `AsyncFd` drops it.
        let register =
            || unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) };
        core.tokio.within(register).ok().map(Nested)
    }

    /// Ready if the reactor may have events.
    fn poll(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.0
            .poll_read_ready(cx)
            .map(|guard| guard.into_iter().for_each(|mut it| it.clear_ready()))
    }
}

#[cfg(not(unix))]
enum Nested {}

#[cfg(not(unix))]
impl Nested {
    fn new(_: &Core) -> Option<Self> {
        None
    }

    fn poll(&self, _: &mut Context<'_>) -> Poll<()> {
        match *self {}
    }
}
