//! What the loop knows of each descriptor: whether it is ready, and who waits for it.
//!
//! Nothing here runs user code. A waiter is handed to the caller, to be fired or dropped.

use std::collections::VecDeque;
use std::task::Waker;

use nodeloop_executor::source::{Op, OpId};
use nodeloop_executor::{Phase, phase};
use slab::Slab;

use super::Event;
use super::driver::ONESHOT;

/// How many results one direction of a descriptor gives in a turn, as in libuv.
pub const RATION: u8 = 32;
/// How many waiters may gather before the first roll call.
const SMALL_CROWD: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// Names an entry, and never the next one in the same slot.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub index: usize,
    serial: u64,
}

pub struct Waiter {
    /// Rises along the line.
    ticket: u64,
    /// It comes from a `poll_*` method, so it is known only by its waker, and never says goodbye.
    anonymous: bool,
    waker: Waker,
    pub op: Op,
}

/// How a call on a descriptor went.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attempt {
    Done,
    /// It took all that there was, so the next call would block.
    Drained,
    Failed,
    Blocked,
}

/// One direction of a descriptor.
struct Half {
    /// No call has blocked since the last event.
    ready: bool,
    /// The system will send an event when it becomes ready.
    armed: bool,
    /// It is in `Table::due`, or being delivered.
    listed: bool,
    /// How many more results it may give before the reactor's next grant. A write that succeeds is
    /// free, since it continues at once.
    credit: u8,
    /// More waiters than this call for a roll call.
    crowd: usize,
    waiters: VecDeque<Waiter>,
}

impl Half {
    fn new(ready: bool) -> Self {
        let (credit, waiters) = (if ready { RATION } else { 0 }, VecDeque::new());
        Half { ready, armed: !ONESHOT, listed: false, credit, crowd: SMALL_CROWD, waiters }
    }

    /// Whether to resume every waiter with no news. Those who still care wait again, which arms
    /// the descriptor, and the anonymous ones who have left are forgotten.
    fn needs_roll_call(&self) -> bool {
        !(self.ready || self.armed) || self.waiters.len() > self.crowd
    }

    /// Returns true if it has just become due.
    #[inline]
    fn list(&mut self) -> bool {
        let due =
            !self.listed && !self.waiters.is_empty() && (self.ready || self.needs_roll_call());
        self.listed |= due;
        due
    }

    #[inline]
    fn find(&self, ticket: Option<u64>, waker: &Waker) -> Option<usize> {
        match ticket {
            Some(ticket) => self.waiters.binary_search_by_key(&ticket, |waiter| waiter.ticket).ok(),
            None => self.waiters.iter().position(|old| old.anonymous && old.waker.will_wake(waker)),
        }
    }
}

struct Entry {
    serial: u64,
    referenced: bool,
    /// See [`Event::unusual`].
    unusual: bool,
    halves: [Half; 2],
}

#[derive(Default)]
pub struct Table {
    entries: Slab<Entry>,
    /// Who is served in the next poll phase, in order.
    pub due: VecDeque<(Key, Direction)>,
    /// The last serial number or ticket.
    counter: u64,
}

impl Table {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn owes(&self) -> bool {
        !self.due.is_empty()
    }

    /// A new descriptor takes writes at once, and gives data only after an event.
    pub fn insert(&mut self) -> Key {
        self.counter += 1;
        let (serial, halves) = (self.counter, [Half::new(false), Half::new(true)]);
        let index = self.entries.insert(Entry { serial, referenced: true, unusual: false, halves });
        Key { index, serial }
    }

    pub fn remove(&mut self, key: Key) -> [VecDeque<Waiter>; 2] {
        self.entries.remove(key.index).halves.map(|half| half.waiters)
    }

    #[inline]
    fn entry(&mut self, key: Key) -> Option<&mut Entry> {
        self.entries.get_mut(key.index).filter(|entry| entry.serial == key.serial)
    }

    #[inline]
    fn half(&mut self, key: Key, direction: Direction) -> Option<&mut Half> {
        self.entry(key).map(|entry| &mut entry.halves[direction as usize])
    }

    #[inline]
    fn list(&mut self, key: Key, direction: Direction) {
        if self.half(key, direction).is_some_and(Half::list) {
            self.due.push_back((key, direction));
        }
    }

    /// Returns the entries of those who wait already, for the caller to change likewise.
    pub fn set_ref(&mut self, key: Key, on: bool) -> Vec<OpId> {
        let Some(entry) = self.entry(key) else { return Vec::new() };
        entry.referenced = on;
        entry.halves.iter().flat_map(|half| &half.waiters).map(|waiter| waiter.op.id()).collect()
    }

    /// Takes in an event. It is tied to its entry here, before any callback can reuse the slot.
    #[inline]
    pub fn note(&mut self, event: Event) {
        let Some(entry) = self.entries.get_mut(event.index) else { return };
        let key = Key { index: event.index, serial: entry.serial };
        entry.unusual |= event.unusual;
        for (direction, ready) in
            [(Direction::Read, event.readable), (Direction::Write, event.writable)]
        {
            let half = &mut entry.halves[direction as usize];
            half.ready |= ready;
            half.armed &= !ONESHOT;
            if ready && direction == Direction::Write && half.waiters.is_empty() {
                half.credit = RATION;
            }
            if half.list() {
                self.due.push_back((key, direction));
            }
        }
    }

    /// Whether a call may be made now.
    #[inline]
    pub fn allows(&mut self, key: Key, direction: Direction) -> bool {
        self.half(key, direction).is_some_and(|half| half.ready && half.credit > 0)
            && (direction == Direction::Write || phase() == Phase::Poll)
    }

    #[inline]
    pub fn record(&mut self, key: Key, direction: Direction, attempt: Attempt) {
        let Some(entry) = self.entry(key) else { return };
        let half = &mut entry.halves[direction as usize];
        match (attempt, direction) {
            (Attempt::Blocked, _) => (half.ready, half.credit) = (false, 0),
            (Attempt::Drained, _) if !entry.unusual => (half.ready, half.credit) = (false, 0),
            (Attempt::Done, Direction::Write) => half.credit = RATION,
            _ => half.credit = half.credit.saturating_sub(1),
        }
    }

    /// Forgets that the descriptor is ready, so that the next waiter asks the system afresh.
    pub fn doubt(&mut self, key: Key, direction: Direction) {
        if let Some(half) = self.half(key, direction) {
            (half.ready, half.armed, half.credit) = (false, false, 0);
        }
    }

    /// If `direction` has to be armed for a waiter, counts it as armed, and returns all that are.
    #[inline]
    pub fn arm(&mut self, key: Key, direction: Direction) -> Option<[bool; 2]> {
        let halves = &mut self.entry(key)?.halves;
        let half = &mut halves[direction as usize];
        if half.ready || half.armed {
            return None;
        }
        half.armed = true;
        Some([halves[0].armed, halves[1].armed])
    }

    /// Whether the holder of `ticket`, or else an anonymous waiter, is in line with this waker.
    #[inline]
    pub fn is_waiting(
        &mut self,
        key: Key,
        direction: Direction,
        ticket: Option<u64>,
        waker: &Waker,
    ) -> bool {
        self.half(key, direction).is_some_and(|half| {
            half.find(ticket, waker).is_some_and(|place| half.waiters[place].waker.will_wake(waker))
        })
    }

    /// Puts a waiter in line, and returns its ticket.
    #[inline]
    pub fn push(
        &mut self,
        key: Key,
        direction: Direction,
        anonymous: bool,
        waker: Waker,
        op: Op,
    ) -> u64 {
        self.counter += 1;
        let waiter = Waiter { ticket: self.counter, anonymous, waker, op };
        self.entries[key.index].halves[direction as usize].waiters.push_back(waiter);
        self.list(key, direction);
        self.counter
    }

    #[inline]
    pub fn has_ref(&self, key: Key) -> bool {
        self.entries[key.index].referenced
    }

    /// Takes the holder of `ticket`, or else the anonymous waiter with this waker, out of line.
    #[inline]
    pub fn withdraw(
        &mut self,
        key: Key,
        direction: Direction,
        ticket: Option<u64>,
        waker: &Waker,
    ) -> Option<Waiter> {
        let half = self.half(key, direction)?;
        half.waiters.remove(half.find(ticket, waker)?)
    }

    /// While the descriptor is ready: the next waiter, who may take one result.
    #[inline]
    pub fn grant(&mut self, key: Key, direction: Direction) -> Option<Waiter> {
        let half = self.half(key, direction).filter(|half| half.ready)?;
        let waiter = half.waiters.pop_front()?;
        half.credit = half.credit.max(1);
        Some(waiter)
    }

    /// How many waiters to [`pop`](Table::pop) and resume, ready or not.
    #[inline]
    pub fn roll_call(&mut self, key: Key, direction: Direction) -> usize {
        let half = self.half(key, direction).filter(|half| half.needs_roll_call());
        half.map_or(0, |half| half.waiters.len())
    }

    pub fn pop(&mut self, key: Key, direction: Direction) -> Option<Waiter> {
        self.half(key, direction)?.waiters.pop_front()
    }

    /// Ends a delivery. If there is more to give, it is owed in the next turn.
    #[inline]
    pub fn delivered(&mut self, key: Key, direction: Direction, after_roll_call: bool) {
        let Some(half) = self.half(key, direction) else { return };
        half.listed = false;
        if after_roll_call {
            half.crowd = SMALL_CROWD.max(2 * half.waiters.len());
        }
        self.list(key, direction);
    }
}
