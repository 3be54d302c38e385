//! Immediates, and their like in the other phases, as callbacks and as futures.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_core::FusedFuture;

use crate::api::source::op::Op;
use crate::base::ids::OpId;
use crate::base::kind::Kind;
use crate::base::phase::Phase;

static IMMEDIATE: Kind = Kind::new("immediate");
static SET_IMMEDIATE: Kind = Kind::new("set_immediate");
static YIELD_TO: Kind = Kind::new("yield_to");
static QUEUE_IN: Kind = Kind::new("queue_in");

/// Resumes in the next check phase: `setImmediate`.
///
/// It is queued by this call, not by its first poll, and holds the loop. Dropping it cancels it.
///
/// ```
/// use nodeloop::{Phase, immediate, phase};
///
/// nodeloop::block_on(async {
///     immediate().await;
///     assert_eq!(phase(), Phase::Check);
/// });
/// ```
///
/// # Panics
/// The future panics if it is polled on another thread, or after its loop has ended.
#[doc(alias = "setImmediate")]
#[inline]
#[track_caller]
pub fn immediate() -> Immediate {
    Immediate(Op::start(&IMMEDIATE, |id| id.queue(Phase::Check)))
}

/// Runs `f` in the next check phase: `setImmediate`.
///
/// It holds the loop until then. Dropping the handle does not cancel it.
///
/// ```
/// use nodeloop::{set_immediate, testing::Log};
///
/// let order = Log::record(async |log| {
///     set_immediate(log.later("immediate"));
///     set_immediate(log.later("never")).clear();
///     log.push("script");
/// });
/// assert_eq!(order, ["script", "immediate"]);
/// ```
///
/// # Panics
/// On a thread with no loop.
#[doc(alias = "setImmediate")]
#[track_caller]
pub fn set_immediate(f: impl FnOnce() + 'static) -> ImmediateHandle {
    let op = Op::once(&SET_IMMEDIATE, f);
    op.id().queue(Phase::Check);
    ImmediateHandle(Arc::new(op))
}

/// Like [`immediate`], but resumes in the next pass of `phase`. Only Node's native code can do so.
///
/// ```
/// use nodeloop::{Phase, phase, yield_to};
///
/// nodeloop::block_on(async {
///     yield_to(Phase::Close).await;
///     assert_eq!(phase(), Phase::Close);
/// });
/// ```
///
/// # Panics
/// If `phase` is `Main` or `Timers`, which have no queue; the future, as that of `immediate`.
#[track_caller]
pub fn yield_to(phase: Phase) -> Immediate {
    phase.assert_has_queue();
    Immediate(Op::start(&YIELD_TO, move |id| id.queue(phase)))
}

/// Like [`set_immediate`], but runs `f` in the next pass of `phase`.
///
/// ```
/// use nodeloop::{Phase, queue_in, testing::Log};
///
/// let order = Log::record(async |log| {
///     queue_in(Phase::Close, log.later("close"));
///     queue_in(Phase::Prepare, log.later("prepare"));
/// });
/// assert_eq!(order, ["prepare", "close"]);
/// ```
///
/// # Panics
/// If `phase` is `Main` or `Timers`, which have no queue, or on a thread with no loop.
#[track_caller]
pub fn queue_in(phase: Phase, f: impl FnOnce() + 'static) {
    phase.assert_has_queue();
    Op::once(&QUEUE_IN, f).id().queue(phase);
}

/// The future of [`immediate`] and [`yield_to`].
#[derive(Debug)]
#[must_use = "dropping it cancels it; await it, or use its callback twin"]
pub struct Immediate(Op);

impl Future for Immediate {
    type Output = ();

    #[inline(always)]
    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll_to_end(cx)
    }
}

impl FusedFuture for Immediate {
    fn is_terminated(&self) -> bool {
        self.0.has_ended()
    }
}

/// Node's `Immediate` object. Dropping it does not cancel the callback.
///
/// Its methods are safe to repeat, and do nothing once the loop has ended. From another thread they
/// take effect in the next poll phase.
#[derive(Clone, Debug)]
pub struct ImmediateHandle(Arc<Op>);

impl ImmediateHandle {
    /// Cancels the callback, if it has not begun.
    #[doc(alias = "clearImmediate")]
    pub fn clear(&self) {
        self.0.update(OpId::clear);
    }

    /// Sets whether it holds the loop. If not, it runs only when something else turns the loop.
    #[doc(alias = "ref", alias = "unref")]
    pub fn set_ref(&self, on: bool) {
        self.0.update(move |id| id.set_ref(on));
    }

    /// Whether it holds the loop: as in Node, false once it has begun or was cleared.
    ///
    /// # Panics
    /// On another thread than the loop's.
    #[doc(alias = "hasRef")]
    #[track_caller]
    pub fn has_ref(&self) -> bool {
        self.0.read(|id| id.is_armed() && id.has_ref()).unwrap_or(false)
    }
}
