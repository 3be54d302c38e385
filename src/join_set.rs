//! A group of tasks.

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use futures_core::{FusedFuture, Stream};
use pin_project_lite::pin_project;

use crate::source::SerialMap;
use crate::{AbortHandle, Aborted, JoinHandle, source, spawn, spawn_eager};

/// A group of tasks, whose results come in the order in which they end. It is tokio's `JoinSet`.
///
/// Dropping it aborts the tasks, oldest first. Whoever waits for a result resumes in a microtask. The
/// set itself does not hold the loop; its tasks do, as those of [`spawn`].
///
/// ```
/// use nodeloop::{JoinSet, sleep, testing::Log};
/// use std::time::Duration;
///
/// let order = Log::record(async |log| {
///     let mut mirrors = JoinSet::new();
///     for (name, seconds) in [("slow", 3), ("quick", 1), ("dead", 3600)] {
///         mirrors.spawn(async move {
///             sleep(Duration::from_secs(seconds)).await;
///             name
///         });
///     }
///     for _ in 0..2 {
///         log.push(mirrors.join_next().await.unwrap().unwrap());
///     }
///     // The third is aborted here.
/// });
/// assert_eq!(order, ["quick", "slow"]);
/// ```
///
/// # Panics
/// A task's panic is raised where its result is taken, and the set can be used on. If the set is
/// dropped first, the panic is uncaught: see [`on_uncaught`](crate::on_uncaught).
#[must_use = "dropping it aborts its tasks"]
pub struct JoinSet<T> {
    /// The tasks whose result has not been taken, by a number that rises with each spawn.
    tasks: SerialMap<JoinHandle<T>>,
    next_number: u64,
    ended: Arc<Ended>,
}

/// How the tasks tell their set that they have ended. The lock makes the set `Send`.
#[derive(Default)]
struct Ended(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    numbers: VecDeque<u64>,
    /// Whoever waits for the next number.
    waiter: Option<Waker>,
}

impl Ended {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pin_project! {
    /// A task's future. It is dropped however the task ends: by returning, panicking or being aborted.
    struct Member<F> {
        #[pin]
        future: F,
        _notice: Notice,
    }
}

impl<F: Future> Future for Member<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.project().future.poll(cx)
    }
}

/// Queues a task's number when it is dropped.
struct Notice {
    number: u64,
    ended: Arc<Ended>,
}

impl Drop for Notice {
    fn drop(&mut self) {
        let mut queue = self.ended.lock();
        queue.numbers.push_back(self.number);
        let waiter = queue.waiter.take();
        drop(queue);
        waiter.into_iter().for_each(Waker::wake);
    }
}

impl<T: 'static> JoinSet<T> {
    /// Adds a task, as [`spawn`] does. For a pool job, pass the future of `spawn_blocking`.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[track_caller]
    pub fn spawn<F>(&mut self, future: F) -> AbortHandle
    where
        F: IntoFuture<Output = T, IntoFuture: 'static>,
    {
        let task = spawn(self.member(future));
        self.insert(task)
    }

    /// Adds a task and polls it now, as [`spawn_eager`] does.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[track_caller]
    pub fn spawn_eager<F>(&mut self, future: F) -> AbortHandle
    where
        F: IntoFuture<Output = T, IntoFuture: 'static>,
    {
        let task = spawn_eager(self.member(future));
        self.insert(task)
    }

    fn member<F: IntoFuture>(&mut self, future: F) -> Member<F::IntoFuture> {
        let future = future.into_future();
        self.next_number += 1;
        Member { future, _notice: Notice { number: self.next_number, ended: self.ended.clone() } }
    }

    fn insert(&mut self, task: JoinHandle<T>) -> AbortHandle {
        self.tasks.get_or_insert_with(self.next_number, || task).abort_handle()
    }
}

impl<T> JoinSet<T> {
    /// An empty set. It needs no loop.
    pub fn new() -> Self {
        JoinSet { tasks: SerialMap::new(), next_number: 0, ended: Arc::default() }
    }

    /// How many results are still to be taken.
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    /// Whether every result has been taken.
    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// Waits for the next task to end, or gives `None` if the set is empty. Dropping the future loses
    /// no result.
    pub fn join_next(&mut self) -> JoinNext<'_, T> {
        JoinNext(Some(self))
    }

    /// The result of a task that has ended, if there is one.
    #[track_caller]
    pub fn try_join_next(&mut self) -> Option<Result<T, Aborted>> {
        let task = loop {
            let number = *self.ended.lock().numbers.front()?;
            // A task gives notice a moment before its result is stored.
            if self.tasks.get(number).is_some_and(|task| !task.is_finished()) {
                return None;
            }
            self.ended.lock().numbers.pop_front();
            if let Some(task) = self.tasks.remove(number) {
                break task;
            }
        };
        match Pin::new(&mut task.unless_aborted()).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => Some(result),
            // It has been aborted, and is still being dropped further up the stack.
            Poll::Pending => Some(Err(Aborted)),
        }
    }

    /// [`join_next`](Self::join_next), for a future that is written by hand.
    #[track_caller]
    pub fn poll_join_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, Aborted>>> {
        let result = self.try_join_next();
        if result.is_some() || self.is_empty() {
            return Poll::Ready(result);
        }
        let waker = source::local_waker(cx.waker());
        let mut queue = self.ended.lock();
        let (_earlier, has_notice) = (queue.waiter.replace(waker), !queue.numbers.is_empty());
        drop(queue);
        if has_notice {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    /// Waits for every task, and gives the results in the order in which they ended. A task that was
    /// aborted has none.
    pub async fn join_all(mut self) -> Vec<T> {
        let mut results = Vec::with_capacity(self.len());
        while let Some(result) = self.join_next().await {
            results.extend(result.ok());
        }
        results
    }

    /// Aborts every task. Each stays in the set, and gives `Aborted` unless it had ended.
    pub fn abort_all(&mut self) {
        self.tasks.values().for_each(JoinHandle::abort);
    }

    /// Aborts every task, and empties the set.
    pub async fn shutdown(&mut self) {
        self.abort_all();
        while self.join_next().await.is_some() {}
    }

    /// Empties the set, and lets its tasks run on.
    pub fn detach_all(&mut self) {
        self.tasks = SerialMap::new();
        self.ended = Arc::default();
    }
}

impl<T> Drop for JoinSet<T> {
    fn drop(&mut self) {
        let _nobody_waits = self.ended.lock().waiter.take();
        self.abort_all();
    }
}

impl<T> Default for JoinSet<T> {
    fn default() -> Self {
        JoinSet::new()
    }
}

impl<T: 'static, F: IntoFuture<Output = T, IntoFuture: 'static>> Extend<F> for JoinSet<T> {
    #[track_caller]
    fn extend<I: IntoIterator<Item = F>>(&mut self, futures: I) {
        for future in futures {
            self.spawn(future);
        }
    }
}

impl<T: 'static, F: IntoFuture<Output = T, IntoFuture: 'static>> FromIterator<F> for JoinSet<T> {
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = F>>(futures: I) -> Self {
        let mut set = JoinSet::new();
        set.extend(futures);
        set
    }
}

impl<T> Stream for JoinSet<T> {
    type Item = Result<T, Aborted>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.poll_join_next(cx)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len(), Some(self.len()))
    }
}

impl<T> fmt::Debug for JoinSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinSet").field("len", &self.len()).finish_non_exhaustive()
    }
}

/// The future of [`JoinSet::join_next`].
#[must_use = "futures do nothing unless they are awaited"]
pub struct JoinNext<'a, T>(Option<&'a mut JoinSet<T>>);

impl<T> Future for JoinNext<'_, T> {
    type Output = Option<Result<T, Aborted>>;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let set = self.0.as_mut().expect("a `JoinNext` was polled after it gave its result");
        set.poll_join_next(cx).map(|result| {
            self.0 = None;
            result
        })
    }
}

impl<T> FusedFuture for JoinNext<'_, T> {
    fn is_terminated(&self) -> bool {
        self.0.is_none()
    }
}

impl<T> fmt::Debug for JoinNext<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinNext").finish_non_exhaustive()
    }
}
