//! Finding every order of a race.
//!
//! `token.rs` writes down a set of choices, `run.rs` runs a program under them on the machine of
//! `machine.rs`, and `runs.rs` keeps the results. Which sets get a run is decided by `search.rs`, or by
//! `sample.rs`. `shrink.rs` then makes a failure simple.

mod check;
mod faults;
#[cfg(feature = "io")]
mod luck;
mod machine;
mod orders;
mod outside;
mod run;
mod runs;
mod sample;
mod search;
mod settings;
mod shrink;
mod token;

use std::panic::Location;

use nodeloop_executor::Role;

pub use faults::Faults;
pub use orders::{Ending, Order, Orders, Shortfall};
pub use settings::Explorer;
pub use token::{ParseTokenError, Token};

use super::Log;
use crate::Loop;
use run::Purpose;

/// Every distinct output of `main` that Node's rules allow. See [`Explorer`].
///
/// ```
/// use nodeloop::{set_immediate, set_timeout, testing::explore};
///
/// let orders = explore(async |log| {
///     set_timeout(std::time::Duration::ZERO, log.later("timeout"));
///     set_immediate(log.later("immediate"));
/// });
/// assert_eq!(orders.outputs(), [["immediate", "timeout"], ["timeout", "immediate"]]);
/// ```
///
/// # Panics
/// If this thread already has a loop.
#[track_caller]
pub fn explore(main: impl AsyncFn(Log)) -> Orders {
    Explorer::new().explore(main)
}

/// Returns the only output of `main`.
///
/// ```
/// let order = nodeloop::testing::assert_fixed_order(async |log| {
///     nodeloop::set_immediate(log.later("immediate"));
///     nodeloop::queue_tick(log.later("tick"));
/// });
/// assert_eq!(order, ["tick", "immediate"]);
/// ```
///
/// # Panics
/// As [`explore`] and [`Orders::assert_fixed`] do.
#[track_caller]
pub fn assert_fixed_order(main: impl AsyncFn(Log)) -> Vec<String> {
    explore(main).assert_fixed()
}

impl Explorer {
    /// Finds the orders of `main`. Its panics print no message meanwhile. A long search shows its
    /// progress on stderr every ten seconds.
    ///
    /// # Panics
    /// If this thread already has a loop.
    #[track_caller]
    pub fn explore(&self, main: impl AsyncFn(Log)) -> Orders {
        self.explore_loop(as_script(main))
    }

    /// As [`explore`](Self::explore), for a host that drives each run's [`Loop`] itself.
    ///
    /// ```
    /// use nodeloop::testing::{Ending, Explorer};
    /// use nodeloop::{host, set_immediate, set_timeout};
    ///
    /// let orders = Explorer::new().explore_loop(|event_loop, _log| {
    ///     event_loop.enter(|| {
    ///         set_timeout(std::time::Duration::ZERO, || host::end(1));
    ///         set_immediate(|| host::end(2));
    ///     });
    ///     event_loop.run();
    /// });
    /// assert!(orders.iter().map(|order| &order.ending).eq(&[Ending::Exit(2), Ending::Exit(1)]));
    /// ```
    #[track_caller]
    pub fn explore_loop(&self, mut program: impl FnMut(Loop, Log)) -> Orders {
        let explorer = self.for_caller();
        let mut runs = runs::Runs::new(&explorer, &mut program);
        let shortfall = match self.seed {
            Some(seed) => Some(sample::sample(&mut runs, seed)),
            None => search::search(&mut runs).err(),
        };
        // A full search has kept the simplest token of each order anyway.
        let is_worth_shrinking = |order: &Order| {
            (self.seed.is_some() || self.stops_at_failure)
                && order.ending != Ending::Unfinished
                && shortfall != Some(Shortfall::Unvaried)
        };
        if let Some(failure) = runs.failure().cloned().filter(is_worth_shrinking) {
            let simplest = shrink::shrink(&explorer, runs.program(), failure);
            runs.keep(&simplest);
        }
        runs.into_orders(shortfall)
    }

    /// Runs `main` once, in the order that `token` names. The loop is traced as any other is.
    ///
    /// A token belongs to one program and one [`Compat`](crate::Compat). With another it gives some other order, which
    /// says so if the token does not [fit](Order::fits).
    ///
    /// # Panics
    /// If this thread already has a loop.
    #[track_caller]
    pub fn replay(&self, token: &Token, main: impl AsyncFn(Log)) -> Order {
        self.replay_loop(token, as_script(main))
    }

    /// As [`replay`](Self::replay), for a host that drives the [`Loop`] itself.
    #[track_caller]
    pub fn replay_loop(&self, token: &Token, program: impl FnOnce(Loop, Log)) -> Order {
        let program = |event_loop, log| {
            #[cfg(feature = "trace")]
            crate::trace::set_token(token);
            program(event_loop, log);
        };
        run::run(&self.for_caller(), token, Purpose::Replay, program).order
    }

    /// The same, with loops that are marked as explored, and whose main is put down to the caller's line.
    #[track_caller]
    fn for_caller(&self) -> Explorer {
        let mut explorer = self.clone();
        let script = &mut explorer.builder.script;
        (script.role, script.site) = (Role::Explored, Some(Location::caller()));
        explorer
    }
}

fn as_script(main: impl AsyncFn(Log)) -> impl Fn(Loop, Log) {
    move |event_loop, log| event_loop.block_on(main(log))
}
