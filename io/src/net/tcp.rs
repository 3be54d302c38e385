//! TCP: Node's `net.Server` and `net.Socket`.

use std::io;
use std::net::SocketAddr;

use nodeloop_executor::source::Kind;
use socket2::{Domain, Socket, Type};

use super::{ToSocketAddrs, connect, lookup};
use crate::op::Eager;
use crate::op::{Label, wait_kind};
use crate::stream::Async;
use crate::sys::Direction;

/// How many connections may wait to be accepted. The system may lower it.
const BACKLOG: i32 = 1024;

static CONNECT: Kind = wait_kind("TcpStream::connect");
static PEEK: Kind = wait_kind("TcpStream::peek");

/// A TCP server socket: Node's `net.Server`. See [how sockets behave](super#how-sockets-behave).
#[doc(alias = "Server", alias = "createServer")]
pub struct TcpListener(Async<std::net::TcpListener>);

socket!(TcpListener, std::net::TcpListener, SocketAddr, then one_in_a_turn);
listener!(TcpListener, TcpStream, SocketAddr);

impl TcpListener {
    /// Listens on `address` from now on: `server.listen`. Port 0 asks for any free port.
    ///
    /// Node emits `listening` as a tick after this. For a name, call [`lookup_host`](super::lookup_host) first.
    ///
    /// # Errors
    /// If the address is in use or not this machine's, or the process is out of descriptors.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[doc(alias = "listen")]
    #[track_caller]
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        TcpListener::listen(address, |_| Ok(()))
    }

    /// As [`bind`](Self::bind), but other listeners of this kind may have the same address, and the
    /// kernel spreads connections over them: Node's `reusePort`. Make one on each core's loop.
    ///
    /// # Errors
    /// As `bind`; and `Unsupported` on systems other than Linux and FreeBSD, which would hand every
    /// connection to one listener. There, give each loop a `try_clone` of one `std` listener.
    #[doc(alias = "reusePort", alias = "SO_REUSEPORT")]
    #[track_caller]
    pub fn bind_shared(address: SocketAddr) -> io::Result<Self> {
        TcpListener::listen(address, |_socket| {
            #[cfg(any(target_os = "linux", target_os = "android"))]
            return _socket.set_reuse_port(true);
            #[cfg(target_os = "freebsd")]
            return _socket.set_reuse_port_lb(true);
            #[cfg(not(any(target_os = "linux", target_os = "android", target_os = "freebsd")))]
            return Err(io::Error::new(
                io::ErrorKind::Unsupported,
                "this system does not spread connections over listeners: give each loop a \
                 `try_clone` of one `std::net::TcpListener`, through `from_std`",
            ));
        })
    }

    #[track_caller]
    fn listen(address: SocketAddr, prepare: fn(&Socket) -> io::Result<()>) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        // Lets a server restart at once. On Windows it would let another program take the port.
        #[cfg(unix)]
        socket.set_reuse_address(true)?;
        prepare(&socket)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        TcpListener::from_std(socket.into())
    }
}

/// A TCP connection: Node's `net.Socket`. See [how sockets behave](super#how-sockets-behave).
///
/// `&TcpStream` is `AsyncRead` and `AsyncWrite` too, so two tasks can share one in an `Rc`.
#[doc(alias = "Socket")]
pub struct TcpStream(Async<std::net::TcpStream>);

socket!(TcpStream, std::net::TcpStream, SocketAddr);
stream!(TcpStream, SocketAddr, short_reads_drain: true);

impl TcpStream {
    /// Looks `address` up, and tries each result in turn until one connects: `net.connect`.
    ///
    /// It begins now, and goes on whether or not its future is polled. As in Node, IPv6 and IPv4
    /// take turns, and an address that is silent for 250 ms makes way for the next; it can still win.
    ///
    /// It resumes in the poll phase, or in the pending phase if the system call fails at once. It
    /// holds the loop, and dropping it gives up.
    ///
    /// # Errors
    /// That of the lookup, or of the last address.
    #[doc(alias = "createConnection")]
    #[track_caller]
    pub fn connect<A: ToSocketAddrs>(
        address: A,
    ) -> impl Future<Output = io::Result<Self>> + use<A> {
        let (addresses, label) = (lookup::resolve(&address), Label::here(&CONNECT));
        Eager::start(
            label,
            async move { connect::any(addresses.await?, label).await.map(TcpStream) },
        )
    }

    /// Like a read, but it leaves the bytes to be read again.
    #[track_caller]
    pub fn peek(&self, buf: &mut [u8]) -> impl Future<Output = io::Result<usize>> {
        self.0.call(Direction::Read, Label::here(&PEEK), |stream| stream.peek(buf))
    }

    /// Has a write that waits try again. The kernel announces room only once a third of its buffer is
    /// free, so a server that limits stalls needs this to tell a slow reader from none.
    #[doc(hidden)]
    #[track_caller]
    pub fn retry_writes(&self) {
        self.0.registration.retry_writes();
    }

    /// Sets whether small writes are sent without delay. At first they are not, as in Node.
    #[doc(alias = "setNoDelay")]
    pub fn set_nodelay(&self, on: bool) -> io::Result<()> {
        self.0.get_ref().set_nodelay(on)
    }

    /// The setting of [`set_nodelay`](Self::set_nodelay).
    pub fn nodelay(&self) -> io::Result<bool> {
        self.0.get_ref().nodelay()
    }
}
