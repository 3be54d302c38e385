//! Awaiting a promise.

use std::cell::Cell;
use std::fmt::{self, Debug};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use super::Promise;
use super::state::{Label, Reaction};
use crate::Compat;
use crate::source::{self, LoopId};

/// The future of an awaited [`Promise`]: JavaScript's `await`.
///
/// It is one reaction, and the task resumes inside that microtask. It takes its place when it is
/// made, and does not hold the loop. Dropping it removes it; the promise still counts as handled.
///
/// # Panics
/// If it is polled on a thread with no loop, or is unfinished and its loop has ended.
#[must_use = "futures do nothing unless they are awaited"]
pub struct Settled<T, E>(Stage<T, E>);

enum Stage<T, E> {
    /// Made before the loop, as in `block_on(promise.into_future())`.
    Early(Promise<T, E>),
    Attached(Rc<Waiter<T, E>>),
    Finished,
}

struct Waiter<T, E> {
    waker: Cell<Option<Waker>>,
    /// The promise, once it has settled.
    source: Cell<Option<Promise<T, E>>>,
    /// The microtask has not run, and the future has not been dropped.
    waiting: Cell<bool>,
    label: Label,
}

impl<T: 'static, E: 'static> Reaction<T, E> for Waiter<T, E> {
    fn trigger(self: Rc<Self>, source: Promise<T, E>) {
        self.source.set(Some(source));
        self.label.queue(move || {
            self.waiting.set(false);
            self.waker.take().into_iter().for_each(source::resume);
        });
    }

    fn is_wanted(&self) -> bool {
        self.waiting.get()
    }
}

impl<T: Clone + 'static, E: Clone + Debug + 'static> Stage<T, E> {
    #[track_caller]
    fn attach(mut promise: Promise<T, E>) -> Self {
        let label = Label::here("await");
        if source::compat() == Compat::Node10 {
            // Before version 7.3, V8 wrapped whatever was awaited in a new promise.
            let wrapper = Promise::pending();
            wrapper.adopt(promise, label);
            promise = wrapper;
        }
        let (waker, source, waiting) = (Cell::new(None), Cell::new(None), Cell::new(true));
        let waiter = Rc::new(Waiter { waker, source, waiting, label });
        promise.attach(Rc::clone(&waiter));
        Stage::Attached(waiter)
    }
}

// Not `Future` itself, because `FutureExt::then` would hide `Promise::then`.
impl<T: Clone + 'static, E: Clone + Debug + 'static> IntoFuture for Promise<T, E> {
    type Output = Result<T, E>;
    type IntoFuture = Settled<T, E>;

    #[track_caller]
    fn into_future(self) -> Settled<T, E> {
        Settled(if LoopId::current().is_some() { Stage::attach(self) } else { Stage::Early(self) })
    }
}

impl<T: Clone + 'static, E: Clone + Debug + 'static> Future for Settled<T, E> {
    type Output = Result<T, E>;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T, E>> {
        if let Stage::Early(promise) = &self.0 {
            self.0 = Stage::attach(promise.clone());
        }
        let Stage::Attached(waiter) = &self.0 else {
            panic!("a promise's future was polled after it gave its result: await a clone of it")
        };
        if waiter.waiting.get() {
            if !waiter.label.home.is_current() {
                waiter.label.home.polled_elsewhere();
            }
            waiter.waker.set(Some(cx.waker().clone()));
            return Poll::Pending;
        }
        let source = waiter.source.take().expect("the trigger comes before the microtask");
        self.0 = Stage::Finished;
        Poll::Ready(source.into_outcome().map_err(|rejection| rejection.error))
    }
}

impl<T, E> Drop for Settled<T, E> {
    fn drop(&mut self) {
        if let Stage::Attached(waiter) = &self.0 {
            waiter.waiting.set(false);
            waiter.waker.take();
        }
    }
}

impl<T, E> Debug for Settled<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settled").finish_non_exhaustive()
    }
}
