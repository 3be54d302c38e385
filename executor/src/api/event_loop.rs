//! The loop as a value, for `block_on` and for hosts that have a loop of their own.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread;
use std::time::Duration;

use crate::api::config::{Config, Script};
use crate::api::early;
use crate::api::time::now;
use crate::base::context::AsyncContext;
use crate::base::ids::LoopId;
use crate::base::panic::{PANIC_CODE, Payload, raise};
use crate::base::phase::Phase;
use crate::base::platform::Instant;
use crate::base::site::Caller;
use crate::base::traits::Wait;
use crate::run::sleep::{self, PollTimeout};
use crate::run::turn::{self, Mode};
use crate::run::{context, exit, guard, hold, script, tokio, waiters};
use crate::state::inbox::Inbox;
use crate::state::tasks::Cause;
use crate::state::{Core, HALTED, current, has_loop, registry};

/// A host cannot watch the driver of the loop's tokio runtime, so it runs the loop this often.
const TOKIO_POLL: Duration = Duration::from_millis(1);

/// A loop that its owner drives: libuv's `uv_loop_t`.
///
/// A thread has one loop at a time. While this value lives, everything that the thread schedules
/// goes to it. Dropping it runs the `on_exit` hooks, and drops whatever is unfinished.
///
/// ```
/// use nodeloop::{Builder, set_immediate, testing::Log};
///
/// let (guest, log) = (Builder::new().build(), Log::new());
/// guest.enter(|| set_immediate(log.later("immediate")));
/// assert!(log.lines().is_empty());
/// while guest.run_once() {}
/// assert_eq!(log.lines(), ["immediate"]);
/// ```
///
/// # Panics
/// An uncaught panic ends the loop, and unwinds out of the method that was running it; the methods
/// do nothing after that. Those that run the loop panic if one of its own callbacks calls them.
#[doc(alias = "uv_loop_t")]
#[derive(Debug)]
pub struct Loop {
    id: LoopId,
    pub(crate) script: Script,
    /// The host's wake callback.
    host: RefCell<Option<Waker>>,
    not_send: PhantomData<*const ()>,
}

struct WakeWith<F>(F);

impl<F: Fn()> Wake for WakeWith<F> {
    fn wake(self: Arc<Self>) {
        (self.0)();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        (self.0)();
    }
}

impl Loop {
    /// Makes this thread's loop, calls `setup` on it, and then starts the futures that were made
    /// before it. Programs use `nodeloop::Builder::build`.
    ///
    /// # Panics
    /// If the thread already has a loop.
    #[doc(hidden)]
    #[track_caller]
    pub fn with_config(config: Config, setup: impl FnOnce()) -> Loop {
        assert!(
            !has_loop(),
            "this thread already has a loop, so `block_on` or `build` cannot start another: \
             `.await` the future instead, or start the new loop on a thread of its own"
        );
        let this_thread = thread::current();
        let inbox = Arc::new(Inbox::new(Arc::new(WakeWith(move || this_thread.unpark())).into()));
        let id = registry::register(Some(&inbox));
        let event_loop =
            Loop { id, script: config.script, host: RefCell::new(None), not_send: PhantomData };
        let core = current();
        core.id.set(id);
        core.set_inbox(Some(inbox));
        core.compat.set(config.compat);
        core.phase.set(Phase::Main);
        core.ending.start(config.script.role, config.script.grace);
        core.tokio.start(config.tokio);
        core.clock.start(config.clock, config.chooser);
        core.poll.install_reactor.set(config.install_reactor);
        setup();
        early::start_all(core);
        event_loop
    }

    /// Runs `f` as Node runs a script: in [`Phase::Main`], and followed by its ticks and microtasks.
    ///
    /// # Panics
    /// If the loop has ended. A panic in `f` ends the loop, as one in main does.
    #[track_caller]
    pub fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        self.run_script(Location::caller(), false, f)
    }

    /// As [`enter`](Loop::enter), in the order of an ES module. That is evaluated inside a microtask,
    /// so the microtasks that it queues come before its ticks.
    #[track_caller]
    pub fn enter_module<R>(&self, f: impl FnOnce() -> R) -> R {
        self.run_script(Location::caller(), true, f)
    }

    #[track_caller]
    fn run_script<R>(&self, site: Caller, is_module: bool, f: impl FnOnce() -> R) -> R {
        let (mut f, mut result) = (Some(f), None);
        let mut body = || result = f.take().map(|f| f());
        self.drive(|core| {
            tokio::block_on(core, async { script::run(core, site, is_module, &mut body) });
        });
        // The host has to work out its next deadline again.
        if self.id.is_current() {
            current().wake_host();
        }
        result.expect("`Loop::enter` was called after the loop had ended: build a new loop")
    }

    /// Runs until nothing holds the loop, or until [`stop`](Loop::stop): `UV_RUN_DEFAULT`.
    ///
    /// Like the other two modes, it calls the `on_before_exit` hooks when the loop runs dry, and
    /// returns whether the loop is still alive.
    #[track_caller]
    pub fn run(&self) -> bool {
        self.turn(Mode::Default)
    }

    /// Runs one turn, sleeping in the poll phase if there is nothing to do yet: `UV_RUN_ONCE`.
    #[track_caller]
    pub fn run_once(&self) -> bool {
        self.turn(Mode::Once)
    }

    /// Runs one turn without sleeping, so the virtual clock does not jump: `UV_RUN_NOWAIT`.
    #[track_caller]
    pub fn run_nowait(&self) -> bool {
        self.turn(Mode::NoWait)
    }

    #[track_caller]
    fn turn(&self, mode: Mode) -> bool {
        let turn = |core: &Core| tokio::block_on(core, turn::run(core, mode));
        // A callback that has no context must not see that of the host.
        self.drive(|core| context::run_in(&AsyncContext::default(), || turn(core))).unwrap_or(false)
    }

    /// Makes the current or the next run return at the end of its turn, without sleeping: `uv_stop`.
    pub fn stop(&self) {
        self.stopper().stop();
    }

    /// A handle with which a callback or another thread can call [`stop`](Loop::stop).
    pub fn stopper(&self) -> Stopper {
        Stopper(self.id)
    }

    /// Whether anything holds the loop: `uv_loop_alive`.
    pub fn is_alive(&self) -> bool {
        self.id.is_current() && {
            let core = current();
            // Work may have changed hands in `enter`, and only a run can find that out.
            let is_unsure = || core.phases.entered.get() && waiters::are_in_doubt(core);
            hold::of(core).is_alive() || core.has_leftovers() || is_unsure()
        }
    }

    /// When to run the loop again, by its own clock: `uv_backend_timeout`.
    ///
    /// It is the present if there is work already, and `None` if only I/O or another thread can
    /// bring any. Ask again after every run, and whenever the loop signals.
    pub fn next_deadline(&self) -> Option<Instant> {
        if !self.is_alive() {
            return None;
        }
        let core = current();
        let look_at = match sleep::patience(core) {
            _ if core.tokio.has_runtime() && (core.tokio.has_tasks() || core.tasks.any_kept()) => {
                Some(now() + TOKIO_POLL)
            }
            Wait::No => Some(now()),
            Wait::Until(at) if !core.clock.is_virtual() => Some(at),
            _ => None,
        };
        match sleep::timeout(core) {
            _ if core.has_leftovers() || core.wants_idle() => Some(now()),
            PollTimeout::No => Some(now()),
            PollTimeout::Until(deadline) => {
                look_at.into_iter().chain([core.clock.instant(deadline)]).min()
            }
            PollTimeout::Forever => look_at,
        }
    }

    /// Calls `wake`, from any thread, when the loop gains work between runs.
    ///
    /// That covers pool results, other threads, sockets and newly scheduled work, but not
    /// [`next_deadline`](Loop::next_deadline). `wake` should only arrange for a run. While there
    /// are sockets, a helper thread watches them between runs; `descriptor` needs none.
    ///
    /// # Panics
    /// If the loop has a wake callback already.
    #[track_caller]
    pub fn on_wake(&self, wake: impl Fn() + Send + Sync + 'static) {
        assert!(self.host.borrow().is_none(), "a loop has one wake callback: call `on_wake` once");
        let waker = Waker::from(Arc::new(WakeWith(wake)));
        self.host.replace(Some(waker.clone()));
        self.add_host(waker);
    }

    /// A descriptor that is readable when the loop gains work between runs: `uv_backend_fd`.
    ///
    /// It signals what [`on_wake`](Loop::on_wake) does. Do not read it: a run resets it.
    ///
    /// # Errors
    /// If the system refuses a poller, or the loop has ended.
    #[cfg(unix)]
    pub fn descriptor(&self) -> std::io::Result<std::os::fd::OwnedFd> {
        let missing = || std::io::Error::other("the loop has ended, or was made with no reactor");
        if !self.id.is_current() {
            return Err(missing());
        }
        current().poll.install_reactor.get().map_or(Ok(()), |install| install())?;
        let reactor = current().poll.reactor().ok_or_else(missing)?;
        let descriptor = reactor.descriptor()?;
        self.add_host(reactor.notifier());
        Ok(descriptor)
    }

    fn add_host(&self, waker: Waker) {
        if self.id.is_current() {
            let core = current();
            core.inbox().add_host(waker);
            if !core.running.get() {
                self.leave(core);
            }
        }
    }

    #[track_caller]
    fn drive<R>(&self, f: impl FnOnce(&Core) -> R) -> Option<R> {
        self.try_drive(f).unwrap_or_else(|payload| raise(payload))
    }

    /// Takes the thread from the host for the length of `f`, unless the loop has ended. If `f` halts the
    /// loop, this tears it down, and returns the panic that halted it, if any.
    #[track_caller]
    pub(crate) fn try_drive<R>(&self, f: impl FnOnce(&Core) -> R) -> Result<Option<R>, Payload> {
        if !self.id.is_current() {
            return Ok(None);
        }
        assert!(
            !current().tokio.is_inside() && !current().running.replace(true),
            "the loop was run or entered from one of its own callbacks: schedule the work directly"
        );
        let core = current();
        core.inbox().wake_up();
        core.tasks.set_usual_cause(Cause::Other);
        let run = || {
            self.watch(core, None);
            f(core)
        };
        // Only a faulty `Source` or hook unwinds this far.
        let result =
            catch_unwind(AssertUnwindSafe(run)).map_err(|payload| guard::fail(core, payload)).ok();
        if !core.is(HALTED) {
            core.phase.set(Phase::Main);
            core.running.set(false);
            core.tasks.set_usual_cause(core.tasks.cause_between_runs.get());
            self.leave(core);
        } else if let Some(payload) = exit::tear_down(core, 0) {
            return Err(payload);
        }
        Ok(result)
    }

    fn leave(&self, core: &Core) {
        let alive = hold::of(core).is_alive();
        if !alive {
            // No turn will reset the descriptor, and the host must not spin on it.
            sleep::ask_reactor(core, Wait::No);
        }
        let was_empty = core.inbox().hand_to_host();
        // A message that came while the loop was running woke nobody, so wake the host for it now.
        if alive && !was_empty {
            core.wake_host();
        }
        self.watch(core, self.host.borrow().clone().filter(|_| alive));
    }

    fn watch(&self, core: &Core, wake: Option<Waker>) {
        let reactor = core.poll.reactor();
        if let Some(Err(error)) = reactor.map(|reactor| reactor.watch(wake)) {
            guard::fail_with(
                core,
                format_args!("cannot start the thread that watches sockets: {error}"),
            );
        }
    }
}

impl Drop for Loop {
    fn drop(&mut self) {
        // A running loop is dropped only by `process::exit`, as part of a user's thread-local.
        if !self.id.is_current() || current().running.get() || current().tokio.is_inside() {
            return;
        }
        let panicking = thread::panicking();
        let failure = exit::tear_down(current(), if panicking { PANIC_CODE } else { 0 });
        if let Some(payload) = failure.filter(|_| !panicking) {
            raise(payload);
        }
    }
}

/// Stops a [`Loop`] from a callback or another thread. It does not hold the loop.
///
/// ```
/// use nodeloop::{Builder, set_interval};
///
/// let guest = Builder::new().build();
/// let stopper = guest.stopper();
/// guest.enter(|| set_interval(std::time::Duration::from_millis(1), move || stopper.stop()));
/// assert!(guest.run(), "it has stopped, although the interval holds it");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Stopper(LoopId);

impl Stopper {
    /// As [`Loop::stop`]. It does nothing once the loop has ended, and `block_on` runs on.
    pub fn stop(&self) {
        self.0.run(|| current().phases.stop.set(true));
    }
}
