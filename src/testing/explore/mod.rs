//! Finding every order of a race.
//!
//! `token.rs` writes down a set of choices, `run.rs` runs a program under them, and `runs.rs` keeps
//! the results. Which sets get a run is decided by `search.rs`, or by `sample.rs`.

mod orders;
mod run;
mod runs;
mod sample;
mod search;
mod token;

use std::panic::Location;
use std::time::Duration;

use nodeloop_executor::Role;

pub use orders::{Ending, Order, Orders, Shortfall};
pub use token::{ParseTokenError, Token};

use super::Log;
use crate::{Builder, Compat, Loop};
use run::Purpose;

/// The most slack that an explorer takes, in milliseconds.
const MOST_SLACK: u32 = 1000;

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
/// # Panics
/// As [`explore`] and [`Orders::assert_fixed`] do.
#[track_caller]
pub fn assert_fixed_order(main: impl AsyncFn(Log)) -> Vec<String> {
    explore(main).assert_fixed()
}

/// Runs a program many times on the virtual clock, and varies what a real machine varies: where
/// the millisecond boundaries fall, and in which turn and order the pool's results arrive.
///
/// The program must do the same whenever those are the same, so it has to make its state afresh on
/// each run. Sockets, other threads and what a pool job computes are not varied. A panic, a stuck
/// main, a task left unfinished and [`host::end`](crate::host::end) are part of an order, but
/// [`exit`](crate::exit) ends the process.
#[derive(Clone, Debug)]
#[must_use = "an explorer does nothing until `explore` or `replay` is called"]
pub struct Explorer {
    builder: Builder,
    /// In milliseconds.
    slack: u32,
    max_runs: usize,
    max_callbacks: u64,
    /// If it samples.
    seed: Option<u64>,
}

impl Default for Explorer {
    fn default() -> Self {
        Explorer {
            builder: Builder::new(),
            slack: 5,
            max_runs: 50_000,
            max_callbacks: 1_000_000,
            seed: None,
        }
    }
}

/// An explorer whose loops have these options, but always the virtual clock. Only a replay is traced.
impl From<Builder> for Explorer {
    fn from(builder: Builder) -> Self {
        Explorer { builder, ..Explorer::default() }
    }
}

impl Explorer {
    /// Today's Node, 5 ms of slack, and at most 50,000 runs and a million callbacks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the Node to follow.
    pub fn compat(mut self, compat: Compat) -> Self {
        self.builder = self.builder.compat(compat);
        self
    }

    /// Sets how slow the machine may be, rounded up to whole milliseconds.
    ///
    /// The loop's thread may lose this much time over a whole run, and may sleep this long for each
    /// pool job besides. More slack finds more orders, and takes many more runs.
    ///
    /// # Panics
    /// If `slack` is above a second.
    #[track_caller]
    pub fn slack(mut self, slack: Duration) -> Self {
        let millis = slack.as_nanos().div_ceil(1_000_000);
        assert!(
            millis <= MOST_SLACK.into(),
            "a slack of {slack:?} is too much to search: give at most {MOST_SLACK} ms, and model a \
             longer stall with `busy_wait`"
        );
        self.slack = millis as u32;
        self
    }

    /// Sets after how many runs the search stops short. The first always takes place.
    pub fn max_runs(mut self, runs: usize) -> Self {
        self.max_runs = runs;
        self
    }

    /// Sets after how many callbacks, over all runs, the search stops short. This also stops a
    /// program that never ends.
    pub fn max_callbacks(mut self, callbacks: u64) -> Self {
        self.max_callbacks = callbacks;
        self
    }

    /// Has it make random runs until a limit is reached, in place of all that matter. It favours runs
    /// with few delays, and the same `seed` gives the same ones. [`Shortfall::Sampled`] says what they
    /// covered, and [`Orders::assert_fixed`] takes that for enough.
    pub fn sample(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Finds the orders of `main`. Its panics print no message meanwhile.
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
        let explorer = Explorer { builder: self.loops(), ..self.clone() };
        let mut runs = runs::Runs::new(&explorer, &mut program);
        let shortfall = match self.seed {
            Some(seed) => Some(sample::sample(&mut runs, seed)),
            None => search::search(&mut runs).err(),
        };
        runs.into_orders(shortfall)
    }

    /// Runs `main` once, in the order that `token` names. The loop is traced as any other is.
    ///
    /// A token belongs to one program and one [`Compat`]; with another it gives some other order.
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
        run::run(&self.loops(), token, self.max_callbacks, Purpose::Replay, program).order
    }

    /// The options of each run's loop. Its main is put down to the caller's line.
    #[track_caller]
    fn loops(&self) -> Builder {
        let mut builder = self.builder.clone();
        (builder.script.role, builder.script.site) = (Role::Explored, Some(Location::caller()));
        builder
    }
}

fn as_script(main: impl AsyncFn(Log)) -> impl Fn(Loop, Log) {
    move |event_loop, log| event_loop.block_on(main(log))
}
