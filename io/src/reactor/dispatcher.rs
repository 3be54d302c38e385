//! The source that serves the table in the poll phase.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use nodeloop_executor::Phase;
use nodeloop_executor::source::{self, Op, Pass, Source};

use super::half::Half;
use super::queue::Ticket;
use super::reorder;
use super::table::{Due, Key, Table};
use crate::chance;
use crate::sys::Direction;

#[derive(Default)]
pub struct Dispatcher {
    pub table: RefCell<Table>,
    /// Whether the loop has it as a source. A loop that only sleeps in the poller needs none.
    is_installed: Cell<bool>,
}

/// Makes the dispatcher a source of this thread's loop, unless it is one already.
pub fn install_source() {
    let dispatcher = Dispatcher::current();
    if !dispatcher.is_installed.replace(true) {
        source::install(dispatcher);
    }
}

impl Dispatcher {
    /// That of this thread's loop.
    #[inline]
    pub fn current() -> Rc<Dispatcher> {
        source::local(Rc::default)
    }

    /// Serves the queue of one half. As in libuv's `uv__read`, each result is a callback of its own.
    /// Any of those may drop the descriptor, so the half is looked up afresh each time.
    pub fn deliver(&self, key: Key, direction: Direction, pass: &Pass<'_>) {
        let (at, turn) = ((key, direction), source::turn());
        let resume = |(ticket, op): (Ticket, Op)| {
            pass.fire(op.id());
            drop(op);
            pass.drain();
            self.with_half(at, |half| half.queue.forfeit(ticket));
        };
        let Some(most) = self.with_half(at, |half| half.begin_delivery(turn)) else { return };
        for _ in 0..most {
            let Some(waiter) = self.with_half(at, |half| half.grant(turn)).flatten() else { break };
            resume(waiter);
        }
        let swept = self.with_half(at, Half::sweep).unwrap_or_default();
        for &ticket in &swept {
            if let Some(op) = self.with_half(at, |half| half.queue.take_op(ticket)).flatten() {
                resume((ticket, op));
            }
        }
        self.table.borrow_mut().end_delivery(key, direction, !swept.is_empty(), turn);
    }

    /// Calls `f`, which must run no user code, unless the half is gone.
    #[inline(always)]
    pub fn with_half<T>(&self, at: (Key, Direction), f: impl FnOnce(&mut Half) -> T) -> Option<T> {
        self.table.borrow_mut().half(at.0, at.1).map(f)
    }
}

impl Source for Dispatcher {
    fn phase(&self) -> Phase {
        Phase::Poll
    }

    /// A delivery that is due resumes only those who have an op.
    fn acts_alone(&self) -> bool {
        false
    }

    fn deadline(&self) -> Option<Duration> {
        self.table.borrow().has_due().then_some(Duration::ZERO)
    }

    fn run(&self, pass: &Pass<'_>) {
        let turn = source::turn();
        self.table.borrow_mut().begin_pass(turn);
        if let Some(luck) = chance::luck() {
            reorder::by_luck(&mut self.table.borrow_mut(), &*luck);
        }
        loop {
            let next = self.table.borrow_mut().next_due(turn);
            match next {
                Some(Due::Half(key, direction)) => self.deliver(key, direction, pass),
                Some(Due::Messages) => pass.deliver_messages(),
                None => break,
            }
        }
    }
}
