//! Awaiting a promise.

use std::cell::Cell;
use std::fmt::{self, Debug};
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use futures_core::FusedFuture;

use super::recycle::{Recycled, allocate};
use super::rejection::Rejection;
use super::state::{Label, Reaction};
use super::{Promise, Thenable};
use crate::observe::attribute;
use crate::source::{self, LoopId};
use crate::{AsyncContext, Compat, Microtask, microtask};

/// The future of an awaited [`Promise`]: JavaScript's `await`.
///
/// It is one reaction, and the task resumes inside that microtask. It takes its place when it is
/// made, and does not hold the loop. Dropping it removes it; the promise still counts as handled.
///
/// # Panics
/// With the panic that has reached the promise. Also if it is polled on a thread with no loop, or
/// after its loop has ended.
#[must_use = "futures do nothing unless they are awaited"]
pub struct Settled<T, E> {
    // | Stage | `promise` | `place` | `waiting` |
    // |---|---|---|---|
    // | Made before the loop, as in `block_on(promise.into_future())` | yes | | |
    // | The promise had settled, so a place among the microtasks is all that it needs | yes | yes | |
    // | Attached to the promise | | | yes |
    // | Finished | | | |
    //
    // As an enum it was slower: the processor stalls when it copies whole what it has just written in parts.
    promise: Option<Thenable<T, E>>,
    place: Option<Microtask>,
    waiting: Option<Waiting<T, E>>,
}

/// The reaction of an `.await`.
struct Waiter<T, E> {
    waker: Cell<Option<Waker>>,
    /// The promise, once it has settled.
    source: Cell<Option<Thenable<T, E>>>,
    /// The microtask has not run, and the future has not been dropped.
    waiting: Cell<bool>,
    label: Label,
}

/// The future's handle of its waiter. Dropping it gives the wait up.
struct Waiting<T, E>(Recycled<Waiter<T, E>>);

impl<T, E> Drop for Waiting<T, E> {
    fn drop(&mut self) {
        self.0.waiting.set(false);
        self.0.waker.take();
    }
}

impl<T: 'static, E: 'static> Reaction<T, E> for Waiter<T, E> {
    fn trigger(self: Rc<Self>, source: Thenable<T, E>, _: usize) {
        self.source.set(Some(source));
        let (label, this) = (self.label, Recycled::new(self));
        // The task brings its own context.
        label.queue(AsyncContext::default(), move || {
            this.waiting.set(false);
            if let Some(waker) = this.waker.take() {
                source::resume(waker);
            }
        });
    }

    fn is_wanted(&self) -> bool {
        self.waiting.get()
    }
}

impl<T: Clone + 'static, E: Debug + 'static> Waiting<T, E> {
    #[track_caller]
    fn attach(mut promise: Thenable<T, E>) -> Self {
        let label = Label::here(&"await");
        if source::compat() == Compat::Node10 {
            // Before version 7.3, V8 wrapped whatever was awaited in a new promise.
            let wrapper = Thenable::pending();
            wrapper.follow(promise, label);
            promise = wrapper;
        }
        let block = allocate();
        let (waker, source, waiting) = (Cell::new(None), Cell::new(None), Cell::new(true));
        let waiter = block.fill(Waiter { waker, source, waiting, label });
        promise.attach(Rc::clone(&waiter), 0);
        Waiting(Recycled::new(waiter))
    }
}

// Not `Future` itself, because `FutureExt::then` would hide `Promise::then`.
impl<T: Clone + 'static, E: Debug + 'static> IntoFuture for Promise<T, E> {
    type Output = Result<T, E>;
    type IntoFuture = Settled<T, E>;

    #[inline(always)]
    #[track_caller]
    fn into_future(self) -> Settled<T, E> {
        let (promise, site) = (self.0, Location::caller());
        if LoopId::current().is_none() {
            Settled { promise: Some(promise), place: None, waiting: None }
        } else if promise.outcome().is_none() || source::compat() == Compat::Node10 {
            Settled { waiting: Some(Waiting::attach(promise)), promise: None, place: None }
        } else {
            promise.mark_handled();
            let place = attribute(
                "await",
                || site.into(),
                #[inline(always)]
                || microtask(),
            );
            Settled { promise: Some(promise), place: Some(place), waiting: None }
        }
    }
}

/// Nothing implements it. It only words the compiler's error where a promise is taken for a future.
#[diagnostic::on_unimplemented(
    message = "a `Promise` can be awaited, but is not a `Future` itself",
    label = "call `.into_future()` on each promise",
    note = "to wait for several, `Promise::all` takes them as they are"
)]
pub trait CallIntoFutureOrUsePromiseAll {}

#[doc(hidden)]
impl<T, E> Future for Promise<T, E>
where
    Self: CallIntoFutureOrUsePromiseAll,
{
    type Output = Result<T, E>;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        unreachable!("no promise meets the bound")
    }
}

impl<T: Clone + 'static, E: Debug + 'static> Future for Settled<T, E> {
    type Output = Result<T, E>;

    #[inline(always)]
    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T, E>> {
        let source = if let Some(place) = &mut self.place {
            ready!(Pin::new(place).poll(cx));
            self.promise.take()
        } else {
            ready!(self.poll_attached(cx))
        };
        let Some(source) = source else {
            panic!("a promise's future was polled after it gave its result: await a clone of it")
        };
        Poll::Ready(source.into_outcome().map_err(Rejection::into_error_or_raise))
    }
}

impl<T: Clone + 'static, E: Debug + 'static> Settled<T, E> {
    /// Gives the promise once its microtask has come, and `None` after that.
    #[track_caller]
    fn poll_attached(&mut self, cx: &mut Context<'_>) -> Poll<Option<Thenable<T, E>>> {
        if let Some(promise) = &self.promise {
            self.waiting = Some(Waiting::attach(promise.handle()));
            self.promise = None;
        }
        let Some(Waiting(waiter)) = self.waiting.as_ref().filter(|it| it.0.waiting.get()) else {
            return Poll::Ready(self.waiting.take().and_then(|it| it.0.source.take()));
        };
        if !waiter.label.home.is_current() {
            waiter.label.home.polled_elsewhere();
        }
        waiter.waker.set(Some(source::local_waker(cx.waker())));
        Poll::Pending
    }
}

impl<T: Clone + 'static, E: Debug + 'static> FusedFuture for Settled<T, E> {
    fn is_terminated(&self) -> bool {
        self.promise.is_none() && self.waiting.is_none()
    }
}

impl<T, E> Debug for Settled<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settled").finish_non_exhaustive()
    }
}
