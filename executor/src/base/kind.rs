//! What the ops of one kind have in common.

use crate::base::ids::OpId;

/// What the ops of one kind have in common. Declare it as a `static`.
///
/// ```
/// use nodeloop::source::{Kind, Op};
///
/// // Its source keeps no id, so there is nothing to forget when a future is dropped.
/// static KEY_PRESS: Kind = Kind::new("key press").on_cancel(|_id| {});
///
/// nodeloop::block_on(async {
///     let op = Op::new(&KEY_PRESS, std::panic::Location::caller());
///     op.id().arm();
///     assert!(nodeloop::active_resources().holding.iter().any(|it| it.kind == "key press"));
/// });
/// ```
#[derive(Debug)]
pub struct Kind {
    pub(crate) name: &'static str,
    pub(crate) cancel: Option<fn(OpId)>,
    /// Its work goes on when its future is dropped.
    pub(crate) is_pool_job: bool,
}

impl Kind {
    /// `name` shows in traces, in `active_resources` and in panics.
    pub const fn new(name: &'static str) -> Self {
        Kind { name, cancel: None, is_pool_job: false }
    }

    /// The name that it was given.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Sets how the source forgets an armed op whose future is dropped or which is cleared.
    ///
    /// `cancel` is also called for an op that is cleared by its own callback. It must not run
    /// user code. With no such function, an armed op stays armed until the source fires it.
    #[must_use]
    pub const fn on_cancel(self, cancel: fn(OpId)) -> Self {
        Kind { cancel: Some(cancel), ..self }
    }

    /// Marks a pool job: its [`Completion`](crate::source::Completion) holds the loop even when
    /// it is dropped, and virtual time waits for it.
    #[must_use]
    pub const fn pool_job(self) -> Self {
        Kind { is_pool_job: true, ..self }
    }
}
