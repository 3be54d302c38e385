//! A promise's state, and the reactions that wait for it.
//!
//! A handler shares one allocation with the promise that it settles, and the microtask that runs it
//! is one pointer. So a `then` allocates once.

use std::cell::{Cell, OnceCell};
use std::fmt::Debug;
use std::mem;
use std::panic::Location;
use std::rc::Rc;

use super::{Promise, current_loop, unhandled};
use crate::observe::attribute;
use crate::queue_microtask;
use crate::source::{LoopId, discard};

pub(super) type Outcome<T, E> = Result<T, Rejection<E>>;

#[derive(Clone)]
pub(super) struct Rejection<E> {
    pub error: E,
    /// The line that rejected the first promise of the chain.
    pub site: &'static Location<'static>,
}

/// The user's call behind a reaction.
#[derive(Clone, Copy)]
pub(super) struct Label {
    kind: &'static str,
    site: &'static Location<'static>,
    pub home: LoopId,
}

impl Label {
    #[inline]
    #[track_caller]
    pub fn here(kind: &'static str) -> Self {
        Label { kind, site: Location::caller(), home: current_loop(kind) }
    }

    /// Queues a microtask that observers put down to the user's call, unless its loop has ended.
    #[inline]
    pub fn queue(self, job: impl FnOnce() + 'static) {
        if self.home.is_current() {
            attribute(self.kind, || self.site.into(), || queue_microtask(job));
        }
    }
}

/// Something that waits for a promise.
pub(super) trait Reaction<T, E> {
    /// Queues the microtask for `source`, which has settled.
    fn trigger(self: Rc<Self>, source: Promise<T, E>);

    /// Whether anybody still waits for it.
    fn is_wanted(&self) -> bool {
        true
    }
}

/// A promise, and behind it the handler that is going to settle it, if there is one.
pub(super) struct Node<T, E, H: ?Sized> {
    state: State<T, E>,
    tail: H,
}

/// Hides the type of a node's handler.
pub(super) trait Tail {}

impl<H> Tail for H {}

struct State<T, E> {
    outcome: OnceCell<Outcome<T, E>>,
    /// Empty once there is an outcome.
    reactions: Cell<Reactions<T, E>>,
    /// A reaction has been attached, at some time.
    handled: Cell<bool>,
    /// A pointer, because discarding needs `T: 'static`, which `Drop` cannot ask.
    release: fn(&mut Self),
}

/// In the order in which they were attached. Most promises have one, which needs no `Vec`.
struct Reactions<T, E> {
    first: Option<Rc<dyn Reaction<T, E>>>,
    rest: Vec<Rc<dyn Reaction<T, E>>>,
}

impl<T, E> Default for Reactions<T, E> {
    fn default() -> Self {
        Reactions { first: None, rest: Vec::new() }
    }
}

impl<T: 'static, E: 'static> State<T, E> {
    #[inline]
    fn new() -> Self {
        State {
            outcome: OnceCell::new(),
            reactions: Cell::default(),
            handled: Cell::new(false),
            release: State::release,
        }
    }

    /// A reaction or a value may own the next promise of a long chain.
    fn release(&mut self) {
        if self.reactions.get_mut().first.is_some() {
            discard(self.reactions.take());
        } else if mem::needs_drop::<Outcome<T, E>>() && self.outcome.get().is_some() {
            discard(self.outcome.take());
        }
    }
}

impl<T, E> Drop for State<T, E> {
    #[inline]
    fn drop(&mut self) {
        (self.release)(self);
    }
}

/// Pushes, but rather than grow the list, first drops what is no longer wanted.
pub(super) fn push_sweeping<T>(list: &mut Vec<T>, item: T, is_wanted: impl Fn(&T) -> bool) {
    if list.len() == list.capacity() {
        list.retain(is_wanted);
        // With half of the list free, the sweeps cost a constant for each push.
        list.reserve(list.len());
    }
    list.push(item);
}

/// A handler of a `Promise<T, E>`.
struct Handler<T, E, F: 'static> {
    f: Cell<Option<F>>,
    /// The settled promise, from the trigger until the microtask.
    source: Cell<Option<Promise<T, E>>>,
    label: Label,
}

impl<T, E, F> Drop for Handler<T, E, F> {
    #[inline]
    fn drop(&mut self) {
        self.f.take().into_iter().for_each(discard);
    }
}

impl<T, E, U, D, F> Reaction<T, E> for Node<U, D, Handler<T, E, F>>
where
    T: Clone + 'static,
    E: Clone + Debug + 'static,
    U: 'static,
    D: 'static,
    F: FnOnce(Outcome<T, E>, Promise<U, D>),
{
    #[inline]
    fn trigger(self: Rc<Self>, source: Promise<T, E>) {
        self.tail.source.set(Some(source));
        self.tail.label.queue(move || {
            if let (Some(f), Some(source)) = (self.tail.f.take(), self.tail.source.take()) {
                f(source.into_outcome(), Promise(self));
            }
        });
    }
}

impl<T, E> Promise<T, E> {
    pub(super) fn outcome(&self) -> Option<&Outcome<T, E>> {
        self.0.state.outcome.get()
    }

    pub(super) fn is_handled(&self) -> bool {
        self.0.state.handled.get()
    }
}

impl<T: Clone + 'static, E: Clone + Debug + 'static> Promise<T, E> {
    #[inline]
    pub(super) fn pending() -> Self {
        Promise(Rc::new(Node { state: State::new(), tail: () }))
    }

    /// Does nothing to a promise that has settled.
    #[inline]
    pub(super) fn settle(&self, outcome: Outcome<T, E>) {
        let state = &self.0.state;
        let rejected = outcome.is_err();
        if state.outcome.set(outcome).is_err() {
            return;
        }
        if rejected && !self.is_handled() {
            unhandled::watch(self.clone());
        }
        let Reactions { first: Some(first), rest } = state.reactions.take() else { return };
        first.trigger(self.clone());
        rest.into_iter().for_each(|reaction| reaction.trigger(self.clone()));
    }

    /// ECMAScript's `PerformPromiseThen`.
    #[inline]
    pub(super) fn attach(&self, reaction: Rc<impl Reaction<T, E> + 'static>) {
        let state = &self.0.state;
        state.handled.set(true);
        if self.outcome().is_some() {
            return reaction.trigger(self.clone());
        }
        let mut reactions = state.reactions.take();
        match reactions.first {
            None => reactions.first = Some(reaction),
            Some(_) => push_sweeping(&mut reactions.rest, reaction, |other| other.is_wanted()),
        }
        state.reactions.set(reactions);
    }

    /// Attaches `f`, which gets the outcome and the promise that is returned here.
    #[inline]
    pub(super) fn derive<U: 'static, D: 'static>(
        &self,
        label: Label,
        f: impl FnOnce(Outcome<T, E>, Promise<U, D>) + 'static,
    ) -> Promise<U, D> {
        let tail = Handler { f: Cell::new(Some(f)), source: Cell::new(None), label };
        let node = Rc::new(Node { state: State::new(), tail });
        self.attach(Rc::clone(&node));
        Promise(node)
    }

    /// Attaches `f`, which settles no promise of its own.
    pub(super) fn react(&self, label: Label, f: impl FnOnce(Outcome<T, E>) + 'static) {
        self.derive(label, |outcome, _: Promise<()>| f(outcome));
    }

    /// The outcome of a settled promise. Its last owner is spared the clone.
    #[inline]
    pub(super) fn into_outcome(mut self) -> Outcome<T, E> {
        let outcome = match Rc::get_mut(&mut self.0) {
            Some(node) => node.state.outcome.take(),
            None => self.outcome().cloned(),
        };
        outcome.expect("only a settled promise triggers its reactions")
    }
}
