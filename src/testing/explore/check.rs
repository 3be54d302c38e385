//! Exploring an ordinary test.

use std::fmt::Debug;

use super::orders::Shortfall;
use super::runs::tell;
use super::settings::Explorer;
use super::token::Token;
use crate::testing::Log;
use crate::{Builder, MainResult, host};

/// The variable that makes [`Explorer::check`] replay a token.
const VARIABLE: &str = "NODELOOP_REPLAY";

impl Explorer {
    /// Explores the body of a test, and fails at its first failure: a panic, an `Err`, an exit code, or
    /// a loop that cannot end. This is what `#[nodeloop::test(explore)]` does.
    ///
    /// The failure is shrunk and [explained](super::Order::explain), with the command that replays it:
    /// if `NODELOOP_REPLAY` is set to a token, this makes only that run. A search that finds no failure
    /// but stops short passes, and says so on stderr.
    ///
    /// ```
    /// use nodeloop::testing::{Explorer, Faults};
    ///
    /// Explorer::new().faults(Faults::all()).check(async || {
    ///     let length = nodeloop::fs::read("Cargo.toml").await.map_or(1, |bytes| bytes.len());
    ///     assert!(length > 0);
    /// });
    /// ```
    ///
    /// # Panics
    /// At a failure; if the body does not repeat itself; and if this thread already has a loop.
    #[track_caller]
    pub fn check<T: MainResult + Debug>(&self, body: impl AsyncFn() -> T) {
        let main = async |_: Log| {
            let output = body().await;
            if output.exit_code() != 0 {
                host::fail(Box::new(format!("the test returned {output:?}")));
            }
        };
        if let Ok(text) = std::env::var(VARIABLE) {
            let token: Token = text.parse().unwrap_or_else(|error| panic!("{VARIABLE}: {error}"));
            let order = self.replay(&token, main);
            assert!(order.fits && !order.is_failure(), "{}", order.explain());
            return;
        }
        let orders = self.clone().stop_at_failure().explore(main);
        if let Some(failure) = orders.failure() {
            let thread = std::thread::current();
            let test = thread.name().filter(|name| *name != "main").unwrap_or("NAME");
            panic!(
                "a failure was found in {}: {}\nTo replay it with a trace:\n  {VARIABLE}={} \
                 NODELOOP_TRACE=1 cargo test {test} -- --exact --nocapture",
                orders.count_runs(),
                failure.explain(),
                failure.token
            );
        }
        if let Some(why) = orders.why_short() {
            let message = format!(
                "no failure in {}, but the search stopped short: {why}",
                orders.count_runs()
            );
            assert!(orders.stopped_short() != Some(Shortfall::Unrepeatable), "{message}");
            tell(format_args!("{message}"));
        }
    }

    /// Changes the options of each run's loop, for the attribute's other options.
    #[doc(hidden)]
    pub fn __configure(self, change: impl FnOnce(Builder) -> Builder) -> Self {
        Explorer { builder: change(self.builder), ..self }
    }
}
