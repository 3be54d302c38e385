//! The lists in the order of their expiry: a binary heap from which any list can be taken out.

use std::time::Duration;

/// A list's expiry, and then its id, which breaks ties in favour of the older.
pub(crate) type Rank = (Duration, u64);

pub(crate) struct Heap {
    entries: Vec<(Rank, u32)>,
    /// For each list, its place in `entries`.
    places: Vec<u32>,
}

impl Heap {
    pub const fn new() -> Self {
        Heap { entries: Vec::new(), places: Vec::new() }
    }

    /// The first list, and its expiry.
    #[inline]
    pub fn first(&self) -> Option<(u32, Duration)> {
        self.entries.first().map(|&((expiry, _), list)| (list, expiry))
    }

    #[inline]
    pub fn insert(&mut self, list: u32, rank: Rank) {
        if self.places.len() <= list as usize {
            self.places.resize(list as usize + 1, 0);
        }
        self.entries.push((rank, list));
        self.settle(self.entries.len() - 1);
    }

    #[inline]
    pub fn remove(&mut self, list: u32) {
        let place = self.places[list as usize] as usize;
        self.entries.swap_remove(place);
        if place < self.entries.len() {
            self.settle(place);
        }
    }

    pub fn rerank(&mut self, list: u32, rank: Rank) {
        let place = self.places[list as usize] as usize;
        self.entries[place].0 = rank;
        self.settle(place);
    }

    /// Visits the lists that expire before `limit`, and no others.
    pub fn each_before(&self, limit: Duration, visit: &mut impl FnMut(u32)) {
        self.descend(0, limit, visit);
    }

    fn descend(&self, place: usize, limit: Duration, visit: &mut impl FnMut(u32)) {
        if let Some(&(_, list)) = self.entries.get(place).filter(|(rank, _)| rank.0 < limit) {
            visit(list);
            self.descend(2 * place + 1, limit, visit);
            self.descend(2 * place + 2, limit, visit);
        }
    }

    /// Moves the entry at `place` up or down to where it belongs.
    #[inline]
    fn settle(&mut self, mut place: usize) {
        let entry = self.entries[place];
        loop {
            let parent = place.saturating_sub(1) / 2;
            let left = 2 * place + 1;
            let rank = |place: usize| self.entries.get(place).map(|entry| entry.0);
            let child = left + usize::from(rank(left + 1).is_some_and(|r| Some(r) < rank(left)));
            let next = if place > 0 && entry.0 < self.entries[parent].0 {
                parent
            } else if rank(child).is_some_and(|rank| rank < entry.0) {
                child
            } else {
                break;
            };
            self.put(place, self.entries[next]);
            place = next;
        }
        self.put(place, entry);
    }

    #[inline]
    fn put(&mut self, place: usize, entry: (Rank, u32)) {
        self.entries[place] = entry;
        self.places[entry.1 as usize] = place as u32;
    }
}
