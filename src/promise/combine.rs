//! Waiting for several promises. Each input gets one microtask, and the deciding one settles the result.

use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::rc::Rc;

use super::rejection::{Outcome, Rejection};
use super::state::{Label, Reaction, Resolved};
use super::{Promise, Thenable};
use crate::AsyncContext;

impl<T: Clone + 'static, E: Debug + 'static> Promise<T, E> {
    /// Every value in the order of the inputs, or the first rejection: `Promise.all`.
    ///
    /// With no input it is fulfilled at once.
    ///
    /// ```
    /// use nodeloop::Promise;
    ///
    /// nodeloop::block_on(async {
    ///     let later = Promise::ok(1).then(|n| n * 10);
    ///     assert_eq!(Promise::all([later, Promise::ok(2)]).await, Ok(vec![10, 2]));
    /// });
    /// ```
    #[track_caller]
    pub fn all(promises: impl IntoIterator<Item = Self>) -> Promise<Vec<T>, E> {
        let sort = |outcome: Outcome<T, E>| outcome.map_or_else(|r| Break(Err(r)), Continue);
        gather(Label::here(&"all"), promises, sort, |values| Some(Ok(values)))
    }

    /// [`all`](Promise::all) for a tuple of promises of different types, whose values are the `T`.
    #[track_caller]
    pub fn all_of(promises: impl Promises<Values = T, Error = E>) -> Self {
        Promise(promises.all(Label::here(&"all")))
    }

    /// The result of whichever input settles first: `Promise.race`.
    ///
    /// With no input it stays pending.
    #[track_caller]
    pub fn race(promises: impl IntoIterator<Item = Self>) -> Self {
        gather(Label::here(&"race"), promises, Break, |_: Vec<()>| None)
    }

    /// The first value, or else every error in the order of the inputs: `Promise.any`.
    ///
    /// With no input it is rejected at once.
    #[track_caller]
    pub fn any(promises: impl IntoIterator<Item = Self>) -> Promise<T, Vec<E>> {
        let site = Location::caller();
        let sort = |outcome: Outcome<T, E>| match outcome.map_err(Rejection::into_error) {
            Ok(value) => Break(Ok(value)),
            Err(Ok(error)) => Continue(error),
            Err(Err(panic)) => Break(Err(panic)),
        };
        gather(Label::here(&"any"), promises, sort, move |all| {
            Some(Err(Rejection::error(all, site)))
        })
    }
}

impl<T: Clone + 'static, E: Clone + Debug + 'static> Promise<T, E> {
    /// Every result in the order of the inputs: `Promise.allSettled`. It never rejects.
    ///
    /// With no input it is fulfilled at once. The errors become part of a value, so they have to be
    /// `Clone`; for others there is [`all_settled_shared`](Promise::all_settled_shared).
    #[doc(alias = "allSettled")]
    #[track_caller]
    pub fn all_settled(promises: impl IntoIterator<Item = Self>) -> Promise<Vec<Result<T, E>>, E> {
        settle_all(promises, |error| error)
    }
}

impl<T: Clone + 'static, E: Debug + 'static> Promise<T, E> {
    /// [`all_settled`](Promise::all_settled), with each error in an `Rc`.
    #[track_caller]
    pub fn all_settled_shared(
        promises: impl IntoIterator<Item = Self>,
    ) -> Promise<Vec<Result<T, Rc<E>>>, E> {
        settle_all(promises, Rc::new)
    }
}

#[track_caller]
fn settle_all<T: Clone + 'static, E: Debug + 'static, D: Clone + 'static>(
    promises: impl IntoIterator<Item = Promise<T, E>>,
    wrap: fn(E) -> D,
) -> Promise<Vec<Result<T, D>>, E> {
    let sort = move |outcome: Outcome<T, E>| match outcome.map_err(Rejection::into_error) {
        Ok(value) => Continue(Ok(value)),
        Err(Ok(error)) => Continue(Err(wrap(error))),
        Err(Err(panic)) => Break(Err(panic)),
    };
    gather(Label::here(&"all_settled"), promises, sort, |all| Some(Ok(all)))
}

enum Input<T, E, Part> {
    /// Its promise is pending.
    Waiting,
    /// Its promise has settled, and its microtask is queued.
    Settled(Thenable<T, E>),
    /// Its microtask has run, and left this for the result: for `all`, its value.
    Done(Part),
}

/// The reaction that all the inputs share. `sort` looks at one input's outcome: it either decides the
/// result (`Break`), or gives a part of it (`Continue`). If no input decides, `finish` gets the parts.
struct Gather<T, E, Part, U, D, Sort, Finish> {
    inputs: RefCell<Vec<Input<T, E, Part>>>,
    /// How many inputs are `Done`.
    done: Cell<usize>,
    /// The promise to settle, and the context of the call. Both are given up once it is decided, so that
    /// an input which never settles keeps neither.
    result: RefCell<Option<(Thenable<U, D>, AsyncContext)>>,
    label: Label,
    sort: Sort,
    finish: Finish,
}

fn gather<T, E, Part: 'static, U, D>(
    label: Label,
    promises: impl IntoIterator<Item = Promise<T, E>>,
    sort: impl Fn(Outcome<T, E>) -> ControlFlow<Outcome<U, D>, Part> + 'static,
    finish: impl Fn(Vec<Part>) -> Option<Outcome<U, D>> + 'static,
) -> Promise<U, D>
where
    T: Clone + 'static,
    E: Debug + 'static,
    U: Clone + 'static,
    D: Debug + 'static,
{
    let (promises, promise) = (promises.into_iter(), Thenable::pending());
    let inputs = RefCell::new(Vec::with_capacity(promises.size_hint().0));
    let result = RefCell::new(Some((promise.handle(), AsyncContext::current())));
    let gather = Rc::new(Gather { inputs, done: Cell::new(0), result, label, sort, finish });
    for (index, input) in promises.enumerate() {
        gather.inputs.borrow_mut().push(Input::Waiting);
        input.attach(Rc::clone(&gather), index);
    }
    if gather.inputs.borrow().is_empty() {
        (gather.finish)(Vec::new()).into_iter().for_each(|outcome| promise.settle(outcome));
    }
    Promise(promise)
}

impl<T, E, Part, U, D, Sort, Finish> Reaction<T, E> for Gather<T, E, Part, U, D, Sort, Finish>
where
    T: Clone + 'static,
    E: Debug + 'static,
    Part: 'static,
    U: Clone + 'static,
    D: Debug + 'static,
    Sort: Fn(Outcome<T, E>) -> ControlFlow<Outcome<U, D>, Part> + 'static,
    Finish: Fn(Vec<Part>) -> Option<Outcome<U, D>> + 'static,
{
    #[inline]
    fn trigger(self: Rc<Self>, source: Thenable<T, E>, index: usize) {
        if !self.is_wanted() {
            return;
        }
        self.inputs.borrow_mut()[index] = Input::Settled(source);
        let this = Rc::clone(&self);
        self.label.queue(AsyncContext::default(), move || {
            let take = |input: &mut _| std::mem::replace(input, Input::Waiting);
            let input = this.inputs.borrow_mut().get_mut(index).map(take);
            let Some(Input::Settled(source)) = input else { return };
            let sorted = catch_unwind(AssertUnwindSafe(|| (this.sort)(source.into_outcome())));
            let decided = match sorted.unwrap_or_else(|it| Break(Err(Rejection::panic(it)))) {
                Break(outcome) => Some(outcome),
                Continue(part) => this.fill(index, part).and_then(&this.finish),
            };
            if let Some(outcome) = decided {
                let (result, _parts) = (this.result.take(), this.inputs.take());
                let (promise, context) = result.expect("it is decided once");
                context.run(|| promise.settle_last(outcome));
            }
        });
    }

    fn is_wanted(&self) -> bool {
        self.result.borrow().is_some()
    }
}

impl<T, E, Part, U, D, Sort, Finish> Gather<T, E, Part, U, D, Sort, Finish> {
    /// Returns all the parts if this is the last one.
    #[inline]
    fn fill(&self, index: usize, part: Part) -> Option<Vec<Part>> {
        let mut inputs = self.inputs.borrow_mut();
        inputs[index] = Input::Done(part);
        self.done.set(self.done.get() + 1);
        let part_of = |input| match input {
            Input::Done(part) => part,
            _ => unreachable!("each input is done once"),
        };
        (self.done.get() == inputs.len()).then(|| inputs.drain(..).map(part_of).collect())
    }
}

/// A tuple of two to eight promises with one error type, for [`Promise::all_of`].
pub trait Promises {
    /// The tuple of their values.
    type Values;
    /// Their error.
    type Error;

    #[doc(hidden)]
    fn all(self, label: Label) -> Thenable<Self::Values, Self::Error>;
}

macro_rules! tuples {
    ($(($($T:ident $index:tt),+))*) => {$(
        impl<E: Debug + 'static, $($T: Clone + 'static),+> Promises for ($(Promise<$T, E>,)+) {
            type Values = ($($T,)+);
            type Error = E;

            fn all(self, label: Label) -> Thenable<Self::Values, E> {
                let (result, parts) = (Thenable::pending(), Rc::new(RefCell::new(($(None::<$T>,)+))));
                let take_if_whole = |parts: &mut ($(Option<$T>,)+)| {
                    $(parts.$index.as_ref()?;)+
                    Some(($(parts.$index.take()?,)+))
                };
                $(
                    let (promise, shared) = (result.handle(), Rc::clone(&parts));
                    self.$index.derive::<(), ()>(label, move |outcome, _| {
                        let whole = outcome.map(|value| {
                            shared.borrow_mut().$index = Some(value);
                            take_if_whole(&mut shared.borrow_mut())
                        });
                        whole.transpose().into_iter().for_each(|outcome| promise.settle(outcome));
                        Resolved::Now(Ok(()))
                    });
                )+
                result
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, F 4)
    (A 0, B 1, C 2, D 3, F 4, G 5)
    (A 0, B 1, C 2, D 3, F 4, G 5, H 6)
    (A 0, B 1, C 2, D 3, F 4, G 5, H 6, I 7)
}
