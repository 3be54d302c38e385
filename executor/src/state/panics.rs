//! Panics on their way to being reported, and drops that were put off.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use crate::base::context::AsyncContext;
use crate::base::ids::LoopId;
use crate::base::panic::Payload;

pub(crate) struct Panics {
    /// Uncaught panics, reported once the current callback has returned, each in its context.
    thrown: RefCell<VecDeque<(Payload, AsyncContext)>>,
    /// The panic that ends the loop.
    fatal: RefCell<Option<Payload>>,
    /// The id that the loop had before its teardown began.
    pub closing: Cell<LoopId>,
    /// How many drops of users' values are on the stack.
    pub drop_depth: Cell<u32>,
    /// Values whose drop would have nested too deeply. They are dropped when the outermost drop returns.
    put_off: RefCell<Vec<Box<dyn Any>>>,
}

impl Panics {
    pub const fn new() -> Self {
        Panics {
            thrown: RefCell::new(VecDeque::new()),
            fatal: RefCell::new(None),
            closing: Cell::new(LoopId::NONE),
            drop_depth: Cell::new(0),
            put_off: RefCell::new(Vec::new()),
        }
    }

    pub fn push_thrown(&self, payload: Payload, context: AsyncContext) {
        self.thrown.borrow_mut().push_back((payload, context));
    }

    /// It frees the queue with its last panic, since the thread's state has no destructor.
    pub fn pop_thrown(&self) -> Option<(Payload, AsyncContext)> {
        let payload = self.thrown.borrow_mut().pop_front();
        payload.or_else(|| self.thrown.take().pop_front())
    }

    pub fn has_fatal(&self) -> bool {
        self.fatal.borrow().is_some()
    }

    /// The first one wins; a later one is handed back.
    pub fn set_fatal(&self, payload: Payload) -> Option<Payload> {
        if self.has_fatal() { Some(payload) } else { self.fatal.replace(Some(payload)) }
    }

    pub fn take_fatal(&self) -> Option<Payload> {
        self.fatal.take()
    }

    pub fn put_off(&self, value: Box<dyn Any>) {
        self.put_off.borrow_mut().push(value);
    }

    #[inline(always)]
    pub fn has_put_off(&self) -> bool {
        !self.put_off.borrow().is_empty()
    }

    /// It frees the list with its last value.
    pub fn pop_put_off(&self) -> Option<Box<dyn Any>> {
        let value = self.put_off.borrow_mut().pop();
        value.or_else(|| self.put_off.take().pop())
    }
}
