//! The timer of a server's HTTP/1 connections, which also shows what hyper is doing.
//!
//! hyper uses an HTTP/1 connection's timer for one thing: the limit on the wait for a request's head.
//! So its calls give away two facts that hyper has no getter for: how long that limit is, and whether
//! a connection is waiting for a head.

use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures::FutureExt;
use hyper::header::HeaderValue;
use hyper::rt;

/// One for each server. hyper needs it to be `Sync`, but only the loop's thread uses it.
#[derive(Clone, Default)]
pub struct HeadTimer(Arc<Seen>);

#[derive(Default)]
struct Seen {
    /// The first time that hyper was told. It adds the limit to that for its first deadline.
    first_now: OnceLock<Instant>,
    /// The `keep-alive` header that announces the limit. It is never set if there is no limit.
    announcement: OnceLock<HeaderValue>,
    /// A sleep has been polled since this was last cleared.
    polled: AtomicBool,
}

impl HeadTimer {
    pub fn announcement(&self) -> Option<&HeaderValue> {
        self.0.announcement.get()
    }

    /// Whether the connection that was just polled waits for a head. `None` if there is no limit on
    /// heads, since hyper then leaves the timer alone. It has to be called after every poll.
    pub fn take_awaits_head(&self) -> Option<bool> {
        let polled = self.0.polled.load(Relaxed);
        self.0.polled.store(false, Relaxed);
        self.announcement().map(|_| polled)
    }
}

impl rt::Timer for HeadTimer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn rt::Sleep>> {
        self.sleep_until(self.now() + duration)
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn rt::Sleep>> {
        self.0.announcement.get_or_init(|| {
            let limit = deadline - *self.0.first_now.get_or_init(crate::now);
            format!("timeout={}", limit.as_secs()).try_into().expect("it is ASCII")
        });
        Box::pin(HeadSleep {
            sleep: crate::sleep_until(deadline),
            put_off_to: None,
            timer: self.clone(),
        })
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn rt::Sleep>>, deadline: Instant) {
        // This runs for each request, and always for a later time. So it only notes that.
        match sleep.as_mut().downcast_mut_pin::<HeadSleep>() {
            Some(mut ours) => ours.put_off_to = Some(deadline),
            None => *sleep = self.sleep_until(deadline),
        }
    }

    fn now(&self) -> Instant {
        let now = crate::now();
        self.0.first_now.get_or_init(|| now);
        now
    }
}

struct HeadSleep {
    sleep: crate::Sleep,
    /// The real deadline, if that is later than the sleep's.
    put_off_to: Option<Instant>,
    timer: HeadTimer,
}

impl rt::Sleep for HeadSleep {}

impl Future for HeadSleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.timer.0.polled.store(true, Relaxed);
        loop {
            ready!(self.sleep.poll_unpin(cx));
            let Some(deadline) = self.put_off_to.take() else { return Poll::Ready(()) };
            self.sleep.reset(deadline);
        }
    }
}
