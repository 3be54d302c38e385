//! The machine of one run. It answers the loop's questions as a token says, and keeps a history.
//!
//! This file has the questions about time and the pool. `luck.rs` has those about sockets and files, and
//! `outside.rs` deals with what cannot be varied.

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash};
use std::time::Duration;

use super::faults::Faults;
use super::outside::Outside;
use super::settings::Explorer;
use super::token::{Budget, Token, Topic};
use crate::observe::{Event, Observer, Site};
use crate::source::{Chooser, PendingJob, idle_time};
use crate::{Compat, Phase, Resource, host};

pub(super) struct Machine {
    pub token: Token,
    #[cfg_attr(not(feature = "io"), expect(dead_code))]
    pub faults: Faults,
    pub threads: usize,
    has_one_step_reads: bool,
    max_callbacks: u64,
    pub history: RefCell<History>,
    pub outside: Outside,
}

/// A point at which the run could have gone another way.
pub(super) struct Question {
    pub topic: Topic,
    pub number: u32,
    pub answer: u32,
    /// The answers other than 0 that could happen, and that the run's budgets allow.
    pub others: Vec<u32>,
}

/// What has happened so far. `Run` explains the fields that it shares.
#[derive(Default)]
pub(super) struct History {
    pub fingerprint: DefaultHasher,
    pub schedule: DefaultHasher,
    /// Which of the slack's limits each pool job has met, each time that this was asked.
    pub limits: DefaultHasher,
    pub readings: u32,
    pub idle_readings: Vec<u32>,
    pub has_near_timer: bool,
    pub questions: Vec<Question>,
    /// How many questions there have been of each topic.
    asked: [u32; Topic::FileFault as usize + 1],
    /// The token's answers that have been given.
    pub used: Vec<(Topic, u32)>,
    /// Those answers and the drifts, in words.
    pub causes: Vec<String>,
    /// How many more delays and faults the token could be given.
    delays_left: usize,
    faults_left: usize,
    /// It has an answer that is tried only by itself, so no question offers more.
    pub is_complete: bool,
    pub is_impossible: bool,
    pub callbacks: u64,
    /// The running callback.
    running: Option<(&'static str, Option<Site>)>,
    /// The latest reading, if the loop made it, and no callback has begun since.
    unused_reading: Option<u32>,
    /// The question at which the last poll phase took no more jobs, if only that phase's jobs have run
    /// callbacks since.
    pub deferred: Option<usize>,
    /// How many jobs have reported.
    picked: u32,
    /// Whether this poll phase has picked a job, and whether it has left one out.
    pub has_results: bool,
    has_jobs_out: bool,
    /// How long the loop had slept when each poll phase began.
    slept: Vec<Duration>,
    /// The exit code.
    pub code: i32,
    /// Where main began, if it was left unfinished.
    pub main: Option<Site>,
    pub unfinished: Vec<Resource>,
}

impl History {
    /// Looks up the answer to the topic's next question. One that does not `fit` counts as 0.
    pub fn ask(
        &mut self,
        token: &Token,
        topic: Topic,
        fits: impl FnOnce(u32) -> bool,
        mut others: Vec<u32>,
    ) -> u32 {
        let number = self.asked[topic as usize];
        self.asked[topic as usize] += 1;
        let answer = token.answers.get(&(topic, number)).copied().unwrap_or(0);
        let is_affordable = match topic.budget() {
            Budget::Free => true,
            Budget::Delays => self.delays_left > 0,
            Budget::Faults => self.faults_left > 0,
        };
        others.retain(|_| is_affordable && !self.is_complete);
        if topic.budget() == Budget::Free || answer != 0 || !others.is_empty() {
            self.questions.push(Question { topic, number, answer, others });
        }
        if answer == 0 || !fits(answer) {
            return 0;
        }
        self.used.push((topic, number));
        if topic.budget() != Budget::Free {
            (topic, number, answer).hash(&mut self.schedule);
        }
        answer
    }
}

/// Whether Node may have steps of this job still to start. `readFile` opens, measures, reads and
/// closes, and only a turn of the loop starts the next step, however long ago the last one ended.
fn has_steps_left(job: &PendingJob) -> bool {
    job.slow && job.polls <= 4
}

impl Machine {
    pub fn new(explorer: &Explorer, token: &Token) -> Self {
        let Explorer { builder, faults, delays, max_callbacks, .. } = explorer;
        let history = History {
            delays_left: delays.saturating_sub(token.spent(Budget::Delays)),
            faults_left: faults.budget.saturating_sub(token.spent(Budget::Faults)),
            ..History::default()
        };
        Machine {
            token: token.clone(),
            faults: *faults,
            threads: builder.pool_threads(),
            has_one_step_reads: builder.compat != Compat::Node10,
            max_callbacks: *max_callbacks,
            history: RefCell::new(history),
            outside: Outside::new(builder.script.grace),
        }
    }

    pub fn slack(&self) -> Duration {
        Duration::from_millis(self.token.slack.into())
    }

    /// Which jobs could report next; `None` is that no more do in this poll phase.
    ///
    /// The first option is what the virtual clock does with no chooser, if that can happen.
    fn options(&self, jobs: &[PendingJob], sleep: Duration) -> Vec<Option<usize>> {
        let (slack, mut options) = (self.slack(), Vec::new());
        // A job waits for a thread, and cannot overtake one that had ended before it began.
        let (mut busy_threads, mut oldest) = (0, None);
        for (index, job) in jobs.iter().enumerate() {
            if busy_threads == self.threads || oldest.is_some_and(|age| age > job.age + slack) {
                break;
            }
            options.push(Some(index));
            if !has_steps_left(job) {
                busy_threads += 1;
                oldest = oldest.or(Some(job.age));
            }
        }

        let History { slept, limits, .. } = &mut *self.history.borrow_mut();
        let may_be_out = |job: &PendingJob| {
            let awaited = idle_time() - slept[slept.len() - job.polls as usize];
            [awaited.saturating_add(sleep) <= slack, job.age <= slack || has_steps_left(job)]
        };
        // A delay can meet one limit and break the other, so the search has to hear of each.
        let met: Vec<_> = jobs.iter().map(may_be_out).collect();
        met.hash(limits);
        if met.iter().all(|both| *both == [true; 2]) {
            options.insert(if sleep.is_zero() { 0 } else { options.len() }, None);
        }
        options
    }
}

/// Says in words that `option` was taken in place of the `usual` one.
fn describe_pick(jobs: &[PendingJob], option: Option<usize>, usual: Option<usize>) -> String {
    let name =
        |index: usize| format!("the {} at {}", jobs[index].kind, Site::from(jobs[index].site));
    match (option, usual) {
        (Some(index), Some(usual)) => format!("{} finished before {}", name(index), name(usual)),
        (Some(index), None) => format!("{} finished while the loop was busy", name(index)),
        (None, _) => format!("{} took longer than the next timer", name(0)),
    }
}

impl Chooser for Machine {
    fn drift(&self, _: Duration) -> Duration {
        let mut history = self.history.borrow_mut();
        let has_slept = history.slept.last().is_some_and(|slept| *slept < idle_time());
        ("reading", has_slept).hash(&mut history.fingerprint);
        history.unused_reading = Some(history.readings).filter(|_| history.running.is_none());
        let millis = self.token.drifts.get(&history.readings).copied().unwrap_or(0);
        history.readings += 1;
        if millis > 0 {
            let place = match &history.running {
                Some(("main", _)) => "as main set a timer".to_owned(),
                Some((kind, Some(site))) => format!("as the {kind} at {site} set a timer"),
                Some((kind, None)) => format!("as the {kind} set a timer"),
                None => "before the loop looked at its timers".to_owned(),
            };
            history.causes.push(format!("{millis} ms passed {place}"));
        }
        Duration::from_millis(millis.into())
    }

    fn arrival(&self, jobs: &[PendingJob], sleep: Duration) -> Option<usize> {
        let options = self.options(jobs, sleep);
        let mut history = self.history.borrow_mut();
        options.hash(&mut history.fingerprint);
        let is_quiet = !sleep.is_zero() && !jobs.iter().any(|job| job.slow);
        if let Some(index) = history.deferred.take().filter(|_| is_quiet) {
            // Nothing has run between the two phases, so it is all one in which of them a job reports.
            history.questions[index]
                .others
                .retain(|other| !options.contains(&Some(*other as usize - 1)));
        }
        if options.len() == 1 {
            return history.note_pick(options[0]);
        }
        // Such options keep their numbers, since stored tokens count them.
        let overtakes = |option: Option<usize>| {
            let sequence = option.and_then(|index| Some((index, jobs[index].sequence?)));
            sequence
                .is_some_and(|(index, it)| jobs[..index].iter().any(|job| job.sequence == Some(it)))
        };
        let others = (1..options.len() as u32).filter(|other| !overtakes(options[*other as usize]));
        let fits = |pick| (pick as usize) < options.len();
        let pick = history.ask(&self.token, Topic::Pick, fits, others.collect());
        let option = options[pick as usize];
        history.causes.extend((pick > 0).then(|| describe_pick(jobs, option, options[0])));
        history.is_impossible |= overtakes(option);
        history.deferred = (options[0].is_none() && pick == 0).then(|| history.questions.len() - 1);
        // The callbacks of two jobs may look alike.
        if let Some(index @ 1..) = option {
            (history.picked, index).hash(&mut history.schedule);
        }
        history.note_pick(option)
    }

    fn reads_in_one_step(&self) -> bool {
        let mut history = self.history.borrow_mut();
        let is_early = self.has_one_step_reads
            && history.ask(&self.token, Topic::EarlyRead, |_| true, vec![1]) == 1;
        history.causes.extend(is_early.then(|| "a whole file was read in one step".to_owned()));
        is_early
    }

    fn timer_ahead(&self, left: Duration) {
        // The loop can lose the slack, and then sleep as long for a pool job.
        self.history.borrow_mut().has_near_timer |= left <= 2 * self.slack();
    }

    fn await_job(&self, number: u64, has_stalled: bool) -> bool {
        self.outside.await_job(number, has_stalled)
    }

    fn release_late(&self, is_clock_held: bool) -> bool {
        self.outside.release_late(is_clock_held)
    }

    fn patience(&self, waits: &[Resource]) -> Option<Duration> {
        // A job was to take longer than a timer, but the clock is held. It reports in the next turn.
        let has_jobs_out = self.history.borrow().has_jobs_out;
        Some(if has_jobs_out { Duration::ZERO } else { self.outside.patience(waits) })
    }
}

impl History {
    fn note_pick(&mut self, option: Option<usize>) -> Option<usize> {
        self.picked += u32::from(option.is_some());
        self.has_results |= option.is_some();
        self.has_jobs_out = option.is_none();
        option
    }
}

impl Observer for Machine {
    fn event(&self, _: Duration, event: Event<'_>) {
        let mut history = self.history.borrow_mut();
        match event {
            Event::Phase(Phase::Poll) => {
                "poll".hash(&mut history.fingerprint);
                history.slept.push(idle_time());
                (history.has_results, history.has_jobs_out) = (false, false);
                let idle = history.unused_reading.take();
                history.idle_readings.extend(idle);
            }
            Event::Begin(callback) => {
                (callback.kind, &callback.site, callback.parent).hash(&mut history.schedule);
                "callback".hash(&mut history.fingerprint);
                history.running = Some((callback.kind, callback.site.clone()));
                history.unused_reading = None;
                history.has_near_timer |= callback.phase == Phase::Timers;
                self.outside.note_callback(callback);
                history.deferred = history.deferred.filter(|_| callback.phase == Phase::Poll);
                history.callbacks += 1;
                if history.callbacks > self.max_callbacks {
                    host::fail(Box::new("the explorer reached its limit on callbacks"));
                }
            }
            Event::End { .. } => history.running = None,
            Event::Abandoned(task) if task.kind == "main" => history.main = Some(task.site.clone()),
            Event::Abandoned(task) if task.kind == "task" => history.unfinished.push(task.clone()),
            Event::Exit(code) => history.code = code,
            _ => {}
        }
    }
}
