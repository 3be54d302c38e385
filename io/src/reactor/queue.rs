//! Those who wait for one direction of a descriptor, in the order in which they came.
//!
//! A waiter keeps its place while it is resumed: only its `Op` is taken out. If it has to wait
//! again, it puts a new one in. If it has not done so by the end of that callback, it has given up
//! or is busy elsewhere, and *forfeits* the place, so that it cannot hold up the others.

use std::collections::HashMap;
use std::num::NonZeroU64;

use nodeloop_executor::source::{Op, OpId, SerialMap, WakerId};

/// A place in a queue. Tickets rise, and a loop never uses one twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(pub(super) NonZeroU64);

pub struct Waiter {
    /// `None` while it is being resumed.
    pub op: Option<Op>,
    pub waker: WakerId,
    /// It called a `poll_*` method, so it is known only by its waker, and cannot say that it gives up.
    pub anonymous: bool,
}

pub struct Queue {
    /// Most queues have no other waiter, and so need no allocation and no hashing.
    first: Option<(Ticket, Waiter)>,
    rest: Option<Box<Rest>>,
    /// How many anonymous waiters may gather before it is crowded.
    most_anonymous: u32,
}

/// The waiters behind the first.
#[derive(Default)]
struct Rest {
    waiters: SerialMap<Waiter>,
    /// Finds those of them that are anonymous.
    anonymous: HashMap<WakerId, Ticket>,
}

impl Rest {
    fn remove(&mut self, ticket: Ticket) -> Option<Waiter> {
        let waiter = self.waiters.remove(ticket.0.get())?;
        if waiter.anonymous {
            self.anonymous.remove(&waiter.waker);
        }
        Some(waiter)
    }

    fn pop(&mut self) -> Option<(Ticket, Waiter)> {
        let ticket = Ticket(NonZeroU64::new(self.waiters.first_key()?)?);
        Some((ticket, self.remove(ticket)?))
    }
}

impl Queue {
    pub fn new() -> Self {
        Queue { first: None, rest: None, most_anonymous: 1 }
    }

    #[inline]
    pub fn first(&self) -> Option<Ticket> {
        self.first.as_ref().map(|(ticket, _)| *ticket)
    }

    #[inline]
    fn count_anonymous(&self) -> usize {
        let first = self.first.as_ref().is_some_and(|(_, waiter)| waiter.anonymous);
        usize::from(first) + self.rest.as_ref().map_or(0, |rest| rest.anonymous.len())
    }

    /// Whether it is time to find out which anonymous waiters have given up, or have handed their stream
    /// on. They cannot remove themselves, and would hold the loop.
    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.rest.is_some() && self.count_anonymous() > self.most_anonymous as usize
    }

    /// The next sweep comes when the live waiters have doubled, so that sweeps cost a constant for each.
    pub fn note_sweep(&mut self) {
        self.most_anonymous = 2 * self.count_anonymous().max(1) as u32 - 1;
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
            _ => self.rest.as_mut()?.waiters.get_mut(ticket.0.get()),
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
        rest.waiters.insert(ticket.0.get(), waiter);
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
    pub fn take_op(&mut self, ticket: Ticket) -> Option<Op> {
        self.get(ticket)?.op.take()
    }

    /// Removes a waiter that was resumed, unless it waits again.
    #[inline]
    pub fn forfeit(&mut self, ticket: Ticket) {
        if self.get(ticket).is_some_and(|waiter| waiter.op.is_none()) {
            self.remove(ticket);
        }
    }

    pub fn tickets(&self) -> Vec<Ticket> {
        let keys = self.rest.iter().flat_map(|rest| rest.waiters.iter()).map(|(key, _)| key);
        self.first().into_iter().chain(keys.filter_map(NonZeroU64::new).map(Ticket)).collect()
    }

    pub fn ops(&self) -> impl Iterator<Item = OpId> {
        let first = self.first.iter().map(|(_, waiter)| waiter);
        let waiters = first.chain(self.rest.iter().flat_map(|rest| rest.waiters.values()));
        waiters.filter_map(|waiter| waiter.op.as_ref().map(Op::id))
    }
}
