//! Capturing the context, and running in one.
//!
//! A context has two parts. The storages' values are in a frame, and the current frame is in `Core`.
//! The current span is kept by `tracing`'s subscriber, so a frame only records it when it is captured.

use std::rc::Rc;

use crate::base::context::{AsyncContext, Frame};
use crate::state::{Core, current};

#[cfg(not(feature = "tracing"))]
#[inline(always)]
pub(crate) fn capture(core: &Core) -> AsyncContext {
    AsyncContext(core.frame())
}

#[cfg(feature = "tracing")]
pub(crate) fn capture(core: &Core) -> AsyncContext {
    let (frame, span) = (core.frame(), spans::current());
    if frame.as_ref().and_then(|frame| frame.span.as_ref()) == span.as_ref() {
        return AsyncContext(frame);
    }
    let values = frame.map(|frame| frame.values.clone()).unwrap_or_default();
    AsyncContext(Some(Rc::new(Frame { values, span })))
}

/// Puts the earlier frame back when it is dropped.
pub(crate) struct Restore(Option<Rc<Frame>>);

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        drop(current().replace_frame(self.0.take()));
    }
}

/// Makes the values of `context` the current ones until the result is dropped. The span stays.
#[inline(always)]
pub(crate) fn enter_values(core: &Core, context: &AsyncContext) -> Option<Restore> {
    // Most programs use no storage, and then there is nothing to switch.
    (context.0.is_some() | core.has_frame()).then(|| switch_to(core, context))
}

#[inline]
fn switch_to(core: &Core, context: &AsyncContext) -> Restore {
    Restore(core.replace_frame(context.0.clone()))
}

/// Makes `context` the current one until the result is dropped.
///
/// It is a guard, and takes no closure: one that is called in two branches is no longer inlined.
#[inline(always)]
pub(crate) fn enter<'a>(core: &Core, context: &'a AsyncContext) -> impl Sized + use<'a> {
    #[cfg(feature = "tracing")]
    let span = spans::switch_to(context.0.as_ref().and_then(|frame| frame.span.as_ref()));
    #[cfg(not(feature = "tracing"))]
    let span = ();
    (enter_values(core, context), span)
}

#[inline(always)]
pub(crate) fn run_in<R>(context: &AsyncContext, f: impl FnOnce() -> R) -> R {
    let _entered = enter(current(), context);
    f()
}

#[cfg(feature = "tracing")]
mod spans {
    use tracing::Span;
    use tracing::span::Entered;

    /// A subscriber that ignores `exit` would give the same span for ever.
    const DEEPEST: usize = 1024;

    pub fn current() -> Option<Span> {
        Some(Span::current()).filter(|span| !span.is_none())
    }

    /// Undoes [`switch_to`] when it is dropped.
    pub struct Switched<'a> {
        _entered: Option<Entered<'a>>,
        /// The spans that were exited, innermost first.
        exited: Vec<Span>,
    }

    /// `tracing` cannot enter "no span", so for that every span that this thread is in is exited.
    pub fn switch_to(span: Option<&Span>) -> Switched<'_> {
        let mut exited = Vec::new();
        if span.is_none() {
            for outer in std::iter::from_fn(current).take(DEEPEST) {
                outer.with_subscriber(|(id, subscriber)| subscriber.exit(id));
                exited.push(outer);
            }
        }
        Switched { _entered: span.map(Span::enter), exited }
    }

    impl Drop for Switched<'_> {
        fn drop(&mut self) {
            while let Some(outer) = self.exited.pop() {
                outer.with_subscriber(|(id, subscriber)| subscriber.enter(id));
            }
        }
    }
}
