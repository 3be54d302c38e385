//! A loop's pool: it is made at the first job, and closed with the loop.

use std::cell::{Cell, OnceCell};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use nodeloop_executor::source::{self, Pass, Source};
use nodeloop_executor::{Phase, host};

use super::queue::{Job, Queue, Share};

/// The most threads that a pool may have, as in libuv.
pub const LARGEST_POOL: usize = 1024;
/// How many it may have unless the loop says otherwise, as in libuv.
pub const DEFAULT_POOL: usize = 4;
/// How long to wait before trying again to start a first thread.
const RETRY: Duration = Duration::from_millis(10);

pub struct Pool {
    queue: Arc<Queue>,
    /// Set while jobs wait and the system has refused every thread.
    retry_at: Cell<Option<Duration>>,
    on_flush: OnceCell<Box<dyn Fn()>>,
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

impl Pool {
    /// That of this thread's loop.
    pub fn current() -> Rc<Pool> {
        Pool::get_or_install(DEFAULT_POOL)
    }

    /// Queues `job`. A loop that is ending starts no thread, and drops it.
    pub fn submit(&self, job: Job, share: Share) {
        if source::is_ending() {
            source::discard(job);
        } else if let Err(error) = self.queue.push(job, share) {
            self.refused(&error);
        }
    }

    /// Has `finish` called as the loop ends, before the queued jobs are dropped. Only the first counts.
    /// This spares the caller a source of its own, which every turn would have to ask.
    pub fn on_flush(&self, finish: impl Fn() + 'static) {
        self.on_flush.get_or_init(|| Box::new(finish));
    }

    #[track_caller]
    fn get_or_install(size: usize) -> Rc<Pool> {
        source::local(|| {
            let pool = Rc::new(Pool {
                queue: Arc::new(Queue::new(size)),
                retry_at: Cell::new(None),
                on_flush: OnceCell::new(),
            });
            source::install(pool.clone());
            pool
        })
    }

    #[cold]
    fn refused(&self, error: &io::Error) {
        if self.retry_at.replace(Some(source::clock() + RETRY)).is_none() {
            host::throw(source::uncaught_error(format_args!(
                "cannot start a pool thread: {error}; raise the limit on threads or memory"
            )));
        }
    }
}

/// Results come back as messages, so the pool runs only to try again for a thread.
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

    fn flush(&self) {
        self.on_flush.get().inspect(|finish| finish());
    }

    fn close(&self) {
        self.queue.close();
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.queue.finish().for_each(source::discard);
    }
}
