//! Keeping the loop whole while user code runs: catching its panics, dropping its values, and halting.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::{fmt, thread};

use crate::base::ids::LoopId;
use crate::base::panic::{Exited, PANIC_CODE, Payload, explain_panic, printed, uncaught_error};
use crate::run::context::capture;
use crate::state::inbox::Message;
use crate::state::{Core, HALTED, THROWN, current, has_loop, registry};

/// Drops nested deeper than this are put off, so that a long chain costs no stack.
const DEEPEST_DROP: u32 = 32;

/// Runs user code; a panic in it is uncaught.
#[inline(always)]
pub(crate) fn guarded(core: &Core, f: impl FnOnce()) {
    catch(core, f);
}

/// As [`guarded`], and returns the result unless there was a panic.
#[inline(always)]
pub(crate) fn catch<R>(core: &Core, f: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(f)).map_err(|payload| throw(core, payload)).ok()
}

/// Keeps an uncaught panic, with the current context, until the current callback has returned. With no
/// loop to report it, it goes on unwinding.
#[cold]
pub(crate) fn throw(core: &Core, payload: Payload) {
    if payload.is::<Exited>() {
        return;
    }
    explain_panic(&*payload);
    if has_loop() {
        core.panics.push_thrown(payload, capture(core));
        core.set(THROWN, true);
        core.notify_host();
    } else if !thread::panicking() {
        resume_unwind(printed(payload));
    }
}

/// [`throw`], to a loop that may be on another thread.
#[cold]
pub(crate) fn throw_to(home: LoopId, payload: Payload) {
    let core = current();
    if core.id.get() == home || core.panics.closing.get() == home {
        throw(core, payload);
    } else {
        registry::post(home, Message::Throw(payload));
    }
}

/// Lets no further callback run. The first code wins.
pub(crate) fn halt(core: &Core, code: i32) {
    let halted_with = &core.ending.halted_with;
    halted_with.set(halted_with.get().or(Some(code)));
    core.set(HALTED, true);
    core.notify_host();
}

/// Halts the loop with a panic, which no handler can stop. The first one wins.
pub(crate) fn fail(core: &Core, payload: Payload) {
    if payload.is::<Exited>() {
        return;
    }
    explain_panic(&*payload);
    halt(core, PANIC_CODE);
    if let Some(later) = core.panics.set_fatal(printed(payload)) {
        discard(core, later);
    }
}

#[cold]
pub(crate) fn fail_with(core: &Core, message: fmt::Arguments<'_>) {
    fail(core, uncaught_error(message));
}

/// Drops a user's value, whose destructor may panic or drop a chain of other values.
pub(crate) fn discard<T: 'static>(core: &Core, value: T) {
    let depth = core.panics.drop_depth.get();
    if depth >= DEEPEST_DROP {
        return core.panics.put_off(Box::new(value));
    }
    drop_at(core, depth + 1, value);
    if depth == 0 && core.panics.has_put_off() {
        finish_drops(core);
    }
}

/// Makes the drops that were put off.
pub(crate) fn finish_drops(core: &Core) {
    while let Some(value) = core.panics.pop_put_off() {
        drop_at(core, 1, value);
    }
}

fn drop_at<T>(core: &Core, depth: u32, value: T) {
    let before = core.panics.drop_depth.replace(depth);
    let result = catch_unwind(AssertUnwindSafe(|| drop(value)));
    core.panics.drop_depth.set(before);
    result.unwrap_or_else(|payload| throw(core, payload));
}
