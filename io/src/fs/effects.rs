//! When the file jobs of an explored loop take effect.
//!
//! On the pool they would really race, and a token could not replay the result. So a job is kept back
//! until the loop is about to deliver its result, and only one runs at a time. Just before it runs, luck
//! says how far each job that it *overlaps* has got: one that is out too, where one of the two changes
//! something that the other may touch. The journal's promises are never left to luck.

use std::cell::RefCell;
use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use nodeloop_executor::source;

use super::access::{Access, Course, Effect};
use super::journal;
use super::lane::Lane;
use crate::chance::{self, FileFault, Luck, Names, Overlap, Progress, Subject, disk};
use crate::op::Label;
use crate::pool::{Job, Pool};
use crate::sys::file::FileId;

/// How long to wait for a job that runs out of its turn. It may be opening a pipe, and need another job.
const PATIENCE: Duration = Duration::from_secs(5);

/// The file jobs of one loop that have not taken effect.
#[derive(Default)]
pub struct Effects {
    /// In call order.
    jobs: RefCell<Vec<Pending>>,
    names: RefCell<Names>,
    threads: usize,
}

struct Pending {
    facts: Rc<Facts>,
    stage: Stage,
}

/// What decides which jobs one has to follow, and which it overlaps.
struct Facts {
    /// The executor's number for it. They rise in call order.
    number: u64,
    subject: Subject,
    called_at: Duration,
    lane: Option<u64>,
    file: Option<FileId>,
    course: Course,
    is_change: bool,
    is_accepted: bool,
    /// The files that it can touch; if none are known, any.
    targets: Vec<Target>,
}

/// A file, by what is known of it: its identity if it exists, and the last part of its path.
struct Target(Option<FileId>, Option<OsString>);

enum Stage {
    Kept(Access, Job, Option<FileFault>),
    /// It waits on the pool at [`Progress::Opened`]. Dropping the sender lets it go on.
    Opened(Sender<()>, Running),
}

/// Gets a message when the job pauses, and is disconnected when it is done.
type Running = Receiver<()>;

impl Effects {
    /// Those of this thread's loop, whose pool has this many `threads`.
    pub fn install(threads: usize) -> Rc<Effects> {
        let effects = source::local(|| Rc::new(Effects { threads, ..Effects::default() }));
        // This takes the journal's place at the loop's end, since that would wait for a job that is paused.
        let kept_back = Rc::clone(&effects);
        Pool::current().on_flush(move || {
            kept_back.start_all();
            journal::finish_changes();
        });
        effects
    }

    /// Takes a job in place of [`journal::submit`].
    pub(super) fn submit(
        luck: &dyn Luck,
        Label(kind, site): Label,
        number: u64,
        access: Access,
        job: Job,
    ) {
        let effects = source::local::<Effects>(Rc::default);
        let subject = effects.names.borrow_mut().next(kind.name(), site);
        let facts = Facts::of(number, subject, &access);
        let takes_space = facts.is_change && facts.course != Course::NeedsNoSpace;
        let can_fail = facts.course != Course::Infallible && !source::is_ending();
        let fault = can_fail.then(|| luck.file_fault(subject, takes_space)).flatten();
        // A read of a pipe may wait for a later job, and one thread runs the jobs in order anyway.
        let reads_a_stream = access.lane.is_none() && access.file.is_some();
        let pending = Pending { facts: Rc::new(facts), stage: Stage::Kept(access, job, fault) };
        if reads_a_stream || effects.threads == 1 || source::is_ending() {
            pending.start();
        } else {
            effects.jobs.borrow_mut().push(pending);
        }
    }

    /// Starts the job of this number, if it has been kept back, after those that come first.
    pub fn start(&self, number: u64) -> Option<Running> {
        let position = self.jobs.borrow().iter().position(|job| job.facts.number == number)?;
        let job = self.jobs.borrow_mut().remove(position);
        // Later ones could not have had a thread yet.
        let near: Vec<_> = {
            let jobs = self.jobs.borrow();
            jobs.iter().take(position + self.threads - 1).map(|job| Rc::clone(&job.facts)).collect()
        };
        for other in &near {
            match self.progress_of(other, &job.facts, &near) {
                Progress::NotBegun => {}
                Progress::Opened => self.open(other.number),
                Progress::Done => _ = self.start(other.number).map(|it| it.recv_timeout(PATIENCE)),
            }
        }
        Some(job.start())
    }

    /// Starts every job, in call order: the loop is ending, or waits for a job that may need them.
    pub fn start_all(&self) {
        for job in self.jobs.take() {
            let (is_change, running) = (job.facts.is_change, job.start());
            if is_change {
                let _ = running.recv_timeout(PATIENCE);
            }
        }
    }

    fn progress_of(&self, other: &Facts, job: &Facts, near: &[Rc<Facts>]) -> Progress {
        let jobs = self.jobs.borrow();
        let Some(pending) = jobs.iter().find(|it| it.facts.number == other.number) else {
            return Progress::Done;
        };
        let is_behind = |step: &Rc<Facts>| step.must_follow(job) && other.must_follow(step);
        if job.must_follow(other) {
            return Progress::Done;
        } else if other.must_follow(job) || near.iter().any(is_behind) || !job.overlaps(other) {
            return Progress::NotBegun;
        }
        let is_opened = |job: &Pending| matches!(job.stage, Stage::Opened(..));
        let has_steps = matches!(other.course, Course::OpensAndWrites | Course::OpensAndReads)
            && !is_opened(pending)
            && !jobs.iter().any(|it| other.must_follow(&it.facts))
            && jobs.iter().filter(|it| is_opened(it)).count() + 1 < self.threads;
        let overlap = Overlap {
            job: job.subject,
            other: other.subject,
            is_older: other.number < job.number,
            apart: other.called_at.abs_diff(job.called_at),
            has_steps,
        };
        chance::luck().map_or(Progress::Done, |luck| luck.progress(overlap))
    }

    /// Runs a job up to [`Progress::Opened`].
    fn open(&self, number: u64) {
        let mut jobs = self.jobs.borrow_mut();
        let Some(position) = jobs.iter().position(|job| job.facts.number == number) else { return };
        let (job, (resume, resumed)) = (jobs.remove(position), channel());
        let (facts, running) = (Rc::clone(&job.facts), job.start_until(Some(resumed)));
        if running.recv_timeout(PATIENCE).is_ok() {
            jobs.insert(position, Pending { facts, stage: Stage::Opened(resume, running) });
        }
    }
}

impl Pending {
    fn start(self) -> Running {
        self.start_until(None)
    }

    /// With `resumed`, a job of two steps pauses until that is disconnected.
    fn start_until(self, resumed: Option<Receiver<()>>) -> Running {
        let (access, job, fault) = match self.stage {
            Stage::Kept(access, job, fault) => (access, job, fault),
            Stage::Opened(resume, running) => return (drop(resume), running).1,
        };
        let (report, running) = channel();
        let is_write = matches!(self.facts.course, Course::Writes | Course::OpensAndWrites);
        let job: Job = Box::new(move |worked| {
            let pause = resumed.map(|resumed| {
                let report = report.clone();
                // With a limit, since an exit on another thread waits for this job.
                Box::new(move || _ = (report.send(()), resumed.recv_timeout(PATIENCE))) as _
            });
            disk::run(fault, is_write, pause, || job(worked));
        });
        journal::submit(access, job);
        running
    }
}

impl Facts {
    fn of(number: u64, subject: Subject, access: &Access) -> Self {
        let known = |id: FileId| (id != FileId::UNKNOWN).then_some(id);
        let at_path = |path: &PathBuf| {
            let id = path.metadata().ok().and_then(|found| known(FileId::of(&found)));
            Target(id, path.file_name().map(|name| name.to_ascii_lowercase()))
        };
        let targets = match (&access.effect, access.file) {
            (_, Some(file)) => vec![Target(known(file), None)],
            (Effect::Change(paths), None) => paths.iter().map(at_path).collect(),
            _ => Vec::new(),
        };
        Facts {
            number,
            subject,
            called_at: chance::time(),
            lane: access.lane.as_ref().map(Lane::number),
            file: access.file,
            course: access.course,
            is_change: !matches!(access.effect, Effect::None),
            is_accepted: matches!(access.effect, Effect::Accepted),
            targets,
        }
    }

    /// Whether a lane or the journal makes this job wait for `other`.
    fn must_follow(&self, other: &Facts) -> bool {
        let sees_it = other.is_accepted && self.file.is_none_or(|file| Some(file) == other.file);
        other.number < self.number && (self.lane.is_some() && self.lane == other.lane || sees_it)
    }

    fn overlaps(&self, other: &Facts) -> bool {
        let is_idle = |job: &Facts| job.course == Course::Infallible;
        let differs = |own: &Target| other.targets.iter().all(|theirs| own.differs_from(theirs));
        let are_apart = !self.targets.is_empty()
            && !other.targets.is_empty()
            && self.targets.iter().all(differs);
        (self.is_change || other.is_change) && !are_apart && !is_idle(self) && !is_idle(other)
    }
}

impl Target {
    /// Whether the two are certainly not one file.
    fn differs_from(&self, other: &Target) -> bool {
        let ids = self.0.zip(other.0).map(|(own, theirs)| own != theirs);
        let names = self.1.as_ref().zip(other.1.as_ref()).map(|(own, theirs)| own != theirs);
        matches!((ids, names), (Some(true), Some(true) | None) | (None, Some(true)))
    }
}
