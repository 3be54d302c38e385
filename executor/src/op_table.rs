//! The table of operations: each entry's state, what holds the loop, and firing.

use std::mem;
use std::task::Waker;

use crate::callback::Callback;
use crate::observe::{Entry, Location};
use crate::op::{Kind, OpId};
use crate::source::Fired;
use crate::state::Core;
use crate::table::Table;
use crate::waker::TaskKey;

/// What firing an entry does, unless it only polls a task.
pub(crate) enum Action {
    Wake(Waker),
    Once(Callback),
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
    /// The task that awaits it with its own waker, or `TaskKey::NONE`.
    pub task: TaskKey,
    /// Boxed, because most entries have only a task, and there may be a million of those.
    pub action: Option<Box<Action>>,
    pub kind: &'static Kind,
    pub site: Location,
    /// Firings that the future has not consumed.
    pub fired: u32,
    pub state: State,
    pub referenced: bool,
    flags: u8,
}

/// Its `Op` exists.
const OWNED: u8 = 1;
/// It is a callback, and so outlives its `Op`.
const CALLBACK: u8 = 2;
/// Its callback is running, or being dropped.
const FIRING: u8 = 4;
/// It stays `Waiting` when it fires.
pub(crate) const REPEATS: u8 = 8;
/// It will never fire again.
pub(crate) const SPENT: u8 = 16;

impl Record {
    #[inline(always)]
    pub fn is(&self, flags: u8) -> bool {
        self.flags & flags != 0
    }

    #[inline(always)]
    pub fn set(&mut self, flag: u8, on: bool) {
        self.flags = if on { self.flags | flag } else { self.flags & !flag };
    }

    pub fn holds_loop(&self) -> bool {
        self.referenced && matches!(self.state, State::Waiting | State::Queued)
    }
}

/// A record is freed when nobody has its id: it is idle, not firing, and its `Op` is gone. So ids
/// need no generation.
pub(crate) struct OpTable {
    pub records: Table<Record>,
    /// How many referenced records are `Waiting`.
    waiting: u32,
    /// How many are `Queued`, and so keep poll from sleeping too.
    queued: u32,
}

impl OpTable {
    pub const fn new() -> Self {
        OpTable { records: Table::new(), waiting: 0, queued: 0 }
    }

    #[inline]
    pub fn any_referenced(&self) -> bool {
        self.waiting > 0 || self.any_queued()
    }

    #[inline]
    pub fn any_queued(&self) -> bool {
        self.queued > 0
    }

    #[inline(always)]
    pub fn insert(
        &mut self,
        kind: &'static Kind,
        site: Location,
        action: Option<Box<Action>>,
    ) -> OpId {
        let (task, fired, state, referenced) = (TaskKey::NONE, 0, State::Idle, true);
        let blank =
            || Record { task, action: None, kind, site, fired, state, referenced, flags: 0 };
        let (index, record) = self.records.claim(blank);
        (record.task, record.kind, record.site) = (task, kind, site);
        (record.fired, record.referenced, record.flags) = (fired, referenced, OWNED);
        if action.is_some() {
            (record.action, record.flags) = (action, OWNED | CALLBACK);
        }
        OpId::from_number(index.into())
    }

    #[inline(always)]
    pub fn get(&mut self, id: OpId) -> &mut Record {
        &mut self.records[id.index()]
    }

    #[inline(always)]
    fn count(&mut self, state: State, by: i32) {
        match state {
            State::Waiting => self.waiting = self.waiting.wrapping_add_signed(by),
            State::Queued => self.queued = self.queued.wrapping_add_signed(by),
            State::Idle | State::Void => {}
        }
    }

    #[inline(always)]
    pub fn set_state(&mut self, id: OpId, state: State) -> &mut Record {
        let Record { state: before, referenced, .. } = *self.get(id);
        if referenced {
            self.count(before, -1);
            self.count(state, 1);
        }
        let record = self.get(id);
        record.state = state;
        record
    }

    pub fn set_ref(&mut self, id: OpId, on: bool) {
        let record = self.get(id);
        let (state, before) = (record.state, mem::replace(&mut record.referenced, on));
        self.count(state, i32::from(on) - i32::from(before));
    }

    /// Empties the table, and hands over the actions.
    pub fn reset(&mut self) -> impl Iterator<Item = Box<Action>> + use<> {
        (self.waiting, self.queued) = (0, 0);
        self.records.take().into_iter().filter_map(|record| record.action)
    }
}

impl Core {
    /// Runs the entry's callback, or polls the task that awaits it.
    #[inline]
    pub fn fire(&self, id: OpId) -> Fired {
        let mut ops = self.ops.borrow_mut();
        let mut record = ops.get(id);
        if record.is(REPEATS) && record.state == State::Waiting {
            record.fired = record.fired.saturating_add(1);
        } else {
            record.fired = record.fired.wrapping_add(u32::from(record.state != State::Void));
            record = ops.set_state(id, State::Idle);
        }
        record.set(FIRING, true);
        let (task, action) = (mem::replace(&mut record.task, TaskKey::NONE), record.action.take());
        drop(ops);

        let threw = match action {
            Some(action) => self.run_action(id, action),
            None => task != TaskKey::NONE && self.call(|| Entry::Op(id), || self.resume_task(task)),
        };
        Fired { waiting: self.unflag(id, FIRING) == State::Waiting, threw }
    }

    fn run_action(&self, id: OpId, mut action: Box<Action>) -> bool {
        let entry = || Entry::Op(id);
        let threw = match *action {
            Action::Wake(waker) => return self.call(entry, || self.resume_through(waker)),
            Action::Once(callback) => {
                self.ops.borrow_mut().get(id).set(SPENT, true);
                return self.call(entry, || callback.call());
            }
            Action::Repeat(ref mut f) => self.call(entry, f),
        };
        let mut ops = self.ops.borrow_mut();
        let record = ops.get(id);
        if record.is(SPENT) || !(record.is(OWNED) || record.state != State::Idle) {
            drop(ops);
            self.discard(action);
        } else {
            record.action = Some(action);
        }
        threw
    }

    /// Clears `OWNED` or `FIRING`, and frees the record if nobody has its id any more.
    #[inline(always)]
    fn unflag(&self, id: OpId, flag: u8) -> State {
        let mut ops = self.ops.borrow_mut();
        let record = ops.get(id);
        record.set(flag, false);
        let state = record.state;
        if state == State::Idle && !record.is(OWNED | FIRING) {
            let action = record.action.take();
            ops.records.free(id.index() as u32);
            drop(ops);
            self.unscheduled(|| Entry::Op(id));
            self.let_go(action);
        }
        state
    }

    #[inline(always)]
    pub fn let_go(&self, action: Option<Box<Action>>) {
        if let Some(action) = action {
            self.discard(action);
        }
    }

    /// Takes the entry out of line, if its kind allows that, and returns its action.
    #[inline(always)]
    fn withdraw(&self, id: OpId, running: bool) -> Option<Box<Action>> {
        let mut ops = self.ops.borrow_mut();
        let record = ops.get(id);
        let (state, cancel, action) = (record.state, record.kind.cancel, record.action.take());
        record.task = TaskKey::NONE;
        match cancel {
            _ if state == State::Queued => _ = ops.set_state(id, State::Void),
            Some(cancel) if state == State::Waiting || (running && state == State::Idle) => {
                ops.set_state(id, State::Idle);
                drop(ops);
                cancel(id);
            }
            _ => {}
        }
        action
    }

    /// `clearTimeout` and `clearImmediate`: the entry never fires again.
    pub fn clear_op(&self, id: OpId) {
        let mut ops = self.ops.borrow_mut();
        let record = ops.get(id);
        record.set(SPENT, true);
        // A timer that clears itself while it runs still tidies its list in Node's `unenroll`.
        let running = record.is(FIRING);
        drop(ops);
        self.let_go(self.withdraw(id, running));
        self.changed();
    }

    /// The entry's `Op` is gone. That cancels a future, but not a callback.
    #[inline]
    pub fn release_op(&self, id: OpId) {
        let mut ops = self.ops.borrow_mut();
        let record = ops.get(id);
        let cancels = record.state != State::Idle && !record.is(CALLBACK);
        drop(ops);
        if cancels {
            self.cancel_op(id);
        } else {
            self.unflag(id, OWNED);
        }
    }

    #[inline]
    fn cancel_op(&self, id: OpId) {
        self.let_go(self.withdraw(id, false));
        self.unflag(id, OWNED);
        self.changed();
    }
}
