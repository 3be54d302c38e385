//! Futures made before their loop, as in `block_on(sleep(d))`.
//!
//! Such a future holds `LoopId::EARLY` and an index into this table. It is scheduled when the
//! thread that made it next starts a loop, or when another loop polls it first. Pool jobs do not come
//! here, since they must not run in a loop that has nothing to do with them: see `io/src/op/begun.rs`.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use crate::base::ids::{LoopId, OpId};
use crate::base::serial_map::SerialMap;
use crate::run;
use crate::state::{Core, current, has_loop};

/// Schedules the operation, and returns its number in that loop.
type Start = Box<dyn FnOnce(&Core) -> u64 + Send>;

/// What an early future becomes on a loop. Dropping the future cancels either.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Becomes {
    /// A tick or a microtask, which is only a number, and leaves nothing to free.
    Item,
    Op,
}

struct Early {
    /// The thread that made it.
    thread: ThreadId,
    /// Taken by the loop that starts it.
    start: Option<Start>,
    /// Its loop and its number there, once it has started.
    key: Option<(LoopId, u64)>,
    becomes: Becomes,
    /// The future was dropped while another thread was starting it.
    abandoned: bool,
}

struct Table {
    /// Indexes rise, so this is in call order.
    entries: SerialMap<Early>,
    /// The index of the next entry.
    next: u32,
}

fn table() -> MutexGuard<'static, Table> {
    static TABLE: Mutex<Table> = Mutex::new(Table { entries: SerialMap::new(), next: 0 });
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps `start` for a loop to come, and returns its index in the table.
#[cold]
pub(crate) fn defer(start: Start, becomes: Becomes) -> u32 {
    let thread = thread::current().id();
    let mut table = table();
    let index = table.next;
    // An `Op` keeps the index in place of its id, which has 31 bits.
    table.next = (index + 1) % (1 << 31);
    let early = Early { thread, start: Some(start), key: None, becomes, abandoned: false };
    table.entries.insert(index.into(), early);
    index
}

/// The slow path of a poll: returns the key of an early future, and panics for a future of another loop.
#[cold]
#[track_caller]
pub(crate) fn claim(home: LoopId, index: u32) -> (LoopId, u64) {
    if home != LoopId::EARLY || !has_loop() {
        home.polled_elsewhere();
    }
    start(current(), index);
    let key = table().entries.get(index.into()).and_then(|early| early.key);
    match key {
        Some((home, number)) if home.is_current() => {
            table().entries.remove(index.into());
            (home, number)
        }
        _ => key.map_or(home, |key| key.0).polled_elsewhere(),
    }
}

/// `set_ref` of an op, which may have been started without its future knowing.
#[cold]
pub(crate) fn set_ref(index: u32, on: bool) {
    let set_ref =
        move |number: u64| run::op::set_ref(current(), OpId::from_bits(number as u32), on);
    let mut table = table();
    let Some(early) = table.entries.get_mut(index.into()) else { return };
    if let Some(start) = early.start.take() {
        early.start = Some(Box::new(move |core| {
            let number = start(core);
            set_ref(number);
            number
        }));
    } else if let Some((home, number)) = early.key {
        drop(table);
        home.run(move || set_ref(number));
    }
}

/// The future was dropped.
#[cold]
pub(crate) fn abandon(index: u32) {
    let mut table = table();
    let Some(early) = table.entries.get_mut(index.into()) else { return };
    early.abandoned = true;
    if early.start.is_some() || early.key.is_some() {
        let early = table.entries.remove(index.into());
        drop(table);
        if let Some(Early { key: Some((home, number)), becomes: Becomes::Op, .. }) = early {
            home.run(move || run::op::release(current(), OpId::from_bits(number as u32)));
        }
    }
}

fn start(core: &Core, index: u32) {
    let start = table().entries.get_mut(index.into()).and_then(|early| early.start.take());
    let Some(start) = start else { return };
    let key = Some((core.id.get(), start(core)));
    let abandoned = table().entries.get_mut(index.into()).is_some_and(|early| {
        early.key = key;
        early.abandoned
    });
    if abandoned {
        abandon(index);
    }
}

/// Starts what this thread made while it had no loop, in call order.
pub(crate) fn start_all(core: &Core) {
    let this_thread = thread::current().id();
    let mine =
        |(index, early): (u64, &Early)| (early.thread == this_thread).then_some(index as u32);
    let indexes: Vec<u32> = table().entries.iter().filter_map(mine).collect();
    indexes.into_iter().for_each(|index| start(core, index));
}
