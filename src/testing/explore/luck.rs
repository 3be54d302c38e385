//! The machine's answers about sockets and files, and each in words. `token.rs` says what they mean.

use std::fmt;
use std::time::Duration;

use nodeloop_io::explored::{Arrival, Datagram, FileFault, Luck, Overlap, Progress, Subject};

use super::machine::Machine;
use super::token::Topic;
use crate::observe::Site;

/// At how many places at most a read is cut, in the runs that have no other choice.
const MOST_CUTS: usize = 32;

/// "1st", "2nd" and so on.
struct Nth(u32);

impl fmt::Display for Nth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match (self.0 % 10, self.0 % 100) {
            (1, ..11 | 21..) => "st",
            (2, ..12 | 22..) => "nd",
            (3, ..13 | 23..) => "rd",
            _ => "th",
        };
        write!(f, "{}{suffix}", self.0)
    }
}

/// "the TcpStream at main.rs:4", or "the 2nd TcpStream at main.rs:4".
fn name(Subject { kind, site, nth }: Subject) -> String {
    let which = if nth > 1 { format!("{} ", Nth(nth)) } else { String::new() };
    format!("the {which}{kind} at {}", Site::from(site))
}

/// The answers whose flags are set.
fn allowed<const N: usize>(answers: [(u32, bool); N]) -> Vec<u32> {
    let answers = answers.into_iter().filter(|(answer, is_on)| *is_on && *answer > 0);
    answers.map(|(answer, _)| answer).collect()
}

/// Where a piece of `length` bytes is parted in any run: after its first byte, in the middle, and before
/// its last.
fn usual_cuts(length: u32) -> Vec<u32> {
    let mut cuts = vec![1, length / 2, length - 1];
    cuts.dedup();
    cuts
}

impl Machine {
    /// Asks a question whose answers go up to `most`, and notes an answer other than 0 in words.
    fn decide(
        &self,
        topic: Topic,
        most: u32,
        others: Vec<u32>,
        describe: impl FnOnce(u32) -> String,
    ) -> u32 {
        let mut history = self.history.borrow_mut();
        let answer = history.ask(&self.token, topic, |answer| answer <= most, others);
        history.causes.extend((answer > 0).then(|| describe(answer)));
        answer
    }

    fn happens(&self, topic: Topic, is_on: bool, describe: impl FnOnce() -> String) -> bool {
        self.decide(topic, 1, allowed([(1, is_on)]), |_| describe()) == 1
    }
}

impl Luck for Machine {
    fn arrival(&self, socket: Subject) -> Arrival {
        let limit = self.faults.latency;
        let delays = allowed([(limit, true), (limit / 2, true)]);
        let millis = self.decide(Topic::Latency, u32::MAX, delays, |millis| {
            format!("what was sent to {} took {millis} ms to arrive", name(socket))
        });
        if millis > 0 {
            return Arrival::After(Duration::from_millis(millis.into()));
        }
        let answer = self.decide(Topic::Arrival, 2, vec![1, 2], |answer| {
            let when = if answer == 1 { "a turn late" } else { "after all other work" };
            format!("what was sent to {} arrived {when}", name(socket))
        });
        [Arrival::Now, Arrival::NextTurn, Arrival::WhenIdle][answer as usize]
    }

    fn begin_serving(&self) -> bool {
        let mut history = self.history.borrow_mut();
        // A job could come before these sockets, so it matters in which poll phase it reports.
        history.deferred = None;
        history.has_results
    }

    fn served_next(&self, due: &[Option<Subject>]) -> usize {
        let (last, name) = (due.len() as u32 - 1, |at: u32| due[at as usize].map(name));
        let name = |at| name(at).unwrap_or_else(|| "the pool".to_owned());
        let describe = |answer| format!("{} was served before {}", name(answer), name(0));
        self.decide(Topic::Order, last, (1..=last).collect(), describe) as usize
    }

    fn read_length(&self, socket: Subject, nth: u32, available: usize) -> usize {
        let Ok(length @ 2..) = u32::try_from(available) else { return available };
        let (usual, mut cuts) = (usual_cuts(length), Vec::new());
        if self.token.answers.is_empty() {
            let places = (1..length).step_by(available.div_ceil(MOST_CUTS));
            cuts.extend(places.filter(|place| !usual.contains(place)));
        }
        let cut = self.decide(Topic::Cut, length - 1, [&usual[..], &cuts].concat(), |cut| {
            format!(
                "the {} read of {} was cut after {cut} of {length} bytes",
                Nth(nth),
                name(socket)
            )
        });
        if cut == 0 {
            return available;
        }
        self.history.borrow_mut().is_complete |= !usual.contains(&cut);
        cut as usize
    }

    fn write_length(&self, socket: Subject, nth: u32, offered: usize) -> usize {
        let Ok(length @ 2..) = u32::try_from(offered) else { return offered };
        let others = if self.faults.short_writes { usual_cuts(length) } else { Vec::new() };
        let taken = self.decide(Topic::ShortWrite, length - 1, others, |taken| {
            format!(
                "the {} write of {} took only {taken} of {length} bytes",
                Nth(nth),
                name(socket)
            )
        });
        if taken == 0 { offered } else { taken as usize }
    }

    fn resets(&self, socket: Subject, call: &'static str, nth: u32) -> bool {
        self.happens(Topic::Reset, self.faults.resets, || {
            format!("{} was reset before its {} {call}", name(socket), Nth(nth))
        })
    }

    fn refuses(&self, socket: Subject) -> bool {
        self.happens(Topic::Refusal, self.faults.refusals, || {
            format!("{} was refused", name(socket))
        })
    }

    fn datagram(&self, socket: Subject, nth: u32) -> Datagram {
        let others =
            allowed([(1, self.faults.lost_datagrams), (2, self.faults.reordered_datagrams)]);
        let answer = self.decide(Topic::Datagram, 2, others, |answer| {
            let fate = if answer == 1 { "was lost" } else { "was held up behind the next" };
            format!("the {} datagram of {} {fate}", Nth(nth), name(socket))
        });
        [Datagram::Delivered, Datagram::Lost, Datagram::Overtaken][answer as usize]
    }

    fn file_fault(&self, job: Subject, takes_space: bool) -> Option<FileFault> {
        let others =
            allowed([(1, self.faults.io_errors), (2, self.faults.full_disk && takes_space)]);
        let answer = self.decide(Topic::FileFault, 1 + u32::from(takes_space), others, |answer| {
            let fate = if answer == 1 { "met an I/O error" } else { "found the disk full" };
            format!("{} {fate}", name(job))
        });
        [None, Some(FileFault::Broken), Some(FileFault::Full)][answer as usize]
    }

    fn progress(&self, Overlap { job, other, is_older, apart, has_steps }: Overlap) -> Progress {
        let (usual, unusual) = match is_older {
            true => (Progress::Done, Progress::NotBegun),
            false => (Progress::NotBegun, Progress::Done),
        };
        // A healthy machine has finished the older one before the other is called.
        if apart > self.slack() {
            return usual;
        }
        let others = allowed([(1, true), (2, has_steps)]);
        let answer = self.decide(Topic::FileOrder, others.len() as u32, others, |answer| {
            let (job, other) = (name(job), name(other));
            match (answer, is_older) {
                (1, true) => format!("{job} took effect before {other}"),
                (1, false) => format!("{other} took effect before {job}"),
                _ => format!("{job} took effect when {other} had only opened its file"),
            }
        });
        [usual, unusual, Progress::Opened][answer as usize]
    }

    fn meet_outside(&self, what: &'static str, site: &'static std::panic::Location<'static>) {
        self.outside.note(what, Site::from(site));
    }
}
