//! An ordered map for keys that rise, such as serial numbers.
//!
//! It stands in for `BTreeMap<u64, V>`, of which each kind adds about 15 KB to a program and a tenth of a
//! second to its build. Adding the highest key and removing any key cost a search at most. Adding a
//! lower key is right too, but moves the entries behind it.

use std::ops::Index;

/// A map whose entries come in the order of their keys.
#[derive(Clone, Debug)]
pub struct SerialMap<V> {
    /// Sorted by key. A removed entry leaves a gap, which is `None`, so that nothing has to move. At most
    /// half are gaps, and the last is none.
    entries: Vec<(u64, Option<V>)>,
    /// The place of the first entry that is no gap.
    first: usize,
    len: usize,
}

impl<V> SerialMap<V> {
    /// An empty map, which has no allocation.
    pub const fn new() -> Self {
        SerialMap { entries: Vec::new(), first: 0, len: 0 }
    }

    /// How many entries it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The place of `key`, or else the place that it would get.
    fn find(&self, key: u64) -> Result<usize, usize> {
        match self.entries.last() {
            Some((last, _)) if *last >= key => self.entries.binary_search_by_key(&key, |it| it.0),
            _ => Err(self.entries.len()),
        }
    }

    /// The value of `key`.
    pub fn get(&self, key: u64) -> Option<&V> {
        self.entries[self.find(key).ok()?].1.as_ref()
    }

    /// The value of `key`, to change it.
    pub fn get_mut(&mut self, key: u64) -> Option<&mut V> {
        let place = self.find(key).ok()?;
        self.entries[place].1.as_mut()
    }

    /// The value of `key`, which is `make()` if it had none.
    pub fn get_or_insert_with(&mut self, key: u64, make: impl FnOnce() -> V) -> &mut V {
        let place = self.occupy(key);
        self.entries[place].1.get_or_insert_with(make)
    }

    /// Sets the value of `key`.
    pub fn insert(&mut self, key: u64, value: V) {
        let place = self.occupy(key);
        self.entries[place].1 = Some(value);
    }

    /// Counts `key` as present, and returns its place for the caller to fill.
    fn occupy(&mut self, key: u64) -> usize {
        let place = self.find(key).unwrap_or_else(|place| {
            self.entries.insert(place, (key, None));
            place
        });
        self.first = self.first.min(place);
        self.len += usize::from(self.entries[place].1.is_none());
        place
    }

    /// Takes out the value of `key`.
    pub fn remove(&mut self, key: u64) -> Option<V> {
        self.remove_at(self.find(key).ok()?)
    }

    /// Takes out the entry with the lowest key.
    pub fn pop_first(&mut self) -> Option<(u64, V)> {
        let key = self.first_key()?;
        Some((key, self.remove_at(self.first)?))
    }

    fn remove_at(&mut self, place: usize) -> Option<V> {
        let value = self.entries[place].1.take()?;
        self.len -= 1;
        while self.entries.last().is_some_and(|(_, value)| value.is_none()) {
            self.entries.pop();
        }
        if self.entries.len() > 2 * self.len {
            self.entries.retain(|(_, value)| value.is_some());
            self.first = 0;
        }
        if self.entries.capacity() > 8 * self.len.max(2) {
            self.entries.shrink_to(2 * self.len);
        }
        let is_live = |place: &usize| self.entries[*place].1.is_some();
        self.first = (self.first..self.entries.len()).find(is_live).unwrap_or(0);
        Some(value)
    }

    /// The lowest key.
    pub fn first_key(&self) -> Option<u64> {
        self.entries.get(self.first).map(|(key, _)| *key)
    }

    /// The entry with the highest key.
    pub fn last(&self) -> Option<(u64, &V)> {
        let (key, value) = self.entries.last()?;
        Some((*key, value.as_ref()?))
    }

    /// The entries whose key is `key` or higher.
    pub fn iter_from(&self, key: u64) -> impl Iterator<Item = (u64, &V)> {
        let (Ok(place) | Err(place)) = self.find(key);
        self.iter_at(place.max(self.first))
    }

    /// The entries.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &V)> {
        self.iter_at(self.first)
    }

    fn iter_at(&self, place: usize) -> impl Iterator<Item = (u64, &V)> {
        self.entries[place..].iter().filter_map(|(key, value)| Some((*key, value.as_ref()?)))
    }

    /// The values, in the order of their keys.
    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }
}

impl<V> Default for SerialMap<V> {
    fn default() -> Self {
        SerialMap::new()
    }
}

impl<V> Index<u64> for SerialMap<V> {
    type Output = V;

    fn index(&self, key: u64) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::SerialMap;

    #[test]
    fn it_agrees_with_a_b_tree_and_keeps_few_gaps() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut ours, mut judge, mut highest) = (SerialMap::new(), BTreeMap::new(), 0);
            for step in 0..400 {
                let key = rng.u64(0..highest + 2);
                // It grows for a hundred steps, and then shrinks for as many.
                match rng.u32(0..6) + step / 100 % 2 * 3 {
                    0..=2 => {
                        highest += rng.u64(1..3);
                        ours.insert(highest, step);
                        judge.insert(highest, step);
                    }
                    3 => assert_eq!(
                        ours.get_or_insert_with(key, || step),
                        judge.entry(key).or_insert(step)
                    ),
                    4 => assert_eq!(ours.pop_first(), judge.pop_first()),
                    _ => {
                        let key = judge.range(key..).next().map_or(key, |(key, _)| *key);
                        assert_eq!(ours.remove(key), judge.remove(&key));
                    }
                }
                let from = |key| judge.range(key..).map(|(key, value)| (*key, value));
                assert!(ours.iter().eq(from(0)) && ours.iter_from(key).eq(from(key)), "{seed}");
                assert_eq!((ours.len(), ours.get(key)), (judge.len(), judge.get(&key)));
                assert_eq!(ours.first_key(), from(0).next().map(|(key, _)| key));
                assert_eq!(ours.last(), from(0).next_back());
                assert!(ours.entries.len() <= 2 * ours.len(), "{seed}");
                assert!(ours.entries.capacity() <= 8 * ours.len().max(2), "{seed}");
            }
        }
    }
}
