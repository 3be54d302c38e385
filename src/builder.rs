//! Setting up a loop.

use nodeloop_executor::{Clock, Compat, Config, Loop};
use nodeloop_io::LARGEST_POOL;

use crate::MainResult;

/// Runs `main` as the body of a Node script, and then the loop until nothing holds it.
///
/// Timers, immediates, pool jobs, a socket or child that somebody waits on, a
/// [`Remote`](crate::Remote) and a [`KeepAlive`](crate::KeepAlive) hold it. Tasks that are
/// unfinished after that are dropped.
///
/// # Panics
/// With the payload of a panic in `main` or of an uncaught one; and if this thread already has a
/// loop, as it does inside a task.
#[track_caller]
pub fn block_on<F: Future>(main: F) -> F::Output {
    Builder::new().block_on(main)
}

/// The options of a loop, like the flags of the `node` command.
///
/// ```
/// use nodeloop::{Builder, Clock, sleep};
///
/// let day = std::time::Duration::from_secs(24 * 60 * 60);
/// Builder::new().clock(Clock::Virtual).block_on(sleep(day));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a builder does nothing until `block_on` or `build` is called"]
pub struct Builder {
    clock: Clock,
    compat: Compat,
    pool_size: Option<usize>,
}

impl Builder {
    /// The real clock, today's Node, and up to four pool threads.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the clock that timers follow.
    pub fn clock(mut self, clock: Clock) -> Self {
        self.clock = clock;
        self
    }

    /// Sets the Node to follow.
    pub fn compat(mut self, compat: Compat) -> Self {
        self.compat = compat;
        self
    }

    /// Sets how many threads the loop's pool may start.
    ///
    /// # Panics
    /// If `threads` is 0 or above 1,024.
    #[doc(alias = "UV_THREADPOOL_SIZE")]
    #[track_caller]
    pub fn pool_size(mut self, threads: usize) -> Self {
        assert!(
            (1..=LARGEST_POOL).contains(&threads),
            "a pool cannot have {threads} threads: give `pool_size` a number from 1 to {LARGEST_POOL}"
        );
        self.pool_size = Some(threads);
        self
    }

    /// As [`block_on`], with these options.
    #[track_caller]
    pub fn block_on<F: Future>(self, main: F) -> F::Output {
        self.build().block_on(main, |_| 0)
    }

    /// As [`block_on`](Self::block_on), but a failure of `main` ends the loop at once, as a thrown
    /// error does in Node. This is what the macros call.
    #[track_caller]
    pub fn run_main<T: MainResult>(self, main: impl Future<Output = T>) -> T {
        self.build().block_on(main, T::exit_code)
    }

    /// Makes a [`Loop`] for you to drive.
    ///
    /// # Panics
    /// If this thread already has a loop.
    #[track_caller]
    pub fn build(self) -> Loop {
        self.build_with(Config::default())
    }

    /// Makes a loop with the hooks in `config`.
    #[track_caller]
    pub(crate) fn build_with(self, mut config: Config) -> Loop {
        config.clock = self.clock;
        config.compat = self.compat;
        config.install_reactor = nodeloop_io::INSTALL_REACTOR;
        Loop::with_config(config, || {
            self.pool_size.into_iter().for_each(nodeloop_io::set_pool_size)
        })
    }
}
