//! Those who wait for one direction of a descriptor, in the order in which they came.
//!
//! A waiter keeps its place while it is resumed: only its `Op` is taken out. If it has to wait
//! again, it puts a new one in. If it has not done so by the end of that callback, it has given up
//! or is busy elsewhere, and forfeits the place, so that it cannot hold up the others.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU64;

use nodeloop_executor::source::{Op, OpId};

/// A place in a line. Tickets rise, and a loop never uses one twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(pub(super) NonZeroU64);

/// Tells wakers apart as `Waker::will_wake` does, but can be hashed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct WakerId(usize, usize);

impl WakerId {
    #[inline]
    pub fn of(waker: &std::task::Waker) -> Self {
        WakerId(waker.data().addr(), std::ptr::from_ref(waker.vtable()).addr())
    }
}

pub struct Waiter {
    /// `None` while it is being resumed.
    pub op: Option<Op>,
    pub waker: WakerId,
    /// It called a `poll_*` method, so it is known only by its waker, and never says goodbye.
    pub anonymous: bool,
}

#[derive(Default)]
pub struct Line {
    /// Most lines have no other waiter, and so need no allocation and no hashing.
    first: Option<(Ticket, Waiter)>,
    rest: Option<Box<Rest>>,
}

#[derive(Default)]
struct Rest {
    waiters: BTreeMap<Ticket, Waiter>,
    anonymous: HashMap<WakerId, Ticket>,
}

impl Rest {
    fn remove(&mut self, ticket: Ticket) -> Option<Waiter> {
        let waiter = self.waiters.remove(&ticket)?;
        if waiter.anonymous {
            self.anonymous.remove(&waiter.waker);
        }
        Some(waiter)
    }

    fn pop(&mut self) -> Option<(Ticket, Waiter)> {
        let ticket = *self.waiters.keys().next()?;
        Some((ticket, self.remove(ticket)?))
    }
}

impl Line {
    #[inline]
    pub fn first(&self) -> Option<Ticket> {
        self.first.as_ref().map(|(ticket, _)| *ticket)
    }

    #[inline]
    pub fn count_anonymous(&self) -> usize {
        let first = self.first.as_ref().is_some_and(|(_, waiter)| waiter.anonymous);
        usize::from(first) + self.rest.as_ref().map_or(0, |rest| rest.anonymous.len())
    }

    #[inline]
    pub fn find_anonymous(&self, waker: WakerId) -> Option<Ticket> {
        match self.first.as_ref()? {
            (ticket, first) if first.anonymous && first.waker == waker => Some(*ticket),
            _ => self.rest.as_ref()?.anonymous.get(&waker).copied(),
        }
    }

    #[inline]
    pub fn get(&mut self, ticket: Ticket) -> Option<&mut Waiter> {
        match self.first.as_mut()? {
            (first, waiter) if *first == ticket => Some(waiter),
            _ => self.rest.as_mut()?.waiters.get_mut(&ticket),
        }
    }

    #[inline]
    pub fn push(&mut self, ticket: Ticket, waiter: Waiter) {
        if self.first.is_none() {
            self.first = Some((ticket, waiter));
            return;
        }
        let rest = self.rest.get_or_insert_default();
        if waiter.anonymous {
            rest.anonymous.insert(waiter.waker, ticket);
        }
        rest.waiters.insert(ticket, waiter);
    }

    /// Returns the waiter's `Op`, to be dropped with nothing borrowed.
    #[inline]
    pub fn remove(&mut self, ticket: Ticket) -> Option<Op> {
        let waiter = if self.first()? == ticket {
            let next = self.rest.as_mut().and_then(|rest| rest.pop());
            std::mem::replace(&mut self.first, next)?.1
        } else {
            self.rest.as_mut()?.remove(ticket)?
        };
        self.rest.take_if(|rest| rest.waiters.is_empty());
        waiter.op
    }

    /// Takes out a waiter's `Op`, to be fired.
    #[inline]
    pub fn call(&mut self, ticket: Ticket) -> Option<Op> {
        self.get(ticket)?.op.take()
    }

    /// Removes a waiter that was called, unless it waits again.
    #[inline]
    pub fn forfeit(&mut self, ticket: Ticket) {
        if self.get(ticket).is_some_and(|waiter| waiter.op.is_none()) {
            self.remove(ticket);
        }
    }

    fn iter(&self) -> impl Iterator<Item = (&Ticket, &Waiter)> {
        let first = self.first.iter().map(|(ticket, waiter)| (ticket, waiter));
        first.chain(self.rest.iter().flat_map(|rest| &rest.waiters))
    }

    pub fn tickets(&self) -> Vec<Ticket> {
        self.iter().map(|(ticket, _)| *ticket).collect()
    }

    pub fn ops(&self) -> impl Iterator<Item = OpId> {
        self.iter().filter_map(|(_, waiter)| waiter.op.as_ref().map(Op::id))
    }
}
