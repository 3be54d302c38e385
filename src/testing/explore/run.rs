//! One run of a program, on a machine whose luck a token decides.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::Once;

use nodeloop_executor::Exited;

use super::machine::{Machine, Question};
use super::orders::{Ending, Order};
use super::settings::Explorer;
use super::token::{Budget, Token};
use crate::Loop;
use crate::observe::{Site, add_observer};
use crate::source::panic_text;
use crate::testing::Log;

/// The exit code of a loop whose main is stuck.
const STUCK_CODE: i32 = 13;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// No trace, and no panic messages.
    Search,
    Replay,
}

pub(super) struct Run {
    /// The token that it was given. In a search, that of `order` has only the choices that came up.
    pub token: Token,
    pub order: Order,
    /// A hash of all that happened, but not of when: each turn, sleep, reading, callback and line.
    pub fingerprint: u64,
    /// A hash of only what the program can see of that: its callbacks and lines, in order.
    pub schedule: u64,
    /// A hash of the schedule, and of all that decided which choices there were.
    pub course: u64,
    /// How often the clock was read.
    pub readings: u32,
    /// The readings that only found no timer due, in order.
    pub idle_readings: Vec<u32>,
    /// A timer has fired, or come so near that lost time could have changed something.
    pub has_near_timer: bool,
    pub questions: Vec<Question>,
    pub callbacks: u64,
    /// Its token has swapped two jobs that run one after the other, which no machine does.
    pub is_impossible: bool,
    /// What it has used that is not varied, in words.
    pub unvaried: HashSet<String>,
    /// It was given up after a long wait in real time.
    pub has_timed_out: bool,
}

impl Run {
    /// Whether it had choices about sockets or files, beyond when the pool reports.
    pub fn has_io_choices(&self) -> bool {
        self.questions.iter().any(|question| question.topic.budget() != Budget::Free)
    }
}

#[track_caller]
pub(super) fn run(
    explorer: &Explorer,
    token: &Token,
    purpose: Purpose,
    program: impl FnOnce(Loop, Log),
) -> Run {
    let machine = Rc::new(Machine::new(explorer, token));
    let builder = explorer.builder.clone();
    let event_loop = builder.build_with(Some(machine.clone()), purpose == Purpose::Replay);
    add_observer(machine.clone());
    #[cfg(feature = "io")]
    machine.outside.io.get_or_init(|| {
        nodeloop_io::explored::ExploredIo::install(machine.clone(), machine.threads)
    });
    let log = Log::new();
    let (result, last_panic) =
        catch(purpose == Purpose::Search, || program(event_loop, log.clone()));

    let (mut history, waits) = (machine.history.take(), machine.outside.waits.take());
    let ending = match (result, history.main.take()) {
        _ if history.callbacks > explorer.max_callbacks => Ending::Unfinished,
        (_, Some(main)) if waits.is_some() => Ending::Stuck(main),
        _ if waits.is_some() => Ending::Held,
        (Ok(()), _) => Ending::Exit(history.code),
        (Err(payload), _) if payload.is::<Exited>() => Ending::Exit(history.code),
        (Err(_), Some(main)) if history.code == STUCK_CODE => Ending::Stuck(main),
        (Err(payload), _) => {
            Ending::Panic(panic_text(&*payload).unwrap_or("its payload is not text").to_owned())
        }
    };
    let is_the_ending =
        |(text, _): &(String, Site)| matches!(&ending, Ending::Panic(it) if it == text);
    let panicked_at = last_panic.filter(is_the_ending).map(|(_, site)| site);
    history.unfinished.sort();
    let (lines, unfinished) = (log.lines(), history.unfinished);

    (&lines, &ending, &unfinished).hash(&mut history.schedule);
    let schedule = history.schedule.finish();
    let choices: Vec<_> = history.questions.iter().map(|question| &question.others).collect();
    (schedule, choices).hash(&mut history.limits);
    let course = history.limits.finish();
    course.hash(&mut history.fingerprint);

    let mut used = token.clone();
    used.drifts.retain(|reading, _| *reading < history.readings);
    used.answers.retain(|question, answer| *answer == 0 || history.used.contains(question));
    let order = Order {
        lines,
        ending,
        unfinished,
        fits: purpose == Purpose::Search || used == *token,
        token: if purpose == Purpose::Search { used } else { token.clone() },
        causes: history.causes,
        waits: waits.unwrap_or_default(),
        panicked_at,
    };
    Run {
        token: token.clone(),
        order,
        fingerprint: history.fingerprint.finish(),
        schedule,
        course,
        readings: history.readings,
        idle_readings: history.idle_readings,
        has_near_timer: history.has_near_timer,
        questions: history.questions,
        callbacks: history.callbacks,
        is_impossible: history.is_impossible,
        unvaried: machine.outside.met(),
        has_timed_out: machine.outside.has_timed_out.get(),
    }
}

/// `catch_unwind`, with no message from this thread if `quiet`: one fault may show in every run. It also
/// returns the text and the line of this thread's last panic.
fn catch(quiet: bool, f: impl FnOnce()) -> (std::thread::Result<()>, Option<(String, Site)>) {
    static HOOK: Once = Once::new();
    thread_local! {
        static QUIET: Cell<bool> = const { Cell::new(false) };
        static LAST: RefCell<Option<(String, Site)>> = const { RefCell::new(None) };
    }

    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let site = info.location().map(|it| Site::new(it.file().to_owned(), it.line()));
            // A thread that is exiting may have dropped it already.
            let _ = LAST.try_with(|last| {
                last.replace(panic_text(info.payload()).map(String::from).zip(site))
            });
            if !QUIET.get() {
                usual(info);
            }
        }));
    });
    QUIET.set(quiet);
    LAST.take();
    let result = panic::catch_unwind(AssertUnwindSafe(f));
    QUIET.set(false);
    (result, LAST.take())
}
