//! Running the body of a script: main's first poll, or a host's closure.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::base::context::AsyncContext;
use crate::base::phase::Phase;
use crate::base::site::Caller;
use crate::run::{callback, context, drain, guard, phase};
use crate::state::Core;
use crate::state::observers::Trigger;

/// Runs `body` as a callback of [`Phase::Main`], and then its drain. A panic in it ends the loop.
pub(crate) fn run(core: &Core, site: Caller, is_module: bool, body: &mut dyn FnMut()) {
    // The body has its caller's context. The drain is the loop's, and so has none.
    let (callers, empty) = (context::capture(core), AsyncContext::default());
    let _outside = context::enter(core, &empty);
    let body = || context::run_in(&callers, body);
    core.phases.entered.set(true);
    phase::enter(core, Phase::Main);
    let body = || catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|it| guard::fail(core, it));
    callback::call(core, || Trigger::Foreign("main", Some(site.into())), body);
    // Node evaluates an ES module inside a microtask, so other microtasks come before any tick.
    if is_module {
        drain::run_microtasks(core);
    }
    drain::drain(core);
}
