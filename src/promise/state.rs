//! A promise's state, and the reactions that wait for it.
//!
//! A promise is pending until `settle` gives it an outcome, and never changes after that. A *reaction*
//! is anything that waits for it: a handler, an `.await`, or one input of `all`. Settling triggers the
//! reactions in the order in which they were attached, and each then queues one microtask. One that is
//! attached later is triggered at once.
//!
//! A handler shares one allocation with the promise that it settles, and the microtask that runs it
//! is one pointer. So a `then` allocates once. The handler's context moves into that microtask, and so
//! is not kept by the promise afterwards.

use std::cell::{Cell, OnceCell};
use std::fmt::{self, Debug};
use std::mem;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::rc::Rc;

use super::recycle::{Recycled, allocate};
use super::rejection::{Caller, Cloner, Outcome, Rejection};
use super::sweep::push_sweeping;
use super::unhandled::{self, Rejected};
use crate::AsyncContext;
use crate::observe::attribute;
use crate::source::{LoopId, discard, queue_microtask_in};

/// The loop on which a handler is going to run.
#[inline(always)]
#[track_caller]
pub fn current_loop(method: &str) -> LoopId {
    let Some(home) = LoopId::current() else {
        panic!(
            "a promise's `{method}` needs a loop, and this thread has none: call it inside \
             `#[nodeloop::main]` or `nodeloop::block_on`"
        )
    };
    home
}

/// The user's call that made a reaction: what observers call it, its line, and its loop.
#[derive(Clone, Copy, Debug)]
pub struct Label {
    /// Such as "then". It is behind a second reference, which keeps every handler a word smaller.
    kind: &'static &'static str,
    pub(super) site: Caller,
    pub(super) home: LoopId,
}

impl Label {
    #[inline(always)]
    #[track_caller]
    pub(super) fn here(kind: &'static &'static str) -> Self {
        Label { kind, site: Location::caller(), home: current_loop(kind) }
    }

    /// Queues `f` to run in `context`, as if the user's call had queued it. If the loop of that call has
    /// ended, `f` is dropped.
    #[inline(always)]
    pub(super) fn queue(&self, context: AsyncContext, f: impl FnOnce() + 'static) {
        if self.home.is_current() {
            attribute(
                self.kind,
                || self.site.into(),
                #[inline(always)]
                || queue_microtask_in(context, f),
            );
        }
    }
}

/// Something that waits for a promise.
pub trait Reaction<T, E> {
    /// Queues the microtask for `source`, which has settled. `input` tells `all` and its like which of
    /// their promises that is.
    fn trigger(self: Rc<Self>, source: Thenable<T, E>, input: usize);

    /// Whether anybody still waits for it.
    fn is_wanted(&self) -> bool {
        true
    }
}

/// The part of a [`Promise`](crate::Promise) that works with any error, also one that is not `Clone`. There is no
/// need to name it: a promise dereferences to it.
pub struct Thenable<T, E>(Recycled<Node<T, E, dyn Tail>>);

/// A promise, and behind it the handler that is going to settle it, if there is one.
struct Node<T, E, H: ?Sized> {
    state: State<T, E>,
    tail: H,
}

/// Hides the type of a node's handler.
trait Tail {}

impl<H> Tail for H {}

/// Whether anybody has waited for a promise, which decides what becomes of its rejection.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Handling {
    Unhandled,
    /// Its rejection has been reported as uncaught.
    Reported,
    Handled,
}

/// A reaction, and which of its inputs this promise is.
type Attached<T, E> = (Rc<dyn Reaction<T, E>>, usize);

/// Boxed, which keeps every promise two words smaller.
type More<T, E> = Box<Vec<Attached<T, E>>>;

struct State<T, E> {
    /// Empty while the promise is pending.
    outcome: OnceCell<Outcome<T, E>>,
    /// The oldest reaction, until there is an outcome. Most promises have one, and so need no `Vec`.
    first: Cell<Option<Rc<dyn Reaction<T, E>>>>,
    /// Which of that reaction's inputs this promise is.
    first_input: Cell<usize>,
    /// The later reactions.
    rest: Cell<Option<More<T, E>>>,
    handling: Cell<Handling>,
    /// A resolver has been called, so later calls are ignored. The promise may still be following another.
    decided: Cell<bool>,
    cloner: Cell<Cloner<E>>,
    /// [`State::release`]. `Drop` cannot call it directly, since it needs `T: 'static`.
    release: fn(&mut Self),
}

impl<T: 'static, E: 'static> State<T, E> {
    #[inline(always)]
    fn new(outcome: OnceCell<Outcome<T, E>>) -> Self {
        State {
            outcome,
            first: Cell::new(None),
            first_input: Cell::new(0),
            rest: Cell::new(None),
            handling: Cell::new(Handling::Unhandled),
            decided: Cell::new(false),
            cloner: Cell::new(None),
            release: State::release,
        }
    }

    /// Drops the contents through `discard`. A reaction or a value may own the next promise of a long
    /// chain, and plain drops would then overflow the stack.
    fn release(&mut self) {
        if self.first.get_mut().is_some() {
            discard((self.first.take(), self.rest.take()));
        } else if mem::needs_drop::<T>() || matches!(self.outcome.get(), Some(Err(_))) {
            discard(self.outcome.take());
        }
    }
}

impl<T, E> Drop for State<T, E> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.first.get_mut().is_some() || self.outcome.get().is_some() {
            (self.release)(self);
        }
    }
}

/// What a handler's result does to the next promise: it settles that now, or has it follow another.
#[derive(Debug)]
pub enum Resolved<T, E> {
    Now(Outcome<T, E>),
    Follow(Thenable<T, E>),
}

/// A handler of a `Promise<T, E>`.
struct Handler<T, E, F: 'static> {
    /// `None` once it has been called.
    f: Cell<Option<F>>,
    /// That of the code which attached it, until the trigger.
    context: Cell<AsyncContext>,
    /// The settled promise, from the trigger until the microtask.
    source: Cell<Option<Thenable<T, E>>>,
    label: Label,
}

impl<T, E, F> Drop for Handler<T, E, F> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(f) = self.f.take() {
            // Either may own the next promise of a long chain.
            discard((f, self.context.take()));
        }
    }
}

impl<T, E, U, D, F> Reaction<T, E> for Node<U, D, Handler<T, E, F>>
where
    T: Clone + 'static,
    E: Debug + 'static,
    U: Clone + 'static,
    D: Debug + 'static,
    F: FnOnce(Outcome<T, E>, &Label) -> Resolved<U, D>,
{
    #[inline(always)]
    fn trigger(self: Rc<Self>, source: Thenable<T, E>, _: usize) {
        self.tail.source.set(Some(source));
        let this = Rc::clone(&self);
        self.tail.label.queue(self.tail.context.take(), move || {
            let Handler { f, source, label, .. } = &this.tail;
            let (Some(f), Some(source)) = (f.take(), source.take()) else { return };
            match catch_unwind(AssertUnwindSafe(|| f(source.into_outcome(), label))) {
                Ok(Resolved::Now(outcome)) => Thenable::of(this).settle_last(outcome),
                Ok(Resolved::Follow(other)) => Thenable::of(this.clone()).follow(other, *label),
                Err(payload) => Thenable::of(this).settle(Err(Rejection::panic(payload))),
            }
        });
    }
}

/// The reaction that gives one promise the outcome of another. It holds all that its two microtasks
/// need, so that each is one pointer.
struct Follower<T, E> {
    /// The promise that follows, until it is settled.
    promise: Cell<Option<Thenable<T, E>>>,
    /// The promise that it follows, while a microtask is queued.
    source: Cell<Option<Thenable<T, E>>>,
    /// That of the code which resolved `promise`, until the trigger.
    context: Cell<AsyncContext>,
    label: Label,
}

impl<T: Clone + 'static, E: Debug + 'static> Reaction<T, E> for Follower<T, E> {
    #[inline(always)]
    fn trigger(self: Rc<Self>, source: Thenable<T, E>, _: usize) {
        self.source.set(Some(source));
        let (label, context, this) = (self.label, self.context.take(), Recycled::new(self));
        label.queue(context, move || {
            if let (Some(promise), Some(source)) = (this.promise.take(), this.source.take()) {
                // Cloning the value runs the user's code.
                let outcome = catch_unwind(AssertUnwindSafe(|| source.into_outcome()));
                promise.settle_last(outcome.unwrap_or_else(|it| Err(Rejection::panic(it))));
            }
        });
    }
}

impl<T, E: Clone> Thenable<T, E> {
    /// Notes how its error is cloned, since it is about to have one more waiter.
    #[inline(always)]
    pub(super) fn sharing(&self) -> &Self {
        self.0.state.cloner.set(Some(E::clone));
        self
    }
}

impl<T, E: Debug> Rejected for Thenable<T, E> {
    fn is_unhandled(&self) -> bool {
        self.0.state.handling.get() == Handling::Unhandled
    }

    fn mark_reported(&self) -> Option<(Caller, &dyn Debug)> {
        let rejection = self.outcome()?.as_ref().err()?;
        self.0.state.handling.set(Handling::Reported);
        Some((rejection.site()?, rejection))
    }
}

impl<T, E> Thenable<T, E> {
    #[inline(always)]
    fn of(node: Rc<Node<T, E, dyn Tail>>) -> Self {
        Thenable(Recycled::new(node))
    }

    #[inline(always)]
    pub(super) fn handle(&self) -> Self {
        Thenable(self.0.clone())
    }

    #[inline(always)]
    pub(super) fn outcome(&self) -> Option<&Outcome<T, E>> {
        self.0.state.outcome.get()
    }

    /// Whether this is the first call of a resolver.
    pub(super) fn decide(&self) -> bool {
        !self.0.state.decided.replace(true)
    }

    /// Returns whether this is its first waiter.
    #[inline(always)]
    pub(super) fn mark_handled(&self) -> bool {
        let before = self.0.state.handling.replace(Handling::Handled);
        if before == Handling::Reported {
            unhandled::note_handled(self.outcome().and_then(|it| it.as_ref().err()?.site()));
        }
        before != Handling::Handled
    }
}

impl<T: Clone + 'static, E: Debug + 'static> Thenable<T, E> {
    #[inline(always)]
    pub(super) fn pending() -> Self {
        Thenable::of(allocate().fill(Node { state: State::new(OnceCell::new()), tail: () }))
    }

    #[inline(always)]
    pub(super) fn fulfilled(value: T) -> Self {
        Thenable::of(allocate().fill(Node { state: State::new(Ok(value).into()), tail: () }))
    }

    /// Does nothing to a promise that has settled.
    #[inline(always)]
    pub(super) fn settle(&self, outcome: Outcome<T, E>) {
        self.handle().settle_last(outcome);
    }

    /// As [`settle`](Self::settle), but gives this handle up. If no other is left, a lone reaction can
    /// then take the value without cloning it.
    #[inline(always)]
    pub(super) fn settle_last(self, outcome: Outcome<T, E>) {
        let state = &self.0.state;
        let is_error = outcome.as_ref().is_err_and(|rejection| rejection.site().is_some());
        if state.outcome.set(outcome).is_err() {
            return;
        }
        if is_error && state.handling.get() == Handling::Unhandled {
            unhandled::watch(Box::new(self.handle()));
        }
        let (Some(first), input) = (state.first.take(), state.first_input.get()) else { return };
        match state.rest.take() {
            None => first.trigger(self, input),
            Some(rest) => self.trigger_each((first, input), *rest),
        }
    }

    #[inline(never)]
    fn trigger_each(&self, first: Attached<T, E>, rest: Vec<Attached<T, E>>) {
        for (reaction, input) in [first].into_iter().chain(rest) {
            reaction.trigger(self.handle(), input);
        }
    }

    /// ECMAScript's `PerformPromiseThen`.
    #[inline(always)]
    pub(super) fn attach(&self, reaction: Rc<impl Reaction<T, E> + 'static>, input: usize) {
        let (state, is_first) = (&self.0.state, self.mark_handled());
        if self.outcome().is_some() {
            reaction.trigger(self.handle(), input);
        } else if is_first {
            state.first.set(Some(reaction));
            state.first_input.set(input);
        } else {
            self.attach_another((reaction, input));
        }
    }

    #[inline(never)]
    fn attach_another(&self, reaction: Attached<T, E>) {
        let mut rest = self.0.state.rest.take().unwrap_or_default();
        push_sweeping(&mut rest, reaction, |(other, _)| other.is_wanted());
        self.0.state.rest.set(Some(rest));
    }

    /// Attaches `f`, which decides the promise that is returned. A panic in it rejects that.
    #[inline(always)]
    pub(super) fn derive<U: Clone + 'static, D: Debug + 'static>(
        &self,
        label: Label,
        f: impl FnOnce(Outcome<T, E>, &Label) -> Resolved<U, D> + 'static,
    ) -> Thenable<U, D> {
        let (block, context) = (allocate(), Cell::new(AsyncContext::current()));
        let tail = Handler { f: Cell::new(Some(f)), context, source: Cell::new(None), label };
        let node = block.fill(Node { state: State::new(OnceCell::new()), tail });
        self.attach(Rc::clone(&node), 0);
        Thenable::of(node)
    }

    /// ECMAScript's `NewPromiseResolveThenableJob`: a microtask that attaches a handler to `other`.
    #[inline]
    pub(super) fn follow(&self, other: Self, label: Label) {
        if std::ptr::addr_eq(&*self.0, &*other.0) {
            return self.fail_as_a_cycle(label.site);
        }
        let (block, context) = (allocate(), Cell::new(AsyncContext::current()));
        let (promise, source) = (Cell::new(Some(self.handle())), Cell::new(Some(other)));
        let follower = block.fill(Follower { promise, source, context, label });
        label.queue(AsyncContext::default(), move || {
            if let Some(other) = follower.source.take() {
                other.attach(follower, 0);
            }
        });
    }

    /// Node rejects with a `TypeError` here. There is no such `E`, so it is a panic.
    #[cold]
    fn fail_as_a_cycle(&self, site: Caller) {
        let Err(payload) = catch_unwind(|| {
            panic!("a promise was resolved with itself at {site}: resolve it with another")
        });
        self.settle(Err(Rejection::panic(payload)));
    }

    /// The outcome of a settled promise. It is moved out of the last handle, and otherwise cloned.
    #[inline(always)]
    pub(super) fn into_outcome(mut self) -> Outcome<T, E> {
        const SETTLED: &str = "only a settled promise triggers its reactions";
        if let Some(Node { state, .. }) = self.0.get_mut() {
            return state.outcome.take().expect(SETTLED).map_err(|it| it.share(state.cloner.get()));
        }
        let outcome = self.outcome().expect(SETTLED).as_ref();
        outcome.cloned().map_err(|rejection| rejection.share(self.0.state.cloner.get()))
    }
}

impl<T: Debug, E: Debug> Debug for Thenable<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.outcome() {
            None => f.write_str("Promise(<pending>)"),
            Some(outcome) => f.debug_tuple("Promise").field(outcome).finish(),
        }
    }
}
