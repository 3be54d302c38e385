//! News from a thread that blocks, for any number of waiters on any loop.
//!
//! Unlike a `completion`, a wait that is given up leaves nothing behind, however long the thread
//! stays blocked.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Context, Poll};

use nodeloop_executor::Phase;
use nodeloop_executor::source::{LoopId, Op};

use crate::reactor::Label;

/// Nothing in this crate leaves its data half changed when it panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Debug)]
pub struct Bell(Vec<(LoopId, Weak<Mutex<Op>>)>);

/// Resumes in the poll phase after its bell has rung. It holds the loop until then, or until it is
/// dropped.
#[derive(Debug)]
pub struct Ring(Arc<Mutex<Op>>);

impl Bell {
    pub const fn new() -> Self {
        Bell(Vec::new())
    }

    pub fn listen(&mut self, Label(kind, site): Label) -> Ring {
        let op = Op::new(kind, site);
        op.id().arm();
        let (home, op) = (op.home(), Arc::new(Mutex::new(op)));
        self.0.retain(|(_, op)| op.strong_count() > 0);
        self.0.push((home, Arc::downgrade(&op)));
        Ring(op)
    }

    pub fn ring(&mut self) {
        for (home, op) in self.0.drain(..) {
            home.run(move || op.upgrade().iter().for_each(|op| lock(op).id().queue(Phase::Poll)));
        }
    }
}

impl Future for Ring {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        lock(&self.0).poll(cx)
    }
}
