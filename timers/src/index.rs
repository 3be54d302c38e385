//! Finding the list of a delay.
//!
//! It is a hash table with chaining, whose links are stored in the lists themselves. So a bucket is only
//! 4 bytes, and a million of them fit in the cache. With that many delays, a `HashMap` was over a third
//! of a timer's cost.

use std::mem::replace;

use crate::delay::Delay;
use crate::list::{List, NONE};

pub(crate) struct Index {
    /// The first list of each chain. Its length is 0 or a power of two.
    buckets: Vec<u32>,
    /// How many lists are in the table.
    count: usize,
}

impl Index {
    pub const fn new() -> Self {
        Index { buckets: Vec::new(), count: 0 }
    }

    /// The delay's low bits, plus a Fibonacci hash of its high bits. Delays that share their high bits
    /// never collide, and the hash spreads those that share their low bits, such as multiples of 65,536.
    #[inline]
    fn bucket(&self, delay: Delay) -> usize {
        let size = self.buckets.len() as u64;
        let window = delay.millis().wrapping_shr(size.trailing_zeros());
        let turn = window.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        (delay.millis().wrapping_add(turn) & size.wrapping_sub(1)) as usize
    }

    #[inline]
    pub fn find(&self, lists: &[List], delay: Delay) -> Option<u32> {
        let mut list = *self.buckets.get(self.bucket(delay))?;
        loop {
            let candidate = lists.get(list as usize)?;
            if candidate.delay == delay {
                return Some(list);
            }
            list = candidate.chain;
        }
    }

    #[inline]
    pub fn insert(&mut self, lists: &mut [List], list: u32) {
        if self.count * 2 >= self.buckets.len() {
            self.rebuild(lists);
        }
        self.link(lists, list);
        self.count += 1;
    }

    /// Puts a list first in its chain, and returns the one that used to follow it.
    #[inline]
    fn link(&mut self, lists: &mut [List], list: u32) -> u32 {
        let List { delay, chain, .. } = &mut lists[list as usize];
        let bucket = self.bucket(*delay);
        replace(chain, replace(&mut self.buckets[bucket], list))
    }

    #[inline]
    pub fn remove(&mut self, lists: &mut [List], list: u32) {
        let List { delay, chain: next, .. } = lists[list as usize];
        let bucket = self.bucket(delay);
        let mut link = &mut self.buckets[bucket];
        while *link != list {
            let before = *link as usize;
            link = &mut lists[before].chain;
        }
        *link = next;
        self.count -= 1;
    }

    /// Fits the table to what it holds.
    #[cold]
    pub fn rebuild(&mut self, lists: &mut [List]) {
        let size = (self.count * 2 + 8).next_power_of_two();
        for mut list in replace(&mut self.buckets, vec![NONE; size]) {
            while list != NONE {
                list = self.link(lists, list);
            }
        }
    }
}
