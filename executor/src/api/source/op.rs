//! `Op`: one thing that is waited for, by a future or by a callback. `state/ops.rs` has its states.

use std::fmt;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::api::early::{self, Becomes};
use crate::base::ids::{LoopId, OpId};
use crate::base::kind::Kind;
use crate::base::phase::Phase;
use crate::base::site::Caller;
use crate::run::context::capture;
use crate::run::{self, bind};
use crate::state::op_entry::{Action, REPEATS, Repeated, SPENT};
use crate::state::{Core, current, has_loop, loop_for};

impl OpId {
    /// The id of the op that is now at this `index`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn from_index(index: usize) -> Self {
        current().ops.id_at(index)
    }

    /// Promises that the source will fire the op. Until then it holds the loop, if referenced.
    #[inline(always)]
    pub fn arm(self) {
        current().arm_op(self);
    }

    /// Like [`arm`](OpId::arm), but the op stays armed each time that it fires.
    #[inline]
    pub fn arm_repeating(self) {
        current().ops.with(self, |entry| entry.set(REPEATS, true));
        self.arm();
    }

    /// Arms the op again. If it is a [`refreshable`](Op::refreshable) one that has fired, its closure gets
    /// the caller's context, as in Node's `insertGuarded`.
    #[doc(hidden)]
    pub fn refresh(self) {
        let core = current();
        if !self.is_armed() {
            let mut context = capture(core);
            core.ops.with(self, |entry| {
                if let Some(Action::Repeat(repeated)) = &mut entry.action {
                    std::mem::swap(&mut repeated.context, &mut context);
                }
            });
        }
        self.arm();
    }

    /// Has the loop fire the op in the next pass of `phase`. The source must forget the id, and
    /// must not queue it again before it has fired.
    ///
    /// # Panics
    /// If `phase` is `Main` or `Timers`, which have no queue.
    #[inline(always)]
    #[track_caller]
    pub fn queue(self, phase: Phase) {
        phase.assert_has_queue();
        current().queue_op(self, phase);
    }

    /// Fires an awaitable op as part of the calling callback: its task is polled now.
    pub fn resume(self) {
        run::op::resume(current(), self);
    }

    /// Cancels the op for good, and drops its callback.
    pub fn clear(self) {
        run::op::clear(current(), self);
    }

    /// Whether the op is armed or queued.
    #[inline]
    pub fn is_armed(self) -> bool {
        current().ops.is_armed(self)
    }

    /// Whether it was armed by [`arm_repeating`](OpId::arm_repeating).
    #[doc(hidden)]
    #[inline]
    pub fn repeats(self) -> bool {
        current().ops.with(self, |entry| entry.is(REPEATS))
    }

    /// Whether it was cleared, or was a one-time callback that has begun.
    #[doc(hidden)]
    pub fn is_spent(self) -> bool {
        current().ops.with(self, |entry| entry.is(SPENT))
    }

    /// Sets whether the op holds the loop while it is armed. At first it does.
    pub fn set_ref(self, on: bool) {
        run::op::set_ref(current(), self, on);
    }

    /// The setting of [`set_ref`](OpId::set_ref).
    #[inline]
    pub fn has_ref(self) -> bool {
        current().ops.with(self, |entry| entry.has_ref())
    }
}

/// Owns one op: a closure or a waker, a state, and a ref flag.
///
/// It is only a key, so it is `Send + Sync`. Dropping it cancels an awaitable op, and leaves a
/// callback to run. From another thread, a drop or a change takes effect in the next poll phase;
/// after the loop has ended, it does nothing.
///
/// ```
/// use nodeloop::source::{Kind, Op};
/// use nodeloop::{Phase, testing::Log};
///
/// static FLUSH: Kind = Kind::new("flush");
///
/// let order = Log::record(async |log| {
///     Op::once(&FLUSH, log.later("flush")).id().queue(Phase::Close);
///     nodeloop::set_immediate(log.later("immediate"));
/// });
/// assert_eq!(order, ["immediate", "flush"]);
/// ```
// The loop's id and the op's share one word that is never 0, so that an `Option` of a future that holds one is
// still returned in registers.
pub struct Op(NonZeroU64);

/// The bit of an `Op` that `poll_to_end` sets. A `bool` beside the `Op` would double the size of every sleep.
const ENDED: u64 = 1 << 31;

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Op").field("home", &self.home()).field("id", &self.id()).finish()
    }
}

/// Lives inside each closure of [`Op::repeating`], to keep a count of them. While one lives, another thread
/// could arm it again through its handle, and so a waiting main is not stuck.
struct Repeating(());

impl Repeating {
    fn count(core: &Core) -> Self {
        core.ops.repeating.set(core.ops.repeating.get() + 1);
        Repeating(())
    }
}

impl Drop for Repeating {
    fn drop(&mut self) {
        let count = &current().ops.repeating;
        count.set(count.get() - 1);
    }
}

#[inline(always)]
fn key(home: LoopId, id: OpId) -> NonZeroU64 {
    NonZeroU64::new(u64::from(home.bits()) << 32 | u64::from(id.bits()))
        .expect("an entry has a home")
}

impl Op {
    #[inline(always)]
    fn insert(core: &Core, kind: &'static Kind, site: Caller, action: Option<Action>) -> Op {
        Op(key(core.id.get(), core.ops.insert(kind, site, action)))
    }

    /// An awaitable op that is not armed yet, made on behalf of the code at `site`.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[inline]
    #[track_caller]
    pub fn new(kind: &'static Kind, site: &'static std::panic::Location<'static>) -> Op {
        Op::insert(loop_for(kind.name), kind, site, None)
    }

    /// An awaitable op that `start` arms or queues: now, or when this thread next starts a loop.
    #[inline(always)]
    #[track_caller]
    pub fn start(kind: &'static Kind, start: impl FnOnce(OpId) + Send + 'static) -> Op {
        Op::start_at(kind, std::panic::Location::caller(), start)
    }

    #[inline(always)]
    pub(crate) fn start_at(
        kind: &'static Kind,
        site: Caller,
        start: impl FnOnce(OpId) + Send + 'static,
    ) -> Op {
        if has_loop() {
            let op = Op::insert(current(), kind, site, None);
            start(op.id());
            return op;
        }
        Op::start_early(kind, site, Box::new(start))
    }

    /// Puts `start` off until this thread has a loop.
    #[cold]
    fn start_early(kind: &'static Kind, site: Caller, start: Box<dyn FnOnce(OpId) + Send>) -> Op {
        let start = move |core: &Core| {
            let id = core.ops.insert(kind, site, None);
            start(id);
            id.bits().into()
        };
        Op(key(LoopId::EARLY, OpId::from_bits(early::defer(Box::new(start), Becomes::Op))))
    }

    /// Has an awaitable op begin again: it forgets that it has fired, and `start` arms or queues it.
    ///
    /// The task that waits for it, and its ref flag, stay. But away from its loop, it is replaced by a
    /// new op of `kind`.
    #[doc(hidden)]
    #[track_caller]
    pub fn restart(&mut self, kind: &'static Kind, start: impl FnOnce(OpId) + Send + 'static) {
        if self.home() == LoopId::EARLY && has_loop() {
            self.claim();
        }
        if self.home().is_current() {
            self.0 = key(self.home(), self.id());
            current().ops.with(self.id(), |entry| entry.fired = 0);
            start(self.id());
        } else {
            *self = Op::start(kind, start);
        }
    }

    /// An op that calls `f` when it fires. It is not armed yet.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[inline]
    #[track_caller]
    pub fn once(kind: &'static Kind, f: impl FnOnce() + 'static) -> Op {
        let site = std::panic::Location::caller();
        let core = loop_for(kind.name);
        Op::insert(core, kind, site, Some(Action::Once(Box::new(bind::bind(core, f)))))
    }

    /// An op that calls `f` each time that it fires. It is not armed yet.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[inline]
    #[track_caller]
    pub fn repeating(kind: &'static Kind, f: impl FnMut() + 'static) -> Op {
        Op::repeated(kind, false, f)
    }

    /// As [`repeating`](Op::repeating), but once it has fired it keeps no context: see [`OpId::refresh`].
    #[doc(hidden)]
    #[track_caller]
    pub fn refreshable(kind: &'static Kind, f: impl FnMut() + 'static) -> Op {
        Op::repeated(kind, true, f)
    }

    #[inline]
    #[track_caller]
    fn repeated(kind: &'static Kind, is_refreshable: bool, mut f: impl FnMut() + 'static) -> Op {
        let site = std::panic::Location::caller();
        let core = loop_for(kind.name);
        let counted = Repeating::count(core);
        let f = move || {
            let _dropped_with_the_closure = &counted;
            f();
        };
        let action =
            Action::Repeat(Box::new(Repeated { context: capture(core), is_refreshable, f }));
        Op::insert(core, kind, site, Some(action))
    }

    /// The op's id. An op of [`start`](Op::start) has one only once it is on a loop.
    #[inline]
    pub fn id(&self) -> OpId {
        OpId::from_bits((self.0.get() & !ENDED) as u32)
    }

    /// The loop that has the op.
    #[inline]
    pub fn home(&self) -> LoopId {
        LoopId::from_bits((self.0.get() >> 32) as u32)
    }

    /// Calls `f` with the id on the loop's thread, as [`LoopId::run`] does. The op is kept until
    /// then, which is why it has to be shared.
    #[doc(hidden)]
    #[inline]
    pub fn update(self: &Arc<Self>, f: impl FnOnce(OpId) + Send + 'static) {
        if self.home().is_current() {
            f(self.id());
        } else {
            let op = Arc::clone(self);
            self.home().run(move || f(op.id()));
        }
    }

    /// As [`OpId::set_ref`], from any thread.
    pub fn set_ref(&self, on: bool) {
        // From another thread, this message is read before that of the `Op`'s own drop.
        let id = self.id();
        match self.home() {
            LoopId::EARLY => early::set_ref(id.bits(), on),
            home => home.run(move || id.set_ref(on)),
        }
    }

    /// Calls `f` with the id, or returns `None` if the loop has ended.
    ///
    /// # Panics
    /// On another thread than the loop's.
    #[doc(hidden)]
    #[track_caller]
    pub fn read<R>(&self, f: impl FnOnce(OpId) -> R) -> Option<R> {
        assert!(
            self.home().is_current() || self.home().has_ended(),
            "a nodeloop handle was asked for its state on another thread than its loop's: ask in a \
             closure posted through a `Remote`"
        );
        self.home().is_current().then(|| f(self.id()))
    }

    /// Ready once the op has fired, and from then on.
    ///
    /// # Panics
    /// On another thread than the loop's, or after the loop has ended.
    #[inline(always)]
    #[track_caller]
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_taking(0, cx)
    }

    /// As [`poll`](Op::poll), and remembers a `Ready` for [`has_ended`](Op::has_ended).
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub fn poll_to_end(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        // Given the constant, the compiler stores one byte. The drop that follows loads the whole word, and
        // the processor then stalls for a fifth of a turn.
        self.poll(cx).map(|()| self.0 |= std::hint::black_box(ENDED))
    }

    /// What `FusedFuture::is_terminated` asks. Only [`restart`](Op::restart) makes it false again.
    #[doc(hidden)]
    #[inline]
    pub fn has_ended(&self) -> bool {
        self.0.get() & ENDED != 0
    }

    /// Ready once for each time that the op has fired. It panics as [`poll`](Op::poll) does.
    #[inline]
    #[track_caller]
    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_taking(1, cx)
    }

    #[inline(always)]
    #[track_caller]
    fn poll_taking(&mut self, firings: u32, cx: &mut Context<'_>) -> Poll<()> {
        if !self.home().is_current() {
            self.claim();
        }
        run::op::poll(current(), self.id(), firings, cx.waker())
    }

    /// Finds an op that was made before its loop, and panics for one of another loop.
    #[inline(always)]
    #[track_caller]
    fn claim(&mut self) {
        let (home, number) = early::claim(self.home(), self.id().bits());
        self.0 = key(home, OpId::from_bits(number as u32));
    }

    #[cold]
    fn release_remote(&self) {
        let id = self.id();
        match self.home() {
            LoopId::EARLY => early::abandon(id.bits()),
            home => home.run(move || run::op::release(current(), id)),
        }
    }
}

impl Drop for Op {
    #[inline]
    fn drop(&mut self) {
        if self.home().is_current() {
            run::op::release(current(), self.id());
        } else {
            self.release_remote();
        }
    }
}
