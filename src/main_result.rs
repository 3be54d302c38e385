//! Telling whether main has failed.

use std::convert::Infallible;
use std::process::ExitCode;

/// What a function under `#[nodeloop::main]` or `#[nodeloop::test]` may return.
#[diagnostic::on_unimplemented(
    message = "a nodeloop main or test cannot return `{Self}`",
    note = "return `()`, `ExitCode` or a `Result` of either, or implement `nodeloop::MainResult`"
)]
pub trait MainResult {
    /// The code for the `on_exit` hooks. Any but 0 is a failure, and ends the loop at once.
    fn exit_code(&self) -> i32;
}

impl MainResult for () {
    fn exit_code(&self) -> i32 {
        0
    }
}

impl MainResult for Infallible {
    fn exit_code(&self) -> i32 {
        match *self {}
    }
}

impl MainResult for ExitCode {
    fn exit_code(&self) -> i32 {
        // An `ExitCode` can be compared, but not read.
        (0..=u8::MAX).find(|code| ExitCode::from(*code) == *self).map_or(1, i32::from)
    }
}

impl<T: MainResult, E> MainResult for Result<T, E> {
    fn exit_code(&self) -> i32 {
        self.as_ref().map_or(1, T::exit_code)
    }
}
