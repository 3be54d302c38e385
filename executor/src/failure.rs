//! Running user code: catching its panics, and ending the loop for those that nobody handles.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::{fmt, thread};

use crate::home::LoopId;
use crate::inbox::Message;
use crate::observe::Entry;
use crate::state::{Core, HALTED, OBSERVED, THROWN, has_loop, here, loop_for};

pub(crate) type Payload = Box<dyn Any + Send>;

/// The code with which a Rust process ends after a panic.
pub(crate) const PANIC_CODE: i32 = 101;

/// Drops nested deeper than this are put off, so that a long chain costs no stack.
const DEEPEST_DROP: u32 = 32;

pub(crate) struct Failures {
    /// Uncaught panics, reported once the current callback has returned.
    thrown: RefCell<VecDeque<Payload>>,
    /// The panic that ends the loop.
    pub fatal: RefCell<Option<Payload>>,
    /// The code for the exit hooks, once the loop has been halted.
    pub code: Cell<Option<i32>>,
    /// The id that the loop had before its teardown began.
    pub closing: Cell<LoopId>,
    drop_depth: Cell<u32>,
    put_off: RefCell<Vec<Box<dyn Any>>>,
}

impl Failures {
    pub const fn new() -> Self {
        Failures {
            thrown: RefCell::new(VecDeque::new()),
            fatal: RefCell::new(None),
            code: Cell::new(None),
            closing: Cell::new(LoopId::NONE),
            drop_depth: Cell::new(0),
            put_off: RefCell::new(Vec::new()),
        }
    }
}

impl Core {
    /// Runs one callback, unless the loop has been halted. Returns whether it threw.
    #[inline(always)]
    pub fn call(&self, entry: impl FnOnce() -> Entry, f: impl FnOnce()) -> bool {
        if self.is(OBSERVED | HALTED) && !self.admit(entry()) {
            self.guarded(|| drop(f));
            return false;
        }
        self.guarded(f);
        self.is(OBSERVED | THROWN) && self.after_call()
    }

    #[cold]
    fn admit(&self, entry: Entry) -> bool {
        if !self.is(HALTED) {
            self.callback_begins(entry);
        }
        // An observer may have ended the loop just now.
        !self.is(HALTED)
    }

    #[cold]
    fn after_call(&self) -> bool {
        let threw = self.is(THROWN);
        // A panic in main is fatal at once, and is never queued. Exit hooks run after one.
        let failed = self.is(HALTED) && self.failures.fatal.borrow().is_some();
        self.callback_ends(threw || failed);
        self.report_thrown();
        threw
    }

    /// Runs user code; a panic in it is uncaught.
    #[inline(always)]
    pub fn guarded(&self, f: impl FnOnce()) {
        self.catch(f);
    }

    #[inline(always)]
    pub fn catch<R>(&self, f: impl FnOnce() -> R) -> Option<R> {
        catch_unwind(AssertUnwindSafe(f)).map_err(|payload| self.throw(payload)).ok()
    }

    #[cold]
    fn throw(&self, payload: Payload) {
        if has_loop() {
            self.failures.thrown.borrow_mut().push_back(payload);
            self.set(THROWN, true);
            self.changed();
        } else if !thread::panicking() {
            resume_unwind(payload);
        }
    }

    /// Hands each uncaught panic to `on_uncaught`. Returns whether the loop may go on.
    #[inline]
    pub fn report_thrown(&self) -> bool {
        if self.is(THROWN) {
            self.report_each();
        }
        !self.is(HALTED)
    }

    #[cold]
    fn report_each(&self) {
        loop {
            let Some(payload) = self.failures.thrown.borrow_mut().pop_front() else { break };
            if let Err(payload) = self.offer_uncaught(payload) {
                self.fail(payload);
            }
        }
        self.failures.thrown.take();
        self.set(THROWN, false);
    }

    pub fn halt(&self, code: i32) {
        self.failures.code.set(self.failures.code.get().or(Some(code)));
        self.set(HALTED, true);
        self.changed();
    }

    /// Ends the loop with a panic. The first one wins.
    pub fn fail(&self, payload: Payload) {
        self.halt(PANIC_CODE);
        if self.failures.fatal.borrow().is_none() {
            self.failures.fatal.replace(Some(payload));
        } else {
            self.discard(payload);
        }
    }

    pub fn fail_with(&self, message: fmt::Arguments<'_>) {
        // A real panic, so that the panic hook prints the message.
        let Err(payload) = catch_unwind(AssertUnwindSafe(|| panic!("{message}")));
        self.fail(payload);
    }

    /// Drops a user's value, whose destructor may panic or drop a chain of other entries.
    pub fn discard<T: 'static>(&self, value: T) {
        let depth = self.failures.drop_depth.get();
        if depth >= DEEPEST_DROP {
            self.failures.put_off.borrow_mut().push(Box::new(value));
            return;
        }
        self.drop_at(depth + 1, value);
        if depth == 0 {
            self.finish_drops();
        }
    }

    pub fn finish_drops(&self) {
        if self.failures.put_off.borrow().is_empty() {
            return;
        }
        loop {
            let Some(value) = self.failures.put_off.borrow_mut().pop() else { break };
            self.drop_at(1, value);
        }
        self.failures.put_off.take();
    }

    fn drop_at<T>(&self, depth: u32, value: T) {
        let before = self.failures.drop_depth.replace(depth);
        let result = catch_unwind(AssertUnwindSafe(|| drop(value)));
        self.failures.drop_depth.set(before);
        result.unwrap_or_else(|payload| self.throw(payload));
    }
}

impl LoopId {
    /// Makes `payload` an uncaught panic of this loop, from any thread. After the loop has ended,
    /// it does nothing.
    #[cold]
    pub fn throw(self, payload: Box<dyn Any + Send>) {
        let core = here();
        if self.is_current() || core.failures.closing.get() == self {
            core.throw(payload);
        } else {
            self.post(Message::Throw(payload));
        }
    }
}

/// Reports `payload` as an uncaught exception once the current callback has returned.
///
/// It is what a panic in a callback does, without unwinding and without the panic message.
///
/// # Panics
/// On a thread with no loop.
#[track_caller]
pub fn throw(payload: Box<dyn Any + Send>) {
    loop_for("throw").throw(payload);
}

/// Ends the loop with a panic once the current callback has returned, past `on_uncaught`.
///
/// # Panics
/// On a thread with no loop.
#[track_caller]
pub fn fail(payload: Box<dyn Any + Send>) {
    loop_for("fail").fail(payload);
}

/// Ends the loop once the current callback has returned: `process.exit`, but the process lives on.
///
/// No other callback runs, and the `on_exit` hooks get `code`. It is meant for a
/// [`Loop`](crate::Loop): `block_on` panics if main has not returned.
///
/// # Panics
/// On a thread with no loop.
#[track_caller]
pub fn end(code: i32) {
    loop_for("end").halt(code);
}
