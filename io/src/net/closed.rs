//! The futures that say when a socket has closed.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures::future::FusedFuture;
use nodeloop_executor::source::Op;
use nodeloop_executor::{NextTick, next_tick};

use crate::stream::closing;

/// The future of a stream's `destroy`, which resumes in the close phase.
#[derive(Debug)]
pub struct Destroyed {
    op: Op,
    /// It has given its result.
    is_done: bool,
}

impl Destroyed {
    #[track_caller]
    pub(super) fn new() -> Self {
        Destroyed { op: closing::close_event(), is_done: false }
    }
}

impl Future for Destroyed {
    type Output = ();

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.op.poll(cx).map(|()| self.is_done = true)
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
        self.is_done
    }
}

impl FusedFuture for Stopped {
    fn is_terminated(&self) -> bool {
        self.0.is_terminated()
    }
}
