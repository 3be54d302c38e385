//! The future of a pool job.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, thread};

use futures::future::FusedFuture;
use nodeloop_executor::source::{self, Completer, Completion, LoopId, Steps};

use super::queue::{Job, Share};
use super::source::Pool;
use crate::op::{Begun, Label, pool_job};

/// Runs `f` on the pool, and resumes in the poll phase with its result: Node's `napi_async_work`.
///
/// The job is queued now. It holds the loop, and dropping the future cancels nothing.
/// On a thread with no loop, it waits for the loop that its future is given to; if the future is
/// dropped instead, the job runs there and then.
///
/// ```
/// use nodeloop::{Phase, phase, spawn_blocking};
///
/// nodeloop::block_on(async {
///     assert_eq!(spawn_blocking(|| 6 * 7).await, 42);
///     assert_eq!(phase(), Phase::Poll);
/// });
/// ```
///
/// # Panics
/// Awaiting the future raises a panic of `f`, and dropping it makes that panic uncaught. It also
/// panics if it is polled on another thread, or if its loop ended before the job did. If the system
/// refuses the pool's first thread, that is an uncaught panic; the job waits, and the pool retries.
#[doc(alias = "uv_queue_work")]
#[track_caller]
pub fn spawn_blocking<T, F>(f: F) -> Blocking<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    start(pool_job!("spawn_blocking"), Share::All, f)
}

/// [`spawn_blocking`], under another label.
pub fn start<T, F>(Label(kind, site): Label, share: Share, f: F) -> Blocking<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    Blocking::new(move || {
        if LoopId::current().is_none() {
            drop(f());
            return None;
        }
        let f = source::for_pool(f);
        let begin = move |completer| Pool::current().submit(job(f, completer, |_| false), share);
        Some(Completion::start(kind, site, Steps::One, begin))
    })
}

/// The job that calls `f`, and sends its result or its panic to `completer`. `is_cut_short` tells
/// from a result that the first of several steps has failed.
pub fn job<T: Send + 'static>(
    f: impl FnOnce() -> T + Send + 'static,
    mut completer: Completer<T>,
    is_cut_short: fn(&T) -> bool,
) -> Job {
    Box::new(move |worked| {
        let result = catch_unwind(AssertUnwindSafe(f));
        worked();
        if result.as_ref().is_ok_and(is_cut_short) {
            completer.cut_short();
        }
        completer.finish(result);
    })
}

/// The future of [`spawn_blocking`]. Dropping it cancels nothing.
pub struct Blocking<T>(Begun<Completion<T>>);

impl<T> Blocking<T> {
    /// `begin` gives the job to this thread's loop. If there is none, it runs the job itself.
    #[inline]
    pub(crate) fn new(begin: impl FnOnce() -> Option<Completion<T>> + Send + 'static) -> Self {
        Blocking(Begun::new(begin))
    }
}

impl<T> Future for Blocking<T> {
    type Output = T;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        self.0.poll(cx)
    }
}

impl<T> Drop for Blocking<T> {
    fn drop(&mut self) {
        match self.0.take_postponed() {
            // A second panic would abort the process. The hook still prints it.
            Some(begin) if thread::panicking() => drop(catch_unwind(AssertUnwindSafe(begin))),
            Some(begin) => drop(begin()),
            None => {}
        }
    }
}

impl<T> fmt::Debug for Blocking<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Blocking").finish_non_exhaustive()
    }
}

impl<T> FusedFuture for Blocking<T> {
    fn is_terminated(&self) -> bool {
        self.0.is_terminated()
    }
}
