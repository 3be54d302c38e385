//! The pool jobs that are out: begun, and not yet delivered.
//!
//! The real clock only counts them. The virtual clock also numbers them, and withholds each result
//! until its turn has come, so that a run does not depend on which thread was quicker.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use crate::base::ids::OpId;
use crate::base::phase::Phase;
use crate::base::platform::Instant;
use crate::base::serial_map::SerialMap;
use crate::base::site::Caller;
use crate::base::traits::PendingJob;
use crate::state::clock::LoopClock;

/// After this much real time, a job is taken to wait for something.
pub(crate) const STALLED_AFTER: Duration = Duration::from_secs(2);
/// After this much, it is named on stderr.
pub(crate) const NOTICE_AFTER: Duration = Duration::from_secs(6);

/// When and where a result is delivered.
#[derive(Clone, Copy)]
pub(crate) struct Delivery {
    pub id: OpId,
    pub phase: Phase,
    /// The first poll phase that may deliver it.
    pub earliest: u64,
    /// A chooser may let it report a poll phase sooner.
    pub may_be_early: bool,
    /// For a pool job, its number.
    pub job: Option<u64>,
}

/// Tells the loop that a result is ready.
pub(crate) struct Done {
    pub delivery: Delivery,
    /// If the `Completion` is gone, the result is dropped with this: on the loop, at delivery.
    pub result: Arc<dyn Any + Send + Sync>,
}

/// A job under way on the virtual clock.
struct Job {
    id: OpId,
    /// Node would take several steps for it, so it cannot report in its first poll phase.
    slow: bool,
    /// Jobs with the same number run one after another.
    sequence: Option<u64>,
    /// It has taken so long in real time that younger jobs no longer wait for it.
    stalled: bool,
    named: bool,
    /// When, in real time, the loop first waited for it.
    awaited_since: Option<Instant>,
    began: Duration,
    began_in_turn: u64,
    /// Its result, if that has come and is being withheld.
    done: Option<Done>,
}

pub(crate) struct PoolJobs {
    /// How many jobs have begun and are not delivered.
    out: Cell<usize>,
    next_number: Cell<u64>,
    /// Those jobs by number, and so oldest first. It is empty on the real clock.
    numbered: RefCell<SerialMap<Job>>,
}

impl PoolJobs {
    pub const fn new() -> Self {
        let numbered = RefCell::new(SerialMap::new());
        PoolJobs { out: Cell::new(0), next_number: Cell::new(0), numbered }
    }

    #[inline]
    pub fn any_out(&self) -> bool {
        self.out.get() > 0
    }

    /// Notes a new job, and returns its number.
    pub fn add(&self, id: OpId, slow: bool, clock: &LoopClock, turn: u64) -> u64 {
        self.out.set(self.out.get() + 1);
        let number = self.next_number.replace(self.next_number.get() + 1);
        if clock.is_virtual() {
            let (began, sequence) = (clock.elapsed(), None);
            let job = Job {
                id,
                slow,
                sequence,
                stalled: false,
                named: false,
                awaited_since: None,
                began,
                began_in_turn: turn,
                done: None,
            };
            self.numbered.borrow_mut().insert(number, job);
        }
        number
    }

    pub fn count_delivered(&self) {
        self.out.set(self.out.get() - 1);
    }

    /// Keeps a result if the virtual clock has numbered its job, and otherwise hands it back.
    pub fn withhold(&self, done: Done) -> Option<Done> {
        let mut numbered = self.numbered.borrow_mut();
        match done.delivery.job.and_then(|number| numbered.get_mut(number)) {
            Some(job) => job.done.replace(done),
            None => Some(done),
        }
    }

    pub fn oldest(&self) -> Option<u64> {
        self.numbered.borrow().first_key()
    }

    pub fn set_sequence(&self, number: u64, sequence: u64) {
        if let Some(job) = self.numbered.borrow_mut().get_mut(number) {
            job.sequence = Some(sequence);
        }
    }

    /// Notes that the loop has waited for the job `since` then. Returns its op, once, when it is time to name it.
    pub fn note_wait(&self, number: u64, since: Instant) -> Option<OpId> {
        let mut numbered = self.numbered.borrow_mut();
        let job = numbered.get_mut(number).filter(|job| job.done.is_none())?;
        let waited = job.awaited_since.get_or_insert(since).elapsed();
        job.stalled = waited >= STALLED_AFTER;
        (waited >= NOTICE_AFTER && !std::mem::replace(&mut job.named, true)).then_some(job.id)
    }

    pub fn has_stalled(&self, number: u64) -> bool {
        self.numbered.borrow().get(number).is_some_and(|job| job.stalled)
    }

    /// If the job has stalled, the oldest one that is done.
    pub fn stand_in_for(&self, number: u64) -> Option<u64> {
        let numbered = self.numbered.borrow();
        numbered.get(number).filter(|job| job.stalled)?;
        numbered.iter().find_map(|(other, job)| job.done.is_some().then_some(other))
    }

    pub fn is_out(&self, number: u64) -> bool {
        self.numbered.borrow().get(number).is_some()
    }

    /// Hands over the job's result if it has come, and then forgets the job.
    pub fn take_result(&self, number: u64) -> Option<Done> {
        let mut numbered = self.numbered.borrow_mut();
        let done = numbered.get_mut(number)?.done.take()?;
        numbered.remove(number);
        Some(done)
    }

    /// The numbers of the jobs, oldest first, and what a chooser is told of each.
    pub fn describe(
        &self,
        now: Duration,
        turn: u64,
        label: impl Fn(OpId) -> (&'static str, Caller),
    ) -> (Vec<u64>, Vec<PendingJob>) {
        let describe = |(number, job): (u64, &Job)| {
            let (age, polls) = (now - job.began, turn - job.began_in_turn);
            let (kind, site) = label(job.id);
            (number, PendingJob { kind, site, slow: job.slow, sequence: job.sequence, age, polls })
        };
        self.numbered.borrow().iter().map(describe).unzip()
    }

    /// Empties everything, and hands over the withheld results.
    pub fn reset(&self) -> impl Iterator<Item = Done> + use<> {
        self.out.set(0);
        let mut jobs = self.numbered.take();
        std::iter::from_fn(move || jobs.pop_first()).filter_map(|(_, job)| job.done)
    }
}
