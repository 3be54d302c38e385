//! How timers, I/O and your own event sources plug into the loop.
//!
//! An [`Op`] stands for one thing that is waited for, and has a closure or a waiting task. To *fire* it is to run
//! that. Somebody has to: the loop, if the op is [queued](OpId::queue) for a phase; a [`Source`], if it is
//! [armed](OpId::arm); or another thread, through a [`completion`]. Times here are the `Duration` since the loop
//! was made. The manual's page for library authors writes a whole source.
//!
//! ```
//! use nodeloop::source::{Kind, Op};
//! use nodeloop::{Phase, phase};
//!
//! static BEFORE_POLL: Kind = Kind::new("before_poll");
//!
//! nodeloop::block_on(async {
//!     let mut op = Op::start(&BEFORE_POLL, |id| id.queue(Phase::Prepare));
//!     std::future::poll_fn(|cx| op.poll(cx)).await;
//!     assert_eq!(phase(), Phase::Prepare);
//! });
//! ```

pub(crate) mod completion;
mod home;
pub(crate) mod op;

use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

pub use crate::api::source::completion::{Completer, Completion, Steps, completion};
pub use crate::api::source::op::Op;
#[doc(hidden)]
pub use crate::api::spawn::call_async;
use crate::api::spawn::spawn_eager;
#[doc(hidden)]
pub use crate::api::tick::queue_microtask_in;
#[doc(hidden)]
pub use crate::api::time::idle_time;
use crate::base::context::AsyncContext;
use crate::base::ids::TaskKey;
pub use crate::base::ids::{LoopId, OpId};
pub use crate::base::kind::Kind;
pub use crate::base::panic::uncaught_error;
#[doc(hidden)]
pub use crate::base::panic::{explain_panic, panic_text, uncaught_error_with};
use crate::base::phase::{Compat, Phase};
use crate::base::platform::Instant;
#[doc(hidden)]
pub use crate::base::serial_map::SerialMap;
#[doc(hidden)]
pub use crate::base::spin::Spin;
#[doc(hidden)]
pub use crate::base::traits::{Chooser, PendingJob};
pub use crate::base::traits::{Fired, Pass, Reactor, Source, Wait};
#[doc(hidden)]
pub use crate::base::waker_id::WakerId;
#[doc(hidden)]
pub use crate::run::thread_bound::ThreadBound;
use crate::run::{self, guard, virtual_time};
#[doc(hidden)]
pub use crate::state::clock::LONGEST;
pub use crate::state::threads::HelperThread;
use crate::state::{HALTED, OBSERVED, current, loop_for};

impl Pass<'_> {
    /// The reading of the clock that found the source due.
    pub fn now(&self) -> Duration {
        self.now.unwrap_or_else(|| virtual_time::read_clock(current()))
    }

    /// Runs an armed op's callback, or polls the task that awaits it. This is user code, so the
    /// source must have nothing borrowed. If the loop is ending, nothing runs.
    #[inline]
    pub fn fire(&self, id: OpId) -> Fired {
        run::op::fire(current(), id)
    }

    /// As [`fire`](Self::fire), for a timer. Observers are told when it was `due`.
    #[doc(hidden)]
    #[inline]
    pub fn fire_timer(&self, id: OpId, due: Duration) -> Fired {
        if current().is(OBSERVED) {
            current().observers.set_due(id, due);
        }
        self.fire(id)
    }

    /// In the poll phase, delivers now what other threads have sent, which otherwise follows the sources.
    #[doc(hidden)]
    pub fn deliver_messages(&self) {
        if current().phase.get() == Phase::Poll {
            run::poll::deliver_messages(current());
        }
    }

    /// Runs the ticks and microtasks. Node does so after each callback.
    #[inline]
    pub fn drain(&self) {
        run::drain::drain(current());
    }
}

/// Adds a source for the rest of this loop's life. Sources of one phase run in this order.
///
/// # Panics
/// On a thread with no loop, or if the source's phase is `Main`.
#[track_caller]
pub fn install(source: Rc<dyn Source>) {
    let phase = source.phase();
    assert!(phase != Phase::Main, "a source runs in a turn: name a phase other than `Main`");
    loop_for("source::install").phases.add_source(phase, source);
}

/// Adds the loop's reactor, as a source too.
///
/// # Panics
/// On a thread with no loop, or if the loop has a reactor.
#[track_caller]
pub fn install_reactor<R: Reactor + 'static>(reactor: Rc<R>) {
    let core = loop_for("source::install_reactor");
    assert!(
        !core.poll.has_reactor(),
        "a loop has one reactor: register the descriptor with `io::Async` instead"
    );
    core.inbox().set_sleeper(reactor.notifier());
    core.poll.set_reactor(Rc::clone(&reactor) as Rc<dyn Reactor>);
    install(reactor);
}

/// Reads the loop's clock, in order to set or test a deadline.
///
/// # Panics
/// On a thread with no loop.
#[inline]
#[track_caller]
pub fn clock() -> Duration {
    virtual_time::read_clock(loop_for("source::clock"))
}

/// What the loop's [`clock`] reads at `instant`, or zero if that was before the loop began.
///
/// # Panics
/// On a thread with no loop.
#[doc(hidden)]
#[inline]
#[track_caller]
pub fn time_of(instant: Instant) -> Duration {
    loop_for("source::time_of").clock.time_of(instant)
}

/// How many poll phases this thread's loop has begun. A source can use it to ration its work by turns.
#[inline]
pub fn turn() -> u64 {
    current().poll.turn()
}

/// This loop's one value of type `T`, which `init` makes at the first call. It is dropped when the
/// loop ends.
///
/// ```
/// use std::{cell::Cell, rc::Rc};
///
/// #[derive(Default)]
/// struct Requests(Cell<u32>);
///
/// let requests = || nodeloop::source::local::<Requests>(Rc::default);
/// nodeloop::block_on(async {
///     requests().0.set(7);
///     assert_eq!(requests().0.get(), 7);
/// });
/// nodeloop::block_on(async { assert_eq!(requests().0.get(), 0) });
/// ```
///
/// # Panics
/// On a thread with no loop.
#[inline]
#[track_caller]
pub fn local<T: 'static>(init: impl FnOnce() -> Rc<T>) -> Rc<T> {
    #[cold]
    fn add<T: 'static>(init: impl FnOnce() -> Rc<T>) -> Rc<T> {
        let value = init();
        current().phases.add_local(Rc::clone(&value));
        value
    }

    loop_for("source::local").phases.local().unwrap_or_else(|| add(init))
}

/// Whether this thread's loop is on the virtual clock.
#[inline]
pub fn is_virtual() -> bool {
    current().clock.is_virtual() && LoopId::current().is_some()
}

/// Whether a [`Chooser`] decides the races of this thread's loop.
#[doc(hidden)]
#[inline]
pub fn has_chooser() -> bool {
    current().clock.is_virtual() && current().clock.chooser().is_some()
}

/// Whether this thread's loop has a [`Reactor`].
#[doc(hidden)]
pub fn has_reactor() -> bool {
    current().poll.has_reactor()
}

/// The Node that this thread's loop follows.
///
/// # Panics
/// On a thread with no loop.
#[inline]
#[track_caller]
pub fn compat() -> Compat {
    loop_for("source::compat").compat.get()
}

/// Whether this thread's loop is ending, so that no further callback will run.
#[inline]
pub fn is_ending() -> bool {
    current().is(HALTED)
}

/// Wakes `waker`, and polls its task now, as part of the calling callback, with no queue between.
///
/// # Panics
/// On a thread with no loop.
#[inline]
#[track_caller]
pub fn resume(waker: Waker) {
    run::task::resume_waker(loop_for("source::resume"), waker);
}

/// Has `f` called once, when the poll of the running task returns, or a poll inside that one. It replaces
/// any `f` that is waiting, and must run no user code. Returns false if no task of ours is running.
#[doc(hidden)]
#[inline]
pub fn after_this_poll(f: fn()) -> bool {
    let tasks = &current().tasks;
    let is_in_task = ![TaskKey::NONE, TaskKey::TOKIO].contains(&tasks.running.get());
    if is_in_task {
        tasks.after_poll.set(Some(f));
    }
    is_in_task
}

/// A clone of `waker` that does not hold the loop, for a future that only its own loop can finish.
///
/// An ordinary clone holds it while another thread exists, since it might be given to that. A
/// wrapper that polls other futures with a waker of its own needs an ordinary one: it is how the loop
/// knows that the task may be waiting for those.
#[inline]
pub fn local_waker(waker: &Waker) -> Waker {
    run::waker::uncounted(current(), waker)
}

/// Starts a detached task now, which runs in `context`, and not in the caller's.
#[doc(hidden)]
#[track_caller]
pub fn start_task_in(context: &AsyncContext, future: impl Future<Output = ()> + 'static) {
    let _entered = run::context::enter(current(), context);
    drop(spawn_eager(future));
}

/// Calls a user's closure as part of the calling callback. A panic in it is an uncaught panic.
#[doc(hidden)]
pub fn guarded(f: impl FnOnce()) {
    guard::guarded(current(), f);
}

/// Wraps a user's job for a thread of this loop's pool. There it sees the hosted tokio runtime, if any,
/// and an [`exit`](crate::exit) in a test ends only that test.
#[doc(hidden)]
pub fn for_pool<T>(job: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let core = current();
    let test = core.ending.role.get().is_test().then(|| core.id.get());
    core.tokio.share_with(move || {
        current().ending.works_for_test.set(test);
        job()
    })
}

/// Drops a user's value as the loop does: a panic in its destructor is an uncaught panic, and a
/// chain of values that drop each other this way costs no stack.
pub fn discard<T: 'static>(value: T) {
    guard::discard(current(), value);
}
