//! A future whose work begins when it is made, if its thread has a loop by then.
//!
//! In `block_on(fs::read(path))` the future is made before its loop. Its work then begins at the first
//! poll, so it belongs to the loop that the future is given to, and to no other that runs earlier.

use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll};

use futures::future::FusedFuture;
use nodeloop_executor::source::LoopId;

use super::label::require_loop;
use crate::sys::lock;

/// The function that begins the work.
type Begin<F> = Box<dyn FnOnce() -> Option<F> + Send>;

pub enum Begun<F> {
    /// The mutex only makes it `Sync`.
    Postponed(Mutex<Option<Begin<F>>>),
    Started(F),
}

impl<F> Begun<F> {
    /// On a thread with a loop, `begin` must return the future of its work.
    #[inline]
    pub fn new(begin: impl FnOnce() -> Option<F> + Send + 'static) -> Self {
        match LoopId::current() {
            Some(_) => Begun::started(begin()),
            None => Begun::Postponed(Mutex::new(Some(Box::new(begin)))),
        }
    }

    #[inline]
    fn started(future: Option<F>) -> Self {
        Begun::Started(future.expect("with a loop, the work begins"))
    }

    /// Takes the function that begins the work, unless that has been called.
    #[inline]
    pub fn take_postponed(&mut self) -> Option<Begin<F>> {
        match self {
            Begun::Postponed(begin) => lock(begin).take(),
            Begun::Started(_) => None,
        }
    }
}

impl<F: Future + Unpin> Begun<F> {
    #[inline]
    #[track_caller]
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<F::Output> {
        loop {
            if let Begun::Started(future) = self {
                return Pin::new(future).poll(cx);
            }
            require_loop("a poll of a nodeloop future was made");
            *self = Begun::started(self.take_postponed().and_then(|begin| begin()));
        }
    }
}

impl<F: FusedFuture> Begun<F> {
    pub fn is_terminated(&self) -> bool {
        matches!(self, Begun::Started(future) if future.is_terminated())
    }
}
