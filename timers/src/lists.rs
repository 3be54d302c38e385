//! One list of timers for each duration, as in Node's `lib/internal/timers.js`.

use std::time::Duration;

use nodeloop_executor::source::OpId;

use crate::delay::{Delay, next_millisecond};
use crate::heap::Heap;
use crate::index::Index;
use crate::list::{List, NONE};

/// A list of this delay or more is likely to be cleared before it is due.
const FAR_MILLIS: u64 = 1000;
/// Tables of this size are not worth shrinking.
const KEPT_CAPACITY: usize = 4096;

/// One timer in a doubly linked list, stored at the index of its `OpId`. The deadline is in two fields,
/// since a `Duration` would pad the node from 24 bytes to 32.
#[derive(Clone, Copy)]
struct Node {
    deadline_secs: u64,
    deadline_nanos: u32,
    /// `NONE` while it is in no list.
    list: u32,
    previous: u32,
    next: u32,
}

impl Node {
    const LOOSE: Node =
        Node { deadline_secs: 0, deadline_nanos: 0, list: NONE, previous: NONE, next: NONE };

    #[inline]
    fn deadline(&self) -> Duration {
        Duration::new(self.deadline_secs, self.deadline_nanos)
    }
}

pub(crate) struct Lists {
    nodes: Vec<Node>,
    /// A `Slab` would be slower here, because it reads an entry before each write to it.
    lists: Vec<List>,
    /// The entries of `lists` that can be used again.
    deleted: Vec<u32>,
    by_delay: Index,
    heap: Heap,
    /// Counts up whenever a list gets an expiry. Of two lists with the same, the lower count goes first.
    next_id: u64,
    /// The list that the pass is running, until it is deleted.
    pub running: Option<u32>,
}

impl Lists {
    pub const fn new() -> Self {
        Lists {
            nodes: Vec::new(),
            lists: Vec::new(),
            deleted: Vec::new(),
            by_delay: Index::new(),
            heap: Heap::new(),
            next_id: 0,
            running: None,
        }
    }

    /// The first list, and its expiry.
    #[inline]
    pub fn first(&mut self) -> Option<(u32, Duration)> {
        self.heap.first(&mut self.lists)
    }

    /// A list's first timer, and its deadline.
    #[inline]
    pub fn head(&self, list: u32) -> Option<(OpId, Duration)> {
        let head = self.lists[list as usize].head as usize;
        self.nodes.get(head).map(|node| (OpId::from_index(head), node.deadline()))
    }

    /// Puts a timer at the back of its list. Returns the list, if it had to be made.
    #[inline(always)]
    pub fn append(&mut self, id: OpId, delay: Delay, deadline: Duration) -> Option<u32> {
        if self.nodes.len() <= id.index() {
            self.nodes.resize(id.index() + 1, Node::LOOSE);
        }
        if self.nodes[id.index()].list != NONE {
            self.unlink(id);
        }
        let found = self.by_delay.find(&self.lists, delay);
        let list = found.unwrap_or_else(|| self.make(delay, deadline));

        let index = id.index() as u32;
        let ends = &mut self.lists[list as usize];
        let previous = std::mem::replace(&mut ends.tail, index);
        match self.nodes.get_mut(previous as usize) {
            Some(node) => node.next = index,
            None => ends.head = index,
        }
        let (deadline_secs, deadline_nanos) = (deadline.as_secs(), deadline.subsec_nanos());
        self.nodes[id.index()] = Node { deadline_secs, deadline_nanos, list, previous, next: NONE };
        found.is_none().then_some(list)
    }

    fn make(&mut self, delay: Delay, expiry: Duration) -> u32 {
        let empty = List { delay, head: NONE, tail: NONE, chain: NONE, place: NONE };
        let list = self.deleted.pop().unwrap_or(self.lists.len() as u32);
        match self.lists.get_mut(list as usize) {
            Some(deleted) => *deleted = empty,
            None => self.lists.push(empty),
        }
        if delay != Delay::EXACT {
            self.by_delay.insert(&mut self.lists, list);
        }
        self.next_id += 1;
        let is_far = delay == Delay::EXACT || delay.millis() >= FAR_MILLIS;
        self.heap.insert(&mut self.lists, list, (expiry, self.next_id), is_far);
        list
    }

    /// Takes a timer out of its list, which keeps its expiry. Returns the list, if it was in one.
    #[inline]
    pub fn unlink(&mut self, id: OpId) -> Option<u32> {
        let Node { list, previous, next, .. } = *self.nodes.get(id.index())?;
        let ends = self.lists.get_mut(list as usize)?;
        self.nodes[id.index()].list = NONE;
        match self.nodes.get_mut(previous as usize) {
            Some(node) => node.next = next,
            None => ends.head = next,
        }
        match self.nodes.get_mut(next as usize) {
            Some(node) => node.previous = previous,
            None => ends.tail = previous,
        }
        Some(list)
    }

    pub fn delay_of(&self, list: u32) -> Delay {
        self.lists[list as usize].delay
    }

    pub fn find(&self, delay: Delay) -> Option<u32> {
        self.by_delay.find(&self.lists, delay)
    }

    /// The deadline of the list's one timer, if its delay is [`Delay::EXACT`].
    pub fn exact_deadline(&self, list: u32) -> Option<Duration> {
        self.lists.get(list as usize).filter(|it| it.delay == Delay::EXACT)?;
        Some(self.head(list)?.1)
    }

    #[inline]
    pub fn delete_if_empty(&mut self, list: u32) {
        if self.lists[list as usize].head == NONE {
            self.delete(list);
        }
    }

    fn delete(&mut self, list: u32) {
        if self.delay_of(list) != Delay::EXACT {
            self.by_delay.remove(&mut self.lists, list);
        }
        self.heap.remove(&mut self.lists, list);
        self.lists[list as usize].place = NONE;
        self.deleted.push(list);
        self.running = self.running.filter(|running| *running != list);
    }

    /// Gives a list a new expiry, and puts it behind those that have the same.
    pub fn postpone(&mut self, list: u32, expiry: Duration) {
        self.next_id += 1;
        self.heap.rerank(&mut self.lists, list, (expiry, self.next_id));
    }

    /// How long to sleep so that all the timers of the millisecond that `time` is in fire in one pass: until
    /// the last of their deadlines. It is never before `time`, nor past the deadline of a `sleep_until`.
    pub fn last_in_millisecond(&mut self, time: Duration) -> Duration {
        if self.first().is_some_and(|(list, _)| self.delay_of(list) == Delay::EXACT) {
            return time;
        }
        let limit = next_millisecond(time);
        let (mut last, mut first_exact) = (time, limit);
        self.heap.each_before(
            &mut self.lists,
            limit,
            |&List { delay, head: mut index, .. }| {
                while let Some(node) =
                    self.nodes.get(index as usize).filter(|n| n.deadline() < limit)
                {
                    match delay {
                        Delay::EXACT => first_exact = first_exact.min(node.deadline()),
                        _ => last = last.max(node.deadline()),
                    }
                    index = node.next;
                }
            },
        );
        last.min(first_exact).max(time)
    }

    /// Gives back the memory that a burst of timers has left unused.
    pub fn shrink(&mut self) {
        let end = self.nodes.iter().rposition(|node| node.list != NONE).map_or(0, |last| last + 1);
        self.nodes.truncate(end);
        if self.nodes.capacity() > KEPT_CAPACITY.max(end * 4) {
            self.nodes.shrink_to_fit();
        }
        if self.lists.len() > KEPT_CAPACITY.max((self.lists.len() - self.deleted.len()) * 4) {
            let end = self.lists.iter().rposition(|it| it.place != NONE).map_or(0, |last| last + 1);
            self.lists.truncate(end);
            self.lists.shrink_to_fit();
            // The lowest entries are used again first, so that a later call can cut off more.
            let is_deleted = |list: &u32| self.lists[*list as usize].place == NONE;
            self.deleted = (0..end as u32).rev().filter(is_deleted).collect();
            self.by_delay.rebuild(&mut self.lists);
            self.heap.shrink();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(lists: &mut Lists, index: usize, millis: u64) -> Option<u32> {
        let delay = Delay::new(Duration::from_millis(millis));
        lists.append(OpId::from_index(index), delay, delay.after(Duration::ZERO))
    }

    fn cancel(lists: &mut Lists, index: usize) {
        let list = lists.unlink(OpId::from_index(index)).unwrap();
        lists.delete_if_empty(list);
    }

    #[test]
    fn shrinking_after_a_burst_keeps_the_live_lists_and_their_order() {
        for step in [1, 1000, 1 << 16] {
            let (mut lists, delay) = (Lists::new(), |index: usize| (index as u64 + 1) * step);
            let stays = |index: &usize| index % 3 == 0 && *index < 3000;
            (0..20_000).for_each(|index| assert!(set(&mut lists, index, delay(index)).is_some()));
            (0..20_000).filter(|index| !stays(index)).for_each(|index| cancel(&mut lists, index));
            lists.shrink();
            assert!(lists.lists.capacity() <= 3000);

            // A delay that has a list joins it, and any other makes one.
            for index in 0..5000 {
                assert_eq!(set(&mut lists, 5000 + index, delay(index)).is_none(), stays(&index));
            }
            assert_eq!(lists.lists.len(), 5000);
            let order = (0..5000).flat_map(|index| [Some(index).filter(stays), Some(5000 + index)]);
            for index in order.flatten() {
                let (first, _) = lists.first().unwrap();
                assert_eq!(lists.head(first).unwrap().0.index(), index);
                cancel(&mut lists, index);
            }
            assert!(lists.first().is_none());
        }
    }
}
