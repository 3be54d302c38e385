//! Waiting for several promises. Each input gets one reaction, and the deciding one settles.

use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::Location;
use std::rc::Rc;

use super::Promise;
use super::state::{Label, Outcome, Rejection};

impl<T: Clone + 'static, E: Clone + Debug + 'static> Promise<T, E> {
    /// Every value in the order of the inputs, or the first rejection: `Promise.all`.
    ///
    /// With no input it is fulfilled at once.
    #[track_caller]
    pub fn all(promises: impl IntoIterator<Item = Self>) -> Promise<Vec<T>, E> {
        let sort = |outcome: Outcome<T, E>| outcome.map_or_else(|r| Break(Err(r)), Continue);
        Promise::gather(Label::here("all"), promises, sort, Ok)
    }

    /// The result of whichever input settles first: `Promise.race`.
    ///
    /// With no input it stays pending.
    #[track_caller]
    pub fn race(promises: impl IntoIterator<Item = Self>) -> Self {
        let (label, winner) = (Label::here("race"), Promise::pending());
        for promise in promises {
            let winner = winner.clone();
            promise.react(label, move |outcome| winner.settle(outcome));
        }
        winner
    }

    /// The first value, or else every error in the order of the inputs: `Promise.any`.
    ///
    /// With no input it is rejected at once.
    #[track_caller]
    pub fn any(promises: impl IntoIterator<Item = Self>) -> Promise<T, Vec<E>> {
        let site = Location::caller();
        let sort = |outcome: Outcome<T, E>| match outcome {
            Ok(value) => Break(Ok(value)),
            Err(rejection) => Continue(rejection.error),
        };
        let finish = move |error| Err(Rejection { error, site });
        Promise::gather(Label::here("any"), promises, sort, finish)
    }

    /// Every result in the order of the inputs: `Promise.allSettled`. It never rejects.
    ///
    /// With no input it is fulfilled at once.
    #[doc(alias = "allSettled")]
    #[track_caller]
    pub fn all_settled(promises: impl IntoIterator<Item = Self>) -> Promise<Vec<Result<T, E>>, E> {
        let sort = |outcome: Outcome<T, E>| Continue(outcome.map_err(|rejection| rejection.error));
        Promise::gather(Label::here("all_settled"), promises, sort, Ok)
    }

    /// `sort` either decides the result, or gives a part of it; `finish` gets all the parts.
    fn gather<Part: 'static, U: Clone + 'static, D: Clone + Debug + 'static>(
        label: Label,
        promises: impl IntoIterator<Item = Self>,
        sort: impl Fn(Outcome<T, E>) -> ControlFlow<Outcome<U, D>, Part> + Copy + 'static,
        finish: impl Fn(Vec<Part>) -> Outcome<U, D> + Copy + 'static,
    ) -> Promise<U, D> {
        let result = Promise::pending();
        let parts = Rc::new(Parts { slots: RefCell::new(Vec::new()), filled: Cell::new(0) });
        for (index, promise) in promises.into_iter().enumerate() {
            parts.slots.borrow_mut().push(None);
            let (result, parts) = (result.clone(), Rc::clone(&parts));
            promise.react(label, move |outcome| match sort(outcome) {
                Break(decided) => result.settle(decided),
                Continue(part) => {
                    if let Some(all) = parts.fill(index, part) {
                        result.settle(finish(all));
                    }
                }
            });
        }
        if parts.slots.borrow().is_empty() {
            result.settle(finish(Vec::new()));
        }
        result
    }
}

struct Parts<Part> {
    slots: RefCell<Vec<Option<Part>>>,
    filled: Cell<usize>,
}

impl<Part> Parts<Part> {
    /// Returns all the parts if this is the last one.
    fn fill(&self, index: usize, part: Part) -> Option<Vec<Part>> {
        let mut slots = self.slots.borrow_mut();
        slots[index] = Some(part);
        self.filled.set(self.filled.get() + 1);
        (self.filled.get() == slots.len()).then(|| slots.drain(..).flatten().collect())
    }
}
