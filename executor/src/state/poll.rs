//! What the poll phase keeps: the messages that it took, who waits for idleness, and the reactor.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use crate::base::ids::OpId;
use crate::base::slots::KEPT_CAPACITY;
use crate::base::spin::Spin;
use crate::base::traits::{Reactor, Wait};
use crate::state::inbox::Message;

pub(crate) type InstallReactor = fn() -> io::Result<()>;

pub(crate) struct PollState {
    /// How many poll phases have begun.
    turn: Cell<u64>,
    /// What this phase took from the inbox. Later messages wait a turn, so a flood starves nothing.
    arrived: RefCell<VecDeque<Message>>,
    /// Ops that wait for the loop to have nothing to do.
    idlers: RefCell<Vec<OpId>>,
    reactor: RefCell<Option<Rc<dyn Reactor>>>,
    /// Makes the reactor of the feature `io`, for a loop that has only timers and wants to wake punctually.
    pub install_reactor: Cell<Option<InstallReactor>>,
    /// Whether the loop has slept until a deadline before.
    pub has_slept: Cell<bool>,
    /// Decides whether to wait briefly for another thread before sleeping.
    pub spin: Spin,
    /// When the tables are next looked at for memory to free.
    pub shrink_at: Cell<Duration>,
}

impl PollState {
    pub const fn new() -> Self {
        PollState {
            turn: Cell::new(0),
            arrived: RefCell::new(VecDeque::new()),
            idlers: RefCell::new(Vec::new()),
            reactor: RefCell::new(None),
            install_reactor: Cell::new(None),
            has_slept: Cell::new(false),
            spin: Spin::new(),
            shrink_at: Cell::new(Duration::ZERO),
        }
    }

    #[inline(always)]
    pub fn turn(&self) -> u64 {
        self.turn.get()
    }

    #[inline(always)]
    pub fn begin_phase(&self) {
        self.turn.set(self.turn.get() + 1);
    }

    #[inline(always)]
    pub fn has_arrived(&self) -> bool {
        !self.arrived.borrow().is_empty()
    }

    pub fn push_arrived(&self, message: Message) {
        self.arrived.borrow_mut().push_back(message);
    }

    pub fn pop_arrived(&self) -> Option<Message> {
        self.arrived.borrow_mut().pop_front()
    }

    /// Frees what a burst has left.
    pub fn shrink(&self) {
        self.arrived.borrow_mut().shrink_to(KEPT_CAPACITY);
    }

    pub fn has_idlers(&self) -> bool {
        !self.idlers.borrow().is_empty()
    }

    pub fn add_idler(&self, id: OpId) {
        self.idlers.borrow_mut().push(id);
    }

    pub fn remove_idler(&self, id: OpId) {
        self.idlers.borrow_mut().retain(|other| *other != id);
    }

    pub fn take_idlers(&self) -> Vec<OpId> {
        self.idlers.take()
    }

    pub fn has_reactor(&self) -> bool {
        self.reactor.borrow().is_some()
    }

    pub fn reactor(&self) -> Option<Rc<dyn Reactor>> {
        self.reactor.borrow().clone()
    }

    pub fn places_messages(&self) -> bool {
        self.reactor.borrow().as_ref().is_some_and(|reactor| reactor.places_messages())
    }

    /// The loop must have none yet.
    pub fn set_reactor(&self, reactor: Rc<dyn Reactor>) {
        self.reactor.replace(Some(reactor));
    }

    /// [`Reactor::wait`], if there is a reactor.
    #[inline(always)]
    pub fn wait(&self, wait: Wait) -> Option<io::Result<bool>> {
        self.reactor.borrow().as_ref().map(|reactor| reactor.wait(wait))
    }

    /// Empties everything, and hands over the undelivered messages and the reactor.
    pub fn reset(&self) -> (VecDeque<Message>, Option<Rc<dyn Reactor>>) {
        self.turn.set(0);
        self.shrink_at.take();
        self.has_slept.take();
        self.idlers.take();
        (self.arrived.take(), self.reactor.take())
    }
}
