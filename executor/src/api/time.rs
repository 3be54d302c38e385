//! Reading the loop's clock, and holding it or waiting for the loop to be idle in a test.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_core::FusedFuture;

use crate::api::source::op::Op;
use crate::base::kind::Kind;
use crate::base::platform::{IN_BROWSER, Instant};
use crate::run::virtual_time::catch_up;
use crate::state::{current, has_loop, loop_for};

/// The time on the loop's clock, real or virtual; with no loop, the real time.
///
/// It is Node's `performance.now()`.
///
/// ```
/// use nodeloop::{Builder, Clock, now, sleep};
///
/// let hour = std::time::Duration::from_secs(3600);
/// Builder::new().clock(Clock::Virtual).block_on(async {
///     let began = now();
///     sleep(hour).await;
///     assert_eq!(now() - began, hour);
/// });
/// ```
#[doc(alias = "performance.now")]
pub fn now() -> Instant {
    let core = current();
    if has_loop() && core.clock.is_virtual() {
        core.clock.instant(catch_up(core))
    } else {
        Instant::now()
    }
}

/// How long the loop has slept in the poll phase, in all: Node's `nodeTiming.idleTime`.
///
/// # Panics
/// On a thread with no loop.
#[track_caller]
pub fn idle_time() -> Duration {
    loop_for("idle_time").clock.idle()
}

/// Blocks the loop for `duration`, like `while (Date.now() < end) {}` in Node.
///
/// On the virtual clock it moves the time and returns at once.
///
/// ```
/// use nodeloop::testing::{Log, busy_wait};
/// use std::time::Duration;
///
/// let order = Log::record(async |log| {
///     nodeloop::set_immediate(log.later("immediate"));
///     nodeloop::set_timeout(Duration::from_millis(5), log.later("timeout"));
///     busy_wait(Duration::from_millis(10));
/// });
/// assert_eq!(order, ["timeout", "immediate"]);
/// ```
pub fn busy_wait(duration: Duration) {
    if has_loop() && current().clock.is_virtual() {
        catch_up(current());
        current().clock.advance(duration);
        current().tokio.push_clock(&current().clock);
        return;
    }
    // A browser cannot sleep, and some of WASI's hosts wake up to a millisecond early.
    let began = Instant::now();
    while let Some(left) = duration.checked_sub(began.elapsed()) {
        if !IN_BROWSER {
            std::thread::sleep(left);
        }
    }
}

static HOLD: Kind = Kind::new("hold_clock").on_cancel(|_| current().clock.count_hold(false));

/// Keeps the virtual clock from jumping until it is dropped. See [`hold_clock`].
#[derive(Debug)]
#[must_use = "the clock is held only while the guard lives"]
pub struct ClockHold {
    _op: Op,
}

/// Holds the virtual clock still, so that a timeout does not beat a real peer's answer.
///
/// While the guard lives, poll sleeps in real time and no timer comes due. The guard does not hold
/// the loop, and does nothing on the real clock.
///
/// ```
/// use nodeloop::{Builder, Clock, Phase, source, testing::hold_clock, timeout};
///
/// Builder::new().clock(Clock::Virtual).block_on(async {
///     let _held = hold_clock();
///     let (peer, answer) = source::completion(Phase::Poll);
///     std::thread::spawn(|| peer.complete("in time"));
///     assert_eq!(timeout(std::time::Duration::from_millis(1), answer).await, Ok("in time"));
/// });
/// ```
#[track_caller]
pub fn hold_clock() -> ClockHold {
    let _op = Op::start(&HOLD, |id| {
        id.set_ref(false);
        id.arm();
        current().clock.count_hold(true);
    });
    ClockHold { _op }
}

static IDLER: Kind = Kind::new("run_until_idle").on_cancel(|id| current().poll.remove_idler(id));

/// Resumes in the poll phase once the loop has nothing left to do but wait, and no pool job is under way.
/// The virtual clock does not jump for it.
///
/// It holds the loop, and dropping it cancels it.
///
/// ```
/// use nodeloop::{immediate, spawn, testing::run_until_idle};
///
/// nodeloop::block_on(async {
///     let task = spawn(async {
///         immediate().await;
///         immediate().await;
///     });
///     run_until_idle().await;
///     assert!(task.is_finished());
/// });
/// ```
#[track_caller]
pub fn until_idle() -> UntilIdle {
    let op = Op::start(&IDLER, |id| {
        id.arm();
        current().poll.add_idler(id);
    });
    UntilIdle(op)
}

/// The future of `testing::run_until_idle`.
#[derive(Debug)]
#[must_use = "dropping it cancels it; await it"]
pub struct UntilIdle(Op);

impl Future for UntilIdle {
    type Output = ();

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll_to_end(cx)
    }
}

impl FusedFuture for UntilIdle {
    fn is_terminated(&self) -> bool {
        self.0.has_ended()
    }
}
