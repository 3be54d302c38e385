//! A loop's registrations, and its schedule: which of them the poll phase has to serve.
//!
//! An entry is two [`Half`]s. A half is *due* while it has something to tell somebody. An event makes
//! it due in this poll phase. A new waiter, or a delivery that used up the budget, makes it *owed* to
//! the next. Messages from other threads have a place in the schedule too.
//!
//! Nothing here runs user code. An `Op` is handed to the caller, to be fired or dropped.

use std::collections::VecDeque;
use std::num::NonZeroU64;

use slab::Slab;

use super::half::Half;
use super::order::{Rank, Standing};
use super::queue::Ticket;
use crate::sys::{Direction, Event, MESSAGES};

/// Names an entry, and never the next one in the same slot.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub index: usize,
    serial: NonZeroU64,
}

pub struct Entry {
    serial: NonZeroU64,
    /// Whether the poller has a descriptor for it.
    is_watched: bool,
    pub standing: Standing,
    /// Whether waiting on it holds the loop.
    pub is_referenced: bool,
    /// Some event has been [`unusual`](Event::unusual), so a short read no longer proves it empty.
    pub is_unusual: bool,
    /// Indexed by [`Direction`].
    pub halves: [Half; 2],
}

/// One item of the schedule.
#[derive(Clone, Copy)]
pub enum Due {
    Half(Key, Direction),
    Messages,
}

#[derive(Default)]
pub struct Table {
    entries: Slab<Entry>,
    /// How many entries are watched.
    descriptors: usize,
    /// What this poll phase serves. The ranks count only once `begin_pass` has set them.
    due: VecDeque<(Rank, Due)>,
    /// What the next one serves.
    owed: VecDeque<(Key, Direction)>,
    messages_standing: Standing,
    /// An event has put `Due::Messages` in `due`.
    messages_announced: bool,
    /// The last serial number, ticket or rank.
    counter: u64,
}

impl Table {
    #[inline]
    pub fn has_descriptors(&self) -> bool {
        self.descriptors > 0
    }

    /// Whether a half needs a delivery. Messages alone do not count: the loop delivers them anyway.
    #[inline]
    pub fn has_due(&self) -> bool {
        self.due.len() > usize::from(self.messages_announced) || !self.owed.is_empty()
    }

    #[inline]
    fn count(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    #[inline]
    pub fn next_ticket(&mut self) -> Ticket {
        Ticket(NonZeroU64::MIN.saturating_add(self.count()))
    }

    pub fn insert(&mut self) -> Key {
        let serial = self.next_ticket().0;
        let entry = Entry {
            serial,
            is_watched: false,
            standing: Standing::default(),
            is_referenced: true,
            is_unusual: false,
            halves: [Half::new(Direction::Read), Half::new(Direction::Write)],
        };
        Key { index: self.entries.insert(entry), serial }
    }

    /// Notes that the poller has been given the entry's descriptor.
    pub fn set_watched(&mut self, key: Key, turn: u64) {
        let rank = Rank::New(self.count());
        let entry = &mut self.entries[key.index];
        entry.is_watched = true;
        entry.standing.earn(rank, turn);
        // A new descriptor is armed for reading at most, and with a oneshot driver not at all.
        entry.halves[Direction::Read as usize].note(false);
        entry.halves[Direction::Write as usize].readiness.is_armed = false;
        self.descriptors += 1;
    }

    pub fn remove(&mut self, key: Key) -> Entry {
        let entry = self.entries.remove(key.index);
        self.descriptors -= usize::from(entry.is_watched);
        entry
    }

    #[inline]
    pub fn entry(&mut self, key: Key) -> Option<&mut Entry> {
        self.entries.get_mut(key.index).filter(|entry| entry.serial == key.serial)
    }

    #[inline]
    pub fn half(&mut self, key: Key, direction: Direction) -> Option<&mut Half> {
        self.entry(key).map(|entry| &mut entry.halves[direction as usize])
    }

    /// Whether the system has been asked for an event of this descriptor and direction.
    #[cfg(windows)]
    pub fn is_armed(&self, index: usize, direction: Direction) -> bool {
        self.entries.get(index).is_some_and(|it| it.halves[direction as usize].readiness.is_armed)
    }

    /// Takes in an event. It is tied to its entry here, before any callback can reuse the slot.
    #[inline]
    pub fn note(&mut self, event: Event) {
        if event.index == MESSAGES && !std::mem::replace(&mut self.messages_announced, true) {
            self.due.push_back((Rank::Ordinary, Due::Messages));
        }
        let Some(entry) = self.entries.get_mut(event.index) else { return };
        let key = Key { index: event.index, serial: entry.serial };
        entry.is_unusual |= event.unusual;
        for (direction, is_ready) in
            [(Direction::Read, event.readable), (Direction::Write, event.writable)]
        {
            let half = &mut entry.halves[direction as usize];
            half.note(is_ready);
            if half.becomes_due() {
                self.due.push_back((Rank::Ordinary, Due::Half(key, direction)));
            }
        }
    }

    /// Takes in the news, from elsewhere than the poller, that a read would succeed. Returns true if
    /// the half needs a delivery, which the caller has to make or [`schedule`](Self::schedule).
    pub fn set_readable(&mut self, key: Key) -> bool {
        self.half(key, Direction::Read).is_some_and(|half| {
            half.set_ready();
            half.becomes_due()
        })
    }

    /// Adds a reading half to the poll phase that is under way, or else to the next.
    pub fn schedule(&mut self, key: Key) {
        // A pass that has begun is not sorted again, so one of the last finds its place now.
        let last = self.entries[key.index].standing.last();
        let behind =
            self.due.iter().rev().take_while(|(rank, _)| last.is_some_and(|it| *rank > it));
        let item = (last.unwrap_or_default(), Due::Half(key, Direction::Read));
        self.due.insert(self.due.len() - behind.count(), item);
    }

    /// Has the next poll phase serve the half, if it needs that.
    #[inline]
    pub fn owe(&mut self, key: Key, direction: Direction) {
        if self.half(key, direction).is_some_and(Half::becomes_due) {
            self.owed.push_back((key, direction));
        }
    }

    /// A wait is over. Returns whether a pass has anything to serve.
    #[inline]
    pub fn end_wait(&mut self, turn: u64) -> bool {
        let has_due = self.has_due();
        // With only messages there is no pass, but they still count as served in this turn.
        if !has_due && std::mem::take(&mut self.messages_announced) {
            self.due.clear();
            self.messages_standing.earn(Rank::Again(0), turn);
        }
        has_due
    }

    /// Puts what is due in order.
    #[inline]
    pub fn begin_pass(&mut self, turn: u64) {
        while let Some((key, direction)) = self.owed.pop_back() {
            self.due.push_front((Rank::Ordinary, Due::Half(key, direction)));
        }
        for (rank, due) in &mut self.due {
            let standing = match due {
                Due::Messages => Some(&self.messages_standing),
                Due::Half(key, _) => self.entries.get(key.index).map(|entry| &entry.standing),
            };
            *rank = standing.map_or(Rank::Ordinary, |standing| standing.rank_in(turn));
        }
        if !std::mem::take(&mut self.messages_announced) {
            self.due.push_back((Rank::Unannounced, Due::Messages));
        }
        self.due.make_contiguous().sort_by_key(|(rank, _)| *rank);
    }

    /// What is due in this pass, in order.
    pub fn due_mut(&mut self) -> impl Iterator<Item = &mut Due> {
        self.due.iter_mut().map(|(_, due)| due)
    }

    #[inline]
    pub fn next_due(&mut self, turn: u64) -> Option<Due> {
        let (rank, due) = self.due.pop_front()?;
        if matches!(due, Due::Messages) && rank != Rank::Unannounced {
            let again = Rank::Again(self.count());
            self.messages_standing.earn(again, turn);
        }
        Some(due)
    }

    #[inline]
    pub fn end_delivery(&mut self, key: Key, direction: Direction, swept: bool, turn: u64) {
        let again = Rank::Again(self.count());
        let Some(entry) = self.entry(key) else { return };
        let half = &mut entry.halves[direction as usize];
        // An owed half may have had nothing after all, and then libuv would not have heard of it.
        if half.budget.was_used() {
            entry.standing.earn(again, turn);
        }
        half.end_delivery(swept);
        if half.becomes_due() {
            self.owed.push_back((key, direction));
        }
    }
}
