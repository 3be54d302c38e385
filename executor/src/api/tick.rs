//! Ticks and microtasks, as callbacks and as futures.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use futures_core::FusedFuture;

use crate::api::early::{self, Becomes};
use crate::base::context::AsyncContext;
use crate::base::ids::LoopId;
use crate::base::site::Caller;
use crate::base::small_fn::SmallFn;
use crate::run::bind::{bind, bind_to};
use crate::run::task::resume_through;
use crate::run::waker::Waiter;
use crate::state::ring::{DrainQueue, Item, Ring};
use crate::state::{Core, current, has_loop, loop_for};

/// Runs `f` once the current callback has returned, before any microtask: `process.nextTick`.
///
/// It keeps the current phase. Ticks that keep queueing ticks starve the loop, as in Node.
///
/// ```
/// use nodeloop::{queue_microtask, queue_tick, testing::Log};
///
/// let order = Log::record(async |log| {
///     queue_microtask(log.later("microtask"));
///     queue_tick(log.later("tick"));
///     log.push("script");
/// });
/// assert_eq!(order, ["script", "tick", "microtask"]);
/// ```
///
/// # Panics
/// On a thread with no loop.
#[doc(alias = "nextTick")]
#[inline]
#[track_caller]
pub fn queue_tick(f: impl FnOnce() + 'static) {
    let site = std::panic::Location::caller();
    let core = loop_for("queue_tick");
    enqueue(core, DrainQueue::Tick, Item::call(bind(core, f)), site);
}

/// Runs `f` once the current callback and its ticks have run: `queueMicrotask`.
///
/// It keeps the current phase. Microtasks that keep queueing more starve the loop, as in Node.
///
/// ```
/// use nodeloop::{queue_microtask, set_immediate, testing::Log};
///
/// let order = Log::record(async |log| {
///     set_immediate(log.later("immediate"));
///     queue_microtask(log.later("microtask"));
/// });
/// assert_eq!(order, ["microtask", "immediate"]);
/// ```
///
/// # Panics
/// On a thread with no loop.
#[doc(alias = "queueMicrotask")]
#[inline]
#[track_caller]
pub fn queue_microtask(f: impl FnOnce() + 'static) {
    let site = std::panic::Location::caller();
    let core = loop_for("queue_microtask");
    enqueue(core, DrainQueue::Microtask, Item::call(bind(core, f)), site);
}

/// As [`queue_microtask`], but `f` runs in `context`, and not in the caller's.
#[inline(always)]
#[track_caller]
pub fn queue_microtask_in(context: AsyncContext, f: impl FnOnce() + 'static) {
    let site = std::panic::Location::caller();
    let core = loop_for("queue_microtask");
    enqueue(core, DrainQueue::Microtask, Item::call(bind_to(context, f)), site);
}

/// Resumes where a [`queue_tick`] callback would run: `process.nextTick`.
///
/// It is queued by this call, not by its first poll. Dropping it cancels it.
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
    NextTick(Place::take(DrainQueue::Tick))
}

/// Resumes where a [`queue_microtask`] callback would run: JavaScript's `await null`.
///
/// It is queued by this call, not by its first poll. Dropping it cancels it.
///
/// ```
/// let order = nodeloop::testing::Log::record(async |log| {
///     nodeloop::queue_microtask(log.later("queued earlier"));
///     nodeloop::microtask().await;
///     log.push("main again");
/// });
/// assert_eq!(order, ["queued earlier", "main again"]);
/// ```
///
/// # Panics
/// The future panics if it is polled on another thread, or after its loop has ended.
#[inline]
#[track_caller]
pub fn microtask() -> Microtask {
    Microtask(Place::take(DrainQueue::Microtask))
}

#[inline(always)]
fn enqueue(core: &Core, queue: DrainQueue, item: Item, site: Caller) -> u64 {
    core.queue_item(queue, item, queue.name(), site)
}

/// A future's place in one of the two queues. The future is ready once the queue has passed that place.
#[derive(Debug)]
struct Place {
    /// Its loop, or `LoopId::EARLY` if it was made before one. Then `place` is an index into `early`'s table.
    home: LoopId,
    /// Its number in the queue, or `FINISHED`.
    place: u64,
}

/// The place of a future that has given its result. Real places begin at 1, so the queue has always
/// passed this one, and polling needs no check for it.
const FINISHED: u64 = 0;

impl Place {
    #[inline(always)]
    #[track_caller]
    fn take(queue: DrainQueue) -> Self {
        let site = std::panic::Location::caller();
        let start = move |core: &Core| enqueue(core, queue, Item::Vacant, site);
        if has_loop() {
            let core = current();
            Place { home: core.id.get(), place: start(core) }
        } else {
            Place {
                home: LoopId::EARLY,
                place: early::defer(Box::new(start), Becomes::Item).into(),
            }
        }
    }

    #[inline(always)]
    #[track_caller]
    fn poll(&mut self, queue: DrainQueue, cx: &mut Context<'_>) -> Poll<()> {
        if !self.home.is_current() {
            (self.home, self.place) = early::claim(self.home, self.place as u32);
        }
        let core = current();
        let ring = core.ring(queue);
        if ring.has_passed(self.place) {
            self.place = FINISHED;
            return Poll::Ready(());
        }
        match Waiter::of(core, cx.waker()) {
            Waiter::Task(key) => drop(ring.replace(self.place, Item::Resume(key)).into_callback()),
            Waiter::Foreign(waker) => wake_at(ring, self.place, waker),
        }
        Poll::Pending
    }

    #[inline(always)]
    fn cancel(&mut self, queue: DrainQueue) {
        if self.home.is_current() {
            let core = current();
            let ring = core.ring(queue);
            if !ring.has_passed(self.place) {
                drop(ring.replace(self.place, Item::Vacant).into_callback());
            }
        } else if self.home == LoopId::EARLY {
            early::abandon(self.place as u32);
        }
        // From another thread there is nothing to post: the entry runs before the inbox is read.
    }
}

#[inline(never)]
fn wake_at(ring: &Ring, place: u64, waker: &Waker) {
    let waker = waker.clone();
    let wake = Item::call(SmallFn::new(move || _ = resume_through(current(), waker)));
    drop(ring.replace(place, wake).into_callback());
}

macro_rules! drain_future {
    ($(#[$doc:meta])* $name:ident, $queue:expr) => {
        $(#[$doc])*
        #[derive(Debug)]
        #[must_use = "dropping it cancels it; await it, or use its callback twin"]
        pub struct $name(Place);

        impl Future for $name {
            type Output = ();

            #[inline(always)]
            #[track_caller]
            fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
                self.0.poll($queue, cx)
            }
        }

        impl FusedFuture for $name {
            fn is_terminated(&self) -> bool {
                self.0.place == FINISHED && self.0.home != LoopId::EARLY
            }
        }

        impl Drop for $name {
            #[inline]
            fn drop(&mut self) {
                self.0.cancel($queue);
            }
        }
    };
}

drain_future!(
    /// The future of [`next_tick`].
    NextTick,
    DrainQueue::Tick
);
drain_future!(
    /// The future of [`microtask`].
    Microtask,
    DrainQueue::Microtask
);
