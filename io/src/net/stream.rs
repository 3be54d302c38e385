//! What TCP and Unix streams have in common.

use std::io::{self, IoSlice};
use std::net::Shutdown;
use std::ops::{Deref, Range};

use nodeloop_executor::{Compat, Phase, source, yield_to};
use socket2::{SockAddr, SockRef, Socket, Type};

use crate::io::Async;
use crate::reactor::{Direction, Label, Pollable};

/// A write to a closed connection must be an error, even in a host that does not ignore `SIGPIPE`.
/// Apple's systems have a socket option for that, which std and socket2 set.
#[cfg(all(unix, not(target_vendor = "apple")))]
const SEND_FLAGS: i32 = libc::MSG_NOSIGNAL;
#[cfg(any(not(unix), target_vendor = "apple"))]
const SEND_FLAGS: i32 = 0;
/// `IOV_MAX`, beyond which `sendmsg` fails.
const MOST_SLICES: usize = 1024;

#[inline]
pub fn send(socket: SockRef<'_>, buf: &[u8]) -> io::Result<usize> {
    socket.send_with_flags(buf, SEND_FLAGS)
}

#[inline]
pub fn send_vectored(socket: SockRef<'_>, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
    socket.send_vectored_with_flags(&bufs[usable(bufs)], SEND_FLAGS)
}

/// The slices that one call can take. Empty ones in front must not use up the limit, or its result
/// of 0 would look like the end of the stream.
#[inline]
pub fn usable(bufs: &[impl Deref<Target = [u8]>]) -> Range<usize> {
    let first = bufs.iter().position(|buf| !buf.is_empty()).unwrap_or(0);
    first..bufs.len().min(first + MOST_SLICES)
}

/// Ends the writing side. A connection that is gone already has ended too.
pub fn finish(socket: SockRef<'_>) -> io::Result<()> {
    match socket.shutdown(Shutdown::Write) {
        Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
        result => result,
    }
}

/// Where libuv reports a shutdown that had nothing to wait for.
pub fn phase_of_end() -> Phase {
    if source::compat() == Compat::Node10 { Phase::Poll } else { Phase::Pending }
}

/// Resumes in the poll phase, or in the pending phase if it fails at once: libuv's `delayed_error`.
pub async fn connect<T>(address: io::Result<SockAddr>, label: Label) -> io::Result<Async<T>>
where
    T: Pollable + From<Socket>,
{
    let stream = match address.and_then(|address| begin_connect::<T>(&address, label)) {
        Ok(stream) => stream,
        Err(error) => {
            yield_to(Phase::Pending).await;
            return Err(error);
        }
    };
    let outcome = |stream: &T| {
        let socket = SockRef::from(stream);
        match (socket.peer_addr(), socket.take_error()?) {
            (_, Some(error)) => Err(error),
            (Err(error), None) if error.kind() == io::ErrorKind::NotConnected => {
                Err(io::ErrorKind::WouldBlock.into())
            }
            (peer, None) => peer.map(drop),
        }
    };
    stream.after_event(Direction::Write, label, outcome).await?;
    Ok(stream)
}

fn begin_connect<T>(address: &SockAddr, label: Label) -> io::Result<Async<T>>
where
    T: Pollable + From<Socket>,
{
    let socket = Socket::new(address.domain(), Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    match socket.connect(address) {
        #[cfg(unix)]
        Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => {}
        #[cfg(windows)]
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
        result => result?,
    }
    // Only now, because a socket that is not connecting yet reports a hang-up.
    Async::register(socket.into(), label.1)
}

/// The methods and traits of a stream, for a struct around an `Async` of the standard library's.
///
/// `short_reads_drain` says that a read which does not fill its buffer has taken all that there is.
macro_rules! stream {
    ($name:ident, $address:ty, short_reads_drain: $drains:literal) => {
        static READ: Kind = kind(concat!(stringify!($name), "::read"));
        static WRITE: Kind = kind(concat!(stringify!($name), "::write"));

        impl $name {
            /// The address of the other end.
            #[doc(alias = "remoteAddress")]
            pub fn peer_addr(&self) -> io::Result<$address> {
                self.0.get_ref().peer_addr()
            }

            /// Shuts down reading, writing or both, now.
            pub fn shutdown(&self, how: std::net::Shutdown) -> io::Result<()> {
                self.0.get_ref().shutdown(how)
            }

            /// Ends the writing side now, and resumes in the pending phase, as the callback of
            /// `socket.end()` does. The future holds the loop; dropping it undoes nothing.
            ///
            /// `AsyncWriteExt::close` does the same, but continues at once.
            ///
            /// # Panics
            /// On a thread with no loop.
            #[doc(alias = "finish")]
            #[track_caller]
            pub fn end(&self) -> impl Future<Output = io::Result<()>> + use<> {
                let result = stream::finish(self.0.get_ref().into());
                let reported = nodeloop_executor::yield_to(stream::phase_of_end());
                futures::FutureExt::map(reported, |()| result)
            }

            /// Closes the socket now, and resumes in the close phase, where Node emits `close`.
            /// The future holds the loop; dropping it undoes nothing.
            #[doc(alias = "close")]
            #[track_caller]
            pub fn destroy(self) -> nodeloop_executor::Immediate {
                nodeloop_executor::yield_to(nodeloop_executor::Phase::Close)
            }

            #[inline]
            fn poll_receive(
                &self,
                cx: &mut Context<'_>,
                room: usize,
                receive: impl FnMut() -> io::Result<usize>,
            ) -> Poll<io::Result<usize>> {
                if room == 0 {
                    return Poll::Ready(Ok(0));
                }
                let drained = |count: &usize| $drains && (1..room).contains(count);
                self.0.place(Direction::Read, &READ).poll_draining(cx, receive, drained)
            }

            #[inline]
            fn poll_send(
                &self,
                cx: &mut Context<'_>,
                send: impl Fn(socket2::SockRef<'_>) -> io::Result<usize>,
            ) -> Poll<io::Result<usize>> {
                self.0.place(Direction::Write, &WRITE).poll(cx, || send(self.0.get_ref().into()))
            }
        }

        stream!(@read $name);
        stream!(@read &$name);
        stream!(@write futures::AsyncWrite, $name, poll_close);
        stream!(@write futures::AsyncWrite, &$name, poll_close);
        #[cfg(feature = "hyper")]
        stream!(@write hyper::rt::Write, $name, poll_shutdown, is_write_vectored);

        #[cfg(feature = "hyper")]
        impl hyper::rt::Read for $name {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                mut buf: hyper::rt::ReadBufCursor<'_>,
            ) -> Poll<io::Result<()>> {
                // SAFETY: `recv` writes only initialized bytes. Zeroing hyper's buffer first would
                // cost more than most reads, since it is 8 KiB or more.
                let room = unsafe { buf.as_mut() };
                let socket = socket2::SockRef::from(self.0.get_ref());
                let count = self.poll_receive(cx, room.len(), || socket.recv(room));
                // SAFETY: `recv` has initialized that many bytes.
                count.map_ok(|count| unsafe { buf.advance(count) })
            }
        }
    };

    (@read $type:ty) => {
        impl futures::AsyncRead for $type {
            #[inline]
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                self.poll_receive(cx, buf.len(), || io::Read::read(&mut self.0.get_ref(), buf))
            }

            fn poll_read_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &mut [io::IoSliceMut<'_>],
            ) -> Poll<io::Result<usize>> {
                let usable = stream::usable(bufs);
                let bufs = &mut bufs[usable];
                let room = bufs.iter().map(|buf| buf.len()).sum();
                self.poll_receive(cx, room, || io::Read::read_vectored(&mut self.0.get_ref(), bufs))
            }
        }
    };

    (@write $trait:path, $type:ty, $close:ident $(, $vectored:ident)?) => {
        impl $trait for $type {
            #[inline]
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.poll_send(cx, |socket| stream::send(socket, buf))
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[io::IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.poll_send(cx, |socket| stream::send_vectored(socket, bufs))
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn $close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(stream::finish(self.0.get_ref().into()))
            }

            $(fn $vectored(&self) -> bool {
                true
            })?
        }
    };
}
