//! TCP: Node's `net.Server` and `net.Socket`.

use std::io;
use std::net::SocketAddr;
use std::panic::Location;
use std::time::Duration;

use futures::future::FusedFuture;
use nodeloop_executor::next_tick;
use nodeloop_executor::observe::attribute;
use nodeloop_executor::source::Kind;
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};

use super::{ToSocketAddrs, connect, lookup};
use crate::op::{Caller, Eager, Label, wait_kind};
use crate::stream::Async;
use crate::sys::Direction;

/// How many connections may wait to be accepted. The system may lower it.
const BACKLOG: i32 = 1024;

static LISTEN: Kind = wait_kind("TcpListener::listen");
static CONNECT: Kind = wait_kind("TcpStream::connect");
static PEEK: Kind = wait_kind("TcpStream::peek");

/// A TCP server socket: Node's `net.Server`. See [how sockets behave](super#how-sockets-behave).
///
/// ```
/// use nodeloop::net::{TcpListener, TcpStream};
///
/// #[nodeloop::main]
/// async fn main() -> std::io::Result<()> {
///     let listener = TcpListener::listen("localhost:0").await?;
///     let client = TcpStream::connect(listener.local_addr()?).await?;
///     let (_connection, from) = listener.accept().await?;
///     assert_eq!(from, client.local_addr()?);
///     Ok(())
/// }
/// ```
#[doc(alias = "Server", alias = "createServer")]
pub struct TcpListener(Async<std::net::TcpListener>);

socket!(TcpListener, Listener, std::net::TcpListener, SocketAddr, then one_in_a_turn);
listener!(TcpListener, TcpStream, SocketAddr);

impl TcpListener {
    /// Looks `address` up, and listens there: `server.listen(port, host)`. Port 0 asks for any free port.
    ///
    /// It begins now, and resumes where Node emits `listening`: in a tick after the
    /// [lookup](super::lookup_host). It takes the name's first address that this machine has.
    ///
    /// ```
    /// let listener = nodeloop::block_on(async {
    ///     nodeloop::net::TcpListener::listen("localhost:0").await
    /// })?;
    /// assert!(listener.local_addr()?.ip().is_loopback());
    /// # std::io::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// That of the lookup or of [`bind`](Self::bind). If an address is in use, no later one is tried,
    /// since clients would reach the other server.
    #[track_caller]
    pub fn listen<A: ToSocketAddrs>(
        address: A,
    ) -> impl FusedFuture<Output = io::Result<Self>> + use<A> {
        let (addresses, label) = (lookup::resolve(&address), Label::here(&LISTEN));
        Eager::start(label, async move {
            let result = TcpListener::open_first(addresses.await?, label.1);
            attribute(LISTEN.name(), || label.1.into(), next_tick).await;
            result
        })
    }

    fn open_first(addresses: impl Iterator<Item = SocketAddr>, site: Caller) -> io::Result<Self> {
        let mut error =
            io::Error::new(io::ErrorKind::InvalidInput, "there is no address to listen on");
        for address in addresses {
            match TcpListener::open(address, site, |_| Ok(())) {
                Ok(listener) => return Ok(listener),
                Err(it) => {
                    error = io::Error::new(it.kind(), format!("cannot listen on {address}: {it}"))
                }
            }
            if error.kind() == io::ErrorKind::AddrInUse {
                break;
            }
        }
        Err(error)
    }

    /// Listens on `address` from now on: `server.listen`. Port 0 asks for any free port.
    ///
    /// Node emits `listening` as a tick after this. For a name, there is [`listen`](Self::listen).
    ///
    /// # Errors
    /// If the address is in use or not this machine's, or the process is out of descriptors.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[track_caller]
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        TcpListener::bind_with(address, |_| Ok(()))
    }

    /// As [`bind`](Self::bind), but `prepare` can first set any option of the socket.
    #[track_caller]
    pub fn bind_with(
        address: SocketAddr,
        prepare: impl FnOnce(&Socket) -> io::Result<()>,
    ) -> io::Result<Self> {
        TcpListener::open(address, Location::caller(), prepare)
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
        TcpListener::bind_with(address, |_socket| {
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
    fn open(
        address: SocketAddr,
        site: Caller,
        prepare: impl FnOnce(&Socket) -> io::Result<()>,
    ) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        // Lets a server restart at once. On Windows it would let another program take the port.
        #[cfg(unix)]
        socket.set_reuse_address(true)?;
        prepare(&socket)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        let listener = Async::new_at(socket.into(), site)?.tapped(TcpListener::KIND, None);
        Ok(TcpListener(listener).one_in_a_turn())
    }
}

/// A TCP connection: Node's `net.Socket`. See [how sockets behave](super#how-sockets-behave).
///
/// `&TcpStream` is `AsyncRead` and `AsyncWrite` too, so two tasks can share one in an `Rc`. Or give
/// each a half, from [`into_split`](Self::into_split).
///
/// ```
/// use nodeloop::io::AsyncWriteExt;
/// use nodeloop::net::{TcpListener, TcpStream};
///
/// #[nodeloop::main]
/// async fn main() -> std::io::Result<()> {
///     let listener = TcpListener::listen("localhost:0").await?;
///     let mut client = TcpStream::connect(listener.local_addr()?).await?;
///     client.write_all(b"hello").await?;
///     client.end().await?;
///
///     let mut text = String::new();
///     listener.accept().await?.0.read_to_string(&mut text).await?;
///     assert_eq!(text, "hello");
///     Ok(())
/// }
/// ```
#[doc(alias = "Socket")]
pub struct TcpStream(Async<std::net::TcpStream>);

socket!(TcpStream, Stream, std::net::TcpStream, SocketAddr);
stream!(TcpStream, SocketAddr, is_tcp: true);

impl TcpStream {
    /// Looks `address` up, and tries each result in turn until one connects: `net.connect`.
    ///
    /// It begins now, and goes on whether or not its future is polled. As in Node, IPv6 and IPv4
    /// take turns, and an address that is silent for 250 ms makes way for the next; it can still win.
    ///
    /// It resumes in the poll phase, or in the pending phase if the system call fails at once. It
    /// holds the loop, and dropping it gives up.
    ///
    /// ```
    /// use nodeloop::net::{TcpListener, TcpStream};
    ///
    /// nodeloop::block_on(async {
    ///     let listener = TcpListener::bind(([127, 0, 0, 1], 0).into())?;
    ///     // It begins at the call, so the listener can be awaited first.
    ///     let connecting = TcpStream::connect(listener.local_addr()?);
    ///     let (_server, peer) = listener.accept().await?;
    ///     assert_eq!(connecting.await?.local_addr()?, peer);
    ///     std::io::Result::Ok(())
    /// })?;
    /// # std::io::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// That of the lookup, or of the last address.
    #[doc(alias = "createConnection")]
    #[track_caller]
    pub fn connect<A: ToSocketAddrs>(
        address: A,
    ) -> impl FusedFuture<Output = io::Result<Self>> + use<A> {
        TcpStream::start_connecting(lookup::resolve(&address), |_| Ok(()))
    }

    /// As [`connect`](Self::connect), but `prepare` can set any option of the socket, or bind it, before
    /// it connects. It is called for each address that is tried, and its error is that address's.
    ///
    /// ```
    /// use nodeloop::net::{TcpListener, TcpStream, socket2::SockRef};
    ///
    /// nodeloop::block_on(async {
    ///     let listener = TcpListener::listen("127.0.0.1:0").await?;
    ///     let stream = TcpStream::connect_with(listener.local_addr()?, |it| it.set_ttl_v4(7)).await?;
    ///     assert_eq!(SockRef::from(&stream).ttl_v4()?, 7);
    ///     std::io::Result::Ok(())
    /// })?;
    /// # std::io::Result::Ok(())
    /// ```
    #[doc(alias = "TcpSocket", alias = "localAddress")]
    #[track_caller]
    pub fn connect_with<A: ToSocketAddrs, F>(
        address: A,
        prepare: F,
    ) -> impl FusedFuture<Output = io::Result<Self>> + use<A, F>
    where
        F: Fn(&Socket) -> io::Result<()> + Send + Sync + 'static,
    {
        TcpStream::start_connecting(lookup::resolve(&address), prepare)
    }

    #[track_caller]
    fn start_connecting(
        addresses: impl Future<Output = io::Result<std::vec::IntoIter<SocketAddr>>> + Send + 'static,
        prepare: impl Fn(&Socket) -> io::Result<()> + Send + Sync + 'static,
    ) -> Eager<io::Result<Self>> {
        let label = Label::here(&CONNECT);
        Eager::start(label, async move {
            connect::any(addresses.await?, label, &prepare).await.map(TcpStream)
        })
    }

    /// Like a read, but it leaves the bytes to be read again.
    #[track_caller]
    pub fn peek(&self, buf: &mut [u8]) -> impl FusedFuture<Output = io::Result<usize>> {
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
        let Some(tap) = &self.0.tap else { return self.0.get_ref().set_nodelay(on) };
        tap.nodelay(Some(on));
        Ok(())
    }

    /// The setting of [`set_nodelay`](Self::set_nodelay).
    pub fn nodelay(&self) -> io::Result<bool> {
        self.0.tap.as_ref().map_or_else(|| self.0.get_ref().nodelay(), |tap| Ok(tap.nodelay(None)))
    }

    /// Has the system probe the peer once the connection has been `idle` for so long, in whole seconds
    /// and at least one; a peer that has vanished then becomes an error. `None` turns that off, as at first.
    #[doc(alias = "setKeepAlive")]
    pub fn set_keepalive(&self, idle: Option<Duration>) -> io::Result<()> {
        let socket = SockRef::from(self.0.get_ref());
        match idle.map(|idle| idle.max(Duration::from_secs(1))) {
            Some(idle) => socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(idle)),
            None => socket.set_keepalive(false),
        }
    }

    /// Whether [`set_keepalive`](Self::set_keepalive) is on.
    pub fn keepalive(&self) -> io::Result<bool> {
        SockRef::from(self.0.get_ref()).keepalive()
    }
}
