//! How an operation shows in traces and in `active_resources`.

use std::panic::Location;

use nodeloop_executor::source::{Kind, LoopId};

/// A line of the user's program.
pub type Caller = &'static Location<'static>;

/// What an operation is, and the line that asked for it.
#[derive(Clone, Copy, Debug)]
pub struct Label(pub &'static Kind, pub Caller);

impl Label {
    #[inline]
    #[track_caller]
    pub fn here(kind: &'static Kind) -> Self {
        Label(kind, Location::caller())
    }
}

/// The kind of a wait that is cancelled just by dropping its `Op`, since nobody else keeps its id.
pub const fn wait_kind(name: &'static str) -> Kind {
    Kind::new(name).on_cancel(|_| {})
}

/// The [`Label`] of a pool job of this name, at the caller's line.
macro_rules! pool_job {
    ($name:expr) => {{
        static KIND: nodeloop_executor::source::Kind =
            nodeloop_executor::source::Kind::new($name).pool_job();
        $crate::op::Label::here(&KIND)
    }};
}
pub(crate) use pool_job;

/// This thread's loop. With none, it panics and says that `what` needed one.
#[track_caller]
pub fn require_loop(what: &str) -> LoopId {
    let Some(home) = LoopId::current() else {
        panic!(
            "{what} on a thread with no loop: make it inside `#[nodeloop::main]` or \
             `nodeloop::block_on`"
        )
    };
    home
}
