//! Waiting for an abort, alone or beside another future.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::FusedFuture;
use pin_project_lite::pin_project;

use super::state::{AbortReason, Watcher};
use super::{AbortSignal, Watch};
use crate::source::WakerId;

/// The future of [`AbortSignal::aborted`].
#[must_use = "futures do nothing unless they are awaited"]
pub struct WhenAborted {
    /// `None` once it has given its result.
    watch: Option<Watch>,
    /// The waker that the signal keeps for it. Most polls bring the same again, and so need no lock.
    kept: Option<WakerId>,
}

impl WhenAborted {
    pub(super) fn new(signal: &AbortSignal) -> Self {
        WhenAborted { watch: Some(signal.watch(Watcher::Future(None))), kept: None }
    }
}

impl Future for WhenAborted {
    type Output = AbortReason;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<AbortReason> {
        let this = &mut *self;
        let Watch { signal, key } = this
            .watch
            .as_ref()
            .expect("the future of an `AbortSignal` was polled after it gave its result");
        if let Some(key) = key.filter(|_| this.kept != Some(WakerId::of(cx.waker()))) {
            let waker = cx.waker().clone();
            this.kept = Some(WakerId::of(&waker));
            signal.0.state.set_waker(key, waker);
        }
        // Asked after the waker is set, so that an abort on another thread cannot fall between the two.
        let Some(reason) = signal.reason() else { return Poll::Pending };
        this.watch = None;
        Poll::Ready(reason)
    }
}

impl FusedFuture for WhenAborted {
    fn is_terminated(&self) -> bool {
        self.watch.is_none()
    }
}

impl fmt::Debug for WhenAborted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WhenAborted").finish_non_exhaustive()
    }
}

pin_project! {
    /// The future of [`AbortSignal::race`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless they are awaited"]
    pub struct Race<F> {
        abort: WhenAborted,
        // `None` once the race is decided.
        #[pin]
        future: Option<F>,
    }
}

impl<F> Race<F> {
    pub(super) fn new(abort: WhenAborted, future: F) -> Self {
        Race { abort, future: Some(future) }
    }
}

impl<F: Future> Future for Race<F> {
    type Output = Result<F::Output, AbortReason>;

    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let result = match (Pin::new(&mut *this.abort).poll(cx), this.future.as_mut().as_pin_mut())
        {
            (Poll::Ready(reason), _) => Err(reason),
            (_, future) => {
                Ok(ready!(future.expect("it is kept until the race is decided").poll(cx)))
            }
        };
        this.abort.watch = None;
        this.future.set(None);
        Poll::Ready(result)
    }
}

impl<F: Future> FusedFuture for Race<F> {
    fn is_terminated(&self) -> bool {
        self.abort.is_terminated()
    }
}
