//! The listeners of the process events, and the drain hooks.

use std::cell::RefCell;
use std::rc::Rc;

use crate::base::panic::Uncaught;
use crate::base::site::Caller;
use crate::base::traits::DrainHook;

/// The listeners of one event, oldest first.
pub(crate) struct Listeners<L>(RefCell<Vec<L>>);

impl<L> Listeners<L> {
    const fn new() -> Self {
        Listeners(RefCell::new(Vec::new()))
    }

    pub fn add(&self, listener: L) {
        self.0.borrow_mut().push(listener);
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// Takes them out, so that they can be called with nothing borrowed.
    pub fn take(&self) -> Vec<L> {
        self.0.take()
    }

    /// Puts them back, ahead of those that were added meanwhile.
    pub fn put_back(&self, listeners: Vec<L>) {
        let added = self.0.replace(listeners);
        self.0.borrow_mut().extend(added);
    }
}

type OnUncaught = Box<dyn FnMut(&Uncaught)>;
type OnBeforeExit = (Box<dyn FnMut()>, Caller);
type OnExit = (Box<dyn FnOnce(i32)>, Caller);

pub(crate) struct Hooks {
    pub uncaught: Listeners<OnUncaught>,
    pub before_exit: Listeners<OnBeforeExit>,
    pub exit: Listeners<OnExit>,
    drain: RefCell<Vec<Rc<dyn DrainHook>>>,
}

impl Hooks {
    pub const fn new() -> Self {
        Hooks {
            uncaught: Listeners::new(),
            before_exit: Listeners::new(),
            exit: Listeners::new(),
            drain: RefCell::new(Vec::new()),
        }
    }

    pub fn add_drain_hook(&self, hook: Rc<dyn DrainHook>) {
        self.drain.borrow_mut().push(hook);
    }

    /// It borrows nothing between two hooks, so one may add another.
    pub fn drain_hooks(&self) -> impl Iterator<Item = Rc<dyn DrainHook>> {
        (0..).map_while(|index: usize| self.drain.borrow().get(index).cloned())
    }

    pub fn take_drain_hooks(&self) -> Vec<Rc<dyn DrainHook>> {
        self.drain.take()
    }
}
