//! Where a server's connections come from.

use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use futures::stream::{self, LocalBoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};

use super::accepted::{Accepted, Stream};
use super::capacity::Capacity;
use crate::net::TcpListener;
#[cfg(unix)]
use crate::net::UnixListener;
use crate::{Sleep, sleep};

/// How long to leave connections in the backlog when the process has no room for them.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// What [`serve`](super::serve) takes connections from: a `TcpListener`, a `UnixListener`, or a
/// cluster's [`Worker`](super::Worker). Other crates cannot implement it.
#[diagnostic::on_unimplemented(
    message = "a server cannot take connections from `{Self}`",
    note = "give it nodeloop's `TcpListener` or `UnixListener`; `from_std` makes one of std's"
)]
pub trait Listener {
    #[doc(hidden)]
    #[track_caller]
    fn into_source(self) -> Source;
}

/// A listener of the system's, which a [`cluster`](super::cluster) can share out: a `TcpListener` or
/// a `UnixListener`. Other crates cannot implement it.
pub trait SocketListener {
    #[doc(hidden)]
    #[track_caller]
    fn into_streams(self) -> Streams;
}

/// The connections of one server. When they end, it shuts down.
#[allow(missing_debug_implementations, reason = "other crates cannot name it")]
pub struct Source {
    pub(super) connections: LocalBoxStream<'static, Accepted>,
    /// A connection comes only when this has a place for it.
    pub(super) capacity: Arc<Capacity>,
}

/// The connections of a listener of the system's. They never end.
#[allow(missing_debug_implementations, reason = "other crates cannot name it")]
pub struct Streams(pub(super) LocalBoxStream<'static, Stream>);

impl SocketListener for TcpListener {
    fn into_streams(self) -> Streams {
        self.accept_in_batches();
        outlast_errors(self.into_incoming().map_ok(Stream::Tcp).boxed_local())
    }
}

#[cfg(unix)]
impl SocketListener for UnixListener {
    fn into_streams(self) -> Streams {
        self.accept_in_batches();
        outlast_errors(self.into_incoming().map_ok(Stream::Unix).boxed_local())
    }
}

#[diagnostic::do_not_recommend]
impl<L: SocketListener> Listener for L {
    fn into_source(self) -> Source {
        let (Streams(mut streams), capacity) = (self.into_streams(), Arc::<Capacity>::default());
        let places = Arc::clone(&capacity);
        let connections = stream::poll_fn(move |cx| {
            ready!(places.poll_free(cx));
            let stream = ready!(streams.poll_next_unpin(cx));
            Poll::Ready(stream.map(|stream| Accepted::new(stream, places.take())))
        });
        Source { connections: connections.boxed_local(), capacity }
    }
}

/// Leaves out the errors of `accept`, and pauses after those that would only repeat.
fn outlast_errors(mut incoming: LocalBoxStream<'static, io::Result<Stream>>) -> Streams {
    let (mut pause, mut warning) = (None::<Sleep>, AcceptWarning::default());
    let streams = stream::poll_fn(move |cx| {
        loop {
            if let Some(timer) = &mut pause {
                ready!(timer.poll_unpin(cx));
                pause = None;
            }
            match ready!(incoming.poll_next_unpin(cx)).transpose() {
                Ok(stream) => return Poll::Ready(stream),
                Err(error) if concerns_one_client(&error) => {}
                Err(error) => {
                    warning.give(&error);
                    pause = Some(sleep(ACCEPT_PAUSE));
                }
            }
        }
    });
    Streams(streams.boxed_local())
}

fn concerns_one_client(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset)
}

/// Tells the operator why a server cannot accept, once for each cause.
#[derive(Default)]
pub struct AcceptWarning {
    /// The system's codes of the errors that have been reported.
    given: Vec<Option<i32>>,
}

impl AcceptWarning {
    pub fn give(&mut self, error: &io::Error) {
        if !self.given.contains(&error.raw_os_error()) {
            self.given.push(error.raw_os_error());
            let text = format!("warning: a server cannot accept, and keeps trying: {error}\n");
            // `eprint!` would panic if stderr is closed, and so end the server.
            let _ = io::stderr().write_all(text.as_bytes());
        }
    }
}
