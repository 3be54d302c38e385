//! The close phase, in which Node reports that a socket or a pipe has closed.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use nodeloop_executor::Phase;
use nodeloop_executor::source::{self, Kind, Op, OpId, Pass, Source};

static DESTROY: Kind = Kind::new("destroy");

/// An op that fires in the next close phase.
#[track_caller]
pub fn close_event() -> Op {
    Op::start(&DESTROY, Closing::add)
}

/// The ops that wait for the close phase. libuv keeps them in a stack, so the last closes first.
#[derive(Default)]
struct Closing(RefCell<Vec<OpId>>);

impl Closing {
    fn add(id: OpId) {
        let closing = source::local(|| {
            let closing = Rc::<Closing>::default();
            source::install(closing.clone());
            closing
        });
        id.arm();
        closing.0.borrow_mut().push(id);
    }
}

impl Source for Closing {
    fn phase(&self) -> Phase {
        Phase::Close
    }

    fn deadline(&self) -> Option<Duration> {
        self.0.borrow().first().map(|_| Duration::ZERO)
    }

    fn run(&self, pass: &Pass<'_>) {
        for id in self.0.take().into_iter().rev() {
            pass.fire(id);
            pass.drain();
        }
    }
}
