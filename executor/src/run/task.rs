//! Making a task, polling it once, and aborting it. `state/tasks.rs` has its states.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use async_task::{Runnable, Task};
use pin_project_lite::pin_project;

use crate::base::context::AsyncContext;
use crate::base::ids::{QueuedWake, TaskId, TaskKey};
use crate::base::site::Caller;
use crate::base::waker_data::Owner;
use crate::run::bind::call_in;
use crate::run::callback::report_thrown;
use crate::run::context;
use crate::run::guard::{catch, discard, guarded};
use crate::run::outcome::Outcome;
use crate::run::waker::{self, Waiter};
use crate::state::tasks::Cause;
use crate::state::{Core, HALTED, OBSERVED, THROWN, current};

/// Makes a task, and the wake for its first poll.
///
/// # Safety
/// The loop must be torn down before anything that `future` borrows ends.
#[inline]
pub(crate) unsafe fn add<F: Future>(
    core: &Core,
    future: F,
    site: Caller,
) -> (Task<Outcome<F::Output>>, TaskId, QueuedWake) {
    let future =
        Guarded { future: Some(future), context: context::capture(core), waker: Owner::default() };
    // SAFETY: the caller's promise.
    let (runnable, task) = unsafe { future.spawn() };
    let (id, first_poll) = core.tasks.insert(Some(runnable), site);
    (task, id, first_poll)
}

/// Polls `future` as a part of the calling code, and makes it a detached task only if it has to wait.
///
/// Until then it has just a slot, which gives it a waker of its own. Most calls of an async function that
/// finds its answer ready are spared async-task's allocation and atomic operations.
#[inline(always)]
pub(crate) fn call<F: Future<Output = ()> + Unpin + 'static>(
    core: &Core,
    mut future: F,
    site: Caller,
) {
    let (context, mut waker) = (context::capture(core), Owner::default());
    let key = core.tasks.reserve(core.id.get(), site);
    as_running(core, key, || {
        let poll = |waker: &Waker| Pin::new(&mut future).poll(&mut Context::from_waker(waker));
        let waits = core.is(HALTED)
            || catch(core, || waker::lend(&mut waker, key, poll)) == Some(Poll::Pending);
        if waits {
            // SAFETY: a `'static` future borrows nothing.
            let (runnable, task) =
                unsafe { Guarded { future: Some(future), context, waker }.spawn() };
            task.detach();
            core.tasks.handed_back.set(Some(runnable));
        } else {
            guarded(core, || drop(future));
        }
        waits
    });
}

/// Polls the task, if it still lives.
#[inline(always)]
pub(crate) fn resume(core: &Core, key: TaskKey) {
    match core.tasks.unpark(key) {
        Some(Some(runnable)) => as_running(core, key, || runnable.run()),
        // It is being polled further up the stack.
        Some(None) => waker::resume_later(core, key, "wake"),
        None => {}
    }
}

/// [`resume`], for a microtask that does nothing else, and has no other behind it.
///
/// If the task now awaits a microtask, that is the next. It then takes that without leaving its
/// `Runnable`, whose atomic operations are most of the cost of a hop.
#[inline(never)]
pub(crate) fn resume_alone(core: &Core, key: TaskKey) {
    // tokio's budget is renewed between two callbacks, so a loop that hosts it has to step in.
    core.tasks.alone.set(if core.tokio.is_hosted() { TaskKey::NONE } else { key });
    resume(core, key);
    core.tasks.alone.set(TaskKey::NONE);
}

/// Takes the next microtask out of the queue, if the loop would do nothing but poll the running task.
fn take_own_microtask() -> bool {
    let core = current();
    let key = core.tasks.running.get();
    !core.is(OBSERVED | THROWN | HALTED)
        && core.tasks.after_poll.get().is_none()
        && core.microtasks.skip_if(|next| next == key && core.tasks.keep_running(key))
}

/// Polls the task that `wake` is for, unless that is void.
pub(crate) fn run_wake(core: &Core, wake: QueuedWake) {
    if let Some(key) = core.tasks.task_of(wake, core.id.get()) {
        resume(core, key);
    }
}

/// Polls the task behind any waker, as part of the calling callback.
#[inline]
pub(crate) fn resume_waker(core: &Core, waker: Waker) {
    match Waiter::of(core, &waker) {
        _ if core.is(HALTED) => {}
        Waiter::Task(key) => resume(core, key),
        Waiter::Foreign(_) => _ = resume_through(core, waker),
    }
}

/// Wakes a waker that may wrap those of tasks, as `FuturesUnordered`'s does, and polls those tasks now.
/// Returns one of them that is in the foreground afterwards.
pub(crate) fn resume_through(core: &Core, waker: Waker) -> Option<TaskKey> {
    let before = core.tasks.cause.replace(Cause::Firing);
    guarded(core, || waker.wake());
    core.tasks.cause.set(before);

    let mut woken = core.tasks.replace_fired(Vec::new());
    woken.dedup();
    if woken.is_empty() {
        core.tokio.note_foreign_wake();
    }
    for key in &woken {
        if report_thrown(core) {
            resume(core, *key);
        }
    }
    let in_foreground = woken.drain(..).find(|key| core.tasks.is_foreground(*key));
    // The empty list goes back, so that the next firing need not allocate.
    core.tasks.replace_fired(woken);
    in_foreground
}

/// Calls `poll` with the task as the running one. Then parks the task if that returns true, and else ends it.
#[inline(always)]
fn as_running(core: &Core, key: TaskKey, poll: impl FnOnce() -> bool) {
    let tasks = &core.tasks;
    let outer = tasks.running.replace(key);
    let is_pending = poll();
    tasks.running.set(outer);
    if let Some(after_poll) = tasks.after_poll.get() {
        tasks.after_poll.set(None);
        after_poll();
    }
    if !is_pending {
        tasks.cause.set(tasks.usual_cause());
        tasks.remove(key.index());
    } else if tasks.park(key) {
        discard(core, tasks.remove(key.index()));
    }
}

pub(crate) fn abort(core: &Core, id: TaskId) {
    if core.tasks.mark_aborted(id) {
        discard(core, core.tasks.remove(id.index as usize));
        core.notify_host();
    }
}

pin_project! {
    /// Polls a user's future with our waker, and keeps its panics from async-task, which would
    /// swallow one in `poll` and abort on one in `drop`.
    struct Guarded<F> {
        #[pin]
        future: Option<F>,
        context: AsyncContext,
        waker: Owner,
    }

    impl<F> PinnedDrop for Guarded<F> {
        fn drop(this: Pin<&mut Self>) {
            this.drop_future();
        }
    }
}

impl<F> Guarded<F> {
    /// Drops the future in the task's context, whoever has ended the task, and then lets that go.
    #[inline]
    fn drop_future(self: Pin<&mut Self>) {
        let mut this = self.project();
        if this.future.is_some() {
            call_in(this.context, || this.future.set(None));
        }
        if let Some(frame) = this.context.0.take() {
            discard(current(), frame);
        }
    }
}

impl<F: Future> Guarded<F> {
    /// # Safety
    /// As for [`add`].
    #[inline(always)]
    unsafe fn spawn(self) -> (Runnable, Task<Outcome<F::Output>>) {
        let hand_back = |runnable| current().tasks.handed_back.set(Some(runnable));
        // SAFETY: the future is neither `Send` nor `'static`. The `Runnable` stays in this thread's table
        // until it is dropped here, in teardown at the latest, and async-task's waker never leaves
        // `Guarded::poll`. `hand_back` is `Send + Sync + 'static`.
        unsafe { async_task::spawn_unchecked(self, hand_back) }
    }
}

impl<F: Future> Future for Guarded<F> {
    type Output = Outcome<F::Output>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.as_mut().project();
        let mut future = this.future.as_pin_mut().expect("a task ends only once");
        let poll = || {
            let _entered = context::enter(current(), this.context);
            let tasks = &current().tasks;
            waker::lend(this.waker, tasks.running.get(), |waker| {
                let cx = &mut Context::from_waker(waker);
                loop {
                    let poll = future.as_mut().poll(cx);
                    if poll.is_ready() || !tasks.runs_alone() || !take_own_microtask() {
                        return poll;
                    }
                }
            })
        };
        let outcome = match catch_unwind(AssertUnwindSafe(poll)) {
            Ok(Poll::Pending) => {
                // Has async-task hand the `Runnable` straight back, to be parked.
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            Ok(Poll::Ready(value)) => Outcome::value(value),
            Err(payload) => Outcome::panic(payload, current().id.get(), self.context.clone()),
        };
        self.drop_future();
        // async-task wakes the `JoinHandle`'s waiter next.
        current().tasks.cause.set(Cause::Join);
        Poll::Ready(outcome)
    }
}
