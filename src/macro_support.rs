//! What the code that the attributes generate calls. None of it is public API.

use crate::MainResult;

/// Main's output, on its way to an exit code.
///
/// Rust has no specialisation, so the attributes use method lookup in its place. They call `code` on a
/// `&&Output`, and the compiler takes the first of the three impls below that fits, as it removes the
/// references one by one.
#[derive(Debug)]
pub struct Output<'a, T>(pub &'a T);

/// The first choice: the type says what it means.
pub trait Told {
    /// The exit code.
    fn code(self) -> i32;
}

impl<T: MainResult> Told for &&Output<'_, T> {
    fn code(self) -> i32 {
        self.0.exit_code()
    }
}

/// The second choice: any `Err` is a failure.
pub trait Fallible {
    /// The exit code.
    fn code(self) -> i32;
}

impl<T, E> Fallible for &Output<'_, Result<T, E>> {
    fn code(self) -> i32 {
        self.0.is_err().into()
    }
}

/// The last choice: it is a success.
pub trait Plain {
    /// The exit code.
    fn code(self) -> i32;
}

impl<T> Plain for Output<'_, T> {
    fn code(self) -> i32 {
        0
    }
}

impl<T> Clone for Output<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Output<'_, T> {}

/// A closure that gives the exit code for an output of any type.
#[doc(hidden)]
#[macro_export]
macro_rules! __exit_code {
    () => {
        |output| {
            #[allow(unused_imports, reason = "only one of them fits")]
            use $crate::macro_support::{Fallible as _, Plain as _, Told as _};
            (&&$crate::macro_support::Output(output)).code()
        }
    };
}

/// Has a builder host tokio, or says which feature is missing.
#[doc(hidden)]
#[cfg(feature = "tokio")]
#[macro_export]
macro_rules! __host_tokio {
    ($builder:expr) => {
        $builder.tokio(true)
    };
}

/// Has a builder host tokio, or says which feature is missing.
#[doc(hidden)]
#[cfg(not(feature = "tokio"))]
#[macro_export]
macro_rules! __host_tokio {
    ($builder:expr) => {
        ::core::compile_error!(
            "the option `tokio` needs nodeloop's feature of that name: run `cargo add nodeloop --features tokio`"
        )
    };
}
