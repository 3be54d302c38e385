//! A time limit on a future.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io};

use futures_core::FusedFuture;
use nodeloop_executor::Instant;
use nodeloop_executor::source::Kind;
use pin_project_lite::pin_project;

use crate::future::Sleep;
use crate::pass;

static TIMEOUT: Kind = Kind::new("timeout").on_cancel(pass::cancel);

/// Gives up on `future` once `limit` has passed: a race with `setTimeout`.
///
/// The timer is a [`sleep`](crate::sleep) that starts now, so a failure resumes in the timers phase.
/// It is cleared when `future` finishes, or when this is dropped. If both are done, `future` wins.
///
/// ```
/// use nodeloop::{sleep, timeout};
/// use std::time::Duration;
///
/// let result = nodeloop::block_on(timeout(Duration::from_millis(1), sleep(Duration::MAX)));
/// assert!(result.is_err());
/// ```
#[inline]
#[track_caller]
pub fn timeout<F: IntoFuture>(limit: Duration, future: F) -> Timeout<F::IntoFuture> {
    Timeout { timer: Some(Sleep::start(&TIMEOUT, limit)), future: future.into_future() }
}

/// Like [`timeout`], but it gives up at `deadline`, so that several steps can share one limit.
///
/// ```
/// use nodeloop::{now, sleep, testing::Log, timeout_at};
/// use std::time::Duration;
///
/// let steps = Log::record(async |log| {
///     let deadline = now() + Duration::from_secs(5);
///     for _ in 0..3 {
///         log.push(timeout_at(deadline, sleep(Duration::from_secs(2))).await.is_ok());
///     }
/// });
/// assert_eq!(steps, ["true", "true", "false"]);
/// ```
#[inline]
#[track_caller]
pub fn timeout_at<F: IntoFuture>(deadline: Instant, future: F) -> Timeout<F::IntoFuture> {
    Timeout { timer: Some(Sleep::until(&TIMEOUT, deadline)), future: future.into_future() }
}

pin_project! {
    /// The future of [`timeout`] and [`timeout_at`].
    #[derive(Debug)]
    #[must_use = "dropping it cancels the timer and drops the future"]
    pub struct Timeout<F> {
        #[pin]
        future: F,
        // `None` once `future` has finished.
        timer: Option<Sleep>,
    }
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, Elapsed>;

    #[inline]
    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Poll::Ready(value) = this.future.poll(cx) {
            *this.timer = None;
            return Poll::Ready(Ok(value));
        }
        let timer = this.timer.as_mut().expect("a `Timeout` was polled after it gave its result");
        ready!(Pin::new(timer).poll(cx));
        Poll::Ready(Err(Elapsed))
    }
}

impl<F: Future> FusedFuture for Timeout<F> {
    fn is_terminated(&self) -> bool {
        self.timer.as_ref().is_none_or(Sleep::is_terminated)
    }
}

/// The error of [`timeout`]. It converts to an `io::Error` of kind `TimedOut`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Elapsed;

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the time limit has passed")
    }
}

impl std::error::Error for Elapsed {}

impl From<Elapsed> for io::Error {
    fn from(elapsed: Elapsed) -> Self {
        io::Error::new(io::ErrorKind::TimedOut, elapsed)
    }
}
