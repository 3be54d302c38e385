//! Recording what a program would print.

use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use nodeloop_executor::Role;

use crate::{Builder, Clock};

/// A stand-in for `console.log` whose lines a test can compare. Clones share their lines.
///
/// ```
/// use nodeloop::{queue_tick, set_immediate, testing::Log};
///
/// let order = Log::record(async |log| {
///     set_immediate(log.later("immediate"));
///     queue_tick(log.later("tick"));
/// });
/// assert_eq!(order, ["tick", "immediate"]);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    /// An empty log.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs `main` on the virtual clock until the loop ends, and returns what it logged.
    ///
    /// # Panics
    /// As [`block_on`](crate::block_on) does. It never ends the process: a stuck main is a panic, and
    /// [`exit`](crate::exit) behaves as in a test.
    #[track_caller]
    pub fn record(main: impl AsyncFnOnce(Log)) -> Vec<String> {
        Log::record_with(Builder::new().clock(Clock::Virtual), main)
    }

    /// As [`record`](Log::record), on a loop with the options of `builder`.
    #[track_caller]
    pub fn record_with(mut builder: Builder, main: impl AsyncFnOnce(Log)) -> Vec<String> {
        builder.make_test(Role::Recorded);
        let log = Log::new();
        builder.block_on(main(log.clone()));
        log.lines()
    }

    /// Adds a line. A trace shows it under the callback that logged it.
    pub fn push(&self, line: impl Display) {
        let line = line.to_string();
        #[cfg(feature = "trace")]
        crate::trace::logged(&line);
        self.lock().push(line);
    }

    /// A callback that adds `line` each time that it is called.
    pub fn later<L: Display>(&self, line: L) -> impl Fn() + Clone + Send + Sync + use<L> + 'static {
        let (log, line) = (self.clone(), line.to_string());
        move || log.push(&line)
    }

    /// The lines so far.
    pub fn lines(&self) -> Vec<String> {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
