//! Jobs that must run one after another, as those of one file do.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::queue::Job;
use crate::bell::lock;

/// The jobs behind the one that is on the pool; `None` if none is.
#[derive(Clone, Default)]
pub(crate) struct Lane(Arc<Mutex<Option<VecDeque<Job>>>>);

impl Lane {
    /// Adds a job. If the lane was empty, returns the pool job that runs it and those that follow,
    /// so that a lane never takes more than one thread.
    pub fn push(self, job: Job) -> Option<Job> {
        let mut waiting = lock(&self.0);
        if let Some(waiting) = waiting.as_mut() {
            waiting.push_back(job);
            return None;
        }
        *waiting = Some(VecDeque::new());
        drop(waiting);
        let runner = Runner(Some(self));
        Some(Box::new(move |worked| runner.run(job, worked)))
    }
}

/// Frees the lane if it is dropped unrun, so that a file still works in a later loop.
struct Runner(Option<Lane>);

impl Runner {
    fn run(mut self, first: Job, worked: &mut dyn FnMut()) {
        let Some(lane) = self.0.take() else { return };
        let mut next = Some(first);
        while let Some(job) = next.take() {
            job(&mut || {
                let mut waiting = lock(&lane.0);
                next = waiting.as_mut().and_then(VecDeque::pop_front);
                if next.is_none() {
                    *waiting = None;
                    worked();
                }
            });
        }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        let never_run = self.0.as_ref().map(|lane| lock(&lane.0).take());
        drop(never_run);
    }
}
