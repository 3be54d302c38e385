//! Timers that run a closure.

use std::sync::Arc;
use std::time::Duration;

use nodeloop_executor::source::{Kind, Op, OpId};

use crate::delay::Delay;
use crate::pass;

static TIMEOUT: Kind = Kind::new("set_timeout").on_cancel(pass::cancel);
static TIMEOUT_MUT: Kind = Kind::new("set_timeout_mut").on_cancel(pass::cancel);
static INTERVAL: Kind = Kind::new("set_interval").on_cancel(pass::cancel);

/// Runs `f` in the timers phase, once `delay` has passed: `setTimeout`.
///
/// The delay is rounded up to whole milliseconds, and is at least 1 ms. The timer holds the loop.
/// Dropping the handle does not cancel it.
///
/// ```
/// use nodeloop::{Builder, Clock, set_immediate, set_timeout};
/// use std::time::Duration;
///
/// let (log, order) = std::sync::mpsc::channel();
/// Builder::new().clock(Clock::Virtual).block_on(async move {
///     let other = log.clone();
///     set_timeout(Duration::ZERO, move || log.send("timeout").unwrap());
///     set_immediate(move || other.send("immediate").unwrap());
/// });
/// assert!(order.iter().eq(["immediate", "timeout"]));
/// ```
///
/// # Panics
/// On a thread with no loop.
#[doc(alias = "setTimeout")]
#[track_caller]
pub fn set_timeout(delay: Duration, f: impl FnOnce() + 'static) -> TimerHandle {
    TimerHandle::start(Op::once(&TIMEOUT, f), delay, OpId::arm)
}

/// Like [`set_timeout`], but [`refresh`](TimerHandle::refresh) runs `f` again after it has fired, as
/// in Node. So `f` is kept until the timer is cleared, or has fired and has no handle left.
///
/// ```
/// use nodeloop::{set_timeout_mut, sleep, testing::Log};
/// use std::time::Duration;
///
/// // A debounce: it saves once for each burst of keys.
/// let order = Log::record(async |log| {
///     let saved = log.clone();
///     let save = set_timeout_mut(Duration::from_secs(5), move || saved.push("save"));
///     for pause in [1, 1, 60, 1] {
///         log.push("key");
///         save.refresh();
///         sleep(Duration::from_secs(pause)).await;
///     }
/// });
/// assert_eq!(order, ["key", "key", "key", "save", "key", "save"]);
/// ```
///
/// # Panics
/// On a thread with no loop.
#[track_caller]
pub fn set_timeout_mut(delay: Duration, f: impl FnMut() + 'static) -> TimerHandle {
    TimerHandle::start(Op::refreshable(&TIMEOUT_MUT, f), delay, OpId::arm)
}

/// Runs `f` in the timers phase every `period`, until it is cleared: `setInterval`.
///
/// Each period counts from the start of the previous call, so it drifts and never bursts. It is
/// rounded as in [`set_timeout`]. The timer holds the loop. Dropping the handle does not cancel it.
///
/// ```
/// use nodeloop::{set_interval, sleep, testing::Log};
/// use std::time::Duration;
///
/// let beats = Log::record(async |log| {
///     let timer = set_interval(Duration::from_secs(10), move || log.push("beat"));
///     sleep(Duration::from_secs(25)).await;
///     timer.clear();
/// });
/// assert_eq!(beats, ["beat", "beat"]);
/// ```
///
/// # Panics
/// On a thread with no loop.
#[doc(alias = "setInterval")]
#[track_caller]
pub fn set_interval(period: Duration, f: impl FnMut() + 'static) -> TimerHandle {
    TimerHandle::start(Op::repeating(&INTERVAL, f), period, OpId::arm_repeating)
}

/// Node's `Timeout` object. Dropping it does not cancel the timer.
///
/// Its methods are safe to repeat in any state, and do nothing once the loop has ended. From another
/// thread they take effect in the next poll phase.
///
/// ```
/// use nodeloop::{set_timeout, testing::Log};
/// use std::time::Duration;
///
/// let order = Log::record(async |log| {
///     set_timeout(Duration::from_secs(1), log.later("cleared")).clear();
///     set_timeout(Duration::from_secs(2), log.later("holds the loop"));
///     set_timeout(Duration::from_secs(3), log.later("too late")).set_ref(false);
/// });
/// assert_eq!(order, ["holds the loop"]);
/// ```
#[derive(Clone, Debug)]
pub struct TimerHandle {
    op: Arc<Op>,
    delay: Delay,
}

impl TimerHandle {
    #[inline]
    fn start(op: Op, delay: Duration, arm: fn(OpId)) -> Self {
        let delay = Delay::new(delay);
        pass::set(op.id(), delay);
        arm(op.id());
        TimerHandle { op: Arc::new(op), delay }
    }

    /// Cancels the timer for good, and drops its closure.
    #[doc(alias = "clearTimeout", alias = "clearInterval")]
    pub fn clear(&self) {
        self.op.update(OpId::clear);
    }

    /// Starts the delay afresh from now, and keeps the ref flag.
    ///
    /// It does nothing after [`clear`](Self::clear), or once a [`set_timeout`] callback has begun.
    pub fn refresh(&self) {
        let delay = self.delay;
        self.op.update(move |id| {
            if !id.is_spent() {
                pass::set(id, delay);
                id.refresh();
            }
        });
    }

    /// Sets whether the timer holds the loop. If not, it fires only while something else does.
    #[doc(alias = "ref", alias = "unref")]
    pub fn set_ref(&self, on: bool) {
        self.op.update(move |id| id.set_ref(on));
    }

    /// The setting of [`set_ref`](Self::set_ref), in any state; false once the loop has ended.
    ///
    /// # Panics
    /// On another thread than the loop's.
    #[doc(alias = "hasRef")]
    #[track_caller]
    pub fn has_ref(&self) -> bool {
        self.op.read(OpId::has_ref).unwrap_or(false)
    }
}
