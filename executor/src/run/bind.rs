//! Tying a callback to the context in which it is going to run.

use crate::base::context::AsyncContext;
use crate::base::small_fn::SmallFn;
use crate::run::context::{capture, enter};
use crate::run::guard::guarded;
use crate::state::{Core, current};

/// Calls a callback. Its panic is caught before `context` is left, so that `on_uncaught` sees that.
#[inline(always)]
pub(crate) fn call_in(context: &AsyncContext, f: impl FnOnce()) {
    let core = current();
    let _entered = enter(core, context);
    guarded(core, f);
}

/// A callback that runs in the context of this call.
#[inline(always)]
pub(crate) fn bind(core: &Core, f: impl FnOnce() + 'static) -> SmallFn {
    bind_to(capture(core), f)
}

#[inline(always)]
pub(crate) fn bind_to<F: FnOnce() + 'static>(context: AsyncContext, f: F) -> SmallFn {
    match context {
        // The loop calls from the empty context.
        AsyncContext(None) => SmallFn::new(f),
        // A closure of one word, such as a promise's handler, fits beside the context with no box.
        context if size_of::<F>() <= size_of::<usize>() => {
            SmallFn::new(move || call_in(&context, f))
        }
        context => SmallFn::new(boxed(context, f)),
    }
}

/// Boxes `f` with its context. A box is two words, which come back in registers. Returning a `SmallFn` would
/// force the caller's usual path through memory too.
#[cold]
fn boxed(context: AsyncContext, f: impl FnOnce() + 'static) -> Box<dyn FnOnce()> {
    Box::new(move || call_in(&context, f))
}
