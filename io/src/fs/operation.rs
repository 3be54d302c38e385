//! The future of a file operation, which lets no failed change pass in silence.

use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::{fmt, io};

use nodeloop_executor::source::Kind;

use crate::pool::{self, Blocking, Route};

/// A `&'static Kind` for a pool job of this name.
macro_rules! kind {
    ($name:expr) => {{
        static KIND: nodeloop_executor::source::Kind =
            nodeloop_executor::source::Kind::new($name).job();
        &KIND
    }};
}
pub(crate) use kind;

/// The future of a file operation. Dropping it cancels nothing: see [the module](crate::fs).
pub struct Operation<T> {
    job: Blocking<Report<T>>,
    /// For a change, until the first poll.
    polled: Option<Arc<AtomicBool>>,
}

struct Report<T> {
    result: io::Result<T>,
    _alarm: Option<Alarm>,
}

/// Panics when it is dropped, unless the future was polled. The loop makes that an uncaught panic.
struct Alarm {
    message: String,
    polled: Arc<AtomicBool>,
}

impl Drop for Alarm {
    fn drop(&mut self) {
        if !self.polled.load(Ordering::Acquire) && !std::thread::panicking() {
            panic!("{}; `.await` the operation to handle its error", self.message);
        }
    }
}

impl<T: Send + 'static> Operation<T> {
    /// An operation that changes nothing, so that its failure matters only to whoever waits.
    #[track_caller]
    pub(crate) fn query(
        kind: &'static Kind,
        route: Route,
        f: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Self {
        let job = pool::start(kind, route, move || Report { result: f(), _alarm: None });
        Operation { job, polled: None }
    }

    #[track_caller]
    pub(crate) fn change(
        kind: &'static Kind,
        route: Route,
        f: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Self {
        let site = Location::caller();
        let polled = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&polled);
        let job = pool::start(kind, route, move || {
            let result = f();
            let _alarm = result.as_ref().err().map(|error| Alarm {
                message: format!("`{}` at {site} failed, and nobody waited: {error}", kind.name()),
                polled: flag,
            });
            Report { result, _alarm }
        });
        Operation { job, polled: Some(polled) }
    }
}

impl<T> Future for Operation<T> {
    type Output = io::Result<T>;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        if let Some(polled) = self.polled.take() {
            polled.store(true, Ordering::Release);
        }
        Pin::new(&mut self.job).poll(cx).map(|report| report.result)
    }
}

impl<T> fmt::Debug for Operation<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operation").finish_non_exhaustive()
    }
}
