//! Timers that are awaited.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_core::{FusedFuture, FusedStream, Stream};
use nodeloop_executor::Instant;
use nodeloop_executor::source::{Kind, Op, OpId};

use crate::delay::Delay;
use crate::pass;

static SLEEP: Kind = Kind::new("sleep").on_cancel(pass::cancel);
static INTERVAL: Kind = Kind::new("interval").on_cancel(pass::cancel);

/// Resumes in the timers phase, once `delay` has passed: `setTimeout`.
///
/// The delay counts from this call. It is rounded up to whole milliseconds, and is at least 1 ms.
/// The timer holds the loop, and dropping the future cancels it.
///
/// ```
/// use nodeloop::{Builder, Clock, Phase, now, phase, sleep};
/// use std::time::Duration;
///
/// Builder::new().clock(Clock::Virtual).block_on(async {
///     let start = now();
///     sleep(Duration::from_secs(60)).await;
///     assert_eq!((phase(), now() - start), (Phase::Timers, Duration::from_secs(60)));
/// });
/// ```
///
/// # Panics
/// The future panics if it is polled on another thread, or after its loop has ended.
#[doc(alias = "setTimeout")]
#[inline]
#[track_caller]
pub fn sleep(delay: Duration) -> Sleep {
    Sleep::start(&SLEEP, delay)
}

/// Like [`sleep`], but it resumes at `deadline`, which is not rounded.
///
/// Of two deadlines the earlier fires first. One that has passed fires in the next timers phase.
///
/// ```
/// use nodeloop::{now, sleep_until};
/// use std::time::Duration;
///
/// nodeloop::block_on(async {
///     let deadline = now() + Duration::from_micros(1500);
///     sleep_until(deadline).await;
///     assert!(now() >= deadline);
/// });
/// ```
#[inline]
#[track_caller]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep::until(&SLEEP, deadline)
}

#[inline]
fn start_exact(id: OpId, deadline: Instant) {
    pass::set_exact(id, deadline);
    id.arm();
}

/// The future of [`sleep`] and [`sleep_until`].
#[derive(Debug)]
#[must_use = "dropping it cancels the timer; await it, or use `set_timeout`"]
pub struct Sleep(Op);

impl Sleep {
    #[inline]
    #[track_caller]
    pub(crate) fn start(kind: &'static Kind, delay: Duration) -> Self {
        let op = Op::start(kind, move |id| {
            pass::set(id, Delay::new(delay));
            id.arm();
        });
        Sleep(op)
    }

    #[inline]
    #[track_caller]
    pub(crate) fn until(kind: &'static Kind, deadline: Instant) -> Self {
        Sleep(Op::start(kind, move |id| start_exact(id, deadline)))
    }

    /// Moves the timer to `deadline`, as that of [`sleep_until`], even if it has fired.
    ///
    /// A task that is waiting for it waits on, and [`set_ref`](Self::set_ref) stays in force. If this is
    /// called away from the timer's loop, it is a new timer.
    ///
    /// ```
    /// use nodeloop::{now, sleep, testing::Log};
    /// use std::time::Duration;
    ///
    /// Log::record(async |_| {
    ///     let (start, mut idle) = (now(), sleep(Duration::from_secs(5)));
    ///     sleep(Duration::from_secs(3)).await; // Something happens.
    ///     idle.reset(now() + Duration::from_secs(5));
    ///     idle.await;
    ///     assert_eq!(now() - start, Duration::from_secs(8));
    /// });
    /// ```
    #[doc(alias = "refresh")]
    #[track_caller]
    pub fn reset(&mut self, deadline: Instant) {
        self.0.restart(&SLEEP, move |id| {
            pass::withdraw(id);
            start_exact(id, deadline);
        });
    }

    /// Sets whether the timer holds the loop. If not, it fires only while something else does.
    #[doc(alias = "ref", alias = "unref")]
    pub fn set_ref(&self, on: bool) {
        self.0.set_ref(on);
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline(always)]
    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll_to_end(cx)
    }
}

impl FusedFuture for Sleep {
    fn is_terminated(&self) -> bool {
        self.0.has_ended()
    }
}

/// Ticks in the timers phase every `period`, first after one period: `setInterval` of
/// `timers/promises`.
///
/// The period is rounded as in [`sleep`], and counts from the previous tick, so it drifts and never
/// bursts. Ticks that pass while nobody waits are counted, and each is handed out at once later.
/// It holds the loop, and dropping it clears it.
///
/// ```
/// use nodeloop::{interval, now, testing::Log};
/// use std::time::Duration;
///
/// let seconds = Log::record(async |log| {
///     let (start, mut beats) = (now(), interval(Duration::from_secs(10)));
///     for _ in 0..3 {
///         beats.tick().await;
///         log.push((now() - start).as_secs());
///     }
/// });
/// assert_eq!(seconds, ["10", "20", "30"]);
/// ```
///
/// # Panics
/// If it is polled on another thread, or after its loop has ended.
#[doc(alias = "setInterval")]
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    let period = Delay::new(period);
    Interval { op: Op::start(&INTERVAL, move |id| start_interval(id, period)), period }
}

fn start_interval(id: OpId, period: Delay) {
    pass::set(id, period);
    id.arm_repeating();
}

/// The endless stream of [`interval`].
#[derive(Debug)]
#[must_use = "dropping it clears the interval; await its ticks, or use `set_interval`"]
pub struct Interval {
    op: Op,
    period: Delay,
}

impl Interval {
    /// Waits for the next tick. Dropping the future loses none.
    pub fn tick(&mut self) -> Tick<'_> {
        Tick { op: &mut self.op, is_done: false }
    }

    /// Has the next tick come one period from now, and forgets the ticks that have not been handed out.
    ///
    /// As with [`Sleep::reset`], a task that is waiting waits on.
    #[doc(alias = "refresh")]
    #[track_caller]
    pub fn reset(&mut self) {
        let period = self.period;
        self.op.restart(&INTERVAL, move |id| {
            pass::withdraw(id);
            start_interval(id, period);
        });
    }

    /// Sets whether the interval holds the loop. If not, it ticks only while something else does.
    #[doc(alias = "ref", alias = "unref")]
    pub fn set_ref(&self, on: bool) {
        self.op.set_ref(on);
    }
}

impl Stream for Interval {
    type Item = ();

    #[track_caller]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<()>> {
        self.op.poll_next(cx).map(Some)
    }
}

impl FusedStream for Interval {
    fn is_terminated(&self) -> bool {
        false
    }
}

/// The future of [`Interval::tick`].
#[derive(Debug)]
#[must_use = "futures do nothing unless they are awaited"]
pub struct Tick<'a> {
    op: &'a mut Op,
    /// It has given its result.
    is_done: bool,
}

impl Future for Tick<'_> {
    type Output = ();

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.op.poll_next(cx).map(|()| self.is_done = true)
    }
}

impl FusedFuture for Tick<'_> {
    fn is_terminated(&self) -> bool {
        self.is_done
    }
}
