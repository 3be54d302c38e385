//! A loop's registrations, and which of them the poll phase has to serve.
//!
//! An entry is two [`Half`]s, where the states are explained. A half is *due* while it has something
//! to tell somebody. An event makes it due in this poll phase. A waiter, or a delivery that used up the
//! budget, makes it *owed* to the next. Messages from other threads have a place among them, and
//! [`Rank`] is the order of them all.
//!
//! Nothing here runs user code. An `Op` is handed to the caller, to be fired or dropped.

use std::collections::VecDeque;
use std::num::NonZeroU64;

use slab::Slab;

use super::half::Half;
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
    watched: bool,
    /// Its rank in the poll phase after this turn. In any other, it has an ordinary one.
    rank: (u64, Rank),
    pub referenced: bool,
    /// It is served after the others.
    pub last: Option<u64>,
    /// See [`Event::unusual`].
    pub unusual: bool,
    pub halves: [Half; 2],
}

#[derive(Clone, Copy)]
pub enum Due {
    Half(Key, Direction),
    Messages,
}

/// The order of a poll phase, which is that in which libuv would get its events. Ours come in edge
/// mode, simply as they happened.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// In level mode the kernel looks first at what it reported last time, in that order.
    Again(u64),
    #[default]
    Ordinary,
    /// libuv adds a descriptor only as it begins to wait.
    New(u64),
    /// Messages that came with no event.
    Unannounced,
    /// Signals and exits, like libuv's signal watcher.
    Last(u64),
}

#[derive(Default)]
pub struct Table {
    entries: Slab<Entry>,
    /// How many entries are watched.
    descriptors: usize,
    due: VecDeque<(Rank, Due)>,
    owed: VecDeque<(Key, Direction)>,
    /// As an entry's `rank`.
    messages_rank: (u64, Rank),
    messages_announced: bool,
    /// The last serial number, ticket or rank.
    counter: u64,
}

impl Table {
    #[inline]
    pub fn has_descriptors(&self) -> bool {
        self.descriptors > 0
    }

    #[inline]
    pub fn has_due(&self) -> bool {
        self.due.len() > usize::from(self.messages_announced) || !self.owed.is_empty()
    }

    #[inline]
    pub fn next_ticket(&mut self) -> Ticket {
        self.counter += 1;
        Ticket(NonZeroU64::MIN.saturating_add(self.counter))
    }

    pub fn insert(&mut self) -> Key {
        let serial = self.next_ticket().0;
        let halves = [Half::new(Direction::Read), Half::new(Direction::Write)];
        let entry = Entry {
            serial,
            watched: false,
            rank: Default::default(),
            referenced: true,
            last: None,
            unusual: false,
            halves,
        };
        Key { index: self.entries.insert(entry), serial }
    }

    /// Notes that the poller has been given the entry's descriptor.
    pub fn set_watched(&mut self, key: Key, turn: u64) {
        let entry = &mut self.entries[key.index];
        self.counter += 1;
        (entry.watched, entry.rank) = (true, (turn, Rank::New(self.counter)));
        entry.halves.iter_mut().for_each(|half| half.note(false));
        entry.halves[Direction::Write as usize].armed = false;
        self.descriptors += 1;
    }

    pub fn remove(&mut self, key: Key) -> Entry {
        let entry = self.entries.remove(key.index);
        self.descriptors -= usize::from(entry.watched);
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

    /// Takes in an event. It is tied to its entry here, before any callback can reuse the slot.
    #[inline]
    pub fn note(&mut self, event: Event) {
        if event.index == MESSAGES && !std::mem::replace(&mut self.messages_announced, true) {
            self.due.push_back((Rank::Ordinary, Due::Messages));
        }
        let Some(entry) = self.entries.get_mut(event.index) else { return };
        let key = Key { index: event.index, serial: entry.serial };
        entry.unusual |= event.unusual;
        for (direction, ready) in
            [(Direction::Read, event.readable), (Direction::Write, event.writable)]
        {
            let half = &mut entry.halves[direction as usize];
            half.note(ready);
            if half.list() {
                self.due.push_back((Rank::Ordinary, Due::Half(key, direction)));
            }
        }
    }

    /// Takes in the news, from elsewhere than the poller, that a read would succeed.
    pub fn set_readable(&mut self, key: Key) {
        let Some(entry) = self.entry(key) else { return };
        let half = &mut entry.halves[Direction::Read as usize];
        half.set_ready();
        if !half.list() {
            return;
        }
        let (last, due) = (entry.last.map(Rank::Last), Due::Half(key, Direction::Read));
        // The pass may have begun, and is not sorted again.
        let behind =
            self.due.iter().rev().take_while(|(rank, _)| last.is_some_and(|it| *rank > it));
        self.due.insert(self.due.len() - behind.count(), (last.unwrap_or_default(), due));
    }

    /// Has the next poll phase serve the half, if it is due.
    #[inline]
    pub fn owe(&mut self, key: Key, direction: Direction) {
        if self.half(key, direction).is_some_and(Half::list) {
            self.owed.push_back((key, direction));
        }
    }

    /// A wait is over. Returns whether a pass has anything to serve.
    #[inline]
    pub fn end_wait(&mut self, turn: u64) -> bool {
        let has_due = self.has_due();
        if !has_due && std::mem::take(&mut self.messages_announced) {
            self.due.clear();
            self.messages_rank = (turn, Rank::Again(0));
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
            let (since, special) = match due {
                Due::Messages => self.messages_rank,
                Due::Half(key, _) => match self.entries.get(key.index) {
                    Some(Entry { last: Some(order), .. }) => (turn - 1, Rank::Last(*order)),
                    Some(entry) => entry.rank,
                    None => (turn - 1, Rank::Ordinary),
                },
            };
            *rank = if since + 1 == turn { special } else { Rank::Ordinary };
        }
        if !std::mem::take(&mut self.messages_announced) {
            self.due.push_back((Rank::Unannounced, Due::Messages));
        }
        self.due.make_contiguous().sort_by_key(|(rank, _)| *rank);
    }

    #[inline]
    pub fn next_due(&mut self, turn: u64) -> Option<Due> {
        let (rank, due) = self.due.pop_front()?;
        if matches!(due, Due::Messages) && rank != Rank::Unannounced {
            self.messages_rank = self.served_in(turn);
        }
        Some(due)
    }

    #[inline]
    fn served_in(&mut self, turn: u64) -> (u64, Rank) {
        self.counter += 1;
        (turn, Rank::Again(self.counter))
    }

    #[inline]
    pub fn end_delivery(&mut self, key: Key, direction: Direction, swept: bool, turn: u64) {
        let rank = self.served_in(turn);
        let Some(entry) = self.entry(key) else { return };
        let half = &mut entry.halves[direction as usize];
        // An owed half may have had nothing after all, and then libuv would not have heard of it.
        if half.was_used() {
            entry.rank = rank;
        }
        half.end_delivery(swept);
        if half.list() {
            self.owed.push_back((key, direction));
        }
    }
}
