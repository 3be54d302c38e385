//! A `Vec` whose places are used again.
//!
//! Unlike a slab, it leaves a freed value where it is, for its next owner to fill in field by field.
//! Moving whole records in and out cost a tenth of a spawn.

use std::ops::{Deref, DerefMut};

use crate::base::ids::MOST_SLOTS;

/// A table or a queue of this size is not worth shrinking.
pub(crate) const KEPT_CAPACITY: usize = 4096;

pub(crate) struct Slots<T> {
    values: Vec<T>,
    free: Vec<u32>,
}

impl<T> Slots<T> {
    pub const fn new() -> Self {
        Slots { values: Vec::new(), free: Vec::new() }
    }

    /// A free place: the one freed last, or a new one that holds `blank()`.
    #[inline(always)]
    pub fn claim(&mut self, blank: impl FnOnce() -> T) -> (u32, &mut T) {
        let index = self.free.pop().unwrap_or_else(|| self.grow(blank()));
        (index, &mut self.values[index as usize])
    }

    #[cold]
    fn grow(&mut self, value: T) -> u32 {
        assert!(
            self.values.len() < MOST_SLOTS,
            "a loop holds {MOST_SLOTS} tasks at most, and as many timers and other operations: await \
             some before starting more"
        );
        self.values.push(value);
        self.values.len() as u32 - 1
    }

    #[inline(always)]
    pub fn free(&mut self, index: u32) {
        self.free.push(index);
    }

    /// If most places are free, frees the memory of those at the end. The lowest are used first from
    /// now on, so that the end empties in time.
    pub fn shrink(&mut self) {
        if self.values.len() <= KEPT_CAPACITY || self.free.len() < self.values.len() / 4 * 3 {
            return;
        }
        let mut is_free = vec![false; self.values.len()];
        self.free.drain(..).for_each(|index| is_free[index as usize] = true);
        self.values.truncate(is_free.iter().rposition(|it| !it).map_or(0, |last| last + 1));
        let places = (0..self.values.len() as u32).rev();
        self.free.extend(places.filter(|index| is_free[*index as usize]));
        self.free.shrink_to_fit();
        self.values.shrink_to_fit();
    }

    /// Empties the table, and hands over its values, freed ones included.
    pub fn take(&mut self) -> Vec<T> {
        std::mem::replace(self, Slots::new()).values
    }
}

impl<T> Deref for Slots<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.values
    }
}

impl<T> DerefMut for Slots<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values
    }
}
