//! The two storages of every program. `node/stores.js` is its twin.

use std::rc::{Rc, Weak};

use nodeloop::AsyncLocalStorage;

/// A number, and a token by which the stores that are alive are counted.
pub struct Store(u32, #[expect(dead_code, reason = "it is only counted")] Weak<()>);

pub static STORAGES: [AsyncLocalStorage<Store>; 2] = [const { AsyncLocalStorage::new() }; 2];

#[derive(Clone, Default)]
pub struct Stores(Rc<()>);

impl Stores {
    pub fn make(&self, value: u32) -> Store {
        Store(value, Rc::downgrade(&self.0))
    }

    /// Calls `f` with `value` in one of the storages, or with none there if it is 0.
    pub fn run(&self, which: u32, value: u32, f: impl FnOnce()) {
        let storage = &STORAGES[which as usize];
        if value == 0 { storage.exit(f) } else { storage.run(self.make(value), f) }
    }

    /// Adds to a log that some stores have not been freed, which Node's log never says.
    pub fn note_leaks(&self, log: String) -> String {
        match Rc::weak_count(&self.0) {
            0 => log,
            count => format!("{log} leaked={count}"),
        }
    }
}

/// What follows a label: `#first.second`, or nothing if neither storage has a value.
pub fn suffix() -> String {
    match STORAGES.each_ref().map(|storage| storage.get().map_or(0, |store| store.0)) {
        [0, 0] => String::new(),
        [first, second] => format!("#{first}.{second}"),
    }
}
