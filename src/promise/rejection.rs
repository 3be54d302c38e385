//! Why a promise has no value: an error, or a panic.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::fmt::{self, Debug};
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::copy_error::copy_error;
use crate::AsyncContext;
use crate::source::{LoopId, explain_panic, panic_text};

pub type Caller = &'static Location<'static>;
pub type Outcome<T, E> = Result<T, Rejection<E>>;
/// `E::clone`, once some code that knows that `E` is `Clone` has used the promise.
pub type Cloner<E> = Option<fn(&E) -> E>;

/// Every promise that it passes through shares it, so the error is copied only for a `catch` or an
/// `.await`. A promise that is fulfilled pays one word for it.
pub struct Rejection<E>(Rc<Cause<E>>);

enum Cause<E> {
    Error {
        /// `None` once an error that cannot be copied has gone to a waiter.
        error: RefCell<Option<E>>,
        cloner: Cell<Cloner<E>>,
        /// The line that rejected the first promise of the chain.
        site: Caller,
    },
    /// In an `Rc` of its own, since it also reaches promises with another type of error.
    Panic(Rc<Panic>),
}

/// If the last promise that it has reached goes, and nobody has awaited one, it is uncaught.
struct Panic {
    /// The payload and the context of the code that panicked, until somebody awaits it.
    unheard: Cell<Option<(Box<dyn Any + Send>, AsyncContext)>>,
    /// What later waiters get in place of the payload.
    message: String,
    home: Option<LoopId>,
}

impl Drop for Panic {
    fn drop(&mut self) {
        if let Some((home, (payload, context))) = self.home.zip(self.unheard.take()) {
            context.run(|| home.throw(payload));
        }
    }
}

impl<E> Rejection<E> {
    pub fn error(error: E, site: Caller) -> Self {
        let (error, cloner) = (RefCell::new(Some(error)), Cell::new(None));
        Rejection(Rc::new(Cause::Error { error, cloner, site }))
    }

    #[cold]
    pub fn panic(payload: Box<dyn Any + Send>) -> Self {
        explain_panic(&*payload);
        let message =
            panic_text(&*payload).unwrap_or("a promise's handler has panicked").to_owned();
        let unheard = Cell::new(Some((payload, AsyncContext::current())));
        let panic = Panic { unheard, message, home: LoopId::current() };
        Rejection(Rc::new(Cause::Panic(Rc::new(panic))))
    }

    /// The line that rejected it; `None` for a panic.
    pub fn site(&self) -> Option<Caller> {
        match &*self.0 {
            Cause::Error { site, .. } => Some(site),
            Cause::Panic(_) => None,
        }
    }

    /// The same rejection, for one more waiter. It learns how to clone its error, if `known` says.
    #[cold]
    pub fn share(&self, known: Cloner<E>) -> Self {
        if let Cause::Error { cloner, .. } = &*self.0 {
            cloner.set(cloner.get().or(known));
        }
        Rejection(Rc::clone(&self.0))
    }
}

impl<E: 'static> Rejection<E> {
    /// The error, or else the panic, as the rejection of any other promise.
    pub fn into_error<D>(self) -> Result<E, Rejection<D>> {
        let (error, cloner, site) = match &*self.0 {
            Cause::Error { error, cloner, site } => (error, cloner.get(), site),
            Cause::Panic(panic) => return Err(Rejection(Rc::new(Cause::Panic(Rc::clone(panic))))),
        };
        let error = if Rc::strong_count(&self.0) == 1 {
            error.take()
        } else if let Some(clone) = cloner {
            error.borrow().as_ref().map(clone)
        } else {
            // The copy may be a poorer one, so it is the one that stays behind.
            let copy = error.borrow().as_ref().and_then(copy_error);
            error.replace(copy)
        };
        Ok(error.unwrap_or_else(|| {
            panic!(
                "another waiter has taken the error from {site}, and nothing says that `{}` is \
                 `Clone`: if it is, add `E: Clone` to the generic code that attaches a handler; if \
                 not, put it in an `Rc`",
                std::any::type_name::<E>()
            )
        }))
    }

    /// The error, for whoever awaits the promise. A panic is raised in the caller.
    pub fn into_error_or_raise(self) -> E {
        if let Cause::Panic(panic) = &*self.0 {
            let payload = panic.unheard.take().map(|(payload, _)| payload);
            resume_unwind(payload.unwrap_or_else(|| Box::new(panic.message.clone())));
        }
        self.into_error::<E>().ok().expect("it is no panic")
    }
}

impl<E: Debug> Debug for Rejection<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Cause::Error { error, .. } => match &*error.borrow() {
                Some(error) => error.fmt(f),
                None => f.write_str("<an error that another waiter has taken>"),
            },
            Cause::Panic(panic) => write!(f, "<panic: {}>", panic.message),
        }
    }
}

pin_project! {
    /// The future of [`catching`]. An `async fn` would hold `future` twice over.
    pub struct Catching<F, Then> {
        #[pin]
        future: Option<F>,
        site: Caller,
        then: Option<Then>,
    }
}

/// Runs an `async function` that was called at `site`, and gives `then` what it settles its promise with.
#[inline(always)]
pub fn catching<F, Then, T, E, R>(future: F, site: Caller, then: Then) -> Catching<F, Then>
where
    F: Future<Output = Result<T, E>>,
    Then: FnOnce(Outcome<T, E>) -> R,
{
    Catching { future: Some(future), site, then: Some(then) }
}

impl<F, Then, T, E, R> Future for Catching<F, Then>
where
    F: Future<Output = Result<T, E>>,
    Then: FnOnce(Outcome<T, E>) -> R,
{
    type Output = R;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<R> {
        const ONCE: &str = "it ends only once";
        let mut this = self.project();
        let future = this.future.as_mut().as_pin_mut().expect(ONCE);
        let outcome = match catch_unwind(AssertUnwindSafe(|| future.poll(cx))) {
            Ok(poll) => ready!(poll).map_err(|error| Rejection::error(error, this.site)),
            Err(payload) => Err(Rejection::panic(payload)),
        };
        // What its destructor schedules comes before the promise's handlers, as that of a `finally` does.
        this.future.set(None);
        Poll::Ready(this.then.take().expect(ONCE)(outcome))
    }
}
