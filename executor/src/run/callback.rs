//! Running one callback, and then reporting what it threw.

use std::panic::{AssertUnwindSafe, Location, catch_unwind};

use crate::base::ids::TaskKey;
use crate::base::kind::Kind;
use crate::base::panic::{Payload, Uncaught, Unprinted};
use crate::base::small_fn::SmallFn;
use crate::run::context::run_in;
use crate::run::guard::{discard, fail, guarded};
use crate::run::observe;
use crate::state::observers::Trigger;
use crate::state::op_entry::Action;
use crate::state::{Core, HALTED, OBSERVED, THROWN};

static RECOVERY: Kind = Kind::new("after uncaught");

/// Runs one callback, unless the loop has been halted. Returns whether it threw.
#[inline(always)]
pub(crate) fn call(core: &Core, trigger: impl FnOnce() -> Trigger, f: impl FnOnce()) -> bool {
    if core.is(OBSERVED | HALTED) && !before_call(core, trigger()) {
        guarded(core, || drop(f));
        return false;
    }
    let _budget = core.tokio.own_budget();
    guarded(core, f);
    core.is(OBSERVED | THROWN) && after_call(core)
}

/// Returns whether the callback may run.
#[cold]
fn before_call(core: &Core, trigger: Trigger) -> bool {
    if !core.is(HALTED) {
        observe::callback_begins(core, trigger);
    }
    // An observer may have ended the loop just now.
    !core.is(HALTED)
}

#[cold]
fn after_call(core: &Core) -> bool {
    let threw = core.is(THROWN);
    // A panic in main is fatal at once, and is never queued. Exit hooks run after one.
    let failed = core.is(HALTED) && core.panics.has_fatal();
    observe::callback_ends(core, threw || failed);
    report_thrown(core);
    threw
}

/// Hands each uncaught panic to `on_uncaught`. Returns whether the loop may go on.
#[inline]
pub(crate) fn report_thrown(core: &Core) -> bool {
    if core.is(THROWN) {
        report_each(core);
    }
    !core.is(HALTED)
}

#[cold]
fn report_each(core: &Core) {
    while let Some((payload, context)) = core.panics.pop_thrown() {
        run_in(&context, || offer_to_handlers(core, payload).unwrap_or_else(|it| fail(core, it)));
        discard(core, context);
    }
    core.set(THROWN, false);
}

/// Gives the panic back if nobody handles it, or a handler's own panic if it has one.
fn offer_to_handlers(core: &Core, payload: Payload) -> Result<(), Payload> {
    if core.hooks.uncaught.is_empty() || core.panics.has_fatal() {
        return Err(payload);
    }
    let payload = payload.downcast::<Unprinted>().map_or_else(|other| other, |it| Box::new(it.0));
    let (uncaught, mut handlers) = (Uncaught(payload), core.hooks.uncaught.take());
    let call_each = || handlers.iter_mut().for_each(|handler| handler(&uncaught));
    let result = catch_unwind(AssertUnwindSafe(call_each));
    core.hooks.uncaught.put_back(handlers);
    discard(core, uncaught);
    // Node's `_fatalException` sets an empty immediate, and that extra turn shows in the order.
    let nothing = Action::Once(Box::new(SmallFn::new(|| {})));
    core.queue_for_check(&RECOVERY, Location::caller(), nothing, TaskKey::NONE);
    result
}
