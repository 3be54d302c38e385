//! UDP: Node's `dgram`.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::panic::Location;

use futures::FutureExt;
use futures::future::FusedFuture;
use nodeloop_executor::observe::attribute;
use nodeloop_executor::source::{Kind, Op};
use nodeloop_executor::{Phase, next_tick, queue_tick, yield_to};

use super::Stopped;
use crate::op::{Label, wait_kind};
use crate::stream::Async;
use crate::sys::Direction;

static RECV: Kind = wait_kind("UdpSocket::recv");
static SEND: Kind = wait_kind("UdpSocket::send");

/// A UDP socket: Node's `dgram.Socket`. See [how sockets behave](super#how-sockets-behave).
///
/// A message that is longer than the buffer is cut short; on Windows, it is an error.
///
/// ```
/// use nodeloop::net::UdpSocket;
///
/// #[nodeloop::main]
/// async fn main() -> std::io::Result<()> {
///     let socket = UdpSocket::bind(([127, 0, 0, 1], 0).into())?;
///     socket.send_to(b"to myself", socket.local_addr()?).await?;
///     let mut message = [0; 64];
///     let (length, _from) = socket.recv_from(&mut message).await?;
///     assert_eq!(&message[..length], b"to myself");
///     Ok(())
/// }
/// ```
#[doc(alias = "dgram", alias = "createSocket")]
pub struct UdpSocket(Async<std::net::UdpSocket>);

socket!(UdpSocket, Datagram, std::net::UdpSocket, SocketAddr);

impl UdpSocket {
    /// Receives at `address` from now on. Port 0 asks for any free port.
    ///
    /// # Errors
    /// If the address is in use or not this machine's, or the process is out of descriptors.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[track_caller]
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        UdpSocket::from_std(std::net::UdpSocket::bind(address)?)
    }

    /// Makes `address` the only peer, for [`send`](Self::send) and [`recv`](Self::recv).
    pub fn connect(&self, address: SocketAddr) -> io::Result<()> {
        self.0.get_ref().connect(address)
    }

    /// The address given to [`connect`](Self::connect).
    #[doc(alias = "remoteAddress")]
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.0.get_ref().peer_addr()
    }

    /// Resumes in the poll phase with the next message's length and sender: the `message` event.
    #[doc(alias = "message")]
    #[track_caller]
    pub fn recv_from(
        &self,
        buf: &mut [u8],
    ) -> impl FusedFuture<Output = io::Result<(usize, SocketAddr)>> {
        self.0.call(Direction::Read, Label::here(&RECV), |socket| self.count(socket.recv_from(buf)))
    }

    /// Like [`recv_from`](Self::recv_from), but it leaves the message to be received again.
    #[track_caller]
    pub fn peek_from(
        &self,
        buf: &mut [u8],
    ) -> impl FusedFuture<Output = io::Result<(usize, SocketAddr)>> {
        self.0.call(Direction::Read, Label::here(&RECV), |socket| socket.peek_from(buf))
    }

    /// Like [`recv_from`](Self::recv_from), without the sender.
    #[track_caller]
    pub fn recv(&self, buf: &mut [u8]) -> impl FusedFuture<Output = io::Result<usize>> {
        self.0.call(Direction::Read, Label::here(&RECV), |socket| self.count(socket.recv(buf)))
    }

    /// Tells the virtual clock's network of a datagram that was `received`.
    #[inline]
    fn count<T>(&self, received: io::Result<T>) -> io::Result<T> {
        received.inspect(|_| self.0.tap.iter().for_each(|tap| tap.received_datagram()))
    }

    /// Sends one message now, and resumes in the second tick from now. Node calls back there, since it
    /// looks the address up in the first.
    ///
    /// After the 1,024th message of a turn it resumes in the poll phase. If the kernel has no room,
    /// the message is sent there, unless the future is dropped first.
    #[track_caller]
    pub fn send_to(
        &self,
        buf: &[u8],
        to: SocketAddr,
    ) -> impl FusedFuture<Output = io::Result<usize>> {
        self.send_with(buf, Some(to))
    }

    /// Like [`send_to`](Self::send_to), to the address given to [`connect`](Self::connect). It
    /// resumes in the first tick.
    #[track_caller]
    pub fn send(&self, buf: &[u8]) -> impl FusedFuture<Output = io::Result<usize>> {
        self.send_with(buf, None)
    }

    #[track_caller]
    fn send_with(
        &self,
        buf: &[u8],
        to: Option<SocketAddr>,
    ) -> impl FusedFuture<Output = io::Result<usize>> {
        let send = move |socket: &std::net::UdpSocket| {
            let send = || to.map_or_else(|| socket.send(buf), |to| socket.send_to(buf, to));
            match &self.0.tap {
                Some(tap) => tap.send_datagram(buf, to.map(Into::into), send),
                None => send(),
            }
        };
        let (registration, label) = (&self.0.registration, Label::here(&SEND));
        let turn = registration.home().is_current().then(|| registration.reserve_write()).flatten();
        let sent = turn.map(|is_within_budget| (send(self.0.get_ref()), is_within_budget));
        let refused = |error: &io::Error| error.kind() == io::ErrorKind::WouldBlock;
        let Some((result, is_within_budget)) = sent.filter(|it| !it.0.as_ref().is_err_and(refused))
        else {
            return self.0.call(Direction::Write, label, send).right_future();
        };
        let callback = match (is_within_budget, to.is_some()) {
            (false, _) => yield_to(Phase::Poll).left_future(),
            (true, false) => next_tick().left_future().right_future(),
            (true, true) => second_tick().right_future().right_future(),
        };
        callback.map(|()| result).left_future()
    }

    /// Sets whether it may send to a broadcast address.
    #[doc(alias = "setBroadcast")]
    pub fn set_broadcast(&self, on: bool) -> io::Result<()> {
        self.0.get_ref().set_broadcast(on)
    }

    /// Closes the socket now, and resumes as a tick, where Node emits `close`.
    #[track_caller]
    pub fn close(self) -> Stopped {
        Stopped::new()
    }
}

/// Finishes in a tick that the next tick queues, whether or not it is polled before.
#[track_caller]
fn second_tick() -> impl Future<Output = ()> {
    // With no way to cancel it, the op stays armed until it is fired, so its id stays valid.
    static SENT: Kind = Kind::new("UdpSocket::send");

    let mut op = Op::new(&SENT, Location::caller());
    let id = op.id();
    id.arm();
    let Label(kind, site) = Label::here(&SENT);
    let as_send = move |queue: &dyn Fn()| attribute(kind.name(), || site.into(), queue);
    as_send(&|| queue_tick(move || as_send(&|| queue_tick(move || id.resume()))));
    poll_fn(move |cx| op.poll(cx))
}
