//! The table of ops: each one's state, and how many hold the loop.
//!
//! ```text
//!          insert        arm                  queue
//!   Free ─────────► Idle ─────────► Waiting ─────────► Queued
//!     ▲              │ ▲  fire, cancel  │                │ │ cancel
//!     └──────────────┘ ├────────────────┘           fire │ ▼
//!      nobody has      └─────────────────────────────────┴─ Void
//!      its id
//! ```
//!
//! | Transition | Made by |
//! |---|---|
//! | arm | A source, which keeps the id, and promises to fire it |
//! | queue | Anybody, also from `Idle`. A phase's queue keeps the id |
//! | fire | Whoever has the id. An op that repeats stays `Waiting` |
//! | cancel | Dropping its future, or `clear`. A source is told to forget the id. A queue cannot be, so there the op is `Void` until its turn comes |
//!
//! An entry is freed when nobody has its id: it is `Idle`, its callback is not running, and its `Op` is
//! gone. So only a faulty source can have a stale id. That may reach the wrong op, but it cannot free
//! an entry twice or upset the counts, since nothing leads out of `Free` but `insert`.

use std::cell::{Cell, RefCell};
use std::mem::{self, ManuallyDrop};
use std::task::Waker;

use crate::base::ids::{OpId, TaskKey};
use crate::base::kind::Kind;
use crate::base::site::{Caller, Resource};
use crate::base::slots::Slots;
use crate::state::holders::Holders;
use crate::state::op_entry::{
    AWAITED, Action, CALLBACK, DISMISSED, DOUBTED, FIRING, OWNED, OpEntry, REPEATS, SPENT, State,
};

/// How a source is told to forget an id.
type Cancel = fn(OpId);

pub(crate) struct Ops {
    table: RefCell<Table>,
    /// How many closures of `Op::repeating` live. A handle can arm one again, from any thread.
    pub repeating: Cell<usize>,
}

struct Table {
    entries: Slots<OpEntry>,
    /// How many ops are in each state but `Free`: the unreferenced ones, and the referenced ones. Only
    /// the counts of the two armed states mean anything.
    counts: [[u32; 4]; 2],
    holders: Holders,
}

#[cold]
fn stale_id() -> ! {
    panic!(
        "an `OpId` was used after its op had gone: a source must keep the `Op`, or forget the id \
         when the op fires or is cancelled"
    )
}

impl Table {
    const fn new() -> Self {
        Table { entries: Slots::new(), counts: [[0; 4]; 2], holders: Holders::new() }
    }

    /// The op has changed in a way that may make it hold the loop.
    fn reconsider(&mut self, id: OpId) {
        let entry = &mut self.entries[id.index()];
        if entry.is(DISMISSED) {
            self.holders.reconsider(id.index(), entry);
        }
    }

    #[inline(always)]
    fn get(&mut self, id: OpId) -> &mut OpEntry {
        let entry = &mut self.entries[id.index()];
        if OpId::CHECKED && id != OpId::new(id.index() as u32, entry.generation) {
            stale_id();
        }
        entry
    }

    #[inline(always)]
    fn count(&self, referenced: bool, state: State) -> u32 {
        self.counts[usize::from(referenced)][state as usize]
    }

    #[inline(always)]
    fn recount(&mut self, referenced: bool, state: State, by: i32) {
        let Some(count) = self.counts[usize::from(referenced)].get_mut(state as usize) else {
            stale_id()
        };
        *count = count.wrapping_add_signed(by);
    }

    #[inline(always)]
    fn set_state(&mut self, id: OpId, state: State) -> &mut OpEntry {
        let OpEntry { state: before, referenced, .. } = *self.get(id);
        if before != State::Idle {
            self.recount(referenced, before, -1);
        }
        if state != State::Idle {
            self.recount(referenced, state, 1);
        }
        let entry = self.get(id);
        entry.state = state;
        entry
    }
}

impl Ops {
    pub const fn new() -> Self {
        Ops { table: RefCell::new(Table::new()), repeating: Cell::new(0) }
    }

    #[inline(always)]
    pub fn any_referenced(&self) -> bool {
        let table = self.table.borrow();
        table.count(true, State::Waiting) | table.count(true, State::Queued) != 0
    }

    /// Whether a referenced op is queued, and so keeps poll from sleeping.
    #[inline(always)]
    pub fn any_queued(&self) -> bool {
        self.table.borrow().count(true, State::Queued) > 0
    }

    /// How many ops are armed, but not referenced.
    pub fn count_unreferenced(&self) -> usize {
        let table = self.table.borrow();
        (table.count(false, State::Waiting) + table.count(false, State::Queued)) as usize
    }

    /// Calls `f` with an op that is armed, referenced and wanted, if there is one.
    ///
    /// Once `is_wanted` has been false for an op, it is asked again only after
    /// [`reconsider`](Self::reconsider), or after the op was armed or referenced anew.
    #[inline]
    pub fn find_holder<R>(
        &self,
        is_wanted: impl Fn(&OpEntry) -> bool,
        f: impl FnOnce(&OpEntry) -> R,
    ) -> Option<R> {
        let table = &mut *self.any_referenced().then(|| self.table.borrow_mut())?;
        table.holders.find(&mut table.entries, is_wanted).map(f)
    }

    /// Somebody new may want the op.
    pub fn reconsider(&self, id: OpId) {
        self.table.borrow_mut().reconsider(id);
    }

    pub fn has_doubts(&self) -> bool {
        !self.table.borrow().holders.doubts.is_empty()
    }

    /// Takes out the indexes of the ops in doubt. The caller clears `DOUBTED` of each that it settles.
    pub fn take_doubts(&self) -> Vec<u32> {
        mem::take(&mut self.table.borrow_mut().holders.doubts)
    }

    /// Puts back those that were not settled, as older than any that have come since.
    pub fn put_back_doubts(&self, mut older: Vec<u32>) {
        let doubts = &mut self.table.borrow_mut().holders.doubts;
        older.append(doubts);
        *doubts = older;
    }

    pub fn shrink(&self) {
        let table = &mut *self.table.borrow_mut();
        table.entries.shrink();
        table.holders.truncate(table.entries.len());
    }

    /// Each op that holds the loop, and its index.
    pub fn list_holding(&self, is_wanted: impl Fn(&OpEntry) -> bool) -> Vec<(usize, Resource)> {
        let table = self.table.borrow();
        let holding =
            table.entries.iter().enumerate().filter(|(_, op)| op.may_hold() && is_wanted(op));
        holding
            .map(|(index, op)| (index, Resource { kind: op.kind.name, site: op.site.into() }))
            .collect()
    }

    /// Every op that is armed, whether or not it holds the loop.
    pub fn list_armed(&self) -> Vec<Resource> {
        let table = self.table.borrow();
        let armed = table.entries.iter().filter(|op| op.is_armed());
        armed.map(|op| Resource { kind: op.kind.name, site: op.site.into() }).collect()
    }

    #[inline(always)]
    pub fn insert(&self, kind: &'static Kind, site: Caller, action: Option<Action>) -> OpId {
        let (task, fired, state, referenced) = (TaskKey::NONE, 0, State::Idle, true);
        let (flags, generation) = (OWNED, 0);
        // A value with a destructor is spilled to the stack in case of a panic. This one stays in registers.
        let action = ManuallyDrop::new(action);
        let blank = || OpEntry {
            task,
            action: None,
            kind,
            site,
            fired,
            state,
            referenced,
            flags,
            generation,
        };
        let mut table = self.table.borrow_mut();
        let (index, entry) = table.entries.claim(blank);
        (entry.task, entry.kind, entry.site, entry.fired) = (task, kind, site, fired);
        (entry.state, entry.referenced) = (state, referenced);
        // These two flags say which lists of `holders` have this index, so they outlast the entry's last op.
        entry.flags = entry.flags & (DISMISSED | DOUBTED) | flags;
        if action.is_some() {
            // A free entry has no action, so there is nothing to drop.
            mem::forget(mem::replace(&mut entry.action, ManuallyDrop::into_inner(action)));
            entry.flags |= CALLBACK;
        }
        OpId::new(index, entry.generation)
    }

    #[inline(always)]
    pub fn id_at(&self, index: usize) -> OpId {
        let generation =
            || self.table.borrow().entries.get(index).map_or(0, |entry| entry.generation);
        OpId::new(index as u32, if OpId::CHECKED { generation() } else { 0 })
    }

    /// `f` must not run user code.
    #[inline(always)]
    pub fn with<R>(&self, id: OpId, f: impl FnOnce(&mut OpEntry) -> R) -> R {
        f(self.table.borrow_mut().get(id))
    }

    #[inline(always)]
    pub fn is_armed(&self, id: OpId) -> bool {
        self.with(id, |entry| entry.is_armed())
    }

    /// Arms or queues the op, and returns what observers know it by.
    #[inline(always)]
    pub fn schedule(&self, id: OpId, state: State) -> (&'static Kind, Caller) {
        let mut table = self.table.borrow_mut();
        let entry = table.set_state(id, state);
        let known_by = (entry.kind, entry.site);
        if entry.is(DISMISSED) {
            table.reconsider(id);
        }
        known_by
    }

    pub fn set_ref(&self, id: OpId, on: bool) {
        let mut table = self.table.borrow_mut();
        let entry = table.get(id);
        let (state, before) = (entry.state, mem::replace(&mut entry.referenced, on));
        table.recount(before, state, -1);
        table.recount(on, state, 1);
        table.reconsider(id);
    }

    /// Counts a firing, and returns the task that waits for it, or `None` if it has an action instead.
    /// The caller clears `FIRING` afterwards.
    #[inline(always)]
    pub fn begin_firing(&self, id: OpId) -> Option<TaskKey> {
        let mut table = self.table.borrow_mut();
        let mut entry = table.get(id);
        if entry.is(REPEATS) && entry.state == State::Waiting {
            entry.fired = entry.fired.saturating_add(1);
        } else {
            entry.fired = entry.fired.wrapping_add(u32::from(entry.state != State::Void));
            entry = table.set_state(id, State::Idle);
        }
        let task = if entry.is(AWAITED) { entry.task } else { TaskKey::NONE };
        entry.flags = entry.flags & !AWAITED | FIRING;
        entry.action.is_none().then_some(task)
    }

    /// Not part of `begin_firing`, because most ops have no action, and moving even a `None` makes a timer a
    /// tenth slower.
    #[inline(always)]
    pub fn take_action(&self, id: OpId) -> Option<Action> {
        self.table.borrow_mut().entries[id.index()].action.take()
    }

    /// Has the op wake `waker`, and hands over the action that it had.
    #[inline(always)]
    pub fn replace_waker(&self, id: OpId, waker: Waker) -> Option<Action> {
        // A value with a destructor is spilled to the stack in case of a panic. This one stays in registers.
        let waker = ManuallyDrop::new(waker);
        self.with(id, |entry| entry.action.replace(Action::Wake(ManuallyDrop::into_inner(waker))))
    }

    /// Puts back a closure that has run. If it can never run again, it is handed over instead.
    pub fn keep_action(&self, id: OpId, action: Action) -> Option<Action> {
        self.with(id, |entry| {
            let reachable = entry.is(OWNED) || entry.state != State::Idle;
            if reachable && !entry.is(SPENT) { entry.action.replace(action) } else { Some(action) }
        })
    }

    /// Marks a queued op as one that has no `Op`, and as working for `task`.
    pub fn disown(&self, id: OpId, task: TaskKey) {
        self.with(id, |entry| {
            entry.set(OWNED, false);
            entry.task = task;
        });
    }

    /// Clears `OWNED` or `FIRING`, and frees the entry if nobody has its id any more. Returns its state,
    /// and whether it has an action, which the caller takes at once from a free entry.
    #[inline(always)]
    pub fn unflag(&self, id: OpId, flag: u8) -> (State, bool) {
        let mut table = self.table.borrow_mut();
        let entry = table.get(id);
        let has_action = entry.action.is_some();
        entry.set(flag, false);
        if entry.state != State::Idle || entry.is(OWNED | FIRING) {
            return (entry.state, has_action);
        }
        entry.state = State::Free;
        if OpId::CHECKED {
            entry.generation = (entry.generation + 1) % 32;
        }
        table.entries.free(id.index() as u32);
        (State::Free, has_action)
    }

    /// Cancels the op, if its kind allows that. Returns whether it has an action, and the function that
    /// has to tell its source. `running` means that the op's own callback is clearing it.
    #[inline(always)]
    pub fn withdraw(&self, id: OpId, running: bool) -> (bool, Option<Cancel>) {
        let mut table = self.table.borrow_mut();
        let entry = table.get(id);
        let (state, has_action) = (entry.state, entry.action.is_some());
        let with_source = state == State::Waiting || (running && state == State::Idle);
        let cancel = entry.kind.cancel.filter(|_| with_source);
        entry.task = TaskKey::NONE;
        if state == State::Queued {
            table.set_state(id, State::Void);
        } else if cancel.is_some() {
            table.set_state(id, State::Idle);
        } else if state == State::Waiting {
            // It stays with its source, and now holds the loop for nobody in particular.
            table.reconsider(id);
        }
        (has_action, cancel)
    }

    /// Empties the table, and hands over the actions.
    pub fn reset(&self) -> impl Iterator<Item = Action> + use<> {
        self.table.replace(Table::new()).entries.take().into_iter().filter_map(|entry| entry.action)
    }
}
