//! The reactor: it learns which descriptors are ready, and resumes their waiters in the poll phase.
//!
//! A read takes this path:
//! 1. `registration.rs` asks the descriptor's `half.rs` whether the call may be made. If not, or if
//!    the call would block, the caller joins that half's `line.rs`.
//! 2. `poller.rs` sleeps for the loop, and notes each event in `table.rs`.
//! 3. [`Reactor::deliver`] fires the first waiter, whose task tries step 1 again.

mod half;
mod poller;
mod queue;
mod registration;
mod table;
mod watcher;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use nodeloop_executor::Phase;
use nodeloop_executor::source::{self, Op, Pass, Source};

use crate::sys::Direction;
pub(crate) use half::READS_IN_A_TURN;
pub use poller::install;
use queue::Ticket;
pub(crate) use registration::{IoWait, Readiness, Registration};
use table::{Due, Key, Table};

/// One loop's table, and the source that serves it.
#[derive(Default)]
struct Reactor {
    table: RefCell<Table>,
    /// Whether the loop has it as a source. One that only sleeps in the poller needs none.
    installed: std::cell::Cell<bool>,
}

/// Adds the reactor to this thread's loop, so that it runs before the sources that are added later.
pub(crate) fn install_source() {
    Reactor::current().install();
}

impl Reactor {
    /// That of this thread's loop.
    #[inline]
    fn current() -> Rc<Reactor> {
        source::local(Rc::default)
    }

    fn install(self: &Rc<Self>) {
        if !self.installed.replace(true) {
            source::install(self.clone());
        }
    }

    /// Serves the line of one direction of one descriptor. As in libuv's `uv__read`, each result
    /// is a callback of its own.
    fn deliver(&self, key: Key, direction: Direction, pass: &Pass<'_>) {
        let table = &self.table;
        let resume = |(ticket, op): (Ticket, Op)| {
            pass.fire(op.id());
            drop(op);
            pass.drain();
            if let Some(half) = table.borrow_mut().half(key, direction) {
                half.line.forfeit(ticket);
            }
        };
        let turn = source::turn();
        let Some(most) = table.borrow_mut().half(key, direction).map(|half| half.open(turn)) else {
            return;
        };
        for _ in 0..most {
            let next = table.borrow_mut().half(key, direction).and_then(|half| half.grant(turn));
            let Some(waiter) = next else { break };
            resume(waiter);
        }
        let swept = table.borrow_mut().half(key, direction).map(|half| half.sweep());
        for &ticket in swept.iter().flatten() {
            let op =
                table.borrow_mut().half(key, direction).and_then(|half| half.line.call(ticket));
            if let Some(op) = op {
                resume((ticket, op));
            }
        }
        table.borrow_mut().end_delivery(
            key,
            direction,
            swept.is_some_and(|all| !all.is_empty()),
            turn,
        );
    }
}

impl Source for Reactor {
    fn phase(&self) -> Phase {
        Phase::Poll
    }

    fn acts_alone(&self) -> bool {
        false
    }

    fn deadline(&self) -> Option<Duration> {
        self.table.borrow().has_due().then_some(Duration::ZERO)
    }

    fn run(&self, pass: &Pass<'_>) {
        let turn = source::turn();
        self.table.borrow_mut().begin_pass(turn);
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
