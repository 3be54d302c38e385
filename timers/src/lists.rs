//! One list of timers for each duration, as in Node's `lib/internal/timers.js`.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::time::Duration;

use nodeloop_executor::source::OpId;
use slab::Slab;

use crate::delay::{Delay, next_millisecond};
use crate::heap::Heap;

const NONE: u32 = u32::MAX;

/// A timer's links, at the index of its `OpId`. A `Duration` field would pad it from 24 bytes to 32.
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

struct List {
    delay: Delay,
    head: u32,
    tail: u32,
}

/// SipHash would cost more than the rest of setting a timer.
#[derive(Default)]
struct DelayHasher(u64);

impl Hasher for DelayHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("a delay is hashed as one `u64`");
    }

    #[inline]
    fn write_u64(&mut self, millis: u64) {
        let product = u128::from(millis) * 0x9e37_79b9_7f4a_7c15;
        self.0 = (product >> 64) as u64 ^ product as u64;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

pub(crate) struct Lists {
    nodes: Vec<Node>,
    lists: Slab<List>,
    by_delay: HashMap<Delay, u32, BuildHasherDefault<DelayHasher>>,
    /// The entry of `by_delay` that was used last.
    recent: Option<(Delay, u32)>,
    heap: Heap,
    next_id: u64,
    /// The list that the pass is running, until it is deleted.
    pub running: Option<u32>,
}

impl Lists {
    pub const fn new() -> Self {
        Lists {
            nodes: Vec::new(),
            lists: Slab::new(),
            by_delay: HashMap::with_hasher(BuildHasherDefault::new()),
            recent: None,
            heap: Heap::new(),
            next_id: 0,
            running: None,
        }
    }

    /// The first list, and its expiry.
    #[inline]
    pub fn first(&self) -> Option<(u32, Duration)> {
        self.heap.first()
    }

    /// A list's first timer, and its deadline.
    #[inline]
    pub fn head(&self, list: u32) -> Option<(OpId, Duration)> {
        let head = self.lists[list as usize].head as usize;
        self.nodes.get(head).map(|node| (OpId::from_index(head), node.deadline()))
    }

    /// Puts a timer at the back of its list. Returns whether that made the list.
    #[inline(always)]
    pub fn append(&mut self, id: OpId, delay: Delay, deadline: Duration) -> bool {
        if self.nodes.len() <= id.index() {
            self.nodes.resize(id.index() + 1, Node::LOOSE);
        }
        if self.nodes[id.index()].list != NONE {
            self.unlink(id);
        }
        let (list, made) = match self.recent {
            Some((recent, list)) if recent == delay => (list, false),
            _ => self.find_or_make(delay, deadline),
        };

        let index = id.index() as u32;
        let ends = &mut self.lists[list as usize];
        let previous = std::mem::replace(&mut ends.tail, index);
        match self.nodes.get_mut(previous as usize) {
            Some(node) => node.next = index,
            None => ends.head = index,
        }
        let (deadline_secs, deadline_nanos) = (deadline.as_secs(), deadline.subsec_nanos());
        self.nodes[id.index()] = Node { deadline_secs, deadline_nanos, list, previous, next: NONE };
        made
    }

    fn find_or_make(&mut self, delay: Delay, deadline: Duration) -> (u32, bool) {
        let mut made = false;
        let list = *self.by_delay.entry(delay).or_insert_with(|| {
            made = true;
            self.lists.insert(List { delay, head: NONE, tail: NONE }) as u32
        });
        if made {
            self.next_id += 1;
            self.heap.insert(list, (deadline, self.next_id));
        }
        self.recent = Some((delay, list));
        (list, made)
    }

    /// Takes a timer out of its list, which keeps its expiry. Returns the list, if it was in one.
    #[inline]
    pub fn unlink(&mut self, id: OpId) -> Option<u32> {
        let Node { list, previous, next, .. } = self.nodes[id.index()];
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
        self.by_delay.get(&delay).copied()
    }

    #[inline]
    pub fn delete_if_empty(&mut self, list: u32) {
        if self.lists[list as usize].head == NONE {
            self.delete(list);
        }
    }

    fn delete(&mut self, list: u32) {
        self.by_delay.remove(&self.lists.remove(list as usize).delay);
        self.heap.remove(list);
        self.recent = None;
        self.running = self.running.filter(|running| *running != list);
    }

    /// Gives a list a new expiry, and puts it behind those that have the same.
    pub fn postpone(&mut self, list: u32, expiry: Duration) {
        self.next_id += 1;
        self.heap.rerank(list, (expiry, self.next_id));
    }

    /// The last deadline in the same whole millisecond as `time`, and no earlier than it.
    pub fn last_in_millisecond(&self, time: Duration) -> Duration {
        let limit = next_millisecond(time);
        let mut last = time;
        self.heap.each_before(limit, &mut |list| {
            let mut index = self.lists[list as usize].head;
            while let Some(node) = self.nodes.get(index as usize).filter(|n| n.deadline() < limit) {
                last = last.max(node.deadline());
                index = node.next;
            }
        });
        last
    }
}
