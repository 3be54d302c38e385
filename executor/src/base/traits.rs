//! The traits through which other code takes part in the loop.

use std::io;
use std::marker::PhantomData;
use std::task::Waker;
use std::time::Duration;

use crate::base::event::Moment;
use crate::base::phase::Phase;
use crate::base::platform::Instant;
use crate::base::site::{Resource, Site};

/// Decides when its ops fire: a libuv handle type. It does not hold the loop; its ops do.
pub trait Source {
    /// The phase in which it runs. Asked once.
    fn phase(&self) -> Phase;

    /// When it next has to run: `Duration::ZERO` for at once, or `None` for never. Poll sleeps no
    /// longer than that. Asked on every turn, and must not call into the loop.
    fn deadline(&self) -> Option<Duration>;

    /// How long poll should really sleep for a `deadline` in the future. A later time lets ops
    /// that are nearly due together fire in one pass.
    fn sleep_until(&self, deadline: Duration) -> Duration {
        deadline
    }

    /// Fires what is due. Called in its phase, once the deadline has come; a drain follows.
    fn run(&self, pass: &Pass<'_>);

    /// Whether it may wake a task while none of its ops is armed. While it may, main is not taken for
    /// stuck. By default it may whenever it has a deadline, since with none it never runs.
    fn acts_alone(&self) -> bool {
        self.deadline().is_some()
    }

    /// Frees the memory that a burst has left. Called now and then before a sleep. It must not call
    /// into the loop.
    fn shrink(&self) {}

    /// The loop is ending: block until the work that must not be lost is done. Called before the exit
    /// hooks and again after them, however the loop ends, and also by [`exit`](crate::exit).
    fn flush(&self) {}

    /// The loop is ending, and every id is void: forget them, and that you were installed. It must
    /// not run user code; drop that with the source itself, through [`discard`](crate::source::discard).
    fn close(&self) {}
}

/// How long a [`Reactor`] may wait. A reactor could not guess at a new case, so there will be none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// Only look.
    No,
    /// Until this real time, which is a day away at most.
    Until(Instant),
    /// Until there is an event.
    Forever,
}

/// The source that sleeps for the loop. Without one, the loop parks its thread.
pub trait Reactor: Source {
    /// Waits for events, keeps them for its next [`run`](Source::run), and says whether it has any.
    /// It may return early, and must not run user code. An error ends the loop.
    ///
    /// # Errors
    /// If the system call fails for another reason than a signal.
    fn wait(&self, wait: Wait) -> io::Result<bool>;

    /// Whether an event may wake a task while no op is armed, as it does in a reactor that keeps wakers.
    /// If so, main is never taken for stuck.
    fn wakes_without_ops(&self) -> bool {
        true
    }

    /// Has the `descriptor` become readable by `deadline`, if it can do that precisely. It returns
    /// false if not, or if that time has come.
    fn set_alarm(&self, _deadline: Instant) -> bool {
        false
    }

    /// Whether to be notified of messages from other threads even while the loop is awake, in order to
    /// call [`Pass::deliver_messages`] at their place among its events. It costs them a system call.
    fn places_messages(&self) -> bool {
        false
    }

    /// A waker that ends the current wait, or else the next one, from any thread.
    fn notifier(&self) -> Waker;

    /// With a waker: a host has the thread, so wake it when there are events. With `None`: stop.
    ///
    /// # Errors
    /// If that needs a thread, and none can be started.
    fn watch(&self, host: Option<Waker>) -> io::Result<()>;

    /// A descriptor that is readable from an event or a notification until the next wait.
    ///
    /// # Errors
    /// If the system has no such descriptor, or cannot duplicate it.
    #[cfg(unix)]
    fn descriptor(&self) -> io::Result<std::os::fd::OwnedFd>;
}

/// A [`Source`]'s turn to fire its ops.
#[derive(Debug)]
pub struct Pass<'a> {
    /// The reading of the clock that found the source due, if one was needed.
    pub(crate) now: Option<Duration>,
    /// It stays on the loop's thread, and within the call of [`Source::run`].
    pub(crate) scope: PhantomData<&'a *const ()>,
}

/// What became of an op that was fired.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Fired {
    /// It is armed: it repeats, or its callback armed it again. If not, its id is void.
    pub waiting: bool,
    /// Its callback left an uncaught panic.
    pub threw: bool,
}

/// Lets an engine take part in every drain. A panic in a method is an uncaught panic.
pub trait DrainHook {
    /// Whether the engine has a job of its own, such as a promise reaction. Asked whenever the
    /// loop's microtasks are empty, before any tick that they queued.
    fn has_job(&self) -> bool {
        false
    }

    /// Runs the engine's next job.
    fn run_job(&self) {}

    /// Where the next job comes from, for observers.
    fn job_site(&self) -> Option<Site> {
        None
    }

    /// When the next job was queued, for observers: an earlier [`moment`](crate::observe::moment).
    fn job_queued(&self) -> Option<Moment> {
        None
    }

    /// Ticks, microtasks and jobs are all done: the point at which Node decides that a rejection is
    /// unhandled. If this queues more, the drain goes on, and ends with another call.
    fn drain_ended(&self) {}
}

/// Decides what a real machine leaves to chance, for a loop on the virtual clock.
pub trait Chooser {
    /// How much time has passed unseen. Asked each time that the loop or a source reads the clock.
    fn drift(&self, now: Duration) -> Duration;

    /// Which of `jobs`, oldest first, reports next in this poll phase, if any. Asked again after
    /// each pick. `sleep` is how long poll would sleep if none did: zero if it has other work, and
    /// `Duration::MAX` if it has no deadline, in which case the oldest reports regardless.
    fn arrival(&self, jobs: &[PendingJob], sleep: Duration) -> Option<usize>;

    /// Whether a whole-file read that was picked in its first poll phase reports there, as it can
    /// since Node 26, and not in the next.
    fn reads_in_one_step(&self) -> bool {
        false
    }

    /// A poll phase begins, and the next timer is due in this much time.
    fn timer_ahead(&self, _left: Duration) {}

    /// The loop is waiting for the pool job of this number, and perhaps for so long that the job
    /// `has_stalled`. Returns whether the job may need the loop to serve something first. If not, the
    /// loop waits whatever else is ready, so that the run does not depend on the job's speed.
    fn await_job(&self, _number: u64, _has_stalled: bool) -> bool {
        true
    }

    /// The loop has nothing to do, and time is about to pass. Returns whether the chooser has now let
    /// something happen that it had put off, so that the loop turns first.
    fn release_late(&self, _is_clock_held: bool) -> bool {
        false
    }

    /// Nothing inside the loop can end its sleep. `waits` is every operation that has not finished.
    /// Returns how long to sleep in real time before asking again; `None` for no limit.
    fn patience(&self, _waits: &[Resource]) -> Option<Duration> {
        None
    }
}

/// A pool job whose result the loop has not delivered.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PendingJob {
    /// What it is, such as `fs::read`.
    pub kind: &'static str,
    /// The line that started it.
    pub site: &'static std::panic::Location<'static>,
    /// Whether it stands for work of several steps, which cannot report in the first poll phase.
    pub slow: bool,
    /// The jobs of one sequence, such as those of one file, can only report oldest first.
    pub sequence: Option<u64>,
    /// The time since it was started.
    pub age: Duration,
    /// The poll phases since it was started, this one included.
    pub polls: u64,
}
