//! The questions that I/O asks of the explorer, and their answers.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use nodeloop_executor::source;

use crate::op::Caller;

/// A socket, or a call on a file, by the line of the user's program that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    /// What it is, such as `TcpStream` or `fs::write`.
    pub kind: &'static str,
    /// That line.
    pub site: Caller,
    /// Counts those of its kind from that line, from 1.
    pub nth: u32,
}

/// When the loop hears of something that has been sent to a socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// In this poll phase, as on loopback.
    Now,
    /// In the next one.
    NextTurn,
    /// When the loop has nothing else to do, before any time passes.
    WhenIdle,
    /// After this much virtual time.
    After(Duration),
}

/// What becomes of a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Datagram {
    /// It arrives in its turn.
    Delivered,
    /// It never arrives.
    Lost,
    /// It arrives after the next one to the same socket, or else when the loop is idle.
    Overtaken,
}

/// How a call on a file fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFault {
    /// The device fails, and the call has no effect.
    Broken,
    /// The disk is full. A write gets half of its bytes in.
    Full,
}

/// How far a file job has got by the time that another one runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It has done nothing.
    NotBegun,
    /// It reads or writes a whole file, and has only opened that. For a write, that has emptied it.
    Opened,
    /// It has taken effect.
    Done,
}

/// Two file jobs that are out together, of which one changes what the other may touch.
#[derive(Clone, Copy, Debug)]
pub struct Overlap {
    /// The job that is about to run.
    pub job: Subject,
    /// The other.
    pub other: Subject,
    /// Whether the other was called first.
    pub is_older: bool,
    /// The virtual time between the two calls.
    pub apart: Duration,
    /// Whether the other can be [`Progress::Opened`].
    pub has_steps: bool,
}

/// Decides what chance would. It must not call into I/O. Except for the order of a poll phase, it is
/// asked only about sockets whose peers are on the same loop.
pub trait Luck {
    /// When the loop hears of data, a connection, room or an end that has come to `socket`.
    fn arrival(&self, socket: Subject) -> Arrival;

    /// A poll phase has sockets to serve. Returns whether it also has results of the pool.
    fn begin_serving(&self) -> bool;

    /// Which of the two or more that are `due` is served next. `None` is the pool's results.
    fn served_next(&self, due: &[Option<Subject>]) -> usize;

    /// How many bytes the `nth` read of `socket` takes, from 1 to the `available`.
    fn read_length(&self, socket: Subject, nth: u32, available: usize) -> usize;

    /// How many bytes the `nth` write of `socket` takes, from 1 to the `offered`.
    fn write_length(&self, socket: Subject, nth: u32, offered: usize) -> usize;

    /// Whether the connection is reset just before the `nth` call of this name on `socket`.
    fn resets(&self, socket: Subject, call: &'static str, nth: u32) -> bool;

    /// Whether the connection that would be `socket` is refused.
    fn refuses(&self, socket: Subject) -> bool;

    /// What becomes of the `nth` datagram that `socket` sends.
    fn datagram(&self, socket: Subject, nth: u32) -> Datagram;

    /// Whether `job` fails. It can find the disk full only if it `takes_space`.
    fn file_fault(&self, job: Subject, takes_space: bool) -> Option<FileFault>;

    /// How far the other job of `overlap` has got. Usually an older one is done, and a younger has not begun.
    fn progress(&self, overlap: Overlap) -> Progress;

    /// The program has begun to use `what`, which luck has no power over.
    fn meet_outside(&self, what: &'static str, site: Caller);
}

type Slot = OnceCell<Rc<dyn Luck>>;

/// Gives this thread's loop its luck. It must have a chooser.
pub fn set_luck(luck: Rc<dyn Luck>) {
    source::local::<Slot>(Rc::default).get_or_init(|| luck);
}

/// That of this thread's loop, if it is explored.
#[inline]
pub fn luck() -> Option<Rc<dyn Luck>> {
    if source::has_chooser() { source::local::<Slot>(Rc::default).get().cloned() } else { None }
}

/// Tells the explorer, if there is one, that the caller uses `what`, which it cannot vary.
#[track_caller]
pub fn meet_outside(what: &'static str) {
    if let Some(luck) = luck() {
        luck.meet_outside(what, std::panic::Location::caller());
    }
}

/// The loop's time. Unlike `source::clock`, it is no reading before which the explorer lets time pass.
pub fn time() -> Duration {
    source::time_of(nodeloop_executor::now())
}

/// Numbers the subjects of each kind and line.
#[derive(Debug, Default)]
pub struct Names(HashMap<(&'static str, Caller), u32>);

impl Names {
    /// The subject that `next` would give.
    pub fn peek(&self, kind: &'static str, site: Caller) -> Subject {
        Subject { kind, site, nth: self.0.get(&(kind, site)).unwrap_or(&0) + 1 }
    }

    pub fn next(&mut self, kind: &'static str, site: Caller) -> Subject {
        let subject = self.peek(kind, site);
        self.0.insert((kind, site), subject.nth);
        subject
    }
}
