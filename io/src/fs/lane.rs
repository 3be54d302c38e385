//! Jobs that must run one after another, as those of one file do.
//!
//! The pool gets one job for the whole lane, its *runner*, so a lane never takes more than one thread.
//! Anybody else who needs one of its jobs done runs it, and does not wait for the runner, which may
//! have no thread yet.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use crate::pool::{self, Job};
use crate::sys::lock;

/// A shared queue of jobs, and its [number](Lane::number).
#[derive(Clone)]
pub struct Lane(Arc<Shared>, u64);

impl Default for Lane {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Lane(Arc::default(), NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    job_ended: Condvar,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Job>,
    /// How many jobs have been added. A job's *position* is this count with itself included.
    added: u64,
    /// Some thread is inside one of its jobs.
    running: bool,
    /// Its runner is queued on the pool, or at work.
    has_runner: bool,
    /// How many threads wait for `job_ended`. With none, the system call is spared.
    waiting: usize,
}

impl State {
    /// The position of the last job that has finished.
    fn done(&self) -> u64 {
        self.added - self.queue.len() as u64 - u64::from(self.running)
    }
}

impl Lane {
    /// A number that no other lane has.
    pub fn number(&self) -> u64 {
        self.1
    }

    /// Adds a job, and returns its position. If the lane has no runner, it also returns one for the pool.
    pub fn push(&self, job: Job) -> (u64, Option<Job>) {
        let mut state = lock(&self.0.state);
        state.queue.push_back(job);
        state.added += 1;
        let runner = (!std::mem::replace(&mut state.has_runner, true)).then(|| {
            let runner = Runner(Some(self.clone()));
            Box::new(move |worked: &mut dyn FnMut()| runner.run(worked)) as Job
        });
        (state.added, runner)
    }

    /// Returns once the job at `position` is done, or all the jobs if there are fewer.
    pub fn run_through(&self, position: u64) {
        while let Ok(job) = self.take_next(position) {
            pool::run(job, &mut || drop(self.end_job()));
        }
    }

    /// Waits for the running job, and takes the next, unless that comes after `position`.
    fn take_next(&self, position: u64) -> Result<Job, MutexGuard<'_, State>> {
        let mut state = lock(&self.0.state);
        while state.running && state.done() < position {
            state.waiting += 1;
            state = self.0.job_ended.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.waiting -= 1;
        }
        let job = if state.done() < position { state.queue.pop_front() } else { None };
        state.running |= job.is_some();
        job.ok_or(state)
    }

    fn end_job(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.0.state);
        state.running = false;
        if state.waiting > 0 {
            self.0.job_ended.notify_all();
        }
        state
    }
}

/// The pool job that works through a lane. If it is dropped without having run, because its loop has
/// ended, it frees the lane, so that the file still works in a later loop.
struct Runner(Option<Lane>);

impl Runner {
    fn run(mut self, worked: &mut dyn FnMut()) {
        let Some(lane) = self.0.take() else { return };
        // It retires before the last job reports, so that the loop's next job finds this thread free.
        let mut retire_if_idle = |mut state: MutexGuard<'_, State>| {
            let idle = state.queue.is_empty();
            if idle {
                state.has_runner = false;
                worked();
            }
            idle
        };
        let mut retired = false;
        while !retired {
            match lane.take_next(u64::MAX) {
                Ok(job) => pool::run(job, &mut || retired = retire_if_idle(lane.end_job())),
                Err(state) => retired = retire_if_idle(state),
            }
        }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        let never_run = self.0.as_ref().map(|lane| {
            let mut state = lock(&lane.0.state);
            state.has_runner = false;
            std::mem::take(&mut state.queue)
        });
        drop(never_run);
    }
}
