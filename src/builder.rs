//! Setting up a loop.

use std::rc::Rc;
use std::time::Duration;

use nodeloop_executor::{Clock, Compat, Config, Loop, Role, Script};
#[cfg(feature = "io")]
use nodeloop_io::LARGEST_POOL;

use crate::MainResult;
use crate::diagnostics::TickLimit;
use crate::observe::add_observer;
use crate::source::Chooser;
use crate::testing::Watchdog;
#[cfg(feature = "trace")]
use crate::trace::Trace;
#[cfg(not(feature = "trace"))]
use crate::trace_setting::{TRACE_VARIABLE, trace_setting};

/// Runs `main` as the body of a Node script, and then the loop until nothing holds it.
///
/// Timers, immediates, pool jobs, a socket or child that somebody waits on, a
/// [`Remote`](crate::Remote) and a [`KeepAlive`](crate::KeepAlive) hold it. So does a task that another
/// thread may yet wake. Tasks that are unfinished after that are dropped.
///
/// ```
/// let log = nodeloop::testing::Log::new();
/// let answer = nodeloop::block_on(async {
///     nodeloop::set_immediate(log.later("after main"));
///     42
/// });
/// assert_eq!((answer, log.lines()), (42, vec!["after main".to_owned()]));
/// ```
///
/// # Panics
/// With the payload of a panic in `main` or of an uncaught one; and if this thread already has a
/// loop, as it does inside a task. Also if main is stuck, since nothing can wake it. On the process's
/// main thread it waits for the other threads instead, and then ends the process with code 13.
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
    pub(crate) compat: Compat,
    #[cfg(feature = "io")]
    pool_size: Option<usize>,
    max_tick_depth: Option<usize>,
    pub(crate) script: Script,
    tokio: bool,
    #[cfg(feature = "trace")]
    trace: Option<Trace>,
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

    /// Runs main as Node runs an ES module, and not a CommonJS script: the microtasks that its first
    /// poll queues come before its ticks.
    pub fn es_module(mut self, on: bool) -> Self {
        self.script.is_module = on;
        self
    }

    /// Sets whether the loop hosts a tokio runtime, so that tokio's crates work on it. By default it does
    /// not, and an explored loop never does.
    ///
    /// Under [`block_on`](Self::block_on) the runtime is the loop's own. A [`Loop`] that is driven from
    /// inside somebody's runtime uses that one.
    #[cfg(feature = "tokio")]
    pub fn tokio(mut self, on: bool) -> Self {
        self.tokio = on;
        self
    }

    /// Sets how long a test may seem to hang, in real time, before it fails.
    ///
    /// That is how long the loop of [`run_test`](Self::run_test) may be held after the body has returned,
    /// and how long the virtual clock may run for background work alone while the body waits. The default
    /// is the seconds in `NODELOOP_TEST_GRACE`, or else 30.
    pub fn test_grace(mut self, grace: Duration) -> Self {
        self.script.grace = Some(grace);
        self
    }

    /// Sets how many threads the loop's pool may start.
    ///
    /// # Panics
    /// If `threads` is 0 or above 1,024.
    #[cfg(feature = "io")]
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

    /// Makes endless ticks or microtasks end the loop, with a panic that names their line.
    ///
    /// A tick or microtask is one deeper than the one that queued it. Those that multiply never
    /// get deep, so it is also an error to run 1,000 times `depth` of them in a row. `on_uncaught`
    /// cannot catch either. By default there is no limit, as in Node.
    ///
    /// # Panics
    /// If `depth` is 0.
    #[doc(alias = "maxTickDepth")]
    #[track_caller]
    pub fn max_tick_depth(mut self, depth: usize) -> Self {
        assert!(depth > 0, "a `max_tick_depth` of 0 would forbid every tick: give it 1 or more");
        self.max_tick_depth = Some(depth);
        self
    }

    /// Records what the loop does, whatever `NODELOOP_TRACE` says.
    #[cfg(feature = "trace")]
    pub fn trace(mut self, trace: Trace) -> Self {
        self.trace = Some(trace);
        self
    }

    /// As [`block_on`], with these options.
    #[track_caller]
    pub fn block_on<F: Future>(self, main: F) -> F::Output {
        self.build().block_on(main)
    }

    /// As [`block_on`](Self::block_on), but a failure of `main` ends the loop at once, as a thrown
    /// error does in Node. A stuck main and [`set_exit_code`](crate::set_exit_code) end the process.
    /// This is what `#[nodeloop::main]` does.
    #[track_caller]
    pub fn run_main<T: MainResult>(self, main: impl Future<Output = T>) -> T {
        self.__run_main(main, T::exit_code)
    }

    /// As [`run_main`](Self::run_main), but it panics where that ends the process, and also if the loop
    /// outlasts its [grace](Self::test_grace). This is what `#[nodeloop::test]` does.
    #[track_caller]
    pub fn run_test<T: MainResult>(self, body: impl Future<Output = T>) -> T {
        self.__run_test(body, T::exit_code)
    }

    /// `run_main` for an output of any type.
    #[doc(hidden)]
    #[track_caller]
    pub fn __run_main<T>(mut self, main: impl Future<Output = T>, exit_code: fn(&T) -> i32) -> T {
        self.script.role = Role::Program;
        #[cfg(all(unix, feature = "io"))]
        self.script.is_unstoppable.replace(nodeloop_io::signal::is_stop_caught_elsewhere);
        self.build().block_on_with_exit_code(main, exit_code)
    }

    /// `run_test` for an output of any type.
    #[doc(hidden)]
    #[track_caller]
    pub fn __run_test<T>(mut self, body: impl Future<Output = T>, exit_code: fn(&T) -> i32) -> T {
        let (grace, mut watchdog) = (self.make_test(Role::Test), None);
        let main = async {
            let output = body.await;
            watchdog = Some(Watchdog::start(grace));
            output
        };
        self.build().block_on_with_exit_code(main, exit_code)
    }

    /// Makes the loop a test's, and returns its grace.
    pub(crate) fn make_test(&mut self, role: Role) -> Duration {
        self.script.role = role;
        *self.script.grace.get_or_insert_with(Watchdog::default_grace)
    }

    /// Makes a [`Loop`] for you to drive.
    ///
    /// # Panics
    /// If this thread already has a loop, or if the trace's file cannot be made.
    #[track_caller]
    pub fn build(self) -> Loop {
        self.build_with(None, true)
    }

    /// As [`build`](Self::build), for a loop on the virtual clock whose races `chooser` decides. The
    /// [explorer](crate::testing::Explorer) is such a chooser.
    #[track_caller]
    pub fn build_with_chooser(self, chooser: Rc<dyn Chooser>) -> Loop {
        self.build_with(Some(chooser), true)
    }

    /// Makes a loop, with no trace unless `may_trace`.
    #[track_caller]
    pub(crate) fn build_with(mut self, chooser: Option<Rc<dyn Chooser>>, may_trace: bool) -> Loop {
        if chooser.is_some() {
            self.clock = Clock::Virtual;
        }
        let mut config = Config::default();
        config.tokio = self.tokio && chooser.is_none();
        config.chooser = chooser;
        config.clock = self.clock;
        config.compat = self.compat;
        config.script = self.script;
        #[cfg(feature = "io")]
        config.install_reactor.replace(nodeloop_io::install_reactor);
        let start_trace = if may_trace { Some(self.prepare_trace()) } else { None };
        Loop::with_config(config, || {
            if let Some(start) = start_trace {
                start();
            }
            if let Some(depth) = self.max_tick_depth {
                add_observer(Rc::new(TickLimit::new(depth)));
            }
            #[cfg(feature = "io")]
            if let Some(size) = self.pool_size {
                nodeloop_io::set_pool_size(size);
            }
        })
    }

    /// How many pool jobs can run at once.
    pub(crate) fn pool_threads(&self) -> usize {
        #[cfg(feature = "io")]
        return self.pool_size.unwrap_or(nodeloop_io::DEFAULT_POOL);
        #[cfg(not(feature = "io"))]
        return usize::MAX;
    }

    /// Makes the trace's file, and returns what begins the trace once there is a loop.
    #[cfg(feature = "trace")]
    #[track_caller]
    fn prepare_trace(&self) -> impl FnOnce() {
        let trace = self.trace.clone().map_or_else(Trace::from_env, |trace| Ok(Some(trace)));
        let open = |trace: Trace| trace.open(self.clock, self.compat);
        match trace.and_then(|trace| trace.map(open).transpose()) {
            Ok(listener) => move || listener.into_iter().for_each(|start| start()),
            Err(error) => panic!("{error}"),
        }
    }

    #[cfg(not(feature = "trace"))]
    fn prepare_trace(&self) -> impl FnOnce() {
        static CHECK: std::sync::Once = std::sync::Once::new();
        CHECK.call_once(|| {
            if trace_setting().is_some() {
                eprintln!("{TRACE_VARIABLE} is ignored: build with nodeloop's `trace` feature");
            }
        });
        || {}
    }
}
