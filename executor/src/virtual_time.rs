//! What poll does in place of sleeping on the virtual clock.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use crate::completion::Done;
use crate::inbox::Message;
use crate::op::{Kind, Op};
use crate::poll::Pause;
use crate::state::{Core, here};

/// After this many turns in a row with no wait, time moves all the same, so that a spin ends.
const PATIENCE: u32 = 1000;

/// Decides what a real machine leaves to chance, for a loop on the virtual clock.
pub trait Chooser {
    /// How much time has passed unseen. Asked each time that the loop or a source reads the clock.
    fn drift(&self, now: Duration) -> Duration;

    /// Which of `jobs`, oldest first, reports next in this poll phase, if any. Asked again after
    /// each pick. `sleep` is how long poll would sleep if none did: zero if it has other work, and
    /// `Duration::MAX` if it has no deadline, in which case the oldest reports regardless.
    fn arrival(&self, jobs: &[PendingJob], sleep: Duration) -> Option<usize>;
}

/// A pool job whose result the loop has not delivered.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PendingJob {
    /// Whether it stands for work of several steps, which cannot report in the first poll phase.
    pub slow: bool,
    /// The time since it was started.
    pub age: Duration,
    /// The poll phases since it was started, this one included.
    pub polls: u64,
}

struct Out {
    slow: bool,
    began: Duration,
    began_in_poll: u64,
    done: Option<Done>,
}

pub(crate) struct VirtualTime {
    pub chooser: RefCell<Option<Rc<dyn Chooser>>>,
    /// The pool jobs that are out, by serial number.
    out: RefCell<BTreeMap<u64, Out>>,
    next_serial: Cell<u64>,
    busy_turns: Cell<u32>,
    holds: Cell<usize>,
}

impl VirtualTime {
    pub const fn new() -> Self {
        VirtualTime {
            chooser: RefCell::new(None),
            out: RefCell::new(BTreeMap::new()),
            next_serial: Cell::new(0),
            busy_turns: Cell::new(0),
            holds: Cell::new(0),
        }
    }

    /// Keeps a job's result until its turn has come.
    pub fn withhold(&self, done: Done) {
        if let Some(out) = self.out.borrow_mut().get_mut(&done.serial()) {
            out.done = Some(done);
        }
    }

    /// Empties everything, and hands over the withheld results.
    pub fn reset(&self) -> impl Iterator<Item = Message> + use<> {
        self.busy_turns.set(0);
        self.holds.set(0);
        self.chooser.take();
        self.out.take().into_values().filter_map(|out| out.done.map(Message::Complete))
    }
}

impl Core {
    /// Notes a new pool job, and returns its serial number.
    pub fn expect_job(&self, slow: bool) -> u64 {
        let time = &self.virtual_time;
        let serial = time.next_serial.replace(time.next_serial.get() + 1);
        let (began, began_in_poll) = (self.clock.elapsed(), self.poll.count.get());
        time.out.borrow_mut().insert(serial, Out { slow, began, began_in_poll, done: None });
        serial
    }

    pub fn wait_virtually(&self, pause: Pause, may_block: bool) {
        let time = &self.virtual_time;
        let busy = self.wait(Pause::No);
        let pause = if busy { Pause::No } else { pause };
        let stalled = time.busy_turns.get() >= PATIENCE;
        let oldest = time.out.borrow().keys().next().copied();

        let chosen = self.ask_chooser(pause);
        let waited = match (oldest, pause) {
            _ if chosen == Some(true) => true,
            (_, Pause::No) if !stalled => false,
            (Some(_), Pause::Until(deadline)) if chosen.is_some() => self.jump(deadline),
            (Some(serial), _) => self.await_job(serial, busy || !may_block),
            (None, Pause::No) => {
                if time.holds.get() == 0 {
                    self.clock.advance(Duration::from_millis(1));
                }
                true
            }
            (None, _) if self.wants_idle() => {
                self.release_idlers();
                false
            }
            (None, Pause::Until(deadline)) => self.jump(deadline),
            (None, Pause::Forever) => {
                self.wait(Pause::Forever);
                true
            }
        };
        time.busy_turns.set(if waited { 0 } else { time.busy_turns.get().saturating_add(1) });
    }

    fn jump(&self, deadline: Duration) -> bool {
        if self.virtual_time.holds.get() > 0 || !self.clock.jump_to(deadline) {
            self.wait(Pause::Forever);
        }
        true
    }

    /// Waits for one job and lines up its result. Gives up if other work turns up first, because
    /// the job may be waiting for that work.
    fn await_job(&self, serial: u64, mut give_up: bool) -> bool {
        let out = &self.virtual_time.out;
        loop {
            let done = out.borrow_mut().get_mut(&serial).and_then(|job| job.done.take());
            if let Some(done) = done {
                out.borrow_mut().remove(&serial);
                self.poll.arrived.borrow_mut().push_back(Message::Complete(done));
                return true;
            }
            if give_up {
                return false;
            }
            give_up = self.wait(Pause::Forever);
        }
    }

    /// Lines up the results that the chooser picks, and says whether it picked any.
    fn ask_chooser(&self, pause: Pause) -> Option<bool> {
        let chooser = self.virtual_time.chooser.borrow().clone()?;
        let (now, polls) = (self.clock.elapsed(), self.poll.count.get());
        let mut sleep = match pause {
            Pause::No => Duration::ZERO,
            Pause::Until(deadline) => deadline.saturating_sub(now),
            Pause::Forever => Duration::MAX,
        };
        let describe = |(serial, out): (&u64, &Out)| {
            let (age, polls) = (now - out.began, polls - out.began_in_poll);
            (*serial, PendingJob { slow: out.slow, age, polls })
        };
        let (mut serials, mut jobs): (Vec<u64>, Vec<PendingJob>) =
            self.virtual_time.out.borrow().iter().map(describe).unzip();
        let mut picked = false;
        while !jobs.is_empty() {
            let Some(pick) = chooser.arrival(&jobs, sleep) else { break };
            jobs.remove(pick);
            self.await_job(serials.remove(pick), false);
            (picked, sleep) = (true, Duration::ZERO);
        }
        Some(picked)
    }
}

static HOLD: Kind = Kind::new("hold_clock").on_cancel(|_| {
    let core = here();
    core.virtual_time.holds.set(core.virtual_time.holds.get() - 1)
});

/// Keeps the virtual clock from jumping until it is dropped. See [`hold_clock`].
#[derive(Debug)]
#[must_use = "the clock is held only while the guard lives"]
pub struct ClockHold {
    _op: Op,
}

/// Holds the virtual clock still, so that a timeout does not beat a real peer's answer.
///
/// While the guard lives, poll sleeps in real time and no timer comes due. The guard does not hold
/// the loop, and does nothing on the real clock.
#[track_caller]
pub fn hold_clock() -> ClockHold {
    let _op = Op::start(&HOLD, |id| {
        id.set_ref(false);
        id.arm();
        let core = here();
        core.virtual_time.holds.set(core.virtual_time.holds.get() + 1);
    });
    ClockHold { _op }
}
