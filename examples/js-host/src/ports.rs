//! When a `MessagePort` gets its messages. It is an example of a `Source`.
//!
//! Node gives each port a `uv_async_t`, and libuv serves those in the order in which they were made.
//! So a message for the port that is being served, or for a younger one, arrives in the same poll
//! phase. One for an older port, or for one that was made meanwhile, arrives in the next.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use nodeloop::Phase;
use nodeloop::source::{self, Kind, Op, OpId, Pass, Source};

/// How many messages a port gets in one phase, unless more were waiting. It is Node's limit, which
/// keeps a port that writes to itself from starving the loop.
const BATCH: usize = 1000;

static MESSAGE: Kind = Kind::new("postMessage");

#[derive(Default)]
struct Ports {
    /// The deliveries that are owed to each port, by its number. No queue is empty.
    owed: RefCell<BTreeMap<u32, VecDeque<OpId>>>,
    /// How many ports have been made. They are numbered from 0.
    count: Cell<u32>,
}

fn ports() -> Rc<Ports> {
    source::local(|| {
        let ports = Rc::new(Ports::default());
        source::install(ports.clone());
        ports
    })
}

/// The number of a new port.
pub fn open() -> u32 {
    let ports = ports();
    ports.count.replace(ports.count.get() + 1)
}

/// Calls `deliver` when it is the turn of the port with this number.
pub fn post(port: u32, deliver: impl FnOnce() + 'static) {
    let op = Op::once(&MESSAGE, deliver);
    op.id().arm();
    ports().owed.borrow_mut().entry(port).or_default().push_back(op.id());
}

impl Ports {
    /// The first port among `numbers` that is owed anything, and how many deliveries.
    fn first_of(&self, numbers: Range<u32>) -> Option<(u32, usize)> {
        self.owed.borrow().range(numbers).next().map(|(port, owed)| (*port, owed.len()))
    }

    fn take(&self, port: u32) -> Option<OpId> {
        let mut ports = self.owed.borrow_mut();
        let owed = ports.get_mut(&port)?;
        let id = owed.pop_front();
        if owed.is_empty() {
            ports.remove(&port);
        }
        id
    }
}

impl Source for Ports {
    fn phase(&self) -> Phase {
        Phase::Poll
    }

    fn acts_alone(&self) -> bool {
        false
    }

    fn deadline(&self) -> Option<Duration> {
        (!self.owed.borrow().is_empty()).then_some(Duration::ZERO)
    }

    fn run(&self, pass: &Pass<'_>) {
        let mut numbers = 0..self.count.get();
        while let Some((port, owed)) = self.first_of(numbers.clone()) {
            for id in std::iter::from_fn(|| self.take(port)).take(owed.max(BATCH)) {
                pass.fire(id);
                pass.drain();
            }
            numbers.start = port + 1;
        }
    }

    fn close(&self) {
        self.owed.take();
    }
}
