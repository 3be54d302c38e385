//! A `Vec` whose places are used again.
//!
//! Unlike a slab, it leaves a freed value where it is, for its next owner to fill in field by field.
//! Moving whole records in and out cost a tenth of a spawn.

use std::ops::{Deref, DerefMut};

pub(crate) struct Table<T> {
    values: Vec<T>,
    free: Vec<u32>,
}

impl<T> Table<T> {
    pub const fn new() -> Self {
        Table { values: Vec::new(), free: Vec::new() }
    }

    /// A free place: the one freed last, or a new one that holds `blank()`.
    #[inline(always)]
    pub fn claim(&mut self, blank: impl FnOnce() -> T) -> (u32, &mut T) {
        let index = self.free.pop().unwrap_or_else(|| self.grow(blank()));
        (index, &mut self.values[index as usize])
    }

    #[cold]
    fn grow(&mut self, value: T) -> u32 {
        self.values.push(value);
        u32::try_from(self.values.len() - 1).expect("a loop holds 2^32 entries at most")
    }

    #[inline(always)]
    pub fn free(&mut self, index: u32) {
        self.free.push(index);
    }

    /// Empties the table, and hands over its values, freed ones included.
    pub fn take(&mut self) -> Vec<T> {
        std::mem::replace(self, Table::new()).values
    }
}

impl<T> Deref for Table<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.values
    }
}

impl<T> DerefMut for Table<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values
    }
}
