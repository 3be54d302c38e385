//! The futures that say when a socket has closed.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures::future::FusedFuture;
use nodeloop_executor::source::Op;
use nodeloop_executor::{NextTick, next_tick};

use crate::stream::closing;

/// The future of a stream's `destroy`, which resumes in the close phase.
#[derive(Debug)]
pub struct Destroyed(Op);

impl Destroyed {
    #[track_caller]
    pub(super) fn new() -> Self {
        Destroyed(closing::close_event())
    }
}

impl Future for Destroyed {
    type Output = ();

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll_to_end(cx)
    }
}

/// The future of a listener's or a UDP socket's `close`, which resumes as a tick.
#[derive(Debug)]
pub struct Stopped(NextTick);

impl Stopped {
    #[track_caller]
    pub(super) fn new() -> Self {
        Stopped(next_tick())
    }
}

impl Future for Stopped {
    type Output = ();

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0).poll(cx)
    }
}

impl FusedFuture for Destroyed {
    fn is_terminated(&self) -> bool {
        self.0.has_ended()
    }
}

impl FusedFuture for Stopped {
    fn is_terminated(&self) -> bool {
        self.0.is_terminated()
    }
}
