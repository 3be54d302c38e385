//! Which signals the process's listeners have heard, so that none vanishes.
//!
//! The signals of one number are counted from 1 as they are caught. Each then goes through:
//!
//! | Stage | Reached when | A new listener |
//! |---|---|---|
//! | caught | The handler runs | hears it |
//! | delivered | A poll phase gives it to those who listen then | does not, unless they all leave without hearing it |
//! | heard | A `recv` finishes, or a listener that swallows signals is dropped | does not |
//!
//! In `loop { select! { ctrl_c(), work } }` each round has a listener of its own. So a signal that is
//! left behind waits for a new listener until the next poll phase, and only then is raised again.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use nodeloop_executor::source::LoopId;
use nodeloop_executor::{Phase, queue_in};

use crate::sys::lock;
use crate::sys::signal::{Handler, SIGNALS, count};
use crate::sys::signal_action::raise_if_default;

/// Of more signals than this at once, the order is not kept, and not every one is heard.
pub const LONGEST_BURST: u64 = 1024;

#[derive(Clone, Copy)]
struct Tally {
    /// How many `Claim`s there are.
    claims: usize,
    delivered: u64,
    heard: u64,
}

static TALLIES: Mutex<[Tally; SIGNALS]> =
    Mutex::new([Tally { claims: 0, delivered: 0, heard: 0 }; SIGNALS]);

fn with_tally<T>(signal: i32, f: impl FnOnce(&mut Tally) -> T) -> T {
    f(&mut lock(&TALLIES)[signal as usize])
}

impl Tally {
    fn hear(&mut self, up_to: u64) {
        (self.heard, self.delivered) = (self.heard.max(up_to), self.delivered.max(up_to));
    }
}

/// How many have been delivered on any loop, less those that their listeners have left behind.
pub fn delivered(signal: i32) -> u64 {
    with_tally(signal, |tally| tally.delivered)
}

pub fn note_delivered(signal: i32, up_to: u64) {
    with_tally(signal, |tally| tally.delivered = tally.delivered.max(up_to));
}

/// Says that a signal may still be heard. Dropping the last claim raises one that has not been.
#[derive(Debug)]
struct Claim(i32);

impl Drop for Claim {
    fn drop(&mut self) {
        let is_unheard = with_tally(self.0, |tally| {
            tally.claims -= 1;
            tally.claims == 0 && tally.delivered < count(self.0)
        });
        // Any other action is a handler, which ours has called already, or ignoring the signal.
        if is_unheard {
            raise_if_default(self.0);
        }
    }
}

/// The signals that one listener has yet to hear. It needs no loop.
#[derive(Debug)]
pub struct Subscription {
    pub signal: i32,
    /// `None` only while it is dropped.
    parts: Option<(Handler, Claim)>,
    /// It is not to hear the signals up to this count: it has, or they came before its time.
    position: AtomicU64,
    has_heard: AtomicBool,
    /// It is a `Listener` that nobody has waited on: `process.on('SIGINT', () => {})`.
    pub only_ignores: AtomicBool,
}

impl Subscription {
    /// `delivered_here` is how many this thread's loop has delivered, if it listens already.
    pub fn new(signal: i32, delivered_here: Option<u64>) -> io::Result<Self> {
        let (handler, caught) = Handler::install(signal)?;
        let delivered = with_tally(signal, |tally| {
            // Under another library's handler, ours goes on counting while nobody listens.
            if tally.claims == 0 {
                tally.hear(caught);
            }
            tally.claims += 1;
            tally.delivered
        });
        Ok(Subscription {
            signal,
            parts: Some((handler, Claim(signal))),
            position: delivered_here.map_or(delivered, |here| here.min(delivered)).into(),
            has_heard: false.into(),
            only_ignores: false.into(),
        })
    }

    /// The count up to which it is not to hear signals.
    pub fn position(&self) -> u64 {
        // A signal from before its time may have been left behind since.
        self.position.fetch_min(delivered(self.signal), Relaxed);
        self.position.load(Relaxed)
    }

    /// Whether the signals that it has not heard go with it when it is dropped.
    pub fn swallows(&self) -> bool {
        self.has_heard.load(Relaxed) || self.only_ignores.load(Relaxed)
    }

    /// Hears the next of the signals up to `delivered`, or fails with `WouldBlock`.
    pub fn hear_one(&self, delivered: u64) -> io::Result<()> {
        let position = self.position();
        if position >= delivered {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let position = position.max(delivered.saturating_sub(LONGEST_BURST)) + 1;
        self.position.store(position, Relaxed);
        self.has_heard.store(true, Relaxed);
        with_tally(self.signal, |tally| tally.hear(position));
        Ok(())
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let Some((handler, claim)) = self.parts.take() else { return };
        drop(handler);
        let (caught, swallows, position) = (count(self.signal), self.swallows(), self.position());
        let leaves_one_behind = with_tally(self.signal, |tally| {
            if swallows {
                tally.hear(caught);
            } else {
                tally.delivered = tally.delivered.min(position.max(tally.heard));
            }
            tally.delivered < caught
        });
        if leaves_one_behind && LoopId::current().is_some() {
            queue_in(Phase::Poll, || drop(claim));
        }
    }
}
