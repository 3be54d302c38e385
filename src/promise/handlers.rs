//! `then` and its relatives.
//!
//! They are defined on [`Thenable`], for any error type. A promise that two handlers wait for has to
//! clone its error, and stable Rust cannot ask inside a generic function whether a type is `Clone`.
//! Method lookup can: `Promise` has the same methods for errors that are `Clone`, which note how to
//! clone one and then call these. For any other error, lookup passes over them and finds these
//! through `Deref`.

use std::fmt::Debug;
use std::ops::Deref;

use super::rejection::Rejection;
use super::state::{Label, Resolved};
use super::{Promise, Thenable};

/// What a promise can hold: anything that is `Clone`, since each handler gets its own.
#[diagnostic::on_unimplemented(
    message = "a promise cannot hold `{Self}`, which is not `Clone`",
    label = "each handler of the next promise needs a clone of what this returns",
    note = "if it is a future, write `.and_then(|value| Promise::from_async(async move {{ .. }}))`",
    note = "to share any other value, put it in an `Rc`"
)]
pub trait PromiseValue: Clone + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Clone + 'static> PromiseValue for T {}

/// What a handler that may fail can return. A `Result` is JavaScript's `return` or `throw`, and
/// settles the next promise at once. Following a [`Promise`] takes two more hops.
pub trait Resolution<T, E> {
    #[doc(hidden)]
    fn resolve(self, label: &Label) -> Resolved<T, E>;
}

impl<T, E> Resolution<T, E> for Result<T, E> {
    fn resolve(self, label: &Label) -> Resolved<T, E> {
        Resolved::Now(self.map_err(|error| Rejection::error(error, label.site)))
    }
}

impl<T, E> Resolution<T, E> for Promise<T, E> {
    fn resolve(self, _: &Label) -> Resolved<T, E> {
        Resolved::Follow(self.0)
    }
}

impl<T, E> Deref for Promise<T, E> {
    type Target = Thenable<T, E>;

    fn deref(&self) -> &Thenable<T, E> {
        &self.0
    }
}

impl<T, E> Thenable<T, E> {
    /// Another handle of the same promise, also if its error is not `Clone`.
    #[expect(clippy::should_implement_trait, reason = "it stands in for `Promise`'s `Clone`")]
    pub fn clone(&self) -> Promise<T, E> {
        Promise(self.handle())
    }
}

/// Defines each method on `Thenable`, and its twin on `Promise`.
macro_rules! handlers {
    ($(
        $(#[$doc:meta])*
        fn $name:ident<$($param:ident: [$($bound:tt)+]),*>(&$this:ident, $($arg:ident: $type:ty),+)
            -> $output:ty $body:block
    )*) => {
        impl<T: Clone + 'static, E: Debug + 'static> Thenable<T, E> {$(
            $(#[$doc])*
            #[inline]
            #[track_caller]
            pub fn $name<$($param: $($bound)+),*>(&$this, $($arg: $type),+) -> $output $body
        )*}

        impl<T: Clone + 'static, E: Clone + Debug + 'static> Promise<T, E> {$(
            $(#[$doc])*
            #[inline]
            #[track_caller]
            pub fn $name<$($param: $($bound)+),*>(&self, $($arg: $type),+) -> $output {
                self.0.sharing().$name($($arg),+)
            }
        )*}
    };
}

// For an async closure, rustc leaves out `PromiseValue`'s message, but it quotes the line of the bound.
handlers! {
    /// Maps the value, one hop after it is there. A rejection passes through in that hop.
    ///
    /// ```
    /// use nodeloop::Promise;
    ///
    /// nodeloop::block_on(async {
    ///     let port = Promise::resolve("eighty")
    ///         .try_then(|text| text.parse::<u16>())
    ///         .then(|port| port + 8000)
    ///         .catch(|_| 3000);
    ///     assert_eq!(port.await, Ok(3000));
    /// });
    /// ```
    fn then<U: [PromiseValue]>( // For an async handler: `and_then`, with `Promise::from_async`.
        &self,
        f: impl FnOnce(T) -> U + 'static
    ) -> Promise<U, E> {
        Promise(self.derive(Label::here(&"then"), |outcome, _| Resolved::Now(outcome.map(f))))
    }

    /// `then` with a handler that may throw: an `Err` rejects the next promise, in the same hop.
    fn try_then<U: [PromiseValue]>(&self, f: impl FnOnce(T) -> Result<U, E> + 'static)
        -> Promise<U, E> {
        self.on_value(Label::here(&"then"), f)
    }

    /// `then` with a handler that returns a promise. Following that one takes two more hops.
    ///
    /// ```
    /// use nodeloop::{Promise, fs};
    ///
    /// nodeloop::block_on(async {
    ///     let path = Promise::from_async(fs::canonicalize("Cargo.toml"));
    ///     let read = path.and_then(|path| Promise::from_async(fs::read(path)));
    ///     assert!(read.await.is_ok());
    /// });
    /// ```
    fn and_then<U: [PromiseValue]>(&self, f: impl FnOnce(T) -> Promise<U, E> + 'static)
        -> Promise<U, E> {
        self.on_value(Label::here(&"and_then"), f)
    }

    /// JavaScript's `then(ok, fail)`. Unlike `then(ok).catch(fail)`, it takes one hop, and `fail` does
    /// not hear of an error of `ok`. Each returns a `Result` or a promise.
    fn then_or_else<U: [PromiseValue], A: [Resolution<U, E>], B: [Resolution<U, E>]>(
        &self,
        ok: impl FnOnce(T) -> A + 'static,
        fail: impl FnOnce(E) -> B + 'static
    ) -> Promise<U, E> {
        Promise(self.derive(Label::here(&"then"), |outcome, label| {
            match outcome.map_err(Rejection::into_error) {
                Ok(value) => ok(value).resolve(label),
                Err(Ok(error)) => fail(error).resolve(label),
                Err(Err(panic)) => Resolved::Now(Err(panic)),
            }
        }))
    }

    /// Turns a rejection into a value, one hop after it is there. A value passes through in that hop.
    fn catch<>(&self, f: impl FnOnce(E) -> T + 'static) -> Promise<T, E> {
        self.or_else(|error| Ok(f(error)))
    }

    /// `catch` with a handler that may throw again, or returns a promise: see [`Resolution`].
    fn or_else<D: [Debug + 'static], R: [Resolution<T, D>]>(&self, f: impl FnOnce(E) -> R + 'static)
        -> Promise<T, D> {
        Promise(self.derive(Label::here(&"catch"), |outcome, label| {
            match outcome.map_err(Rejection::into_error) {
                Ok(value) => Resolved::Now(Ok(value)),
                Err(Ok(error)) => f(error).resolve(label),
                Err(Err(panic)) => Resolved::Now(Err(panic)),
            }
        }))
    }

    /// Calls `f` one hop after the promise settles. Passing the result on takes two more hops.
    fn finally<>(&self, f: impl FnOnce() + 'static) -> Promise<T, E> {
        Promise(self.derive(Label::here(&"finally"), move |outcome, label| {
            f();
            Resolved::Follow(Promise::ok(()).derive(*label, |_, _| Resolved::Now(outcome)))
        }))
    }
}

impl<T: Clone + 'static, E: Debug + 'static> Thenable<T, E> {
    fn on_value<U: PromiseValue, R: Resolution<U, E>>(
        &self,
        label: Label,
        f: impl FnOnce(T) -> R + 'static,
    ) -> Promise<U, E> {
        Promise(self.derive(label, |outcome, label| match outcome {
            Ok(value) => f(value).resolve(label),
            Err(rejection) => Resolved::Now(Err(rejection)),
        }))
    }
}
