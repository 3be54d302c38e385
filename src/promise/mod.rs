//! JavaScript's promises, with the same number of microtasks between any two handlers.
//!
//! | File | Has |
//! |---|---|
//! | here | Making and settling a promise |
//! | `handlers.rs`, `combine.rs`, `settled.rs` | Waiting for one with a closure, for several, and with `.await` |
//! | `generator.rs` | Async generators |
//! | `state.rs` | The state and the reactions behind all of them |
//! | `unhandled.rs` | Reporting a rejection that nobody handles |
//! | `rejection.rs`, `copy_error.rs` | An error or a panic on its way down a chain |
//! | `recycle.rs`, `sweep.rs` | Saving memory |
//!
//! Each file imports only from the rows below it, and the type `Promise` from here. A *hop* is one microtask.

mod combine;
mod copy_error;
mod generator;
mod handlers;
mod recycle;
mod rejection;
mod settled;
mod state;
mod sweep;
mod unhandled;

use std::convert::Infallible;
use std::fmt::{self, Debug};
use std::panic::Location;

use crate::source::call_async;
pub use combine::Promises;
pub use generator::{Generator, Yielder};
pub use handlers::{PromiseValue, Resolution};
use recycle::pinned;
use rejection::{Rejection, catching};
pub use settled::Settled;
pub use state::Thenable;
use state::{Label, current_loop};
pub use unhandled::on_rejection_handled;

/// JavaScript's `Promise`: a result that any number of handlers and tasks can wait for.
///
/// Handlers run as microtasks, in the phase in which the promise settles, after as many hops as in
/// Node. Each gets a clone of the value. Awaiting a promise takes one hop, even if it has settled.
/// A promise does not hold the loop, and dropping it cancels nothing. It is not `Send`.
///
/// ```
/// use nodeloop::{Promise, queue_tick, testing::Log};
///
/// let order = Log::record(async |log| {
///     let answer = Promise::ok(6).then(|n| n * 7);
///     queue_tick(log.later("tick"));
///     let Ok(n) = answer.await;
///     log.push(n);
/// });
/// assert_eq!(order, ["tick", "42"]);
/// ```
///
/// # Errors that are not `Clone`
/// Any error will do that is `Debug`. It passes through `then` and `finally` untouched, and is taken by
/// a `catch` or an `.await`. If it is not `Clone`, the first of those gets it. Later ones get a copy of an
/// `io::Error` or a `Box<dyn Error>`, with its kind and message. Any other such error can be taken only
/// once, and a second waiter panics: to share one, put it in an `Rc`.
///
/// Generic code cannot see that its `E` is `Clone` unless it has that bound. Text, numbers and std's
/// usual errors are recognised all the same; for your own types, give a generic `catch` the bound.
///
/// # Panics
/// A panic in a handler or in [`from_async`](Promise::from_async) travels down the chain, past `catch`.
/// `finally` runs, and whoever awaits the promise gets the panic. If nobody does, it is uncaught: see
/// [`on_uncaught`](crate::on_uncaught). So is a rejection that has no handler when the drain ends.
/// Methods that attach a handler panic on a thread with no loop.
pub struct Promise<T, E = Infallible>(Thenable<T, E>);

impl<T: Clone + 'static> Promise<T> {
    /// Like [`resolve`](Promise::resolve), for a promise that cannot reject and so needs no error type.
    #[inline]
    pub fn ok(value: T) -> Self {
        Promise::resolve(value)
    }
}

impl<T: Clone + 'static, E: Debug + 'static> Promise<T, E> {
    /// Calls `executor` now, with the means to settle the promise: `new Promise`.
    pub fn new(executor: impl FnOnce(Resolver<T, E>)) -> Self {
        let (promise, resolver) = Promise::with_resolvers();
        executor(resolver);
        promise
    }

    /// A promise that is fulfilled already: `Promise.resolve`.
    #[inline]
    pub fn resolve(value: T) -> Self {
        Promise(Thenable::fulfilled(value))
    }

    /// A promise that is rejected already: `Promise.reject`.
    ///
    /// # Panics
    /// On a thread with no loop, where nothing could report the rejection.
    #[track_caller]
    pub fn reject(error: E) -> Self {
        current_loop("reject");
        let (promise, resolver) = Promise::with_resolvers();
        resolver.reject(error);
        promise
    }

    /// A pending promise, and the means to settle it: `Promise.withResolvers`.
    #[doc(alias = "withResolvers")]
    pub fn with_resolvers() -> (Self, Resolver<T, E>) {
        let promise = Thenable::pending();
        (Promise(promise.handle()), Resolver(promise))
    }

    /// Polls `future` now, and settles where it returns: calling an `async function`.
    ///
    /// If it has to wait, the future goes on as a detached task, and holds the loop only through what it waits on.
    ///
    /// ```
    /// use nodeloop::{Promise, fs};
    ///
    /// nodeloop::block_on(async {
    ///     let settings = Promise::from_async(fs::read_to_string("no such file"));
    ///     assert_eq!(settings.catch(|_| "defaults".into()).await.unwrap(), "defaults");
    /// });
    /// ```
    ///
    /// # Panics
    /// On a thread with no loop.
    #[inline]
    #[track_caller]
    pub fn from_async(future: impl Future<Output = Result<T, E>> + 'static) -> Self {
        let (site, promise) = (Location::caller(), Thenable::pending());
        let result = promise.handle();
        call_async(pinned(catching(future, site, |outcome| result.settle_last(outcome))));
        Promise(promise)
    }

    /// As [`from_async`](Promise::from_async), for an `async function` that ends in `return promise`.
    /// Following that promise takes two hops, where `return await promise` takes one.
    #[track_caller]
    pub fn from_async_promise(future: impl Future<Output = Result<Self, E>> + 'static) -> Self {
        let (label, promise) = (Label::here(&"return"), Thenable::pending());
        let result = promise.handle();
        call_async(pinned(catching(future, label.site, move |outcome| match outcome {
            Ok(Promise(other)) => result.follow(other, label),
            Err(rejection) => result.settle(Err(rejection)),
        })));
        Promise(promise)
    }
}

impl<T, E: Clone> Clone for Promise<T, E> {
    fn clone(&self) -> Self {
        Promise(self.0.sharing().handle())
    }
}

impl<T: Debug, E: Debug> Debug for Promise<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The `resolve` and `reject` functions of a [`Promise`]. The first call wins.
///
/// It does not hold the loop. If every clone is dropped, the promise stays pending. Handlers whose
/// loop has ended are dropped unrun.
///
/// ```
/// use nodeloop::{Promise, set_immediate};
///
/// nodeloop::block_on(async {
///     let (promise, resolver) = Promise::<u32, &str>::with_resolvers();
///     set_immediate(move || {
///         resolver.resolve(1);
///         resolver.reject("too late");
///     });
///     assert_eq!(promise.await, Ok(1));
/// });
/// ```
pub struct Resolver<T, E = Infallible>(Thenable<T, E>);

impl<T: Clone + 'static, E: Debug + 'static> Resolver<T, E> {
    /// Fulfils the promise, and queues a microtask for each of its handlers.
    pub fn resolve(&self, value: T) {
        if self.0.decide() {
            self.0.settle(Ok(value));
        }
    }

    /// Rejects the promise, and queues a microtask for each of its handlers.
    #[track_caller]
    pub fn reject(&self, error: E) {
        if self.0.decide() {
            self.0.settle(Err(Rejection::error(error, Location::caller())));
        }
    }

    /// Has the promise settle as `other` does, two hops later at the soonest: `resolve(promise)`.
    ///
    /// If `other` is the promise itself, it fails at once, as if a handler had panicked.
    #[track_caller]
    pub fn follow(&self, other: Promise<T, E>) {
        if self.0.decide() {
            self.0.follow(other.0, Label::here(&"follow"));
        }
    }
}

impl<T, E> Clone for Resolver<T, E> {
    fn clone(&self) -> Self {
        Resolver(self.0.handle())
    }
}

impl<T: Debug, E: Debug> Debug for Resolver<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Resolver").field(&self.0).finish()
    }
}
