//! The lists in the order of their expiry: a binary heap from which any list can be taken out.
//!
//! Most long timers are time limits, and are cleared long before they are due. So a list that is far off
//! is only appended, behind the sorted part. Those are sorted in when one of them might be the first.

use std::time::Duration;

use crate::list::List;

/// A list's expiry, and then its id, which breaks ties in favour of the older.
pub(crate) type Rank = (Duration, u64);

pub(crate) struct Heap {
    /// Each list's rank and index. The first `sorted` entries form the binary heap; the rest are unsorted.
    entries: Vec<(Rank, u32)>,
    sorted: usize,
    /// No unsorted list expires before this.
    horizon: Duration,
}

impl Heap {
    pub const fn new() -> Self {
        Heap { entries: Vec::new(), sorted: 0, horizon: Duration::MAX }
    }

    /// The first list, and its expiry.
    #[inline]
    pub fn first(&mut self, lists: &mut [List]) -> Option<(u32, Duration)> {
        if self.sorted == 0 || self.horizon <= self.entries[0].0.0 {
            self.sort(lists);
        }
        self.entries.first().map(|&((expiry, _), list)| (list, expiry))
    }

    /// Takes the unsorted lists into the heap.
    fn sort(&mut self, lists: &mut [List]) {
        while self.sorted < self.entries.len() {
            self.sorted += 1;
            self.settle(lists, self.sorted - 1);
        }
        self.horizon = Duration::MAX;
    }

    #[inline]
    pub fn insert(&mut self, lists: &mut [List], list: u32, rank: Rank, is_far: bool) {
        let last = self.entries.len();
        lists[list as usize].place = last as u32;
        self.entries.push((rank, list));
        if is_far {
            self.horizon = self.horizon.min(rank.0);
        } else {
            // The first unsorted entry moves to the end, to make room.
            self.put(lists, last, self.entries[self.sorted]);
            self.entries[self.sorted] = (rank, list);
            self.sorted += 1;
            self.settle(lists, self.sorted - 1);
        }
    }

    #[inline]
    pub fn remove(&mut self, lists: &mut [List], list: u32) {
        let mut gap = lists[list as usize].place as usize;
        if gap < self.sorted {
            self.sorted -= 1;
            if gap < self.sorted {
                self.entries[gap] = self.entries[self.sorted];
                self.settle(lists, gap);
            }
            gap = self.sorted;
        }
        // The gap is now in the unsorted part, where the last entry can fill it.
        if let Some(last) = self.entries.pop().filter(|_| gap < self.entries.len()) {
            self.put(lists, gap, last);
        }
    }

    /// Moves a list to where its new rank belongs.
    pub fn rerank(&mut self, lists: &mut [List], list: u32, rank: Rank) {
        self.remove(lists, list);
        self.insert(lists, list, rank, false);
    }

    /// Visits the lists that expire before `limit`, and no others.
    pub fn each_before(
        &mut self,
        lists: &mut [List],
        limit: Duration,
        mut visit: impl FnMut(&List),
    ) {
        if self.horizon < limit {
            self.sort(lists);
        }
        self.descend(0, limit, &mut |list| visit(&lists[list as usize]));
    }

    fn descend(&self, place: usize, limit: Duration, visit: &mut impl FnMut(u32)) {
        let entry = self.entries[..self.sorted].get(place);
        if let Some(&(_, list)) = entry.filter(|(rank, _)| rank.0 < limit) {
            visit(list);
            self.descend(2 * place + 1, limit, visit);
            self.descend(2 * place + 2, limit, visit);
        }
    }

    pub fn shrink(&mut self) {
        self.entries.shrink_to_fit();
    }

    /// Moves the entry at `place` up or down to where it belongs.
    #[inline]
    fn settle(&mut self, lists: &mut [List], mut place: usize) {
        let entry = self.entries[place];
        loop {
            let parent = place.saturating_sub(1) / 2;
            let left = 2 * place + 1;
            let rank = |place: usize| self.entries[..self.sorted].get(place).map(|entry| entry.0);
            let child = left + usize::from(rank(left + 1).is_some_and(|r| Some(r) < rank(left)));
            let next = if place > 0 && entry.0 < self.entries[parent].0 {
                parent
            } else if rank(child).is_some_and(|rank| rank < entry.0) {
                child
            } else {
                break;
            };
            self.put(lists, place, self.entries[next]);
            place = next;
        }
        self.put(lists, place, entry);
    }

    #[inline]
    fn put(&mut self, lists: &mut [List], place: usize, entry: (Rank, u32)) {
        self.entries[place] = entry;
        lists[entry.1 as usize].place = place as u32;
    }
}
