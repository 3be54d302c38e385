//! The table of operations: each entry's state, what holds the loop, and firing.

use std::mem;
use std::task::Waker;

use slab::Slab;

use crate::observe::{Entry, Location};
use crate::op::{Kind, OpId};
use crate::source::Fired;
use crate::state::Core;
use crate::waker::TaskKey;

/// What firing an entry does.
pub(crate) enum Action {
    /// A future that nobody waits on, or a callback that is spent or running.
    Nothing,
    Resume(TaskKey),
    Wake(Waker),
    Once(Box<dyn FnOnce()>),
    Repeat(Box<dyn FnMut()>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    /// Nobody will fire it.
    Idle,
    /// A source has its id.
    Waiting,
    /// A phase's queue has its id.
    Queued,
    /// Cancelled, but a phase's queue still has its id.
    Void,
}

pub(crate) struct Record {
    pub action: Action,
    pub kind: &'static Kind,
    pub site: Location,
    /// Firings that the future has not consumed.
    pub fired: u32,
    pub state: State,
    pub referenced: bool,
    flags: Flags,
}

#[derive(Clone, Copy)]
struct Flags(u8);

/// Its `Op` exists.
const OWNED: u8 = 1;
/// It is a callback, and so outlives its `Op`.
const CALLBACK: u8 = 2;
/// Its callback is running, or being dropped.
const FIRING: u8 = 4;
/// It stays `Waiting` when it fires.
const REPEATS: u8 = 8;
/// It will never fire again.
const SPENT: u8 = 16;

impl Record {
    #[inline(always)]
    fn is(&self, flags: u8) -> bool {
        self.flags.0 & flags != 0
    }

    #[inline(always)]
    fn set(&mut self, flag: u8, on: bool) {
        self.flags.0 = if on { self.flags.0 | flag } else { self.flags.0 & !flag };
    }

    pub fn is_spent(&self) -> bool {
        self.is(SPENT)
    }

    #[inline]
    pub fn repeats(&self) -> bool {
        self.is(REPEATS)
    }

    #[inline]
    pub fn repeat(&mut self) {
        self.set(REPEATS, true);
    }

    pub fn holds_loop(&self) -> bool {
        self.referenced && matches!(self.state, State::Waiting | State::Queued)
    }
}

/// A record is freed when nobody has its id: it is idle, not firing, and its `Op` is gone. So ids
/// need no generation.
pub(crate) struct OpTable {
    pub records: Slab<Record>,
    /// How many referenced records are in each `State`.
    referenced: [u32; 4],
}

impl OpTable {
    pub const fn new() -> Self {
        OpTable { records: Slab::new(), referenced: [0; 4] }
    }

    #[inline]
    pub fn any_referenced(&self) -> bool {
        self.referenced[State::Waiting as usize] > 0 || self.any_queued()
    }

    #[inline]
    pub fn any_queued(&self) -> bool {
        self.referenced[State::Queued as usize] > 0
    }

    #[inline(always)]
    pub fn insert(&mut self, kind: &'static Kind, site: Location, action: Action) -> OpId {
        let flags = Flags(if matches!(action, Action::Nothing) { OWNED } else { OWNED | CALLBACK });
        let record =
            Record { action, kind, site, fired: 0, state: State::Idle, referenced: true, flags };
        self.referenced[State::Idle as usize] += 1;
        OpId::from_number(self.records.insert(record) as u64)
    }

    #[inline(always)]
    pub fn get(&mut self, id: OpId) -> &mut Record {
        &mut self.records[id.index()]
    }

    #[inline(always)]
    pub fn set_state(&mut self, id: OpId, state: State) -> &mut Record {
        let record = &mut self.records[id.index()];
        if record.referenced {
            self.referenced[record.state as usize] -= 1;
            self.referenced[state as usize] += 1;
        }
        record.state = state;
        record
    }

    pub fn set_ref(&mut self, id: OpId, on: bool) {
        let record = &mut self.records[id.index()];
        let count = &mut self.referenced[record.state as usize];
        *count = *count - u32::from(record.referenced) + u32::from(on);
        record.referenced = on;
    }

    /// Frees the record if nobody has its id. Returns its action, for the caller to drop.
    #[inline(always)]
    fn collect(&mut self, id: OpId) -> Option<Action> {
        let record = self.get(id);
        if record.state != State::Idle || record.is(OWNED | FIRING) {
            return None;
        }
        let record = self.records.remove(id.index());
        self.referenced[State::Idle as usize] -= u32::from(record.referenced);
        Some(record.action)
    }

    /// Empties the table, and hands over the actions.
    pub fn reset(&mut self) -> impl Iterator<Item = Action> + use<> {
        mem::replace(self, OpTable::new()).records.into_iter().map(|(_, record)| record.action)
    }
}

impl Core {
    /// Runs the entry's callback, or polls the task that awaits it.
    #[inline]
    pub fn fire(&self, id: OpId) -> Fired {
        let mut ops = self.ops.borrow_mut();
        let record = ops.get(id);
        let void = record.state == State::Void;
        let record =
            if record.is(REPEATS) && !void { record } else { ops.set_state(id, State::Idle) };
        record.fired = record.fired.saturating_add(u32::from(!void));
        record.set(FIRING, true);
        let action = mem::replace(&mut record.action, Action::Nothing);
        drop(ops);

        let entry = || Entry::Op(id);
        let threw = match action {
            Action::Resume(key) => self.call(entry, || self.resume_task(key)),
            other => self.run_action(id, other),
        };

        let mut ops = self.ops.borrow_mut();
        let record = ops.get(id);
        record.set(FIRING, false);
        let waiting = record.state == State::Waiting;
        let action = ops.collect(id);
        drop(ops);
        self.drop_action(id, action);
        Fired { waiting, threw }
    }

    fn run_action(&self, id: OpId, action: Action) -> bool {
        let entry = || Entry::Op(id);
        match action {
            Action::Nothing => false,
            Action::Resume(key) => self.call(entry, || self.resume_task(key)),
            Action::Wake(waker) => self.call(entry, || self.resume_through(waker)),
            Action::Once(f) => {
                self.ops.borrow_mut().get(id).set(SPENT, true);
                self.call(entry, f)
            }
            Action::Repeat(mut f) => {
                let threw = self.call(entry, &mut f);
                let mut ops = self.ops.borrow_mut();
                let record = ops.get(id);
                if record.is(SPENT) || !(record.is(OWNED) || record.state != State::Idle) {
                    drop(ops);
                    self.discard(f);
                } else {
                    record.action = Action::Repeat(f);
                }
                threw
            }
        }
    }

    /// Drops the action of a record that has just been freed.
    #[inline(always)]
    fn drop_action(&self, id: OpId, action: Option<Action>) {
        if let Some(action) = action {
            self.unscheduled(|| Entry::Op(id));
            self.let_go(action);
        }
    }

    #[inline(always)]
    pub fn let_go(&self, action: Action) {
        match action {
            Action::Nothing | Action::Resume(_) => mem::forget(action),
            action => self.discard(action),
        }
    }

    /// Takes the entry out of line, if its kind allows that.
    #[inline(always)]
    fn withdraw(&self, id: OpId, state: State, kind: &Kind) {
        match (state, kind.cancel) {
            (State::Queued, _) => _ = self.ops.borrow_mut().set_state(id, State::Void),
            (State::Waiting, Some(cancel)) => {
                cancel(id);
                self.ops.borrow_mut().set_state(id, State::Idle);
            }
            _ => return,
        }
        self.changed();
    }

    /// `clearTimeout` and `clearImmediate`: the entry never fires again.
    pub fn clear_op(&self, id: OpId) {
        let mut ops = self.ops.borrow_mut();
        let record = ops.get(id);
        let action = mem::replace(&mut record.action, Action::Nothing);
        // A timer that clears itself while it runs still tidies its list in Node's `unenroll`.
        let running = record.state == State::Idle && record.is(FIRING);
        let (state, kind) = (if running { State::Waiting } else { record.state }, record.kind);
        record.set(SPENT, true);
        drop(ops);
        self.withdraw(id, state, kind);
        self.let_go(action);
    }

    /// The entry's `Op` is gone. That cancels a future, but not a callback.
    #[inline]
    pub fn release_op(&self, id: OpId) {
        let mut ops = self.ops.borrow_mut();
        let record = ops.get(id);
        let mut waiter = Action::Nothing;
        if record.state != State::Idle && !record.is(CALLBACK) {
            mem::swap(&mut waiter, &mut record.action);
            let (state, kind) = (record.state, record.kind);
            drop(ops);
            self.withdraw(id, state, kind);
            ops = self.ops.borrow_mut();
        }
        ops.get(id).set(OWNED, false);
        let action = ops.collect(id);
        drop(ops);
        self.drop_action(id, action);
        self.let_go(waiter);
    }
}
