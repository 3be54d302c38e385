//! A socket that a server has accepted, whether over TCP or a Unix path.

use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::{AsyncRead, AsyncWrite};
use hyper::rt::{Read, ReadBufCursor, Write};

use super::capacity::Place;
use crate::net::TcpStream;
#[cfg(unix)]
use crate::net::UnixStream;

#[derive(Debug)]
pub enum Stream {
    Tcp(TcpStream),
    #[cfg(unix)]
    Unix(UnixStream),
}

/// A [`Stream`] that belongs to no loop, on its way to another thread.
pub enum Detached {
    Tcp(std::net::TcpStream),
    #[cfg(unix)]
    Unix(std::os::unix::net::UnixStream),
}

impl Stream {
    pub fn detach(self) -> Detached {
        match self {
            Stream::Tcp(stream) => Detached::Tcp(stream.into_std()),
            #[cfg(unix)]
            Stream::Unix(stream) => Detached::Unix(stream.into_std()),
        }
    }
}

impl Detached {
    /// Puts it on this thread's loop.
    pub fn attach(self) -> io::Result<Stream> {
        match self {
            Detached::Tcp(stream) => TcpStream::from_std(stream).map(Stream::Tcp),
            #[cfg(unix)]
            Detached::Unix(stream) => UnixStream::from_std(stream).map(Stream::Unix),
        }
    }
}

/// A client's socket, as [`Serve::handshake`](super::Serve::handshake) gets it. It has futures-io's
/// `AsyncRead` and `AsyncWrite`, and hyper's `Read` and `Write`.
#[derive(Debug)]
pub struct Accepted(Arc<Placed>);

#[derive(Debug)]
struct Placed {
    stream: Stream,
    /// It counts against `max_connections` for as long as it is open, also after an upgrade.
    _place: Place,
}

/// Evaluates `$call` with `$stream` as a reference to whichever kind of stream it is.
macro_rules! on_stream {
    ($accepted:expr, $stream:ident => $call:expr) => {
        match &$accepted.0.stream {
            Stream::Tcp($stream) => $call,
            #[cfg(unix)]
            Stream::Unix($stream) => $call,
        }
    };
}

impl Accepted {
    pub(super) fn new(stream: Stream, place: Place) -> Self {
        let accepted = Accepted(Arc::new(Placed { stream, _place: place }));
        // It fails only if the client has gone, and then so does the first read.
        let _ = accepted.tcp().map(|stream| stream.set_nodelay(true));
        accepted
    }

    /// The client's address. It is `None` on a Unix socket, or if the client has gone.
    #[doc(alias = "remoteAddress")]
    pub fn peer_addr(&self) -> Option<SocketAddr> {
        self.tcp()?.peer_addr().ok()
    }

    pub(super) fn tcp(&self) -> Option<&TcpStream> {
        match &self.0.stream {
            Stream::Tcp(stream) => Some(stream),
            #[cfg(unix)]
            Stream::Unix(_) => None,
        }
    }

    /// Another handle to the same socket.
    pub(super) fn share(&self) -> Self {
        Accepted(Arc::clone(&self.0))
    }

    pub(super) fn retry_writes(&self) {
        on_stream!(self, stream => stream.retry_writes());
    }
}

/// Writes methods of `$trait` that call the stream's.
macro_rules! forward {
    ($trait:ident, $($name:ident($($argument:ident: $type:ty)?) -> $output:ty),+) => {$(
        fn $name(
            self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            $($argument: $type)?
        ) -> Poll<io::Result<$output>> {
            on_stream!(self, stream => $trait::$name(Pin::new(&mut &*stream), cx, $($argument)?))
        }
    )+};
}

impl AsyncRead for Accepted {
    forward!(AsyncRead, poll_read(buf: &mut [u8]) -> usize);
}

impl AsyncWrite for Accepted {
    forward!(AsyncWrite, poll_write(buf: &[u8]) -> usize, poll_flush() -> (), poll_close() -> ());
    forward!(AsyncWrite, poll_write_vectored(bufs: &[IoSlice<'_>]) -> usize);
}

impl Read for Accepted {
    forward!(Read, poll_read(buf: ReadBufCursor<'_>) -> ());
}

impl Write for Accepted {
    forward!(Write, poll_write(buf: &[u8]) -> usize, poll_flush() -> (), poll_shutdown() -> ());
    forward!(Write, poll_write_vectored(bufs: &[IoSlice<'_>]) -> usize);

    fn is_write_vectored(&self) -> bool {
        true
    }
}
