//! Work that finishes on any thread, and resumes its waiter in a phase.

use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, ready};
use std::{fmt, thread};

use futures_core::FusedFuture;

use crate::api::source::op::Op;
use crate::base::context::AsyncContext;
use crate::base::ids::{LoopId, OpId};
use crate::base::kind::Kind;
use crate::base::phase::Phase;
use crate::run::context::{capture, run_in};
use crate::run::outcome::Outcome;
use crate::run::sleep::order_messages;
use crate::run::thread_bound::ThreadBound;
use crate::state::current;
use crate::state::inbox::{Inbox, Message};
use crate::state::pool_jobs::{Delivery, Done};

static COMPLETION: Kind = Kind::new("completion");

type Shared<T> = Arc<Mutex<Slot<T>>>;

/// Where the result waits to be taken.
struct Slot<T> {
    outcome: Option<Outcome<T>>,
    /// The `AsyncLocalStorage` context of the code that began the work, or `None` if that was empty.
    context: Option<ThreadBound<AsyncContext>>,
}

fn new_slot<T>() -> Shared<T> {
    let context = Some(capture(current())).filter(|it| it.0.is_some()).map(ThreadBound::new);
    Arc::new(Mutex::new(Slot { outcome: None, context }))
}

impl<T> Drop for Slot<T> {
    /// A failure that nobody has taken reports itself as it is dropped, and `on_uncaught` has to see
    /// whose it was.
    fn drop(&mut self) {
        if let Some(context) = self.context.as_ref().and_then(ThreadBound::get) {
            run_in(context, || self.outcome = None);
        }
    }
}

/// How many steps Node takes for a piece of work. Only a turn of the loop starts the next one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Steps {
    /// It can be delivered in the next poll phase, as a `stat` can.
    One,
    /// It is delivered no sooner than the second poll phase from now, as a `writeFile` is.
    Several,
    /// As `Several`, but the explorer also tries `One`: a `readFile`, which Node 26 does in one step.
    SeveralOrOne,
}

/// Makes a result that any thread can supply, and whose waiter resumes in `phase`: `uv_async_t`.
///
/// It holds the loop until it is delivered, or until the [`Completion`] is dropped. Virtual time
/// does not wait for it; see [`Completion::start`] for work that it does wait for.
///
/// ```
/// use nodeloop::{Phase, phase, source::completion};
///
/// nodeloop::block_on(async {
///     let (completer, result) = completion(Phase::Poll);
///     std::thread::spawn(|| completer.complete(6 * 7));
///     assert_eq!((result.await, phase()), (42, Phase::Poll));
/// });
/// ```
///
/// # Panics
/// If `phase` is `Main` or `Timers`, or on a thread with no loop.
#[track_caller]
pub fn completion<T: Send + 'static>(phase: Phase) -> (Completer<T>, Completion<T>) {
    phase.assert_has_queue();
    let op = Op::new(&COMPLETION, std::panic::Location::caller());
    let result = new_slot();
    let completer = Completer::new(op.id(), &COMPLETION, phase, Steps::One, Arc::clone(&result));
    (completer, Completion { op, result, is_pool_job: false, is_done: false })
}

/// Supplies the result of a [`Completion`], from any thread. Dropping it unused makes the waiter
/// panic.
pub struct Completer<T: Send + 'static> {
    delivery: Delivery,
    home: LoopId,
    inbox: Arc<Inbox>,
    /// `None` once it has been sent.
    result: Option<Shared<T>>,
}

/// Arms the op, and says how its result is to be delivered. It is apart from [`Completer::new`] so as not to
/// be compiled again for each type of result.
fn arm(id: OpId, kind: &Kind, phase: Phase, steps: Steps) -> Delivery {
    id.arm();
    let (core, slow) = (current(), steps != Steps::One);
    let job = kind.is_pool_job.then(|| core.pool_jobs.add(id, slow, &core.clock, core.poll.turn()));
    order_messages(core);
    let earliest = core.poll.turn() + 1 + u64::from(slow);
    Delivery { id, phase, earliest, may_be_early: steps == Steps::SeveralOrOne, job }
}

impl<T: Send + 'static> Completer<T> {
    fn new(id: OpId, kind: &Kind, phase: Phase, steps: Steps, result: Shared<T>) -> Self {
        let (delivery, core) = (arm(id, kind, phase, steps), current());
        Completer { delivery, home: core.id.get(), inbox: core.inbox(), result: Some(result) }
    }

    /// Tells a [`Chooser`](crate::source::Chooser) that the pool jobs with this number run one after
    /// another. Call it on the loop's thread.
    #[doc(hidden)]
    pub fn set_sequence(&self, sequence: u64) {
        if let Some(number) = self.delivery.job.filter(|_| self.home.is_current()) {
            current().pool_jobs.set_sequence(number, sequence);
        }
    }

    /// For a pool job, the number by which a [`Chooser`](crate::source::Chooser) hears of it.
    pub fn job_number(&self) -> Option<u64> {
        self.delivery.job
    }

    /// Lets work of several [`Steps`] report in the next poll phase, since its first step has failed.
    #[doc(hidden)]
    pub fn cut_short(&mut self) {
        self.delivery.earliest = 0;
    }

    /// Delivers `value`. If the loop has ended, nobody is woken.
    pub fn complete(self, value: T) {
        self.finish(Ok(value));
    }

    /// Delivers a value or a panic. The waiter raises the panic; with no waiter, it is uncaught.
    pub fn finish(mut self, result: thread::Result<T>) {
        self.send(Some(Outcome::new(result, self.home)));
    }

    fn send(&mut self, outcome: Option<Outcome<T>>) {
        if let Some(result) = self.result.take() {
            result.lock().unwrap_or_else(PoisonError::into_inner).outcome = outcome;
            self.inbox.post(Message::Complete(Done { delivery: self.delivery, result }));
        }
    }
}

impl<T: Send + 'static> Drop for Completer<T> {
    fn drop(&mut self) {
        self.send(None);
    }
}

impl<T: Send + 'static> fmt::Debug for Completer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completer").field("phase", &self.delivery.phase).finish_non_exhaustive()
    }
}

/// The future half of a [`completion`]. Dropping it cancels nothing.
///
/// # Panics
/// If the work panicked or its [`Completer`] was dropped; if it is polled on another thread; and if
/// its loop ended before the work did.
pub struct Completion<T> {
    op: Op,
    result: Shared<T>,
    is_pool_job: bool,
    /// It has given its result.
    is_done: bool,
}

impl<T: Send + 'static> Completion<T> {
    /// Hands a completer for the poll phase to `begin`: now, or when this thread next starts a loop.
    ///
    /// If `kind` is a [pool job](Kind::pool_job), virtual time waits for it.
    pub fn start(
        kind: &'static Kind,
        site: &'static std::panic::Location<'static>,
        steps: Steps,
        begin: impl FnOnce(Completer<T>) + Send + 'static,
    ) -> Self {
        let result = new_slot();
        let shared = Arc::clone(&result);
        let op = Op::start_at(kind, site, move |id| {
            begin(Completer::new(id, kind, Phase::Poll, steps, shared))
        });
        Completion { op, result, is_pool_job: kind.is_pool_job, is_done: false }
    }
}

impl<T> Completion<T> {
    fn take(&mut self) -> Option<Outcome<T>> {
        self.is_done = true;
        let mut slot = self.result.lock().unwrap_or_else(PoisonError::into_inner);
        let (outcome, _context) = (slot.outcome.take(), slot.context.take());
        drop(slot);
        outcome
    }
}

impl<T> Future for Completion<T> {
    type Output = T;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let home = self.op.home();
        if home != LoopId::EARLY && home.has_ended() {
            let Some(outcome) = self.take() else { home.polled_elsewhere() };
            return Poll::Ready(outcome.collect());
        }
        ready!(self.op.poll(cx));
        let outcome = self.take().expect(
            "a `Completion` has no result: it was polled again after giving it, or its `Completer` \
             was dropped without a call to `complete`",
        );
        Poll::Ready(outcome.collect())
    }
}

impl<T> FusedFuture for Completion<T> {
    fn is_terminated(&self) -> bool {
        self.is_done
    }
}

impl<T> Drop for Completion<T> {
    fn drop(&mut self) {
        if !self.is_pool_job {
            self.op.set_ref(false);
        }
    }
}

impl<T> fmt::Debug for Completion<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completion").finish_non_exhaustive()
    }
}
