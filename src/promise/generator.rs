//! Async generators, with the hops of ECMAScript's `AsyncGeneratorYield` and `AsyncGeneratorDrainQueue`.
//!
//! Each call of `next` or `close` is a *request*, with a promise of its own. The body runs as a task,
//! which answers the oldest request, and is *suspended* while there is none. The request that resumes it
//! lends it a context until it is suspended again.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::fmt::{self, Debug};
use std::future::poll_fn;
use std::mem;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use super::rejection::{Outcome, catching};
use super::{Promise, Thenable};
use crate::{AsyncContext, microtask, queue_microtask, source};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Request {
    Next,
    Close,
}

type Requests<T, E> = VecDeque<(Request, Thenable<Option<T>, E>)>;

struct Shared<T, E> {
    /// The requests that have no answer yet, oldest first.
    requests: RefCell<Requests<T, E>>,
    /// The values that are on their way to those, oldest first.
    gifts: RefCell<VecDeque<Gift<T>>>,
    /// How many gifts have left that queue.
    delivered: Cell<u64>,
    /// The context that the body runs in. It is the empty one while that is suspended.
    context: RefCell<AsyncContext>,
    /// The task, while it is suspended.
    suspended: RefCell<Option<Waker>>,
    /// The `Generator` has been dropped, so no more requests can come.
    abandoned: Cell<bool>,
}

impl<T, E> Shared<T, E> {
    /// The oldest request. One to close takes a hop, since JavaScript awaits the value of `return()`.
    async fn request(&self) -> Request {
        let request = poll_fn(|cx| {
            let oldest = self.requests.borrow().front().map(|(request, _)| *request);
            self.suspended.replace(oldest.is_none().then(|| source::local_waker(cx.waker())));
            oldest.map_or(Poll::Pending, Poll::Ready)
        })
        .await;
        if request == Request::Close {
            microtask().await;
        }
        request
    }
}

impl<T: Clone + 'static, E: Debug + 'static> Shared<T, E> {
    fn answer(&self, outcome: Outcome<Option<T>, E>) {
        let oldest = self.requests.borrow_mut().pop_front();
        if let Some((_, promise)) = oldest {
            promise.settle_last(outcome);
        }
    }
}

/// The object of an `async function*`. Dropping it drops the body, once that is suspended.
///
/// The body sees the [`AsyncLocalStorage`](crate::AsyncLocalStorage) values of whoever asks for the next
/// value. As in Node, a request that is made while it is still busy with another does not change them.
///
/// ```
/// use nodeloop::{Generator, testing::Log};
///
/// let order = Log::record(async |log| {
///     let numbers = Generator::<u32>::new(async |out| {
///         for number in 1.. {
///             if !out.give(number).await {
///                 break; // Clean up here, as in a `finally`.
///             }
///         }
///         Ok(())
///     });
///     // `for await (const number of numbers)`
///     while let Ok(Some(number)) = numbers.next().await {
///         log.push(number);
///         if number == 2 {
///             let Ok(_) = numbers.close().await;
///             break;
///         }
///     }
/// });
/// assert_eq!(order, ["1", "2"]);
/// ```
pub struct Generator<T, E = Infallible>(Rc<Shared<T, E>>);

/// The `yield` of a [`Generator`]'s body.
pub struct Yielder<T, E = Infallible>(Rc<Shared<T, E>>);

impl<T: Clone + 'static, E: Debug + 'static> Generator<T, E> {
    /// Calls an `async function*`. The body begins inside the first call of [`next`](Self::next).
    ///
    /// # Panics
    /// On a thread with no loop.
    #[track_caller]
    pub fn new(body: impl AsyncFnOnce(Yielder<T, E>) -> Result<(), E> + 'static) -> Self {
        let (requests, gifts, delivered, context, suspended, abandoned) = Default::default();
        let shared = Rc::new(Shared { requests, gifts, delivered, context, suspended, abandoned });
        let (this, site) = (Generator(Rc::clone(&shared)), Location::caller());
        let task = async move {
            let mut run = pin!(async {
                let mut ending = Ok(());
                if shared.request().await == Request::Next {
                    let body = async { body(Yielder(Rc::clone(&shared))).await };
                    ending = catching(body, site, |ending| ending).await;
                }
                shared.answer(ending.map(|()| None));
                loop {
                    shared.request().await;
                    shared.answer(Ok(None));
                }
            });
            poll_fn(|cx| {
                let context = shared.context.borrow().clone();
                let _never_ready: Poll<()> = context.run(|| run.as_mut().poll(cx));
                let is_suspended = shared.suspended.borrow().is_some();
                if is_suspended {
                    shared.context.take();
                }
                if is_suspended && shared.abandoned.get() { Poll::Ready(()) } else { Poll::Pending }
            })
            .await;
        };
        // Otherwise the task would keep its maker's context for as long as the generator lives.
        source::start_task_in(&AsyncContext::default(), task);
        this
    }

    /// Runs the body until it gives a value. `None` is that it has ended.
    pub fn next(&self) -> Promise<Option<T>, E> {
        self.ask(Request::Next)
    }

    /// Has the body end, and settles once it has: `return()`, which leaving a `for await` calls.
    #[doc(alias = "return")]
    pub fn close(&self) -> Promise<Option<T>, E> {
        self.ask(Request::Close)
    }

    fn ask(&self, request: Request) -> Promise<Option<T>, E> {
        let promise = Thenable::pending();
        self.0.requests.borrow_mut().push_back((request, promise.handle()));
        if let Some(task) = self.0.suspended.take() {
            self.0.context.replace(AsyncContext::current());
            source::resume(task);
        }
        Promise(promise)
    }
}

impl<T, E> Drop for Generator<T, E> {
    fn drop(&mut self) {
        self.0.abandoned.set(true);
        self.0.suspended.take().into_iter().for_each(Waker::wake);
    }
}

impl<T: Clone + 'static, E: Debug + 'static> Yielder<T, E> {
    /// JavaScript's `yield value`. It returns false if the generator is being closed; the body should
    /// then clean up and return.
    #[doc(alias = "yield")]
    pub async fn give(&self, value: T) -> bool {
        Giving::start(&self.0, value).await;
        self.0.request().await == Request::Next
    }
}

/// A value in the hop between a `give` and its answer.
///
/// The hop is a closure, and not a poll of the body. Mostly no other request is waiting, and that poll
/// would do nothing but suspend the body.
struct Gift<T> {
    /// `None` if the `give` has been dropped.
    value: Option<T>,
    /// Whoever awaits the `give`.
    giver: Option<Waker>,
}

impl<T: Clone + 'static, E: Debug + 'static> Shared<T, E> {
    /// Ends the hop of the oldest gift. Each has a microtask, and those run in the gifts' order.
    fn deliver(&self) {
        let oldest = self.gifts.borrow_mut().pop_front();
        self.delivered.set(self.delivered.get() + 1);
        let Some(Gift { value: Some(value), giver: Some(giver) }) = oldest else { return };
        self.answer(Ok(Some(value)));
        if self.abandoned.get() || !self.requests.borrow().is_empty() {
            source::resume(giver);
        } else {
            self.suspended.replace(Some(giver));
            self.context.take();
        }
    }
}

/// The future of that hop. Dropping it takes the value back.
struct Giving<'a, T, E> {
    shared: &'a Shared<T, E>,
    /// How many gifts came before its own.
    number: u64,
}

impl<'a, T: Clone + 'static, E: Debug + 'static> Giving<'a, T, E> {
    #[inline]
    fn start(shared: &'a Rc<Shared<T, E>>, value: T) -> Self {
        let queued = Rc::clone(shared);
        queue_microtask(move || queued.deliver());
        let mut gifts = shared.gifts.borrow_mut();
        let number = shared.delivered.get() + gifts.len() as u64;
        gifts.push_back(Gift { value: Some(value), giver: None });
        Giving { shared, number }
    }
}

impl<T, E> Giving<'_, T, E> {
    /// Where its gift is in the queue, unless that has been delivered.
    #[inline]
    fn place(&self) -> Option<usize> {
        self.number.checked_sub(self.shared.delivered.get()).map(|place| place as usize)
    }
}

impl<T, E> Future for Giving<'_, T, E> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Some(place) = self.place() else { return Poll::Ready(()) };
        let waker = source::local_waker(cx.waker());
        let _earlier = self.shared.gifts.borrow_mut()[place].giver.replace(waker);
        Poll::Pending
    }
}

impl<T, E> Drop for Giving<'_, T, E> {
    #[inline]
    fn drop(&mut self) {
        if let Some(place) = self.place() {
            let nothing = Gift { value: None, giver: None };
            let _taken_back = mem::replace(&mut self.shared.gifts.borrow_mut()[place], nothing);
        }
    }
}

impl<T, E> Debug for Generator<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generator").finish_non_exhaustive()
    }
}

impl<T, E> Debug for Yielder<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Yielder").finish_non_exhaustive()
    }
}
