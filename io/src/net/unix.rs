//! Unix domain sockets: Node's `net.Server` and `net.Socket` with a path.

use std::io;
use std::os::unix::net::{self, SocketAddr};
use std::path::Path;

use futures::future::FusedFuture;
use nodeloop_executor::source::Kind;
use socket2::SockAddr;

use super::connect;
use crate::op::Eager;
use crate::op::{Label, wait_kind};
use crate::stream::Async;

static CONNECT: Kind = wait_kind("UnixStream::connect");

/// A server on a Unix socket. See [how sockets behave](super#how-sockets-behave).
///
/// As in `std`, and unlike in Node, closing it leaves its file in place.
///
/// ```
/// use nodeloop::net::{UnixListener, UnixStream};
///
/// #[nodeloop::main]
/// async fn main() -> std::io::Result<()> {
///     let folder = tempfile::tempdir()?;
///     let path = folder.path().join("socket");
///     let listener = UnixListener::bind(&path)?;
///     let _client = UnixStream::connect(&path).await?;
///     let (connection, _) = listener.accept().await?;
///     assert_eq!(connection.local_addr()?.as_pathname(), Some(&*path));
///     Ok(())
/// }
/// ```
pub struct UnixListener(Async<net::UnixListener>);

socket!(UnixListener, Listener, net::UnixListener, SocketAddr, then one_in_a_turn);
listener!(UnixListener, UnixStream, SocketAddr);

impl UnixListener {
    /// Listens on `path` from now on: `server.listen(path)`.
    ///
    /// # Errors
    /// If the path exists, is too long, or cannot be made.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[doc(alias = "listen")]
    #[track_caller]
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        UnixListener::from_std(net::UnixListener::bind(path)?)
    }
}

/// A connection over a Unix socket. See [how sockets behave](super#how-sockets-behave).
///
/// `&UnixStream` is `AsyncRead` and `AsyncWrite` too, so two tasks can share one in an `Rc`.
///
/// ```
/// use nodeloop::io::{AsyncReadExt, AsyncWriteExt};
/// use nodeloop::net::UnixStream;
///
/// #[nodeloop::main]
/// async fn main() -> std::io::Result<()> {
///     let (mut near, mut far) = UnixStream::pair()?;
///     near.write_all(b"ping").await?;
///     let mut word = [0; 4];
///     far.read_exact(&mut word).await?;
///     assert_eq!(&word, b"ping");
///     Ok(())
/// }
/// ```
pub struct UnixStream(Async<net::UnixStream>);

socket!(UnixStream, Stream, net::UnixStream, SocketAddr);
// Unlike with TCP, a read also stops short at a message that carries descriptors or credentials.
stream!(UnixStream, SocketAddr, is_tcp: false);

impl UnixStream {
    /// Connects to `path`, and resumes in the poll phase: `net.connect(path)`.
    ///
    /// It begins now and holds the loop, and dropping it gives up.
    ///
    /// # Errors
    /// In the pending phase, if nobody listens there, or the listener's backlog is full.
    #[doc(alias = "createConnection")]
    #[track_caller]
    pub fn connect<P: AsRef<Path>>(
        path: P,
    ) -> impl FusedFuture<Output = io::Result<Self>> + use<P> {
        let (address, label) = (SockAddr::unix(path), Label::here(&CONNECT));
        Eager::start(label, async move {
            connect::one(address, label, &|_| Ok(())).await.map(UnixStream)
        })
    }

    /// As `TcpStream::retry_writes`.
    #[doc(hidden)]
    #[track_caller]
    pub fn retry_writes(&self) {
        self.0.registration.retry_writes();
    }

    /// Two sockets that are connected to each other.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[track_caller]
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = net::UnixStream::pair()?;
        let (one, other) = (UnixStream::from_std(one)?, UnixStream::from_std(other)?);
        if let (Some(tap), Some(others)) = (&one.0.tap, &other.0.tap) {
            tap.join(others);
        }
        Ok((one, other))
    }
}
