//! Spawning a task, and its handle.

use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use async_task::FallibleTask;
use futures_core::FusedFuture;

use crate::base::ids::{LoopId, QueuedWake, TaskId};
use crate::base::panic::Exited;
use crate::run::outcome::Outcome;
use crate::run::{guard, task, waker};
use crate::state::inbox::Door;
use crate::state::ring::{DrainQueue, Item};
use crate::state::{Core, HALTED, current, loop_for, registry};

/// Runs `future` as a task, first polled as a microtask: `queueMicrotask(asyncFunction)`.
///
/// The future need not be `Send`. The task holds the loop through what it waits on: a timer, a
/// socket, or another crate's future that another thread could finish. One that is unfinished when the
/// loop ends is dropped. Dropping the handle detaches it.
///
/// ```
/// nodeloop::block_on(async {
///     let task = nodeloop::spawn(async { 6 * 7 });
///     assert!(!task.is_finished());
///     assert_eq!(task.await, 42);
/// });
/// ```
///
/// # Panics
/// On a thread with no loop.
#[inline]
#[track_caller]
pub fn spawn<F: IntoFuture<IntoFuture: 'static, Output: 'static>>(
    future: F,
) -> JoinHandle<F::Output> {
    let site = Location::caller();
    let core = loop_for("spawn");
    let (handle, first_poll) = JoinHandle::new(core, future.into_future(), site);
    core.queue_item(DrainQueue::Microtask, Item::Woken(first_poll), "spawn", site);
    handle
}

/// Like [`spawn`], but the program may end without this task: Node's `unref`.
///
/// It is `spawn` followed by [`set_ref(false)`](JoinHandle::set_ref). Use it for what runs for as long as
/// the program happens to, such as a cache's sweeper or a channel's consumer.
///
/// ```
/// use nodeloop::{sleep, spawn_background};
///
/// // This returns, although the task never does.
/// nodeloop::block_on(async {
///     spawn_background(async {
///         loop {
///             sleep(std::time::Duration::from_secs(60)).await;
///         }
///     });
/// });
/// ```
///
/// # Panics
/// On a thread with no loop.
#[doc(alias = "unref")]
#[track_caller]
pub fn spawn_background<F: IntoFuture<IntoFuture: 'static, Output: 'static>>(
    future: F,
) -> JoinHandle<F::Output> {
    loop_for("spawn_background");
    let handle = spawn(future);
    handle.set_ref(false);
    handle
}

/// Like [`spawn`], but polls `future` now, as calling a JavaScript `async function` does.
///
/// ```
/// nodeloop::block_on(async {
///     assert!(nodeloop::spawn_eager(async { 6 * 7 }).is_finished());
/// });
/// ```
///
/// # Panics
/// On a thread with no loop. A panic in the first poll goes to the handle, not to the caller.
#[inline]
#[track_caller]
pub fn spawn_eager<F: IntoFuture<IntoFuture: 'static, Output: 'static>>(
    future: F,
) -> JoinHandle<F::Output> {
    let site = Location::caller();
    let core = loop_for("spawn_eager");
    let (handle, first_poll) = JoinHandle::new(core, future.into_future(), site);
    if !core.is(HALTED) {
        poll_now(core, || task::run_wake(core, first_poll));
    }
    handle
}

/// Calls an async function: it polls `future` now, and makes it a detached task if it has to wait.
///
/// # Panics
/// On a thread with no loop. A panic in the future is uncaught.
#[inline(always)]
#[track_caller]
pub fn call_async(future: impl Future<Output = ()> + Unpin + 'static) {
    let (core, site) = (loop_for("Promise::from_async"), Location::caller());
    poll_now(core, || task::call(core, future, site));
}

/// Calls `poll`, which makes a first poll inside the calling code.
#[inline(always)]
fn poll_now(core: &Core, poll: impl FnOnce()) {
    let (_budget, had_exited) = (core.tokio.own_budget(), core.ending.has_exited.get());
    poll();
    // The poll has caught the unwinding of a test's `exit`, which must not return to the caller.
    if core.ending.has_exited.get() && !had_exited {
        std::panic::resume_unwind(Box::new(Exited));
    }
}

type Inner<T> = FallibleTask<Outcome<T>>;

/// A task's result, like the promise that an `async function` returns.
///
/// Its waiter resumes in a microtask once the task has ended, or at once if it already has.
/// Dropping the handle detaches the task.
///
/// ```
/// use nodeloop::{sleep, spawn};
///
/// nodeloop::block_on(async {
///     let (quick, endless) = (spawn(async { "done" }), spawn(sleep(std::time::Duration::MAX)));
///     assert_eq!(quick.await, "done");
///     endless.abort();
/// });
/// ```
///
/// # Panics
/// Awaiting the handle raises the task's panic, and dropping it makes that panic uncaught. It also
/// panics if the task was aborted, or is unfinished, and its loop has ended or is on another thread.
pub struct JoinHandle<T> {
    /// `None` once the result has been taken.
    task: Option<Inner<T>>,
    /// Detaches the task. That needs `T: 'static`, a bound that `Drop` may not add, so `new` stores the function.
    detach: fn(Inner<T>),
    home: LoopId,
    id: TaskId,
}

impl<T: 'static> JoinHandle<T> {
    #[inline]
    fn new<F>(core: &Core, future: F, site: &'static Location<'static>) -> (Self, QueuedWake)
    where
        F: Future<Output = T> + 'static,
    {
        // SAFETY: a `'static` future borrows nothing.
        let (task, id, first_poll) = unsafe { task::add(core, future, site) };
        let detach = |task: Inner<T>| {
            if std::mem::needs_drop::<T>() && task.is_finished() {
                // The output may hold the next handle of a long chain.
                guard::discard(current(), task);
            } else {
                task.detach();
            }
        };
        (JoinHandle { task: Some(task.fallible()), detach, home: core.id.get(), id }, first_poll)
    }
}

impl<T> JoinHandle<T> {
    /// Drops the task's future now; if the task aborts itself, at its next `.await` that waits.
    /// From another thread, it takes effect in the next poll phase.
    ///
    /// To wait for a task that may have been aborted, use [`unless_aborted`](Self::unless_aborted).
    pub fn abort(&self) {
        let id = self.id;
        self.home.run(move || task::abort(current(), id));
    }

    /// Whether the task has returned or panicked, or was dropped with its loop.
    pub fn is_finished(&self) -> bool {
        self.task.as_ref().is_none_or(FallibleTask::is_finished)
    }

    /// A handle with which to abort the task while somebody else awaits it.
    pub fn abort_handle(&self) -> AbortHandle {
        let _door = registry::inbox_of(self.home).map(|inbox| Arc::new(Door::new(inbox)));
        AbortHandle { home: self.home, id: self.id, _door }
    }

    /// Awaits a task that an [`AbortHandle`] may abort. Awaiting the handle itself would then panic.
    pub fn unless_aborted(self) -> impl FusedFuture<Output = Result<T, Aborted>> + Unpin {
        UnlessAborted(self)
    }

    #[inline]
    #[track_caller]
    fn poll_join(&mut self, cx: &mut Context<'_>) -> Poll<Result<T, Aborted>> {
        let home = self.home;
        if !home.is_current() && !home.has_ended() {
            home.polled_elsewhere();
        }
        let task = self.task.as_mut().expect("a `JoinHandle` was polled after it gave its result");
        let poll = if task.is_finished() {
            Pin::new(task).poll(&mut Context::from_waker(Waker::noop()))
        } else {
            Pin::new(task).poll(&mut Context::from_waker(&waker::shielded(current(), cx.waker())))
        };
        match poll {
            Poll::Ready(Some(outcome)) => {
                self.task = None;
                Poll::Ready(Ok(outcome.collect()))
            }
            _ if !home.is_current() => home.polled_elsewhere(),
            Poll::Ready(None) => {
                self.task = None;
                Poll::Ready(Err(Aborted))
            }
            Poll::Pending => Poll::Pending,
        }
    }

    /// With `true`, the task holds the loop until it ends, whatever it waits on.
    ///
    /// With `false`, it is a background task: neither its waker nor the timers and sockets that it
    /// waits on hold the loop. Its pool jobs, its callbacks and the tasks that it spawns still do.
    /// Either setting outlasts the handle.
    #[doc(alias = "ref", alias = "unref")]
    pub fn set_ref(&self, on: bool) {
        let id = self.id;
        self.home.run(move || {
            let core = current();
            core.tasks.set_ref(id, on);
            core.notify_host();
        });
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        match self.poll_join(cx) {
            Poll::Ready(Ok(value)) => Poll::Ready(value),
            Poll::Ready(Err(Aborted)) => {
                panic!(
                    "the task was aborted: await `unless_aborted()` of its handle to allow for that"
                )
            }
            Poll::Pending => Poll::Pending,
        }
    }
}

impl<T> FusedFuture for JoinHandle<T> {
    fn is_terminated(&self) -> bool {
        self.task.is_none()
    }
}

struct UnlessAborted<T>(JoinHandle<T>);

impl<T> Future for UnlessAborted<T> {
    type Output = Result<T, Aborted>;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll_join(cx)
    }
}

impl<T> FusedFuture for UnlessAborted<T> {
    fn is_terminated(&self) -> bool {
        self.0.is_terminated()
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(task) = self.task.take() {
            (self.detach)(task);
        }
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").field("finished", &self.is_finished()).finish_non_exhaustive()
    }
}

/// Aborts a task, from any thread. Dropping it does nothing.
///
/// ```
/// use nodeloop::{Aborted, set_immediate, sleep, spawn};
///
/// nodeloop::block_on(async {
///     let task = spawn(sleep(std::time::Duration::MAX));
///     let handle = task.abort_handle();
///     set_immediate(move || handle.abort());
///     assert_eq!(task.unless_aborted().await, Err(Aborted));
/// });
/// ```
#[derive(Clone)]
pub struct AbortHandle {
    home: LoopId,
    id: TaskId,
    /// Tells the loop that another thread may reach it, so that it does not take main for stuck.
    _door: Option<Arc<Door>>,
}

impl AbortHandle {
    /// As [`JoinHandle::abort`]. It does nothing to a task that has ended.
    pub fn abort(&self) {
        let id = self.id;
        self.home.run(move || task::abort(current(), id));
    }
}

impl fmt::Debug for AbortHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortHandle").finish_non_exhaustive()
    }
}

/// The error of [`JoinHandle::unless_aborted`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aborted;

impl fmt::Display for Aborted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task was aborted")
    }
}

impl std::error::Error for Aborted {}
