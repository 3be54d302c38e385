//! Node's process events: `uncaughtException`, `beforeExit` and `exit`.

use std::panic::{Location, resume_unwind};

use crate::api::host::BEFORE_PROCESS_EXIT;
use crate::base::event::Event;
use crate::base::panic::{Exited, Uncaught};
use crate::run;
use crate::state::{current, has_loop, loop_for};

/// Handles panics that would end the loop, which then carries on: `process.on('uncaughtException')`.
///
/// Those are a panic in a callback, in a destructor, or in a task or pool job whose handle is
/// dropped; an unhandled rejection; and a failed `fs` change that nobody polled. `handler` runs
/// right after the callback, in its phase and its context. A panic in main, or in a handler, still ends the loop.
/// It does not hold the loop.
///
/// ```
/// use nodeloop::{on_uncaught, set_immediate, testing::Log};
///
/// let seen = Log::record(async |log| {
///     set_immediate(|| panic!("boom"));
///     set_immediate(log.later("carries on"));
///     on_uncaught(move |error| log.push(error));
/// });
/// assert_eq!(seen, ["boom", "carries on"]);
/// ```
///
/// # Panics
/// On a thread with no loop.
#[doc(alias = "uncaughtException", alias = "unhandledRejection")]
#[track_caller]
pub fn on_uncaught(handler: impl FnMut(&Uncaught) + 'static) {
    loop_for("on_uncaught").hooks.uncaught.add(Box::new(handler));
}

/// Runs `hook` each time that nothing holds the loop any more, or main is stuck: `process.on('beforeExit')`.
///
/// It runs in [`Phase::Main`](crate::Phase::Main). If it adds work that holds the loop, the loop goes on, and the hook
/// runs again afterwards. It does not run after a failure or [`exit`].
///
/// ```
/// use nodeloop::{on_before_exit, set_immediate, testing::Log};
///
/// let seen = Log::record(async |log| {
///     let mut flush = Some(log.later("flushed"));
///     on_before_exit(move || {
///         log.push("dry");
///         flush.take().map(set_immediate);
///     });
/// });
/// assert_eq!(seen, ["dry", "flushed", "dry"]);
/// ```
///
/// # Panics
/// On a thread with no loop.
#[doc(alias = "beforeExit")]
#[track_caller]
pub fn on_before_exit(hook: impl FnMut() + 'static) {
    loop_for("on_before_exit").hooks.before_exit.add((Box::new(hook), Location::caller()));
}

/// Runs `hook` once, as the loop ends for whatever reason: `process.on('exit')`.
///
/// It runs in [`Phase::Main`](crate::Phase::Main), and gets the exit code: 0, the code of [`exit`], [`set_exit_code`]
/// or a failing main, 13 if main is stuck, or 101 after a panic. After a normal end the microtasks that it queues run, as in Node;
/// nothing else that it schedules does.
///
/// ```
/// let seen = nodeloop::testing::Log::record(async |log| {
///     nodeloop::set_immediate(log.later("work"));
///     nodeloop::on_exit(move |code| log.push(format!("exit {code}")));
/// });
/// assert_eq!(seen, ["work", "exit 0"]);
/// ```
///
/// # Panics
/// On a thread with no loop.
#[track_caller]
pub fn on_exit(hook: impl FnOnce(i32) + 'static) {
    loop_for("on_exit").hooks.exit.add((Box::new(hook), Location::caller()));
}

/// Has the program fail with `code`, but only once its work is done: `process.exitCode`.
///
/// The [`on_exit`] hooks get the code. Then `#[nodeloop::main]` ends the process with it, and
/// `#[nodeloop::test]` fails; `block_on` just returns. A failing main, a panic and a later [`exit`] each
/// have their own code, and 0 takes the call back. A call in a hook also overrides the code of `exit`.
///
/// ```
/// let seen = nodeloop::testing::Log::record(async |log| {
///     nodeloop::set_exit_code(2);
///     nodeloop::set_immediate(log.later("the work goes on"));
///     nodeloop::on_exit(move |code| log.push(code));
/// });
/// assert_eq!(seen, ["the work goes on", "2"]);
/// ```
///
/// # Panics
/// On a thread with no loop.
#[doc(alias = "exitCode")]
#[track_caller]
pub fn set_exit_code(code: i32) {
    loop_for("set_exit_code").ending.exit_code.set(code);
}

/// Runs this thread's [`on_exit`] hooks, and then ends the process: `process.exit`.
///
/// Nothing else runs, destructors included. If a hook calls [`set_exit_code`], that code stands.
///
/// In a test, or in a pool job of one, it ends only that test's loop, by unwinding. The test fails unless
/// the code is 0 and its body has returned. That goes for `#[nodeloop::test]` and `Log::record`.
///
/// ```
/// use nodeloop::{exit, on_exit, set_immediate, testing::Log};
///
/// let seen = Log::record(async |log| {
///     set_immediate(|| exit(0));
///     set_immediate(log.later("too late"));
///     on_exit(move |code| log.push(code));
/// });
/// assert_eq!(seen, ["0"]);
/// ```
#[doc(alias = "process.exit")]
pub fn exit(mut code: i32) -> ! {
    let core = current();
    if has_loop() {
        code = run::exit::on_request(core, code);
        if core.ending.role.get().is_test() {
            resume_unwind(Box::new(Exited));
        }
        run::observe::emit(core, || Event::Exit(code));
    } else if let Some(test) = core.ending.works_for_test.get() {
        test.run(move || _ = run::exit::on_request(current(), code));
        resume_unwind(Box::new(Exited));
    }
    BEFORE_PROCESS_EXIT.get().inspect(|hook| hook());
    std::process::exit(code)
}
