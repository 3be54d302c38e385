//! JavaScript's promises, with the same number of microtasks between any two handlers.

mod combine;
mod settled;
mod state;
mod unhandled;

use std::convert::Infallible;
use std::fmt::{self, Debug};
use std::panic::Location;
use std::rc::Rc;

use crate::source::LoopId;
use crate::spawn_eager;
pub use settled::Settled;
use state::{Label, Node, Rejection, Tail};

/// JavaScript's `Promise`: a result that any number of handlers and tasks can wait for.
///
/// Handlers run as microtasks, in the phase in which the promise settles, after as many hops as in
/// Node. Each gets a clone of the value. Awaiting a promise takes one hop, even if it has settled.
/// A promise does not hold the loop, and dropping it cancels nothing.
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
/// # Panics
/// A rejection that has no handler when the drain ends is an uncaught panic: see
/// [`on_uncaught`](crate::on_uncaught). So is a panic in a handler; to reject, return a rejected
/// promise from [`and_then`](Promise::and_then). Methods that attach a handler panic on a thread
/// with no loop.
pub struct Promise<T, E = Infallible>(Rc<Node<T, E, dyn Tail>>);

impl<T: Clone + 'static> Promise<T> {
    /// Like [`resolve`](Promise::resolve), for a promise that cannot reject and so needs no error type.
    pub fn ok(value: T) -> Self {
        Promise::resolve(value)
    }
}

impl<T: Clone + 'static, E: Clone + Debug + 'static> Promise<T, E> {
    /// Calls `executor` now, with the means to settle the promise: `new Promise`.
    pub fn new(executor: impl FnOnce(Resolver<T, E>)) -> Self {
        let (promise, resolver) = Promise::with_resolvers();
        executor(resolver);
        promise
    }

    /// A promise that is fulfilled already: `Promise.resolve`.
    pub fn resolve(value: T) -> Self {
        let promise = Promise::pending();
        promise.settle(Ok(value));
        promise
    }

    /// A promise that is rejected already: `Promise.reject`.
    ///
    /// # Panics
    /// On a thread with no loop, where nothing could report the rejection.
    #[track_caller]
    pub fn reject(error: E) -> Self {
        current_loop("reject");
        let promise = Promise::pending();
        promise.settle(Err(Rejection { error, site: Location::caller() }));
        promise
    }

    /// A pending promise, and the means to settle it: `Promise.withResolvers`.
    #[doc(alias = "withResolvers")]
    pub fn with_resolvers() -> (Self, Resolver<T, E>) {
        let promise = Promise::pending();
        (promise.clone(), Resolver(promise))
    }

    /// Polls `future` now, and settles where it returns: calling an `async function`.
    ///
    /// The future runs as a detached task, and holds the loop only through what it waits on.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[track_caller]
    pub fn from_async(future: impl Future<Output = Result<T, E>> + 'static) -> Self {
        let site = Location::caller();
        let promise = Promise::pending();
        let result = promise.clone();
        spawn_eager(async move {
            result.settle(future.await.map_err(|error| Rejection { error, site }));
        });
        promise
    }

    /// Maps the value, one hop after it is there. A rejection passes through in that hop.
    #[track_caller]
    pub fn then<U: Clone + 'static>(&self, f: impl FnOnce(T) -> U + 'static) -> Promise<U, E> {
        self.derive(Label::here("then"), |outcome, next| next.settle(outcome.map(f)))
    }

    /// `then` with a handler that returns a promise. Following that one takes two more hops.
    #[track_caller]
    pub fn and_then<U: Clone + 'static>(
        &self,
        f: impl FnOnce(T) -> Promise<U, E> + 'static,
    ) -> Promise<U, E> {
        let label = Label::here("and_then");
        self.derive(label, move |outcome, next| match outcome {
            Ok(value) => next.adopt(f(value), label),
            Err(rejection) => next.settle(Err(rejection)),
        })
    }

    /// Turns a rejection into a value, one hop after it is there. A value passes through in that hop.
    #[track_caller]
    pub fn catch(&self, f: impl FnOnce(E) -> T + 'static) -> Self {
        self.derive(Label::here("catch"), |outcome, next| {
            next.settle(Ok(outcome.unwrap_or_else(|rejection| f(rejection.error))));
        })
    }

    /// Calls `f` one hop after the promise settles. Passing the result on takes two more hops.
    #[track_caller]
    pub fn finally(&self, f: impl FnOnce() + 'static) -> Self {
        let label = Label::here("finally");
        self.derive(label, move |outcome, next| {
            f();
            next.adopt(Promise::ok(()).derive(label, |_, same| same.settle(outcome)), label);
        })
    }

    /// ECMAScript's `NewPromiseResolveThenableJob`.
    fn adopt(&self, other: Self, label: Label) {
        let this = self.clone();
        label.queue(move || other.react(label, move |outcome| this.settle(outcome)));
    }
}

/// The loop on which a handler is going to run.
#[inline]
#[track_caller]
fn current_loop(method: &str) -> LoopId {
    let Some(home) = LoopId::current() else {
        panic!(
            "a promise's `{method}` needs a loop, and this thread has none: call it inside \
             `#[nodeloop::main]` or `nodeloop::block_on`"
        )
    };
    home
}

impl<T, E> Clone for Promise<T, E> {
    fn clone(&self) -> Self {
        Promise(Rc::clone(&self.0))
    }
}

impl<T: Debug, E: Debug> Debug for Promise<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.outcome() {
            None => f.write_str("Promise(<pending>)"),
            Some(outcome) => {
                let result = outcome.as_ref().map_err(|rejection| &rejection.error);
                f.debug_tuple("Promise").field(&result).finish()
            }
        }
    }
}

/// The `resolve` and `reject` functions of a [`Promise`]. The first call wins.
///
/// It does not hold the loop. If every clone is dropped, the promise stays pending. Handlers whose
/// loop has ended are dropped unrun.
pub struct Resolver<T, E = Infallible>(Promise<T, E>);

impl<T: Clone + 'static, E: Clone + Debug + 'static> Resolver<T, E> {
    /// Fulfils the promise, and queues a microtask for each of its handlers.
    pub fn resolve(&self, value: T) {
        self.0.settle(Ok(value));
    }

    /// Rejects the promise, and queues a microtask for each of its handlers.
    #[track_caller]
    pub fn reject(&self, error: E) {
        self.0.settle(Err(Rejection { error, site: Location::caller() }));
    }
}

impl<T, E> Clone for Resolver<T, E> {
    fn clone(&self) -> Self {
        Resolver(self.0.clone())
    }
}

impl<T: Debug, E: Debug> Debug for Resolver<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Resolver").field(&self.0).finish()
    }
}
