//! One run of a program, on a machine whose luck a token decides.

use std::cell::{Cell, RefCell};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::Once;
use std::time::Duration;

use nodeloop_executor::Exited;

use super::token::{Answers, Topic, answer};
use super::{Ending, Order, Token};
use crate::observe::{Event, Observer, Site, add_observer};
use crate::source::{Chooser, PendingJob, idle_time, panic_text};
use crate::testing::Log;
use crate::{Builder, Compat, Loop, Phase, Resource, host};

/// The exit code of a loop whose main is stuck.
const STUCK_CODE: i32 = 13;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// No trace, and no panic messages.
    Search,
    Replay,
}

pub(super) struct Run {
    pub order: Order,
    /// A hash of all that happened, but not of when: each turn, sleep, reading, callback and line.
    pub fingerprint: u64,
    /// A hash of only what the program can see of that: its callbacks and lines, in order.
    pub schedule: u64,
    /// A hash of the schedule, and of all that decided which choices the pool left.
    pub course: u64,
    /// How often the clock was read.
    pub readings: u32,
    /// The readings that only found no timer due, in order.
    pub idle_readings: Vec<u32>,
    pub questions: Vec<Question>,
    pub callbacks: u64,
    /// Its token has swapped two jobs that run one after the other, which no machine does.
    pub is_impossible: bool,
}

/// A point at which the pool left a choice.
pub(super) struct Question {
    pub topic: Topic,
    pub number: u32,
    pub answer: u32,
    /// The answers other than 0 that could happen.
    pub others: Vec<u32>,
}

#[track_caller]
pub(super) fn run(
    builder: &Builder,
    token: &Token,
    max_callbacks: u64,
    purpose: Purpose,
    program: impl FnOnce(Loop, Log),
) -> Run {
    let machine = Rc::new(Machine {
        token: token.clone(),
        threads: builder.pool_threads(),
        has_one_step_reads: builder.compat != Compat::Node10,
        max_callbacks,
        history: RefCell::default(),
    });
    let event_loop = builder.clone().build_with(Some(machine.clone()), purpose == Purpose::Replay);
    add_observer(machine.clone());
    let log = Log::new();
    let result = catch(purpose == Purpose::Search, || program(event_loop, log.clone()));

    let mut history = machine.history.take();
    let ending = match (result, history.main) {
        _ if history.callbacks > max_callbacks => Ending::Unfinished,
        (Ok(()), _) => Ending::Exit(history.code),
        (Err(payload), _) if payload.is::<Exited>() => Ending::Exit(history.code),
        (Err(_), Some(main)) if history.code == STUCK_CODE => Ending::Stuck(main),
        (Err(payload), _) => {
            Ending::Panic(panic_text(&*payload).unwrap_or("its payload is not text").to_owned())
        }
    };
    history.unfinished.sort();
    let History {
        mut fingerprint,
        mut schedule,
        mut limits,
        idle_readings,
        readings,
        questions,
        callbacks,
        is_impossible,
        ..
    } = history;
    let (lines, unfinished) = (log.lines(), history.unfinished);
    (&lines, &ending, &unfinished).hash(&mut schedule);
    let schedule = schedule.finish();
    let choices: Vec<_> = questions.iter().map(|question| &question.others).collect();
    (schedule, choices).hash(&mut limits);
    let course = limits.finish();
    course.hash(&mut fingerprint);
    let order = Order { lines, ending, unfinished, token: token.clone() };
    Run {
        order,
        fingerprint: fingerprint.finish(),
        schedule,
        course,
        idle_readings,
        readings,
        questions,
        callbacks,
        is_impossible,
    }
}

/// `catch_unwind`, with no message from this thread if `quiet`: one fault may show in every run.
fn catch(quiet: bool, f: impl FnOnce()) -> std::thread::Result<()> {
    static HOOK: Once = Once::new();
    thread_local!(static QUIET: Cell<bool> = const { Cell::new(false) });

    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !QUIET.get() {
                usual(info);
            }
        }));
    });
    QUIET.set(quiet);
    let result = panic::catch_unwind(AssertUnwindSafe(f));
    QUIET.set(false);
    result
}

struct Machine {
    token: Token,
    threads: usize,
    has_one_step_reads: bool,
    max_callbacks: u64,
    history: RefCell<History>,
}

#[derive(Default)]
struct History {
    fingerprint: DefaultHasher,
    schedule: DefaultHasher,
    limits: DefaultHasher,
    readings: u32,
    idle_readings: Vec<u32>,
    is_in_callback: bool,
    /// The latest reading, if the loop made it, and no callback has begun since.
    unused_reading: Option<u32>,
    /// The question at which the last poll phase took no more jobs, if only that phase has run
    /// callbacks since.
    deferred: Option<usize>,
    questions: Vec<Question>,
    /// How many there have been of each topic.
    asked: [u32; 2],
    is_impossible: bool,
    /// How many jobs have reported.
    picked: u32,
    callbacks: u64,
    code: i32,
    main: Option<Site>,
    unfinished: Vec<Resource>,
    /// How long the loop had slept when each poll phase began.
    slept: Vec<Duration>,
}

impl History {
    fn ask(&mut self, topic: Topic, answers: &Answers, others: Vec<u32>) -> u32 {
        let number = self.asked[topic as usize];
        self.asked[topic as usize] += 1;
        let answer = answer(answers, number);
        self.questions.push(Question { topic, number, answer, others });
        answer
    }
}

/// Whether Node may have steps of this job still to start. `readFile` opens, measures, reads and
/// closes, and only a turn of the loop starts the next step, however long ago the last one ended.
fn has_steps_left(job: &PendingJob) -> bool {
    job.slow && job.polls <= 4
}

impl Machine {
    /// Which jobs could report next; `None` is that no more do in this poll phase.
    ///
    /// The first option is what the virtual clock does with no chooser, if that can happen.
    fn options(&self, jobs: &[PendingJob], sleep: Duration) -> Vec<Option<usize>> {
        let slack = Duration::from_millis(self.token.slack.into());
        let mut options = Vec::new();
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

impl Chooser for Machine {
    fn drift(&self, _: Duration) -> Duration {
        let mut history = self.history.borrow_mut();
        let has_slept = history.slept.last().is_some_and(|slept| *slept < idle_time());
        ("reading", has_slept).hash(&mut history.fingerprint);
        history.unused_reading = Some(history.readings).filter(|_| !history.is_in_callback);
        history.readings += 1;
        Duration::from_millis(answer(&self.token.drifts, history.readings - 1).into())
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
            history.picked += u32::from(options[0].is_some());
            return options[0];
        }
        // Such options keep their numbers, since stored tokens count them.
        let overtakes = |option: Option<usize>| {
            let sequence = option.and_then(|index| Some((index, jobs[index].sequence?)));
            sequence
                .is_some_and(|(index, it)| jobs[..index].iter().any(|job| job.sequence == Some(it)))
        };
        let others = (1..options.len() as u32).filter(|other| !overtakes(options[*other as usize]));
        let pick = history.ask(Topic::Pick, &self.token.picks, others.collect());
        let option = *options.get(pick as usize).unwrap_or(&options[0]);
        history.is_impossible |= overtakes(option);
        history.deferred = (options[0].is_none() && pick == 0).then(|| history.questions.len() - 1);
        // The callbacks of two jobs may look alike.
        if let Some(index @ 1..) = option {
            (history.picked, index).hash(&mut history.schedule);
        }
        history.picked += u32::from(option.is_some());
        option
    }

    fn reads_in_one_step(&self) -> bool {
        self.has_one_step_reads
            && self.history.borrow_mut().ask(Topic::EarlyRead, &self.token.early_reads, vec![1])
                == 1
    }
}

impl Observer for Machine {
    fn event(&self, _: Duration, event: Event<'_>) {
        let mut history = self.history.borrow_mut();
        match event {
            Event::Phase(Phase::Poll) => {
                "poll".hash(&mut history.fingerprint);
                history.slept.push(idle_time());
                let idle = history.unused_reading.take();
                history.idle_readings.extend(idle);
            }
            Event::Begin(callback) => {
                (callback.kind, &callback.site, callback.parent).hash(&mut history.schedule);
                "callback".hash(&mut history.fingerprint);
                (history.is_in_callback, history.unused_reading) = (true, None);
                history.deferred = history.deferred.filter(|_| callback.phase == Phase::Poll);
                history.callbacks += 1;
                if history.callbacks > self.max_callbacks {
                    host::fail(Box::new("the explorer reached its limit on callbacks"));
                }
            }
            Event::End { .. } => history.is_in_callback = false,
            Event::Abandoned(task) if task.kind == "main" => history.main = Some(task.site.clone()),
            Event::Abandoned(task) if task.kind == "task" => history.unfinished.push(task.clone()),
            Event::Exit(code) => history.code = code,
            _ => {}
        }
    }
}
