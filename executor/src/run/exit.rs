//! Ending a loop: the process events, and then dropping everything once, on this thread.
//!
//! | Stage | Begun by | What runs |
//! |---|---|---|
//! | dry | Nothing holds the loop, or main is stuck | `on_before_exit`. If that adds work, the loop goes on |
//! | halted | A failing main, an uncaught panic, `host::end` | No further callback |
//! | exiting | [`wind_up`], when `block_on` or a halted loop's run returns, or a `Loop` is dropped; or `exit` | Sources flush, the exit hooks run, sources flush again |
//! | dropping | [`tear_down`] | Rounds of destructors, until one leaves nothing behind |
//! | gone | The last round | Nothing. The thread may start another loop |
//!
//! `block_on` is sound only if every task is dropped, since main may borrow. So nothing here may
//! unwind, whatever a source, hook, waker or destructor does. The exiting stage runs under one
//! `catch_unwind`. A round of dropping first takes everything out of the state, which runs no user
//! code, and then drops each value under a `catch_unwind` of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::base::event::Event;
use crate::base::ids::LoopId;
use crate::base::panic::{PANIC_CODE, Payload, STUCK_CODE};
use crate::base::phase::Phase;
use crate::run::callback::{call, report_thrown};
use crate::run::guard::{self, discard, guarded};
use crate::run::observe::{emit, emit_abandoned};
use crate::run::{drain, phase, tokio};
use crate::state::ending::Hooks;
use crate::state::inbox::Message;
use crate::state::observers::Trigger;
use crate::state::tasks::Cause;
use crate::state::{Core, HALTED, HOOKED, OBSERVED, THROWN, registry};

/// Returns whether there are any.
pub(crate) fn run_before_exit_hooks(core: &Core) -> bool {
    if core.hooks.before_exit.is_empty() {
        return false;
    }
    phase::enter(core, Phase::Main);
    let mut hooks = core.hooks.before_exit.take();
    for (hook, site) in &mut hooks {
        // As in Node's `emit`, an exception skips the remaining listeners.
        if call(core, || Trigger::Foreign("before_exit", Some((*site).into())), hook) {
            break;
        }
    }
    core.hooks.before_exit.put_back(hooks);
    drain::drain(core);
    true
}

fn run_exit_hooks(core: &Core, code: i32) {
    let halted = core.is(HALTED);
    phase::enter(core, Phase::Main);
    for (hook, site) in core.hooks.exit.take() {
        // Each hook runs, whatever ended the loop; but none after one that has called `exit`.
        core.set(HALTED, core.ending.hooks.get() == Hooks::Done);
        call(core, || Trigger::Foreign("exit", Some(site.into())), || hook(code));
    }
    core.set(HALTED, halted || core.ending.halted_with.get().is_some());
}

fn flush_sources(core: &Core) {
    core.phases.sources().iter().for_each(|(_, source)| guarded(core, || source.flush()));
}

/// The exiting stage. `microtasks` says whether those of the hooks run. A hook that calls `exit` comes
/// here a second time, and then finishes the stage in place of its caller.
fn run_exit_stage(core: &Core, code: i32, microtasks: bool) {
    let hooks = &core.ending.hooks;
    flush_sources(core);
    if hooks.get() == Hooks::NotBegun && !core.hooks.exit.is_empty() {
        hooks.set(Hooks::Running);
        run_exit_hooks(core, code);
        if microtasks {
            drain::run_microtasks(core);
        }
        flush_sources(core);
    }
    if hooks.replace(Hooks::Done) != Hooks::Done {
        emit_abandoned(core);
    }
}

/// Runs the exiting stage for a call of `exit`, and halts the loop. Returns the code to exit with, which
/// a hook may have changed, as a listener in Node can set `process.exitCode`.
pub(crate) fn on_request(core: &Core, code: i32) -> i32 {
    core.ending.exit_code.set(code);
    run_exit_stage(core, code, false);
    let code = core.ending.exit_code.get();
    core.ending.has_exited.set(true);
    core.ending.halted_with.set(Some(code));
    guard::halt(core, code);
    if code == 0 && core.panics.has_fatal() { PANIC_CODE } else { code }
}

/// Runs the exiting stage, unless it has run, and halts the loop. `code` is for one that is not halted.
pub(crate) fn wind_up(core: &Core, code: i32) {
    let ending = &core.ending;
    let mut failure = code;
    let exiting = catch_unwind(AssertUnwindSafe(|| {
        report_thrown(core);
        failure = ending.halted_with.get().unwrap_or(code);
        // After a normal end Node ignores ticks from here on, but V8 still runs its microtasks.
        let code = if failure == 0 { ending.exit_code.get() } else { failure };
        run_exit_stage(core, code, failure == 0);
    }));
    exiting.unwrap_or_else(|payload| guard::fail(core, payload));
    if failure == 0 && !core.panics.has_fatal() {
        ending.halted_with.set(Some(ending.exit_code.get()));
    }
    guard::halt(core, failure);
}

/// Leaves the thread with no loop. Returns the panic that ended it, if one did.
pub(crate) fn tear_down(core: &Core, code: i32) -> Option<Payload> {
    core.tasks.set_usual_cause(Cause::Other);
    core.running.set(true);
    tokio::tear_down(core, |drop_runtime| {
        wind_up(core, code);
        core.panics.closing.set(core.id.get());
        // The closed inbox stays, so that a destructor can still make a `Remote` or a pool job.
        let mut messages = guard::catch(core, || core.inbox().close()).unwrap_or_default();
        while drop_contents(core, std::mem::take(&mut messages))
            || drop_runtime()
            || drop_handlers(core)
        {}
    });

    registry::unregister(core.id.replace(LoopId::NONE));
    core.set_inbox(None);
    core.panics.closing.set(LoopId::NONE);
    core.outside.reset();
    core.set(HALTED | HOOKED | OBSERVED, false);
    core.running.set(false);
    core.panics.take_fatal()
}

/// One round: drops what the loop holds now, and says whether there was anything.
///
/// The loop takes a new id first, which makes every existing key inert. Destructors then see an empty
/// loop, and what they add to it goes in the next round.
fn drop_contents(core: &Core, mut messages: Vec<Message>) -> bool {
    let (tasks, actions) = (core.tasks.reset(), core.ops.reset());
    let items = [core.ticks.reset(), core.microtasks.reset()];
    let (sources, locals) = core.phases.reset();
    let ((arrived, reactor), chooser) = (core.poll.reset(), core.clock.reset());
    messages.extend(arrived);
    messages.extend(core.pool_jobs.reset().map(Message::Complete));
    registry::unregister(core.id.replace(registry::register(None)));
    for (_, source) in &sources {
        guarded(core, || source.close());
    }

    // A panic that was on its way here is still reported.
    let unless_thrown = |message| match message {
        Message::Throw(payload) => {
            guard::throw(core, payload);
            None
        }
        other => Some(other),
    };
    let dropped = discard_each(core, tasks)
        | discard_each(core, items.into_iter().flatten())
        | discard_each(core, actions)
        | discard_each(core, messages.into_iter().filter_map(unless_thrown))
        | discard_each(core, core.hooks.before_exit.take())
        | discard_each(core, core.hooks.exit.take())
        | discard_each(core, core.hooks.take_drain_hooks())
        | discard_each(core, chooser)
        | discard_each(core, reactor)
        | discard_each(core, sources)
        | discard_each(core, locals);
    // `discard` leaves this to the outermost drop, which may be outside `block_on`.
    guard::finish_drops(core);
    let threw = core.is(THROWN);
    report_thrown(core);
    dropped || threw
}

/// These go last, because they have to hear of the other destructors' panics.
fn drop_handlers(core: &Core) -> bool {
    let code = core.ending.halted_with.get().unwrap_or(0);
    let has_panicked = core.panics.has_fatal() && code != STUCK_CODE;
    emit(core, || Event::Exit(if has_panicked { PANIC_CODE } else { code }));
    core.set(OBSERVED, false);
    discard_each(core, core.hooks.uncaught.take()) | discard_each(core, core.observers.reset())
}

fn discard_each<T: 'static>(core: &Core, values: impl IntoIterator<Item = T>) -> bool {
    values.into_iter().map(|value| discard(core, value)).count() > 0
}
