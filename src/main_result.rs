//! Telling whether main has failed.

use std::convert::Infallible;
use std::process::ExitCode;

/// An output of main that can stand for a failure.
///
/// `#[nodeloop::main]` and `#[nodeloop::test]` take any return type. They know an `Err` for a failure,
/// and take any other value for a success, unless its type has this trait.
///
/// ```
/// struct Findings(usize);
///
/// impl nodeloop::MainResult for Findings {
///     fn exit_code(&self) -> i32 {
///         i32::from(self.0 > 0)
///     }
/// }
///
/// let log = nodeloop::testing::Log::new();
/// nodeloop::Builder::new().run_main(async {
///     nodeloop::set_immediate(log.later("never runs"));
///     Findings(3)
/// });
/// assert!(log.lines().is_empty());
/// ```
#[diagnostic::on_unimplemented(
    message = "`run_main` and `run_test` cannot tell whether a `{Self}` is a failure",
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
