//! The queue between a loop and its pool threads, and what a thread does.
//!
//! | A thread is | While it |
//! |---|---|
//! | working | runs a job |
//! | searching | is about to look at the queue, or spins beside it |
//! | sleeping | waits for the alarm |
//!
//! While there are jobs, one thread searches, unless all are working. A thread that takes a job
//! wakes the next, so a push costs the loop one wake at most.

use std::collections::VecDeque;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, PoisonError};

#[cfg(loom)]
use loom::{sync, thread};
#[cfg(not(loom))]
use std::{sync, thread};

use nodeloop_executor::source::{HelperThread, Spin};
use sync::atomic::{AtomicBool, Ordering};
use sync::{Condvar, Mutex, MutexGuard};

/// A closure for a pool thread. It does its work, calls its argument, and then reports its result.
/// That call marks the thread as free before the loop hears of the result, so that the loop's next
/// job wakes no second thread.
pub type Job = Box<dyn FnOnce(&mut dyn FnMut()) + Send>;

/// How many of the pool's threads the jobs of one kind may have at a time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Share {
    All,
    /// For name lookups, which may be slow, as in libuv.
    Half,
}

/// A job catches its own panics. This catches that of a result which is dropped here, because its
/// loop has ended: the panic hook has reported it, and nobody is left to tell.
pub fn run(job: Job, worked: &mut dyn FnMut()) {
    let _ = catch_unwind(AssertUnwindSafe(|| job(worked)));
}

pub struct Queue {
    /// The most threads that it may have.
    size: usize,
    state: Mutex<State>,
    /// Whether a thread has a reason to look at the state: a hint, for spinning without the lock.
    stirred: AtomicBool,
    /// Wakes a sleeping thread.
    alarm: Condvar,
}

#[derive(Default)]
struct State {
    /// Each with whether it is a lookup.
    jobs: VecDeque<(Job, bool)>,
    /// Lookups beyond their share of the threads.
    held_back: VecDeque<Job>,
    /// Lookups that are in `jobs`, or running.
    lookups: usize,
    threads: Vec<thread::JoinHandle<()>>,
    /// Threads that will look at `jobs` before they sleep.
    searching: usize,
    /// Threads that wait for the alarm, and have not been promised it.
    sleeping: usize,
    /// Alarms that no thread has answered. Each is counted in `searching` already.
    alarms: usize,
    /// The loop is ending, so no thread takes another job.
    closed: bool,
}

impl Queue {
    pub fn new(size: usize) -> Self {
        let (state, stirred) = (Mutex::default(), AtomicBool::new(false));
        Queue { size, state, stirred, alarm: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fails, and keeps the job, if there is no thread and none can be started.
    pub fn push(self: &Arc<Self>, job: Job, share: Share) -> io::Result<()> {
        let (mut state, is_lookup) = (self.lock(), share == Share::Half);
        if is_lookup && state.lookups == self.size.div_ceil(2) {
            state.held_back.push_back(job);
        } else {
            state.lookups += usize::from(is_lookup);
            state.jobs.push_back((job, is_lookup));
        }
        self.find_thread(state)
    }

    /// Tries again to start a thread, after `push` has failed.
    pub fn retry(self: &Arc<Self>) -> io::Result<()> {
        self.find_thread(self.lock())
    }

    /// Sees to it that a thread is on its way to the first job. One is enough: it calls the next.
    fn find_thread(self: &Arc<Self>, mut state: MutexGuard<'_, State>) -> io::Result<()> {
        let wanted = !state.jobs.is_empty() && state.searching == 0;
        let stirred = !state.jobs.is_empty();
        let mut result = Ok(());
        let alarm = wanted && state.sleeping > 0;
        if alarm {
            state.sleeping -= 1;
            state.alarms += 1;
            state.searching += 1;
        } else if wanted && state.threads.len() < self.size {
            let queue = Arc::clone(self);
            match thread::Builder::new().name("nodeloop-pool".into()).spawn(move || queue.work()) {
                Ok(thread) => {
                    state.threads.push(thread);
                    state.searching += 1;
                }
                // A busy thread will come to the job in the end.
                Err(_) if !state.threads.is_empty() => {}
                Err(error) => result = Err(error),
            }
        }
        self.stirred.store(stirred, Ordering::Relaxed);
        drop(state);
        if alarm {
            self.alarm.notify_one();
        }
        result
    }

    fn work(self: Arc<Self>) {
        let _helper = HelperThread::enter();
        crate::op::mark_pool_thread();
        let spin = Spin::new();
        while let Some((job, is_lookup)) = self.next_job(&spin) {
            let mut worked = || {
                let mut state = self.lock();
                state.searching += 1;
                match is_lookup.then(|| state.held_back.pop_front()) {
                    Some(Some(next)) => state.jobs.push_back((next, true)),
                    Some(None) => state.lookups -= 1,
                    None => {}
                }
            };
            run(job, &mut worked);
        }
    }

    /// Spins and then sleeps until there is a job. `None` means that the queue is closed.
    fn next_job(self: &Arc<Self>, spin: &Spin) -> Option<(Job, bool)> {
        let mut state = self.lock();
        // One spinning thread is enough to catch the next job.
        let mut may_spin = !cfg!(loom);
        while !state.closed {
            if let Some(job) = state.jobs.pop_front() {
                state.searching -= 1;
                // This thread exists, so it cannot fail.
                let _ = self.find_thread(state);
                return Some(job);
            }
            if may_spin && state.searching == 1 {
                drop(state);
                may_spin = spin.until(|| self.stirred.load(Ordering::Relaxed));
                state = self.lock();
                continue;
            }
            state.searching -= 1;
            state.sleeping += 1;
            while state.alarms == 0 && !state.closed {
                state = self.alarm.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
            state.alarms = state.alarms.saturating_sub(1);
        }
        None
    }

    /// Has every thread end once its current job is done.
    pub fn close(&self) {
        self.lock().closed = true;
        self.stirred.store(true, Ordering::Relaxed);
        self.alarm.notify_all();
    }

    /// After `close`: hands over the jobs that never began, and joins the threads, unless one is
    /// still at work. A loop that fails waits for nothing.
    pub fn finish(&self) -> impl Iterator<Item = Job> + use<> {
        let mut state = self.lock();
        let all_free = state.searching + state.sleeping >= state.threads.len();
        let threads = std::mem::take(&mut state.threads);
        let jobs = std::mem::take(&mut state.jobs).into_iter().map(|(job, _)| job);
        let jobs = jobs.chain(std::mem::take(&mut state.held_back));
        drop(state);
        for thread in threads.into_iter().filter(|_| all_free) {
            let _ = thread.join();
        }
        jobs
    }
}
