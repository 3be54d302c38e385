//! Ticks and microtasks, as callbacks and as futures.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use crate::early::{self, Release};
use crate::home::LoopId;
use crate::jobs::{Job, Lane};
use crate::observe::Location;
use crate::state::{Core, has_loop, here, loop_for};
use crate::waker::TaskKey;

/// Runs `f` once the current callback has returned, before any microtask: `process.nextTick`.
///
/// It keeps the current phase. Ticks that keep queueing ticks starve the loop, as in Node.
///
/// # Panics
/// On a thread with no loop.
#[doc(alias = "nextTick")]
#[inline]
#[track_caller]
pub fn queue_tick(f: impl FnOnce() + 'static) {
    let site = std::panic::Location::caller();
    loop_for("queue_tick").queue_own(Lane::Tick, Job::call(f), site);
}

/// Runs `f` once the current callback and its ticks have run: `queueMicrotask`.
///
/// It keeps the current phase. Microtasks that keep queueing more starve the loop, as in Node.
///
/// # Panics
/// On a thread with no loop.
#[doc(alias = "queueMicrotask")]
#[inline]
#[track_caller]
pub fn queue_microtask(f: impl FnOnce() + 'static) {
    let site = std::panic::Location::caller();
    loop_for("queue_microtask").queue_own(Lane::Microtask, Job::call(f), site);
}

/// Resumes where a [`queue_tick`] callback would run: `process.nextTick`.
///
/// It takes its place in line now, and dropping it cancels it.
///
/// ```
/// use nodeloop::{next_tick, queue_microtask};
/// use std::{cell::Cell, rc::Rc};
///
/// nodeloop::block_on(async {
///     let ran = Rc::new(Cell::new(false));
///     let flag = ran.clone();
///     queue_microtask(move || flag.set(true));
///     next_tick().await;
///     assert!(!ran.get(), "ticks come before microtasks");
/// });
/// ```
///
/// # Panics
/// The future panics if it is polled on another thread, or after its loop has ended.
#[doc(alias = "nextTick")]
#[inline]
#[track_caller]
pub fn next_tick() -> NextTick {
    NextTick(Place::take(Lane::Tick))
}

/// Resumes where a [`queue_microtask`] callback would run: JavaScript's `await null`.
///
/// It takes its place in line now, and dropping it cancels it.
///
/// # Panics
/// The future panics if it is polled on another thread, or after its loop has ended.
#[inline]
#[track_caller]
pub fn microtask() -> Microtask {
    Microtask(Place::take(Lane::Microtask))
}

impl Core {
    #[inline(always)]
    fn queue_own(&self, lane: Lane, job: Job, site: Location) -> u64 {
        self.queue_job(lane, job, if lane == Lane::Tick { "tick" } else { "microtask" }, site)
    }
}

/// A future's place in one of the two queues.
#[derive(Debug)]
struct Place {
    home: LoopId,
    place: u64,
}

impl Place {
    #[inline(always)]
    #[track_caller]
    fn take(lane: Lane) -> Self {
        let site = std::panic::Location::caller();
        let start = move |core: &Core| core.queue_own(lane, Job::Vacant, site);
        if has_loop() {
            let core = here();
            Place { home: core.id.get(), place: start(core) }
        } else {
            Place { home: LoopId::EARLY, place: early::defer(Box::new(start), Release::Job).into() }
        }
    }

    #[inline(always)]
    #[track_caller]
    fn poll(&mut self, lane: Lane, cx: &mut Context<'_>) -> Poll<()> {
        if !self.home.is_current() {
            (self.home, self.place) = early::claim(self.home, self.place as u32);
        }
        let core = here();
        let queue = core.lane(lane);
        if queue.has_passed(self.place) {
            return Poll::Ready(());
        }
        let old = match TaskKey::of(cx.waker()) {
            Some(key) => queue.replace(self.place, Job::Resume(key)),
            None => queue.replace(self.place, wake_job(cx.waker())),
        };
        drop(old.into_callback());
        Poll::Pending
    }

    #[inline(always)]
    fn cancel(&mut self, lane: Lane) {
        if self.home.is_current() {
            let core = here();
            let queue = core.lane(lane);
            if !queue.has_passed(self.place) {
                drop(queue.replace(self.place, Job::Vacant).into_callback());
            }
        } else if self.home == LoopId::EARLY {
            early::abandon(self.place as u32);
        }
        // From another thread there is nothing to post: the entry runs before the inbox is read.
    }
}

fn wake_job(waker: &Waker) -> Job {
    let waker = waker.clone();
    Job::call(move || here().resume_through(waker))
}

macro_rules! job_future {
    ($(#[$doc:meta])* $name:ident, $lane:expr) => {
        $(#[$doc])*
        #[derive(Debug)]
        #[must_use = "dropping it cancels it; await it, or use its callback twin"]
        pub struct $name(Place);

        impl Future for $name {
            type Output = ();

            #[inline]
            #[track_caller]
            fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
                self.0.poll($lane, cx)
            }
        }

        impl Drop for $name {
            #[inline]
            fn drop(&mut self) {
                self.0.cancel($lane);
            }
        }
    };
}

job_future!(
    /// The future of [`next_tick`].
    NextTick,
    Lane::Tick
);
job_future!(
    /// The future of [`microtask`].
    Microtask,
    Lane::Microtask
);
