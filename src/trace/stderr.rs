//! The trace as lines on stderr.

use std::cell::Cell;
use std::fmt::{Arguments, Display};
use std::time::Duration;

use super::listener::{Fact, Listener};
use crate::diagnostics::describe;
use crate::observe::{Callback, Event, Observer};

/// A callback that returns sooner than this gets no second line.
const NOTABLE: Duration = Duration::from_millis(1);

pub(super) struct StderrTrace {
    /// Tells the loops of one process apart.
    prefix: String,
    turn: Cell<u64>,
    /// The last turn that got a heading. One in which nothing happens gets none.
    announced: Cell<u64>,
    fell_asleep: Cell<Duration>,
}

fn millis(time: Duration) -> String {
    format!("{:.3} ms", time.as_secs_f64() * 1e3)
}

impl StderrTrace {
    pub fn new(ordinal: u64) -> Self {
        let prefix = if ordinal == 1 { "[loop]".to_owned() } else { format!("[loop {ordinal}]") };
        StderrTrace { prefix, turn: 0.into(), announced: 0.into(), fell_asleep: Cell::default() }
    }

    /// Writes one line. A name cannot break it, or steer the terminal.
    fn say(&self, line: Arguments<'_>) {
        let mut text = format!("{} ", self.prefix);
        for letter in line.to_string().chars() {
            if letter.is_control() {
                text.extend(letter.escape_default())
            } else {
                text.push(letter)
            }
        }
        eprintln!("{text}");
    }

    fn announce_turn(&self, now: Duration) {
        let turn = self.turn.get();
        if self.announced.replace(turn) != turn {
            self.say(format_args!("turn {turn}, at {}", millis(now)));
        }
    }

    fn begin(&self, callback: &Callback) {
        let Callback { number, phase, waited, .. } = callback;
        let indent = if callback.in_drain { "  " } else { "" };
        let origin = callback.parent.map_or(String::new(), |parent| {
            format!(", from #{parent}, waited {}", millis(*waited))
        });
        let due = callback.due.map_or(String::new(), |due| format!(", due at {}", millis(due)));
        self.say(format_args!(
            "  {phase:<7} {indent}#{number} {}{origin}{due}",
            describe(callback)
        ));
    }
}

impl Observer for StderrTrace {
    fn event(&self, now: Duration, event: Event<'_>) {
        match event {
            Event::Turn => self.turn.set(self.turn.get() + 1),
            Event::Sleep => {
                self.announce_turn(now);
                self.fell_asleep.set(now);
                self.say(format_args!("  poll    waits"));
            }
            Event::Wake if now - self.fell_asleep.get() >= NOTABLE => {
                self.say(format_args!(
                    "  poll    woke after {}",
                    millis(now - self.fell_asleep.get())
                ));
            }
            Event::Begin(callback) => {
                self.announce_turn(now);
                self.begin(callback);
            }
            Event::Renamed(callback @ Callback { number, phase, .. }) => {
                self.say(format_args!("  {phase:<7}   #{number} is {}", describe(callback)));
            }
            Event::End { callback, ran, threw, .. } if threw || ran >= NOTABLE => {
                let (number, phase) = (callback.number, callback.phase);
                let verb = if threw { "panicked after" } else { "ran for" };
                self.say(format_args!("  {phase:<7} #{number} {verb} {}", millis(ran)));
            }
            Event::Held(task) => {
                self.say(format_args!("  held until something outside wakes the {task}"))
            }
            Event::Abandoned(task) => self.say(format_args!("dropped unfinished: {task}")),
            Event::Exit(code) => {
                self.say(format_args!("exit with code {code}, at {}", millis(now)))
            }
            _ => {}
        }
    }
}

impl Listener for StderrTrace {
    fn hear(&self, fact: Fact, line: &dyn Display) {
        if let Fact::Logged = fact {
            self.say(format_args!("          > {line}"));
        }
    }
}
