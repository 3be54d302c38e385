//! UDP: Node's `dgram`.

use std::io;
use std::net::SocketAddr;

use nodeloop_executor::source::Kind;
use nodeloop_executor::{NextTick, next_tick};

use crate::io::Async;
use crate::reactor::{Direction, kind};

static RECV: Kind = kind("UdpSocket::recv");
static SEND: Kind = kind("UdpSocket::send");

/// A UDP socket: Node's `dgram.Socket`. See [how sockets behave](super#how-sockets-behave).
///
/// A message that is longer than the buffer is cut short; on Windows, it is an error.
#[doc(alias = "dgram", alias = "createSocket")]
pub struct UdpSocket(Async<std::net::UdpSocket>);

socket!(UdpSocket, std::net::UdpSocket, SocketAddr);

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
    ) -> impl Future<Output = io::Result<(usize, SocketAddr)>> {
        self.0.call(Direction::Read, &RECV, |socket| socket.recv_from(buf))
    }

    /// Like [`recv_from`](Self::recv_from), but it leaves the message to be received again.
    #[track_caller]
    pub fn peek_from(
        &self,
        buf: &mut [u8],
    ) -> impl Future<Output = io::Result<(usize, SocketAddr)>> {
        self.0.call(Direction::Read, &RECV, |socket| socket.peek_from(buf))
    }

    /// Like [`recv_from`](Self::recv_from), without the sender.
    #[track_caller]
    pub fn recv(&self, buf: &mut [u8]) -> impl Future<Output = io::Result<usize>> {
        self.0.call(Direction::Read, &RECV, |socket| socket.recv(buf))
    }

    /// Sends one message. It continues at once, or in the poll phase if the kernel had no room.
    #[track_caller]
    pub fn send_to(&self, buf: &[u8], to: SocketAddr) -> impl Future<Output = io::Result<usize>> {
        self.0.call(Direction::Write, &SEND, move |socket| socket.send_to(buf, to))
    }

    /// Like [`send_to`](Self::send_to), to the address given to [`connect`](Self::connect).
    #[track_caller]
    pub fn send(&self, buf: &[u8]) -> impl Future<Output = io::Result<usize>> {
        self.0.call(Direction::Write, &SEND, |socket| socket.send(buf))
    }

    /// Sets whether it may send to a broadcast address.
    #[doc(alias = "setBroadcast")]
    pub fn set_broadcast(&self, on: bool) -> io::Result<()> {
        self.0.get_ref().set_broadcast(on)
    }

    /// Closes the socket now, and resumes as a tick, where Node emits `close`.
    #[track_caller]
    pub fn close(self) -> NextTick {
        next_tick()
    }
}
