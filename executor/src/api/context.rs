//! Values that follow callbacks: Node's `AsyncLocalStorage`.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll, ready};

use futures_core::FusedFuture;
use pin_project_lite::pin_project;

use crate::base::context::{AsyncContext, Frame, Values};
use crate::run::context::{capture, enter_values, run_in};
use crate::run::thread_bound::ThreadBound;
use crate::state::current;

impl AsyncContext {
    /// The context of the calling code. It needs no loop.
    #[inline]
    pub fn current() -> Self {
        capture(current())
    }

    /// Calls `f` in this context, and not in the caller's.
    #[inline(always)]
    pub fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        run_in(self, f)
    }
}

/// A value that is set for a scope, and seen by everything that is begun inside it: each task, timer,
/// immediate, tick and promise handler, and whatever those begin. It is Node's `AsyncLocalStorage`.
///
/// As in Node, what counts is where a callback was scheduled, or a handler attached, and not who
/// makes it run. A listener of an `EventEmitter` sees the value of whoever emits. The value does not
/// cross to other threads, so a pool job sees none, but the code after its `.await` does. It is dropped
/// once the last work that sees it has run.
///
/// ```
/// use nodeloop::{AsyncLocalStorage, set_immediate, testing::Log};
///
/// static REQUEST: AsyncLocalStorage<u32> = AsyncLocalStorage::new();
///
/// let seen = Log::record(async |log| {
///     for id in [1, 2] {
///         let log = log.clone();
///         REQUEST.run(id, || set_immediate(move || log.push(REQUEST.get().unwrap())));
///     }
///     assert_eq!(REQUEST.get(), None);
/// });
/// assert_eq!(seen, ["1", "2"]);
/// ```
pub struct AsyncLocalStorage<T> {
    number: OnceLock<u64>,
    value: PhantomData<fn(T) -> T>,
}

impl<T: 'static> AsyncLocalStorage<T> {
    /// A storage with no value. It can be a `static`, whatever `T` is.
    pub const fn new() -> Self {
        AsyncLocalStorage { number: OnceLock::new(), value: PhantomData }
    }

    /// The value for the calling code.
    #[doc(alias = "getStore")]
    #[inline]
    pub fn get(&self) -> Option<Rc<T>> {
        let number = self.number();
        current().with_frame(|frame| frame?.values.get(number).cloned())?.downcast().ok()
    }

    /// Calls `f` now, with `value` set for it and for all that it begins.
    pub fn run<R>(&self, value: T, f: impl FnOnce() -> R) -> R {
        with_values(&self.context_with(Some(Rc::new(value))), f)
    }

    /// Calls `f` now, with no value.
    pub fn exit<R>(&self, f: impl FnOnce() -> R) -> R {
        with_values(&self.context_with(None), f)
    }

    /// Sets `value` for `future` and for all that it begins: `run` with an `async` function.
    ///
    /// The result is `Send` if `future` is, whatever `T` is, so an axum middleware can await it.
    ///
    /// ```
    /// use nodeloop::{AsyncLocalStorage, immediate};
    ///
    /// static REQUEST: AsyncLocalStorage<u32> = AsyncLocalStorage::new();
    ///
    /// let seen = nodeloop::block_on(REQUEST.scope(7, async {
    ///     immediate().await;
    ///     *REQUEST.get().unwrap()
    /// }));
    /// assert_eq!(seen, 7);
    /// ```
    ///
    /// # Panics
    /// The future panics if it is polled on another thread.
    pub fn scope<F: IntoFuture>(&self, value: T, future: F) -> Scope<F::IntoFuture> {
        let context = self.context_with(Some(Rc::new(value)));
        let future = with_values(&context, || future.into_future());
        Scope { future: Some(future), context: Some(ThreadBound::new(context)) }
    }

    fn number(&self) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        *self.number.get_or_init(|| NEXT.fetch_add(1, Ordering::Relaxed))
    }

    fn context_with(&self, value: Option<Rc<dyn Any>>) -> AsyncContext {
        let values = match current().frame() {
            Some(frame) => frame.values.with(self.number(), value),
            None => Values::default().with(self.number(), value),
        };
        AsyncContext(Some(Rc::new(Frame {
            values,
            #[cfg(feature = "tracing")]
            span: None,
        })))
    }
}

/// Calls `f` with the values of `context`, in the caller's span.
#[inline]
fn with_values<R>(context: &AsyncContext, f: impl FnOnce() -> R) -> R {
    let _entered = enter_values(current(), context);
    f()
}

impl<T: 'static> Default for AsyncLocalStorage<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for AsyncLocalStorage<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncLocalStorage").finish_non_exhaustive()
    }
}

pin_project! {
    /// The future of [`AsyncLocalStorage::scope`]. If it is given up, the destructors of the future
    /// inside it still see the value.
    #[must_use = "futures do nothing unless they are awaited"]
    pub struct Scope<F> {
        // Both are `None` once the future has finished.
        #[pin]
        future: Option<F>,
        context: Option<ThreadBound<AsyncContext>>,
    }

    impl<F> PinnedDrop for Scope<F> {
        fn drop(this: Pin<&mut Self>) {
            this.finish();
        }
    }
}

impl<F> Scope<F> {
    /// Drops the future in its context, and then lets that go.
    fn finish(self: Pin<&mut Self>) {
        let mut this = self.project();
        if let Some(context) = this.context.take().as_ref().and_then(ThreadBound::get) {
            with_values(context, || this.future.set(None));
        }
    }
}

impl<F: Future> Future for Scope<F> {
    type Output = F::Output;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.as_mut().project();
        let (Some(future), Some(context)) = (this.future.as_pin_mut(), this.context) else {
            panic!("a `Scope` was polled after it gave its result")
        };
        let context = context.get().expect(
            "a `Scope` was polled on another thread than the one that has its value: call `scope` on \
             the thread that awaits it",
        );
        let output = ready!(with_values(context, || future.poll(cx)));
        self.finish();
        Poll::Ready(output)
    }
}

impl<F: Future> FusedFuture for Scope<F> {
    fn is_terminated(&self) -> bool {
        self.context.is_none()
    }
}

impl<F> fmt::Debug for Scope<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
