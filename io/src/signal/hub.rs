//! One loop's share of the signals: the pipe that wakes it, and its listeners.
//!
//! The reactor reads the pipe, whose bytes are the signals in the order in which they were caught. The
//! hub runs after the reactor in the same poll phase, and *delivers* them one at a time: it counts the
//! signal as delivered, and resumes the listeners that wait.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use nodeloop_executor::Phase;
use nodeloop_executor::source::{self, LoopId, Pass, SerialMap, Source};

use super::tally::{self, LONGEST_BURST};
use crate::op::Label;
use crate::reactor::{ReadinessHandle, Registration};
use crate::sys::Direction;
use crate::sys::signal::{SIGNALS, count};
use crate::sys::signal_pipe::Receiver;

#[derive(Default)]
struct Hub {
    /// It is open only while somebody listens, since it counts as something that could wake main.
    pipe: RefCell<Option<Rc<Pipe>>>,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    audiences: HashMap<i32, Audience>,
    /// The signals to deliver, oldest first.
    caught: VecDeque<i32>,
    /// Some did not fit in `caught`. They follow it, and only their number is known.
    has_overflowed: bool,
    /// An audience has lost its last listener, and is kept for a new one until the next poll phase.
    has_empty_audience: bool,
}

/// The loop's listeners for one signal.
struct Audience {
    /// How many signals of this number the loop has delivered, on the scale of [`count`].
    delivered: u64,
    last_key: u64,
    /// In the order in which they began to listen.
    listeners: SerialMap<ReadinessHandle>,
}

/// A listener's place on one loop. Its registration becomes readable at each signal.
#[derive(Debug)]
pub struct Member {
    pub registration: Registration,
    signal: i32,
    key: u64,
    /// Whether the signals that are still on their way go with it when it is dropped.
    pub swallows: bool,
}

fn hub() -> Rc<Hub> {
    source::local(|| {
        let hub = Rc::<Hub>::default();
        // Sources run in the order of their installation.
        crate::reactor::install_source();
        source::install(hub.clone());
        hub
    })
}

/// How many signals of this number this thread's loop has delivered, if it listens for them.
pub fn delivered(signal: i32) -> Option<u64> {
    LoopId::current()?;
    hub().state.borrow().audiences.get(&signal).map(|audience| audience.delivered)
}

impl Member {
    /// `heard` is the count of the signal up to which the listener is not to hear it.
    #[track_caller]
    pub fn join(signal: i32, heard: u64, label: Label) -> io::Result<Self> {
        let (registration, hub) = (Registration::new(), hub());
        if hub.pipe.borrow().is_none() {
            let pipe = Rc::new(Pipe::open(label)?);
            pipe.empty(&Arc::new(Relay).into());
            hub.pipe.replace(Some(pipe));
        }
        registration.set_ref(false);
        registration.serve_last(u64::MAX);
        // The hub limits a burst. A second limit would let one signal overtake another.
        registration.set_read_budget(u16::MAX);

        let state = &mut *hub.state.borrow_mut();
        if !state.audiences.contains_key(&signal) {
            // These were caught while the loop did not listen, so the pipe may not have them.
            let backlog = (count(signal) - heard).min(LONGEST_BURST + 1);
            (0..backlog).for_each(|_| state.note_caught(signal));
        }
        let new = Audience { delivered: heard, last_key: 0, listeners: SerialMap::new() };
        let audience = state.audiences.entry(signal).or_insert(new);
        // It inherits a signal that was delivered to listeners who left without hearing it.
        if audience.delivered > heard {
            registration.readiness().set();
        }
        audience.last_key += 1;
        audience.listeners.insert(audience.last_key, registration.readiness());
        Ok(Member { registration, signal, key: audience.last_key, swallows: false })
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let Member { signal, key, swallows, .. } = *self;
        self.registration.home().run(move || {
            let hub = hub();
            let mut state = hub.state.borrow_mut();
            let Some(audience) = state.audiences.get_mut(&signal) else { return };
            audience.listeners.remove(key);
            if let Some((_, newest)) = audience.listeners.last() {
                // It inherits a signal that the leaver has not heard.
                if tally::delivered(signal) < audience.delivered {
                    newest.set();
                }
                return;
            }
            // Even if another loop hears the signal first, this one's next listener is to hear it too.
            if !swallows && audience.delivered < count(signal) {
                state.has_empty_audience = true;
            } else {
                state.audiences.remove(&signal);
            }
            drop(state);
            hub.close_pipe_if_unused();
        });
    }
}

impl State {
    fn note_caught(&mut self, signal: i32) {
        self.has_overflowed |= self.caught.len() as u64 == LONGEST_BURST;
        if !self.has_overflowed {
            self.caught.push_back(signal);
        }
    }

    /// Counts the next signal as delivered, and returns its listeners.
    fn deliver_next(&mut self, is_overflow: bool) -> Option<Vec<ReadinessHandle>> {
        let is_owed = |signal: &i32| {
            let audience = self.audiences.get(signal);
            audience.is_some_and(|it| it.delivered < count(*signal) && !it.listeners.is_empty())
        };
        let signal = std::iter::from_fn(|| self.caught.pop_front()).find(is_owed)?;
        let audience = self.audiences.get_mut(&signal)?;
        audience.delivered = if is_overflow { count(signal) } else { audience.delivered + 1 };
        tally::note_delivered(signal, audience.delivered);
        Some(audience.listeners.values().copied().collect())
    }
}

impl Hub {
    fn deliver_caught(&self, is_overflow: bool, pass: &Pass<'_>) {
        loop {
            let Some(listeners) = self.state.borrow_mut().deliver_next(is_overflow) else { break };
            listeners.into_iter().for_each(|listener| listener.deliver(pass));
        }
    }

    fn close_pipe_if_unused(&self) {
        if self.state.borrow().audiences.is_empty() {
            self.state.take();
            self.pipe.take();
        }
    }
}

impl Source for Hub {
    fn phase(&self) -> Phase {
        Phase::Poll
    }

    fn deadline(&self) -> Option<Duration> {
        let state = self.state.borrow();
        (!state.caught.is_empty() || state.has_empty_audience).then_some(Duration::ZERO)
    }

    fn run(&self, pass: &Pass<'_>) {
        self.deliver_caught(false, pass);
        let mut state = self.state.borrow_mut();
        if std::mem::take(&mut state.has_overflowed) {
            // One delivery for each number catches up with all its signals.
            state.caught =
                (1..SIGNALS as i32).filter(|signal| state.audiences.contains_key(signal)).collect();
        }
        drop(state);
        self.deliver_caught(true, pass);

        let mut state = self.state.borrow_mut();
        state.has_empty_audience = false;
        state.audiences.retain(|_, audience| !audience.listeners.is_empty());
        drop(state);
        self.close_pipe_if_unused();
    }
}

struct Pipe {
    registration: Registration,
    receiver: Receiver,
    label: Label,
}

impl Pipe {
    fn open(label: Label) -> io::Result<Self> {
        let (registration, receiver) = (Registration::new(), Receiver::take()?);
        // SAFETY: a receiver's descriptor is never closed.
        unsafe { registration.watch(receiver.descriptor()) }?;
        registration.set_ref(false);
        registration.serve_last(u64::MAX);
        Ok(Pipe { registration, receiver, label })
    }

    /// Gives the hub what there is, and has `relay` woken when there is more.
    fn empty(&self, relay: &Waker) {
        let (hub, mut signals) = (hub(), [0; 1024]);
        let mut read_all = || loop {
            let count = self.receiver.read(&mut signals)?;
            signals[..count].iter().for_each(|&it| hub.state.borrow_mut().note_caught(it.into()));
        };
        let mut wait = self.registration.anonymous(Direction::Read, self.label);
        // After an error it waits again, within the turn's budget.
        while wait.poll::<()>(&mut Context::from_waker(relay), &mut read_all).is_ready() {}
    }
}

/// The pipe's waiter. It needs no task, since it never waits for anything else.
struct Relay;

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        let pipe = hub().pipe.borrow().clone();
        pipe.inspect(|pipe| pipe.empty(&self.into()));
    }
}
