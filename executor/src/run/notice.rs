//! Telling the user, once, that the loop has waited long for something that may never come.
//!
//! | The wait | Is timed from |
//! |---|---|
//! | Main has returned, and tasks wait only for the outside | The last wake of a task in the foreground |
//! | Main is parked | The same |
//! | Main has returned, and another library catches the signals that end a program | Main's return |

use std::cell::Cell;
use std::collections::BinaryHeap;
use std::fmt::Write;
use std::time::Duration;

use crate::base::event::Event;
use crate::base::platform::Instant;
use crate::base::site::Resource;
use crate::run::hold::{self, Hold};
use crate::run::observe::emit;
use crate::state::{Core, OBSERVED};

pub(crate) const NOTICE_AFTER: Duration = Duration::from_secs(5);

/// Times the wait that `hold` describes, and returns when a notice is due.
pub(crate) fn due_at(core: &Core, hold: Hold) -> Option<Instant> {
    let ending = &core.ending;
    let quiet_since = match hold {
        Hold::MainIsParked => Some(keep_timing(&ending.quiet_since)),
        Hold::TasksAwaitTokio | Hold::TasksAwaitThread => {
            if ending.quiet_since.get().is_none() && core.is(OBSERVED) {
                core.tasks.find_kept().iter().for_each(|task| emit(core, || Event::Held(task)));
            }
            Some(keep_timing(&ending.quiet_since))
        }
        // Errands come and go while a background task is busy, and that must put off no notice.
        Hold::Errand => None,
        _ => {
            ending.quiet_since.set(None);
            None
        }
    };
    ending.is_timing.set(ending.quiet_since.get().or(ending.unstoppable_since.get()).is_some());
    let since = quiet_since.into_iter().chain(ending.unstoppable_since.get()).min()?;
    (hold.is_alive() && !ending.has_given_notice.get()).then(|| since + NOTICE_AFTER)
}

/// When the wait that `began` is timing began. If it holds nothing yet, that is now.
pub(crate) fn keep_timing(began: &Cell<Option<Instant>>) -> Instant {
    let since = began.get().unwrap_or_else(Instant::now);
    began.set(Some(since));
    since
}

pub(crate) fn is_due(core: &Core, hold: Hold) -> bool {
    due_at(core, hold).is_some_and(|at| at <= Instant::now())
}

/// Prints the notice that is due.
#[cold]
pub(crate) fn give(core: &Core, hold: Hold) {
    let is_overdue = |since: Instant| since.elapsed() >= NOTICE_AFTER;
    let text = if core.ending.unstoppable_since.take().is_some_and(is_overdue) {
        let (holding, _) = hold::list_resources(core);
        if holding.iter().any(|resource| resource.kind == "KeepAlive") {
            return;
        }
        format!(
            "main returned {NOTICE_AFTER:?} ago, and another library catches SIGINT or SIGTERM, so \
             those may no longer end the program. These hold the loop:\n{}Use `spawn_background` or \
             `set_ref(false)` to let the program end without them, or keep a `KeepAlive` if this is meant.",
            list(&holding)
        )
    } else if hold == Hold::MainIsParked {
        format!(
            "for {NOTICE_AFTER:?} nothing could have woken main, and the program goes on only because it \
             has other threads. These are unfinished:\n{}Keep a `KeepAlive` if that is meant.",
            list_unfinished(core)
        )
    } else {
        format!(
            "main has returned, and for {NOTICE_AFTER:?} the program has only waited for something \
             outside the loop to wake these:\n{}Call `set_ref(true)` on a task's handle if that is \
             meant, or start it with `spawn_background` to let the program end without it.",
            list(&core.tasks.list_kept())
        )
    };
    core.ending.has_given_notice.set(true);
    print(&text);
}

/// Says that a guard of `hold_clock` keeps a timer from firing.
#[cold]
pub(crate) fn name_clock_hold(core: &Core) {
    let (guards, waits): (Vec<_>, Vec<_>) =
        core.ops.list_armed().into_iter().partition(|op| op.kind == "hold_clock");
    print(&format!(
        "for {NOTICE_AFTER:?} the virtual clock has been held by:\n{}No timer fires meanwhile, and these \
         wait:\n{}Drop the guard before waiting for a timer.",
        list(&guards),
        list(&waits)
    ));
}

fn print(text: &str) {
    // A notice that cannot be written is no reason to fail, as `eprintln!` would.
    let _ =
        std::io::Write::write_all(&mut std::io::stderr(), format!("nodeloop: {text}\n").as_bytes());
}

/// Every task that lives, main first.
pub(crate) fn list_unfinished(core: &Core) -> String {
    let (holding, others) = core.tasks.list(false);
    list(&holding) + &list(&others)
}

/// One line of text for each line of source, and ten at most.
fn list(resources: &[Resource]) -> String {
    let lines: BinaryHeap<String> = resources.iter().map(Resource::to_string).collect();
    let lines = lines.into_sorted_vec();
    let (mut text, mut groups) = (String::new(), lines.chunk_by(String::eq));
    for group in groups.by_ref().take(10) {
        let times =
            if group.len() > 1 { format!(" ({} times)", group.len()) } else { String::new() };
        let _ = writeln!(text, "  {}{times}", group[0]);
    }
    if let more @ 1.. = groups.flatten().count() {
        let _ = writeln!(text, "  and {more} more");
    }
    text
}
