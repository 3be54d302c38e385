//! One direction of one descriptor: when a call may be made on it.
//!
//! | State | Meaning | Left by |
//! |---|---|---|
//! | blocked | A call would block | An event makes it *ready* |
//! | ready | A call may succeed, but no poll phase has said so to anybody | A delivery makes it *open* |
//! | open | Any future may call, in any phase, within the turn's budget | A call that blocks, or drains it |
//!
//! A ready half is delivered only once somebody has *asked*, which is being told to wait. So a first
//! request waits for the poll phase. The half remembers that, and not the waiter, because a
//! `select!` drops its futures and makes new ones long before the poll phase comes.
//!
//! The reading half starts blocked. The writing half starts open, so a write continues at once.
//! While writers wait, only the first in line may write.

use nodeloop_executor::source::Op;

use super::queue::{Line, Ticket};
use crate::sys::Direction;
use crate::sys::driver::ONESHOT;

/// How many results a descriptor gives in a turn, as in libuv's `uv__read`.
pub const READS_IN_A_TURN: u16 = 32;
/// How many writes it takes in a turn, so that an endless writer lets timers and signals be heard.
const WRITES_IN_A_TURN: u16 = 1024;

/// What a call that did not block has done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// It gave a result, or an error, and there may be more.
    Done,
    /// A read took all that there was, so the next would block.
    Drained,
    /// A read did not fill its buffer, but may have left something behind.
    Short,
    /// A read met the end of a stream, and the next would too.
    End,
    /// A write took only some of its bytes. Its caller keeps its place for the rest.
    Partial,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Blocked,
    Ready,
    Open,
}

pub struct Half {
    direction: Direction,
    state: State,
    asked: bool,
    /// The system will send an event when it is ready.
    pub armed: bool,
    /// It is in one of the table's queues, or being delivered.
    listed: bool,
    /// While reads are delivered: whether this callback has had its one result.
    served: Option<bool>,
    /// The turn that `used` and `delivered` speak of. Counting by turn needs no event, which a
    /// descriptor that has used up its budget would never get.
    turn: u64,
    used: u16,
    delivered: bool,
    /// The end of the stream has been given once, so it need not wait again.
    ended: bool,
    pub budget: u16,
    /// How many anonymous waiters may gather before the next sweep.
    sweep_above: u32,
    pub line: Line,
}

impl Half {
    pub fn new(direction: Direction) -> Self {
        let (state, budget) = match direction {
            Direction::Read => (State::Blocked, READS_IN_A_TURN),
            Direction::Write => (State::Open, WRITES_IN_A_TURN),
        };
        Half {
            direction,
            state,
            asked: false,
            armed: true,
            listed: false,
            served: None,
            turn: 0,
            used: 0,
            delivered: false,
            ended: false,
            budget,
            sweep_above: 1,
            line: Line::default(),
        }
    }

    #[inline]
    fn has_budget(&mut self, turn: u64) -> bool {
        if self.turn != turn {
            (self.turn, self.used, self.delivered) = (turn, 0, false);
        }
        self.used < self.budget
    }

    /// During a delivery: whether a call has had a result in this turn.
    #[inline]
    pub fn was_used(&self) -> bool {
        self.used > 0
    }

    /// Whether it is open, and no earlier writer waits. `ticket` is the caller's, if it is in line.
    #[inline]
    pub fn is_open_to(&self, ticket: Option<Ticket>) -> bool {
        self.state == State::Open
            && match self.direction {
                Direction::Read => self.served != Some(true),
                Direction::Write => self.line.first() == ticket,
            }
    }

    /// Whether a call may be made now.
    #[inline]
    pub fn allows(&mut self, ticket: Option<Ticket>, turn: u64) -> bool {
        self.has_budget(turn) && self.is_open_to(ticket)
    }

    /// Counts a call. Returns false if its result has to wait: in Node the end of a stream comes a
    /// turn after the data that was delivered with it.
    #[inline]
    pub fn record(&mut self, progress: Progress, unusual: bool) -> bool {
        if progress == Progress::End && !self.ended && self.delivered && self.used > 0 {
            self.used = self.budget;
            return false;
        }
        self.ended |= progress == Progress::End;
        self.used = self.used.saturating_add(1);
        self.served = self.served.and(Some(true));
        if progress == Progress::Drained && !unusual {
            self.clear_ready();
        } else if self.served.is_some()
            && (matches!(progress, Progress::Drained | Progress::Short) || self.budget == 1)
        {
            // After a short read or a connection, libuv leaves the descriptor until its next wait.
            // Arming it again has the system say then whether there is more.
            (self.state, self.armed) = (State::Blocked, false);
        }
        true
    }

    /// Forgets that it is ready, until the next event.
    #[inline]
    pub fn clear_ready(&mut self) {
        self.state = State::Blocked;
    }

    /// Makes a first request wait for the poll phase, which a write otherwise does not.
    pub fn close_unless_asked(&mut self) {
        if !self.asked {
            self.state = self.state.min(State::Ready);
        }
    }

    /// Notes that somebody was told to wait. Returns whether the system has to be asked for an event.
    #[inline]
    pub fn ask(&mut self) -> bool {
        self.asked = true;
        self.state == State::Blocked && !std::mem::replace(&mut self.armed, true)
    }

    /// Takes in one direction of an event.
    #[inline]
    pub fn note(&mut self, ready: bool) {
        self.armed &= !ONESHOT;
        if ready {
            self.set_ready();
        }
    }

    #[inline]
    pub fn set_ready(&mut self) {
        self.state = self.state.max(State::Ready);
        // With nobody to resume, a writing half needs no delivery.
        if self.direction == Direction::Write && self.line.first().is_none() {
            self.state = State::Open;
        }
    }

    /// Whether to wake every waiter although the descriptor is not ready. That is needed when it is
    /// disarmed, since only a waiter arms it again; and when anonymous waiters gather, since a `poll_read`
    /// caller that has given up, or handed the stream on, cannot remove itself, and would hold the loop.
    /// Live waiters wait again, and the rest drop out.
    #[inline]
    fn needs_sweep(&self) -> bool {
        self.state == State::Blocked
            && (!self.armed || self.line.count_anonymous() > self.sweep_above as usize)
    }

    /// Returns true if it has just become due for a delivery, and counts it as listed.
    #[inline]
    pub fn list(&mut self) -> bool {
        let due = !self.listed
            && match self.line.first() {
                None => self.state == State::Ready && self.asked,
                Some(_) => self.state != State::Blocked || self.needs_sweep(),
            };
        self.listed |= due;
        due
    }

    /// Begins a delivery, and returns how many waiters it may resume.
    #[inline]
    pub fn open(&mut self, turn: u64) -> u16 {
        self.has_budget(turn);
        if self.state != State::Blocked {
            (self.state, self.delivered) = (State::Open, true);
        }
        // Waiters that have given up use none of the budget.
        self.budget.max(READS_IN_A_TURN)
    }

    /// The next waiter to resume, if a call may be made.
    #[inline]
    pub fn grant(&mut self, turn: u64) -> Option<(Ticket, Op)> {
        let ticket = self.line.first().filter(|_| self.state == State::Open)?;
        if !self.has_budget(turn) {
            return None;
        }
        self.served = Some(false);
        Some((ticket, self.line.call(ticket)?))
    }

    /// The waiters to resume with no news; see [`needs_sweep`](Half::needs_sweep).
    #[inline]
    pub fn sweep(&mut self) -> Vec<Ticket> {
        if self.line.first().is_some() && self.needs_sweep() {
            self.line.tickets()
        } else {
            Vec::new()
        }
    }

    #[inline]
    pub fn end_delivery(&mut self, swept: bool) {
        (self.listed, self.served) = (false, None);
        if swept {
            // When the live waiters have doubled, so that the sweeps cost a constant for each.
            self.sweep_above = 2 * self.line.count_anonymous().max(1) as u32 - 1;
        }
    }
}
