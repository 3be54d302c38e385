//! Sharing the thread with a tokio runtime: the upper half of the seam. `state/tokio` is the lower.
//!
//! The turns run inside the runtime's `block_on`, as its future, since only there do tokio's futures
//! have a budget and wake each other without a system call. Where the poll phase would wait, the future
//! returns `Pending`, which *lends* the thread to tokio. That runs its tasks, polls its driver or sleeps
//! in it, and polls the future again. So tokio works in the poll phase. The one exception is a task of
//! its that one of our futures wakes: that runs at the end of the future's phase.
//!
//! | File | Does |
//! |---|---|
//! | here | Making the runtime, entering it, and dropping it |
//! | `wait.rs` | The poll phase's wait, on either clock |
//! | `lend.rs` | Handing the thread over, and taking it back |
//! | `absent.rs` | Takes the place of all three without the feature `tokio` |

pub mod lend;
pub mod wait;

pub(crate) use wait::Lender;

use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::Instant;

use crate::run::guard::{fail_with, guarded};
use crate::state::tasks::Cause;
use crate::state::tokio::clock::pause_if_virtual;
use crate::state::{Core, current};

/// The runtime to run the loop in. It is `None` if the loop hosts none, or borrows that of its host.
fn own_runtime(core: &Core) -> Option<Rc<Runtime>> {
    if !core.tokio.is_hosted() {
        return None;
    } else if !core.tokio.insists.get() && Handle::try_current().is_ok() {
        // The host's driver wakes our tasks between runs, and that belongs in the poll phase too.
        core.tasks.cause_between_runs.set(Cause::Outside);
        return None;
    } else if core.tokio.has_runtime() {
        return core.tokio.runtime();
    }
    let mut builder = Builder::new_current_thread();
    builder.enable_all();
    builder.on_thread_park(|| lend::before_park(current()));
    builder.on_thread_unpark(|| lend::after_park(current()));
    let is_paused = pause_if_virtual(&mut builder, &core.clock);
    let runtime = builder.build().map(Rc::new).inspect_err(|error| {
        fail_with(core, format_args!("cannot start tokio's runtime: {error}"));
    });
    core.tokio.replace_runtime(runtime.ok());
    core.tokio.epoch.set(is_paused.then(|| core.tokio.within(Instant::now)));
    core.tokio.runtime()
}

/// Gives a hosting loop a runtime of its own even where another is current, as tokio's attribute does.
/// `block_on` needs that: nobody may be driving the other, and tasks must end with their program.
pub(crate) fn insist_on_own_runtime(core: &Core) {
    core.tokio.insists.set(true);
}

/// Runs `future`, inside the loop's runtime if it has one. It may wait only through [`lend::lend`].
#[inline(always)]
pub(crate) fn block_on<T>(core: &Core, future: impl Future<Output = T>) -> T {
    match own_runtime(core) {
        Some(runtime) => block_on_runtime(core, &runtime, pin!(future)),
        None => match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(output) => output,
            Poll::Pending => unreachable!("only a loan to tokio waits"),
        },
    }
}

fn block_on_runtime<T>(
    core: &Core,
    runtime: &Runtime,
    future: Pin<&mut dyn Future<Output = T>>,
) -> T {
    struct Leave<'a>(&'a Core);

    impl Drop for Leave<'_> {
        fn drop(&mut self) {
            self.0.tokio.inside.set(false);
            self.0.tasks.set_usual_cause(Cause::Other);
        }
    }

    // If tokio refuses to start, since the thread is inside a runtime, teardown has to know that.
    let insists = core.tokio.insists.take();
    let _leave = Leave(core);
    runtime.block_on(async {
        core.tokio.insists.set(insists);
        core.tokio.inside.set(true);
        // Whoever yielded in the last run expects the driver to be polled before they go on.
        core.tokio.served_at.set(None);
        core.tokio.may_have_work.set(true);
        core.tokio.push_clock(&core.clock);
        let output = future.await;
        // As it returns, tokio wakes those who have yielded. They must not overtake its tasks.
        core.tasks.set_usual_cause(Cause::Outside);
        output
    })
}

/// Runs a teardown, `f`, where tokio's API works. `f` calls its argument to drop the runtime and tokio's
/// tasks, whose destructors may still use the loop. That returns whether there was a runtime to drop.
pub(crate) fn tear_down(core: &Core, f: impl FnOnce(&mut dyn FnMut() -> bool)) {
    let mut runtime = core.tokio.replace_runtime(None).and_then(Rc::into_inner);
    let outer = Handle::try_current();
    // Dropping a runtime waits for its blocking jobs, which tokio forbids inside another.
    let may_wait = outer.is_err() || core.tokio.insists.get();
    // A `Loop` in a thread-local may be dropped after tokio's own, and then nothing can be entered.
    let can_enter = !outer.is_err_and(|error| error.is_thread_local_destroyed());
    let handle = runtime.as_ref().filter(|_| can_enter).map(|runtime| runtime.handle().clone());
    let _entered = handle.as_ref().map(Handle::enter);
    f(&mut || {
        let end = if may_wait { drop } else { Runtime::shutdown_background };
        runtime.take().map(|runtime| guarded(core, || end(runtime))).is_some()
    });
}
