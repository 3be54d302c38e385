//! One direction of one descriptor: when a call may be made on it, and whom a delivery resumes.
//!
//! A call may be made if the [`Readiness`] is open and the [`Budget`] has room. The reading half starts
//! blocked. The writing half starts open, so a write continues at once; but while writers wait, only
//! the first in the [`Queue`] may write.

use nodeloop_executor::source::Op;

use super::budget::{Budget, READS_IN_A_TURN, WRITES_IN_A_TURN};
use super::queue::{Queue, Ticket};
use super::readiness::{Readiness, State};
use crate::sys::Direction;
use crate::sys::driver::ONESHOT;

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

/// Where a half stands with the poll phase.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Delivery {
    /// It has nothing to tell anybody.
    Idle,
    /// It is on the table's schedule, or its delivery has yet to resume a waiter.
    Scheduled,
    /// Its delivery has resumed a waiter, whose callback may take one result.
    Granted,
    /// That callback has had its result. As in libuv, the next read gets a callback of its own.
    Served,
}

pub struct Half {
    direction: Direction,
    pub readiness: Readiness,
    pub budget: Budget,
    delivery: Delivery,
    pub queue: Queue,
    /// The end of the stream has been given once, so it need not wait again.
    has_ended: bool,
}

impl Half {
    pub fn new(direction: Direction) -> Self {
        let (state, limit) = match direction {
            Direction::Read => (State::Blocked, READS_IN_A_TURN),
            Direction::Write => (State::Open, WRITES_IN_A_TURN),
        };
        Half {
            direction,
            readiness: Readiness::new(state),
            budget: Budget::new(limit),
            delivery: Delivery::Idle,
            queue: Queue::new(),
            has_ended: false,
        }
    }

    /// Whether it is open, and it is the caller's turn. `ticket` is the caller's, if it is queued.
    #[inline]
    pub fn is_open_to(&self, ticket: Option<Ticket>) -> bool {
        self.readiness.state == State::Open
            && match self.direction {
                Direction::Read => self.delivery != Delivery::Served,
                Direction::Write => self.queue.first() == ticket,
            }
    }

    /// Whether a call may be made now.
    #[inline]
    pub fn allows(&mut self, ticket: Option<Ticket>, turn: u64) -> bool {
        self.budget.has_room(turn) && self.is_open_to(ticket)
    }

    /// Counts a call. Returns false if its result has to wait: in Node the end of a stream comes a
    /// turn after the data that was delivered with it. For `unusual`, see `sys::Event`.
    #[inline]
    pub fn record(&mut self, progress: Progress, unusual: bool) -> bool {
        if progress == Progress::End {
            if !self.has_ended && self.budget.was_delivered && self.budget.was_used() {
                self.budget.spend_all();
                return false;
            }
            self.has_ended = true;
        }
        self.budget.spend_one();
        let is_delivering = matches!(self.delivery, Delivery::Granted | Delivery::Served);
        if is_delivering {
            self.delivery = Delivery::Served;
        }
        if progress == Progress::Drained && !unusual {
            self.readiness.block();
        } else if is_delivering
            && (matches!(progress, Progress::Drained | Progress::Short) || self.budget.limit == 1)
        {
            // After a short read or a connection, libuv leaves the descriptor until its next wait.
            // Arming it again has the system say then whether there is more.
            self.readiness.block();
            self.readiness.is_armed = false;
        }
        true
    }

    /// Takes in this direction's part of an event.
    #[inline]
    pub fn note(&mut self, is_ready: bool) {
        self.readiness.is_armed &= !ONESHOT;
        if is_ready {
            self.set_ready();
        }
    }

    #[inline]
    pub fn set_ready(&mut self) {
        // With nobody to resume, a writing half needs no delivery.
        let is_idle_writer = self.direction == Direction::Write && self.queue.first().is_none();
        let least = if is_idle_writer { State::Open } else { State::Ready };
        self.readiness.state = self.readiness.state.max(least);
    }

    /// Whether to *sweep*: to resume every waiter although the descriptor is not ready. Those who are
    /// still there wait again, and the rest drop out. That is needed when the descriptor is disarmed,
    /// since only a waiter arms it; and when the queue is crowded.
    #[inline]
    fn needs_sweep(&self) -> bool {
        self.readiness.state == State::Blocked
            && (!self.readiness.is_armed || self.queue.is_crowded())
    }

    /// Returns true if it needs a delivery and has none coming. The caller has to schedule that.
    #[inline]
    pub fn becomes_due(&mut self) -> bool {
        let is_due = self.delivery == Delivery::Idle
            && match self.queue.first() {
                None => self.readiness.state == State::Ready && self.readiness.was_asked,
                Some(_) => self.readiness.state != State::Blocked || self.needs_sweep(),
            };
        if is_due {
            self.delivery = Delivery::Scheduled;
        }
        is_due
    }

    /// Begins a delivery, and returns how many waiters it may resume.
    #[inline]
    pub fn begin_delivery(&mut self, turn: u64) -> u16 {
        self.budget.has_room(turn);
        if self.readiness.state != State::Blocked {
            (self.readiness.state, self.budget.was_delivered) = (State::Open, true);
        }
        // Waiters that have given up use none of the budget.
        self.budget.limit.max(READS_IN_A_TURN)
    }

    /// The next waiter to resume, if a call may be made.
    #[inline]
    pub fn grant(&mut self, turn: u64) -> Option<(Ticket, Op)> {
        let ticket = self.queue.first().filter(|_| self.readiness.state == State::Open)?;
        if !self.budget.has_room(turn) {
            return None;
        }
        self.delivery = Delivery::Granted;
        Some((ticket, self.queue.take_op(ticket)?))
    }

    /// The waiters to resume with no news; see [`needs_sweep`](Half::needs_sweep).
    #[inline]
    pub fn sweep(&mut self) -> Vec<Ticket> {
        if self.queue.first().is_some() && self.needs_sweep() {
            self.queue.tickets()
        } else {
            Vec::new()
        }
    }

    #[inline]
    pub fn end_delivery(&mut self, swept: bool) {
        self.delivery = Delivery::Idle;
        if swept {
            self.queue.note_sweep();
        }
    }
}
