//! A result that reports its own panic if nobody collects it.

use std::panic::resume_unwind;
use std::{mem, thread};

use crate::base::context::AsyncContext;
use crate::base::ids::LoopId;
use crate::base::panic::{Payload, explain_panic};
use crate::run::thread_bound::ThreadBound;
use crate::run::{context, guard};
use crate::state::current;

pub(crate) struct Outcome<T>(State<T>);

enum State<T> {
    Value(T),
    Panic(Box<Panic>),
    Taken,
}

struct Panic {
    payload: Payload,
    home: LoopId,
    /// What `on_uncaught` sees. With `None`, that is the context of whoever drops the outcome.
    context: Option<ThreadBound<AsyncContext>>,
}

impl Panic {
    #[cold]
    fn throw(self) {
        let own = self.context.as_ref().and_then(ThreadBound::get);
        let _entered = own.map(|own| context::enter(current(), own));
        guard::throw_to(self.home, self.payload);
    }
}

impl<T> Outcome<T> {
    /// The result of work on another thread.
    #[inline]
    pub fn new(result: thread::Result<T>, home: LoopId) -> Self {
        result.map_or_else(|payload| Self::of(Panic { payload, home, context: None }), Self::value)
    }

    #[inline]
    pub fn value(value: T) -> Self {
        Outcome(State::Value(value))
    }

    /// The panic of a task, which ran in `context`.
    #[cold]
    pub fn panic(payload: Payload, home: LoopId, context: AsyncContext) -> Self {
        Self::of(Panic { payload, home, context: Some(ThreadBound::new(context)) })
    }

    fn of(panic: Panic) -> Self {
        explain_panic(&*panic.payload);
        Outcome(State::Panic(Box::new(panic)))
    }

    /// Returns the value, or raises the panic in the caller.
    #[inline]
    pub fn collect(mut self) -> T {
        let state = mem::replace(&mut self.0, State::Taken);
        mem::forget(self);
        match state {
            State::Value(value) => value,
            State::Panic(panic) => resume_unwind(panic.payload),
            State::Taken => unreachable!("an outcome is consumed with its state"),
        }
    }
}

impl<T> Drop for Outcome<T> {
    #[inline]
    fn drop(&mut self) {
        match mem::replace(&mut self.0, State::Taken) {
            State::Value(value) if mem::needs_drop::<T>() => {
                let core = current();
                // A detached task's output is dropped here, while wakes count as those of a `JoinHandle`.
                // What its destructor wakes must not.
                let cause = core.tasks.cause.replace(core.tasks.usual_cause());
                guard::guarded(core, || drop(value));
                core.tasks.cause.set(cause);
            }
            State::Panic(panic) => panic.throw(),
            _ => {}
        }
    }
}
