//! Node's `AbortController` and `AbortSignal`.
//!
//! Nothing here needs a garbage collector, because each side frees what only it could use. When nothing
//! can abort a signal any more, its listeners are dropped (`state.rs`). When nobody has a signal any
//! more, its timer is cleared and it leaves its sources (`Inner`, below).

mod future;
mod state;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::source::ThreadBound;
use crate::{TimerHandle, set_timeout};
pub use future::{Race, WhenAborted};
pub use state::AbortReason;
use state::{State, Trigger, Watcher};

/// Tells any number of operations to stop: Node's `AbortController`.
///
/// Hand its [`signal`](Self::signal) to the work, and call [`abort`](Self::abort), from any thread.
/// Clones abort the same signal. Dropping a controller does not abort it.
///
/// ```
/// use nodeloop::{AbortController, AbortReason, set_immediate, sleep};
/// use std::time::Duration;
///
/// nodeloop::block_on(async {
///     let controller = AbortController::new();
///     let signal = controller.signal();
///     set_immediate(move || controller.abort());
///     let result = signal.race(sleep(Duration::from_secs(3600))).await;
///     assert_eq!(result, Err(AbortReason::Aborted));
/// });
/// ```
#[doc(alias = "CancellationToken")]
#[derive(Clone, Default)]
pub struct AbortController(Arc<Trigger>);

impl AbortController {
    /// A controller whose signal is not aborted. It needs no loop.
    pub fn new() -> Self {
        AbortController::default()
    }

    /// The signal that this controller aborts.
    pub fn signal(&self) -> AbortSignal {
        AbortSignal::of(&self.0, Cause::Controller)
    }

    /// Aborts the signal. Its listeners are called now, oldest first, and then those of the signals
    /// that [`any`](AbortSignal::any) made from it. Only the first call does anything.
    pub fn abort(&self) {
        self.0.abort(&AbortReason::Aborted);
    }

    /// As [`abort`](Self::abort), with a reason of your own.
    pub fn abort_with(&self, reason: impl fmt::Display) {
        self.0.abort(&AbortReason::Custom(reason.to_string().into()));
    }
}

impl fmt::Debug for AbortController {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortController").field("reason", &self.0.0.reason()).finish()
    }
}

/// Says whether some work should stop: Node's `AbortSignal`.
///
/// [`race`](Self::race) cuts any future short with it, and a pool job can [`check`](Self::check) it.
/// Clones are the same signal. A task that waits for one holds the loop as if it waited for a channel:
/// only while the signal can still be aborted, and another thread exists that might do so.
///
/// ```
/// use nodeloop::{AbortController, AbortReason, AbortSignal, sleep, testing::Log};
/// use std::time::Duration;
///
/// let order = Log::record(async |log| {
///     let user = AbortController::new();
///     let signal = AbortSignal::any([user.signal(), AbortSignal::timeout(Duration::from_secs(5))]);
///     let download = sleep(Duration::from_secs(60));
///     log.push(signal.race(download).await.unwrap_err());
///     assert_eq!(signal.reason(), Some(AbortReason::TimedOut));
/// });
/// assert_eq!(order, ["the time limit has passed"]);
/// ```
#[derive(Clone)]
pub struct AbortSignal(Arc<Inner>);

/// What a signal's clones, futures and listeners share. It goes with the last of them.
struct Inner {
    state: Arc<State>,
    cause: Cause,
}

/// What aborts a signal.
enum Cause {
    Controller,
    Timer(TimerHandle),
    /// The sources of `any`, none of which has sources of its own.
    Sources(Vec<Watch>),
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let Cause::Timer(timer) = &self.cause {
            timer.clear();
        }
    }
}

/// One watcher of a signal. Dropping it removes the watcher.
struct Watch {
    signal: AbortSignal,
    /// `None` if the signal was closed already.
    key: Option<u64>,
}

impl Drop for Watch {
    fn drop(&mut self) {
        drop(self.key.and_then(|key| self.signal.0.state.remove(key)));
    }
}

impl AbortSignal {
    fn of(trigger: &Trigger, cause: Cause) -> Self {
        AbortSignal(Arc::new(Inner { state: Arc::clone(&trigger.0), cause }))
    }

    fn watch(&self, watcher: Watcher) -> Watch {
        Watch { key: self.0.state.add(watcher).ok(), signal: self.clone() }
    }

    /// A signal that is aborted in the timers phase, once `limit` has passed: `AbortSignal.timeout`.
    ///
    /// As in Node, its timer does not hold the loop. It is cleared when nobody has the signal any more.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[track_caller]
    pub fn timeout(limit: Duration) -> Self {
        let trigger = Arc::<Trigger>::default();
        let fired = Arc::clone(&trigger);
        let timer = set_timeout(limit, move || fired.abort(&AbortReason::TimedOut));
        timer.set_ref(false);
        AbortSignal::of(&trigger, Cause::Timer(timer))
    }

    /// A signal that is aborted with the first of `signals`, and for its reason: `AbortSignal.any`.
    pub fn any(signals: impl IntoIterator<Item = AbortSignal>) -> Self {
        let (signals, trigger) = (Vec::from_iter(signals), Arc::<Trigger>::default());
        // As in the DOM, a signal of `any` stands for its own sources. So no chain can form.
        let (mut sources, mut seen) = (Vec::new(), HashSet::new());
        let mut link = |source: &AbortSignal| {
            if seen.insert(Arc::as_ptr(&source.0.state)) {
                sources.push(source.watch(Watcher::Dependent(Arc::clone(&trigger))));
            }
        };
        for signal in &signals {
            match &signal.0.cause {
                Cause::Sources(inner) => inner.iter().for_each(|it| link(&it.signal)),
                _ => link(signal),
            }
        }
        // Asked after the linking, so that an abort on another thread cannot fall between the two.
        let linked = sources.iter().map(|it| &it.signal);
        if let Some(reason) = signals.iter().chain(linked).find_map(AbortSignal::reason) {
            trigger.abort(&reason);
        }
        AbortSignal::of(&trigger, Cause::Sources(sources))
    }

    /// Whether it has been aborted.
    pub fn is_aborted(&self) -> bool {
        self.0.state.reason().is_some()
    }

    /// Why it has been aborted, if it has.
    pub fn reason(&self) -> Option<AbortReason> {
        self.0.state.reason().cloned()
    }

    /// Fails if it has been aborted, for use with `?` between two steps of some work.
    ///
    /// # Errors
    /// The reason.
    #[doc(alias = "throwIfAborted")]
    pub fn check(&self) -> Result<(), AbortReason> {
        self.reason().map_or(Ok(()), Err)
    }

    /// Calls `listener` when the signal is aborted: `addEventListener('abort', listener)`.
    ///
    /// It runs inside that call of `abort`, and sees its context; if that is on another thread, it
    /// runs in this loop's next poll phase. Its panic is uncaught. As in Node, it is never called if the
    /// signal is aborted already. It does not hold the loop.
    #[doc(alias = "addEventListener")]
    pub fn on_abort(&self, listener: impl FnOnce(&AbortReason) + 'static) -> AbortListener {
        // The listener keeps the signal's timer and sources.
        let signal = self.clone();
        let listener = ThreadBound::new(Box::new(move |reason: &AbortReason| {
            let _signal = signal;
            listener(reason);
        }) as Box<_>);
        let key = self.0.state.add(Watcher::Listener(listener)).ok();
        AbortListener { state: Arc::clone(&self.0.state), key }
    }

    /// Waits until the signal is aborted, and gives the reason. It resumes in a microtask of the abort,
    /// or at once if that is past.
    #[doc(alias = "cancelled")]
    pub fn aborted(&self) -> WhenAborted {
        WhenAborted::new(self)
    }

    /// Runs `future` until the signal is aborted: the `signal` option of Node's functions.
    ///
    /// After an abort, `future` is not polled again, even if it could finish. It is dropped, and the
    /// result is the reason, where [`aborted`](Self::aborted) would resume.
    #[doc(alias = "run_until_cancelled", alias = "abortable")]
    #[track_caller]
    pub fn race<F: IntoFuture>(&self, future: F) -> Race<F::IntoFuture> {
        Race::new(self.aborted(), future.into_future())
    }
}

impl fmt::Debug for AbortSignal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortSignal").field("reason", &self.0.state.reason()).finish()
    }
}

/// The handle of a listener of [`AbortSignal::on_abort`]. Dropping it does not remove the listener.
pub struct AbortListener {
    state: Arc<State>,
    key: Option<u64>,
}

impl AbortListener {
    /// Drops the listener, if it has not been called.
    #[doc(alias = "removeEventListener")]
    pub fn remove(&self) {
        drop(self.key.and_then(|key| self.state.remove(key)));
    }
}

impl fmt::Debug for AbortListener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortListener").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_that_nobody_has_is_kept_neither_by_its_source_nor_by_its_timer() {
        crate::block_on(async {
            let (lasting, limit) = (AbortController::new(), AbortSignal::timeout(Duration::MAX));
            let both = AbortSignal::any([lasting.signal(), limit.clone()]);
            let states = [&limit, &both].map(|signal| Arc::downgrade(&signal.0.state));
            drop((limit, both));
            assert_eq!(states.map(|state| state.strong_count()), [0, 0]);
        });
    }
}
