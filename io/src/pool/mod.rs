//! The thread pool: libuv's `uv_queue_work`. Each loop has its own, started on demand.

mod lane;
mod queue;
#[cfg(all(test, loom))]
mod queue_model;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, io};

use nodeloop_executor::source::{self, Completer, Completion, Kind, Pass, Source};
use nodeloop_executor::{Phase, host};

pub(crate) use lane::Lane;
use queue::{Job, Queue};

/// The most threads that a pool may have, as in libuv.
pub const LARGEST_POOL: usize = 1024;
/// How many it may have unless the loop says otherwise, as in libuv.
pub const DEFAULT_POOL: usize = 4;
/// How long to wait before trying again to start a first thread.
const RETRY: Duration = Duration::from_millis(10);

static BLOCKING: Kind = Kind::new("spawn_blocking").job();

/// Runs `f` on the pool, and resumes in the poll phase with its result: Node's `napi_async_work`.
///
/// The job takes its place in line now. It holds the loop, and dropping the future cancels nothing.
///
/// ```
/// use nodeloop::{Phase, phase, spawn_blocking};
///
/// nodeloop::block_on(async {
///     assert_eq!(spawn_blocking(|| 6 * 7).await, 42);
///     assert_eq!(phase(), Phase::Poll);
/// });
/// ```
///
/// # Panics
/// Awaiting the future raises a panic of `f`, and dropping it makes that panic uncaught. It also
/// panics if it is polled on another thread, or if its loop ended before the job did. If the system
/// refuses the pool's first thread, that is an uncaught panic; the job waits, and the pool retries.
#[doc(alias = "uv_queue_work")]
#[track_caller]
pub fn spawn_blocking<T, F>(f: F) -> Blocking<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    start(&BLOCKING, Route::Direct, f)
}

/// The way that a job takes through the pool.
pub(crate) enum Route {
    Direct,
    /// As `Direct`, but it reports no sooner than the second poll phase.
    TwoTurns,
    /// A name lookup. These may be slow, so they get half the threads at most, as in libuv.
    Lookup,
    /// After the earlier jobs of the same lane.
    InOrder(Lane),
}

#[track_caller]
pub(crate) fn start<T, F>(kind: &'static Kind, route: Route, f: F) -> Blocking<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    let slow = matches!(route, Route::TwoTurns);
    Blocking(Completion::start(kind, slow, move |completer: Completer<T>| {
        let job: Job = Box::new(move |worked| {
            let result = catch_unwind(AssertUnwindSafe(f));
            worked();
            completer.finish(result);
        });
        match route {
            Route::Direct | Route::TwoTurns => submit(job, false),
            Route::Lookup => submit(job, true),
            Route::InOrder(lane) => lane.push(job).into_iter().for_each(|job| submit(job, false)),
        }
    }))
}

/// The future of [`spawn_blocking`]. Dropping it cancels nothing.
pub struct Blocking<T>(Completion<T>);

impl<T> Future for Blocking<T> {
    type Output = T;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        Pin::new(&mut self.0).poll(cx)
    }
}

impl<T> fmt::Debug for Blocking<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Blocking").finish_non_exhaustive()
    }
}

thread_local! {
    // No destructor, for the same reason as the executor's state: `close` frees the contents.
    static POOL: ManuallyDrop<RefCell<Option<Rc<Pool>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

struct Pool {
    queue: Arc<Queue>,
    /// Set while jobs wait and the system has refused every thread.
    retry_at: Cell<Option<Duration>>,
}

/// Sets the size of the pool of this thread's loop, before its first job. Programs use
/// `nodeloop::Builder::pool_size`.
///
/// # Panics
/// On a thread with no loop.
#[track_caller]
pub fn set_pool_size(size: usize) {
    Pool::get_or_install(size.clamp(1, LARGEST_POOL));
}

fn submit(job: Job, is_lookup: bool) {
    if source::is_ending() {
        return source::discard(job);
    }
    let pool = Pool::get_or_install(DEFAULT_POOL);
    if let Err(error) = pool.queue.push(job, is_lookup) {
        pool.refused(&error);
    }
}

impl Pool {
    #[track_caller]
    fn get_or_install(size: usize) -> Rc<Pool> {
        if let Some(pool) = POOL.with(|pool| pool.borrow().clone()) {
            return pool;
        }
        let pool = Rc::new(Pool { queue: Arc::new(Queue::new(size)), retry_at: Cell::new(None) });
        source::install(pool.clone());
        POOL.with(|slot| slot.replace(Some(pool.clone())));
        pool
    }

    #[cold]
    fn refused(&self, error: &io::Error) {
        if self.retry_at.replace(Some(source::clock() + RETRY)).is_none() {
            let Err(payload) = catch_unwind(AssertUnwindSafe(|| {
                panic!("cannot start a pool thread: {error}; raise the limit on threads or memory")
            }));
            host::throw(payload);
        }
    }
}

impl Source for Pool {
    fn phase(&self) -> Phase {
        Phase::Pending
    }

    fn deadline(&self) -> Option<Duration> {
        self.retry_at.get()
    }

    fn run(&self, pass: &Pass<'_>) {
        self.retry_at.set(self.queue.retry().err().map(|_| pass.now() + RETRY));
    }

    fn close(&self) {
        POOL.with(|pool| pool.take());
        self.queue.close();
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.queue.finish().for_each(source::discard);
    }
}
