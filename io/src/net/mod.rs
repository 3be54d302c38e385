//! TCP, UDP and Unix sockets: Node's `net`, `dgram` and `dns.lookup`, under `std::net`'s names.
//!
//! ```
//! use futures::{AsyncReadExt, AsyncWriteExt};
//! use nodeloop::net::{TcpListener, TcpStream};
//! use nodeloop::{Phase, phase};
//!
//! nodeloop::block_on(async {
//!     let listener = TcpListener::bind(([127, 0, 0, 1], 0).into())?;
//!     let mut client = TcpStream::connect(listener.local_addr()?).await?;
//!     let (mut server, _) = listener.accept().await?;
//!     client.write_all(b"ping").await?;
//!     server.read_exact(&mut [0; 4]).await?;
//!     assert_eq!(phase(), Phase::Poll);
//!     server.destroy().await;
//!     assert_eq!(phase(), Phase::Close);
//!     std::io::Result::Ok(())
//! })?;
//! # std::io::Result::Ok(())
//! ```
//!
//! # How sockets behave
//! - Data, connections, errors and the end of a stream arrive in the poll phase. There each is a
//!   callback of its own, with a drain after it.
//! - What has arrived stays there. Once somebody has waited for a socket, and a poll phase has found
//!   it ready, any future gets its results in any phase, as from a Node stream's buffer.
//! - In one turn a socket gives 32 results, or one connection, and takes 1,024 writes. The end of a
//!   stream comes a turn after the data that arrived with it.
//! - A write that the kernel takes continues at once; one that has to wait resumes in the poll
//!   phase. Nothing is buffered here, so no flush is needed.
//! - On Linux, if one callback of a task makes several small writes to a TCP socket, the kernel gathers
//!   those from the third on into one packet. That leaves when the callback ends, or before then at a
//!   flush or any read. So flush before you block the thread.
//! - Any number of tasks may wait on one socket, in either direction. Writers are served in the order
//!   in which they came, and one that is in the middle of its bytes keeps its place.
//! - A socket holds the loop while somebody waits on it, unless `set_ref(false)` was called.
//!   Dropping a future loses nothing, and ends its wait. `AsyncRead` and `AsyncWrite` cannot tell
//!   that their caller has given up, so there the wait lasts until the socket is ready or dropped, or
//!   the task ends.
//! - Dropping a socket closes it at once, on any thread, and also after its loop has ended.
//!
//! # Panics
//! Making a socket panics on a thread with no loop. Sockets are `Send + Sync`, but reading, writing
//! or accepting panics on another thread than their loop's, or after it has ended. To move one to
//! another loop, use `into_std` and `from_std`.

/// The methods and traits of every socket, for a struct around an `Async<$std>`.
macro_rules! socket {
    ($name:ident, $role:ident, $std:ty, $address:ty $(, then $prepare:ident)?) => {
        impl $name {
            /// What the virtual clock's network calls it, and takes it for.
            const KIND: (&str, $crate::chance::Role) =
                (stringify!($name), $crate::chance::Role::$role);

            /// Puts a socket of the standard library on this thread's loop, and makes it
            /// non-blocking. Options that have no method here can be set before, or through
            /// `socket2::SockRef` afterwards.
            ///
            /// # Errors
            /// If the system refuses to poll it.
            ///
            /// # Panics
            /// On a thread with no loop.
            #[track_caller]
            pub fn from_std(socket: $std) -> std::io::Result<Self> {
                let socket = $crate::stream::Async::new(socket)?.tapped($name::KIND, None);
                Ok($name(socket)$(.$prepare())?)
            }

            /// Takes the socket off its loop. It stays non-blocking.
            pub fn into_std(self) -> $std {
                self.0.into_inner()
            }

            /// The address that it is bound to.
            #[doc(alias = "address")]
            pub fn local_addr(&self) -> std::io::Result<$address> {
                self.0.get_ref().local_addr()
            }

            /// Sets whether waiting on it holds the loop. At first it does.
            #[doc(alias = "ref", alias = "unref")]
            pub fn set_ref(&self, on: bool) {
                self.0.set_ref(on);
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        #[cfg(unix)]
        impl std::os::fd::AsFd for $name {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                self.0.get_ref().as_fd()
            }
        }

        #[cfg(unix)]
        impl std::os::fd::AsRawFd for $name {
            fn as_raw_fd(&self) -> std::os::fd::RawFd {
                self.0.get_ref().as_raw_fd()
            }
        }

        #[cfg(windows)]
        impl std::os::windows::io::AsSocket for $name {
            fn as_socket(&self) -> std::os::windows::io::BorrowedSocket<'_> {
                self.0.get_ref().as_socket()
            }
        }
    };
}

#[macro_use]
mod listener;
#[macro_use]
mod stream;

mod closed;
mod connect;
mod lookup;
mod split;
mod tcp;
mod udp;
#[cfg(unix)]
mod unix;

pub use closed::{Destroyed, Stopped};
pub use lookup::{ToSocketAddrs, lookup_host};
/// The crate whose `Socket` is lent by [`TcpStream::connect_with`] and [`TcpListener::bind_with`].
pub use socket2;
pub use split::{OwnedReadHalf, OwnedWriteHalf};
pub use tcp::{TcpListener, TcpStream};
pub use udp::UdpSocket;
#[cfg(unix)]
pub use unix::{UnixListener, UnixStream};
