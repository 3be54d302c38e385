//! Rejections that nobody handles: Node's `processPromiseRejections`.

use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::{Rc, Weak};

use super::Promise;
use super::state::push_sweeping;
use crate::host::{self, DrainHook};
use crate::source::LoopId;

trait Rejected {
    fn is_unhandled(&self) -> bool;

    /// A real panic, so that the panic hook prints it.
    fn panic(&self);
}

impl<T, E: Debug> Rejected for Promise<T, E> {
    fn is_unhandled(&self) -> bool {
        !self.is_handled()
    }

    fn panic(&self) {
        if let Some(Err(rejection)) = self.outcome() {
            panic!(
                "unhandled rejection at {}: {:?}; `catch` or `.await` the promise before the \
                 microtasks run out",
                rejection.site, rejection.error
            );
        }
    }
}

/// The promises that were rejected in this drain while they had no handler.
struct Watch {
    home: LoopId,
    rejected: Cell<Vec<Box<dyn Rejected>>>,
}

thread_local! {
    /// The loop owns the watch. It is added at the first need, since a hook slows every drain.
    static WATCH: RefCell<Weak<Watch>> = const { RefCell::new(Weak::new()) };
}

#[cold]
pub(super) fn watch<T: 'static, E: Debug + 'static>(promise: Promise<T, E>) {
    let Some(home) = LoopId::current() else { return };
    let known = WATCH.with_borrow(Weak::upgrade).filter(|watch| watch.home == home);
    let watch = known.unwrap_or_else(|| {
        let watch = Rc::new(Watch { home, rejected: Cell::default() });
        WATCH.set(Rc::downgrade(&watch));
        host::add_drain_hook(watch.clone());
        watch
    });
    let mut rejected = watch.rejected.take();
    push_sweeping(&mut rejected, Box::new(promise), |other| other.is_unhandled());
    // The destructor of an error that was swept may have rejected more.
    rejected.append(&mut watch.rejected.take());
    watch.rejected.set(rejected);
}

impl DrainHook for Watch {
    fn drain_ended(&self) {
        for promise in self.rejected.take().iter().filter(|promise| promise.is_unhandled()) {
            catch_unwind(AssertUnwindSafe(|| promise.panic())).unwrap_or_else(host::throw);
        }
    }
}
