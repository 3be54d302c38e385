//! Tasks and timers for hyper.

use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures::FutureExt;
use hyper::rt;

use crate::AsyncContext;

/// Runs hyper's background work, such as HTTP/2 streams, as tasks of this thread's loop.
///
/// They need not be `Send`. A panic in one ends that task only, and not the loop. They belong to a
/// connection, which outlives the request that opened it, so they have no
/// [context](crate::AsyncContext).
#[derive(Clone, Copy, Debug, Default)]
pub struct Executor;

impl<F: Future + 'static> rt::Executor<F> for Executor {
    fn execute(&self, future: F) {
        spawn_in(&AsyncContext::default(), future);
    }
}

/// Starts a task in `context`. A panic in it ends that task only.
pub fn spawn_in(context: &AsyncContext, future: impl Future + 'static) {
    // The panic hook has reported the panic by the time that it is caught here.
    context.run(|| crate::spawn(AssertUnwindSafe(future).catch_unwind().map(drop)));
}

/// Gives hyper the loop's clock, real or virtual. Its timeouts are [`sleep`](crate::sleep)s.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timer;

impl rt::Timer for Timer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Sleep(crate::sleep(duration)))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Sleep(crate::sleep_until(deadline)))
    }

    fn now(&self) -> Instant {
        crate::now()
    }
}

struct Sleep(crate::Sleep);

impl rt::Sleep for Sleep {}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll_unpin(cx)
    }
}
