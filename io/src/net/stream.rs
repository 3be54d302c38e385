//! What TCP and Unix streams have in common.

use std::io::{self, IoSlice, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;

use nodeloop_executor::{Compat, Phase, source};
use socket2::SockRef;

use crate::chance::Tap;
use crate::stream::slices::{total, usable};

/// Slices of so few bytes are copied into one, which costs less than having the kernel fetch their list.
const JOINED: usize = 1024;

/// A write to a closed connection must be an error, even in a host that does not ignore `SIGPIPE`.
/// Apple's systems have a socket option for that, which std and socket2 set.
#[cfg(all(unix, not(target_vendor = "apple")))]
const SEND_FLAGS: i32 = libc::MSG_NOSIGNAL;
#[cfg(any(not(unix), target_vendor = "apple"))]
const SEND_FLAGS: i32 = 0;

#[inline]
pub fn send(socket: SockRef<'_>, buf: &[u8], flags: i32) -> io::Result<usize> {
    socket.send_with_flags(buf, SEND_FLAGS | flags)
}

#[inline]
pub fn send_vectored(socket: SockRef<'_>, bufs: &[IoSlice<'_>], flags: i32) -> io::Result<usize> {
    if total(bufs) > JOINED {
        return socket.send_vectored_with_flags(&bufs[usable(bufs)], SEND_FLAGS | flags);
    }
    let mut joined = io::Cursor::new([0; JOINED]);
    let length = joined.write_vectored(bufs)?;
    send(socket, &joined.get_ref()[..length], flags)
}

/// Tells Linux's TCP to drop the bytes of a read, and not to copy them.
#[cfg(all(target_os = "linux", not(nodeloop_portable)))]
pub const DISCARD: i32 = libc::MSG_TRUNC;
#[cfg(any(not(target_os = "linux"), nodeloop_portable))]
pub const DISCARD: i32 = 0;

/// `buf`, as socket2's reads take it.
///
/// # Safety
/// Only initialized bytes may be written to it.
pub unsafe fn as_uninit(buf: &mut [u8]) -> &mut [MaybeUninit<u8>] {
    // SAFETY: the two types have one layout, and by the caller's promise `buf` stays initialized.
    unsafe { std::slice::from_raw_parts_mut(buf.as_mut_ptr().cast(), buf.len()) }
}

/// Makes a read into `room` bytes. `receive` takes as many at most as it is told, which is fewer only
/// if the explorer cuts the read.
#[inline]
pub fn read(
    tap: Option<&Tap>,
    room: usize,
    mut receive: impl FnMut(usize) -> io::Result<usize>,
) -> io::Result<usize> {
    match tap {
        Some(tap) => tap.read(room, &mut receive),
        None => receive(room),
    }
}

/// As [`read`], for a write of `length` bytes.
#[inline]
pub fn write(
    tap: Option<&Tap>,
    length: usize,
    send: impl Fn(usize) -> io::Result<usize>,
) -> io::Result<usize> {
    match tap {
        Some(tap) => tap.write(length, &send),
        None => send(length),
    }
}

pub fn shut_down(socket: SockRef<'_>, tap: Option<&Tap>, how: Shutdown) -> io::Result<()> {
    match how {
        Shutdown::Write if tap.is_some_and(|tap| !tap.end()) => Ok(()),
        Shutdown::Both if tap.is_some_and(|tap| !tap.end()) => socket.shutdown(Shutdown::Read),
        _ => socket.shutdown(how),
    }
}

/// Ends the writing side. A connection that is gone already has ended too.
pub fn finish(socket: SockRef<'_>, tap: Option<&Tap>) -> io::Result<()> {
    match shut_down(socket, tap, Shutdown::Write) {
        Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
        result => result,
    }
}

/// Where libuv reports a shutdown that had nothing to wait for.
pub fn phase_of_end() -> Phase {
    if source::compat() == Compat::Node10 { Phase::Poll } else { Phase::Pending }
}

/// The methods and traits of a stream, for a struct around an `Async` of the standard library's.
///
/// With `is_tcp`, a read that does not fill its buffer has taken all that there is, and small writes
/// are gathered.
macro_rules! stream {
    ($name:ident, $address:ty, is_tcp: $is_tcp:literal) => {
        // A scope of its own, so that it needs no import of its caller's.
        const _: () = {
            use std::io;
            use std::pin::Pin;
            use std::task::{Context, Poll};

            use futures::future::FusedFuture;
            use nodeloop_executor::source::Kind;
            use $crate::op::wait_kind;
            use $crate::net::split::{self, OwnedReadHalf, OwnedWriteHalf};
            use $crate::net::stream;
            use $crate::reactor::gather;
            use $crate::stream::slices;
            use $crate::sys::Direction;

            static READ: Kind = wait_kind(concat!(stringify!($name), "::read"));
            static WRITE: Kind = wait_kind(concat!(stringify!($name), "::write"));

            impl $name {
                /// The address of the other end.
                #[doc(alias = "remoteAddress")]
                pub fn peer_addr(&self) -> io::Result<$address> {
                    self.0.get_ref().peer_addr()
                }

                /// Shuts down reading, writing or both, now.
                pub fn shutdown(&self, how: std::net::Shutdown) -> io::Result<()> {
                    stream::shut_down(self.0.get_ref().into(), self.0.tap.as_deref(), how)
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
                pub fn end(&self) -> impl FusedFuture<Output = io::Result<()>> + use<> {
                    let result = stream::finish(self.0.get_ref().into(), self.0.tap.as_deref());
                    let reported = nodeloop_executor::yield_to(stream::phase_of_end());
                    futures::FutureExt::map(reported, |()| result)
                }

                /// Closes the socket now, and resumes in the close phase, where Node emits `close`.
                /// The future holds the loop; dropping it undoes nothing.
                #[doc(alias = "close")]
                #[track_caller]
                pub fn destroy(self) -> $crate::net::Destroyed {
                    $crate::net::Destroyed::new()
                }

                /// Splits it into halves that two tasks can own. Dropping the writing half ends
                /// that side, and the socket is closed with the second half.
                pub fn into_split(self) -> (OwnedReadHalf<Self>, OwnedWriteHalf<Self>) {
                    split::split(self, |this| {
                        let _ = stream::finish(this.0.get_ref().into(), this.0.tap.as_deref());
                    })
                }

                /// Finishes once a read would not wait. A wait resumes in the poll phase.
                ///
                /// With [`try_read`](Self::try_read), an idle connection needs no buffer.
                #[track_caller]
                pub fn readable(&self) -> impl FusedFuture<Output = io::Result<()>> {
                    self.0.readable()
                }

                /// Finishes once a write would not wait. A wait, and the first call, resume in the
                /// poll phase.
                #[track_caller]
                pub fn writable(&self) -> impl FusedFuture<Output = io::Result<()>> {
                    self.0.writable()
                }

                /// Reads what the kernel has now, in any phase.
                ///
                /// # Errors
                /// `WouldBlock` if it has nothing: await [`readable`](Self::readable), and try again.
                pub fn try_read(&self, buf: &mut [u8]) -> io::Result<usize> {
                    gather::push();
                    let (mut socket, tap) = (self.0.get_ref(), self.0.tap.as_deref());
                    stream::read(tap, buf.len(), |most| io::Read::read(&mut socket, &mut buf[..most]))
                }

                /// Writes what the kernel takes now.
                ///
                /// # Errors
                /// `WouldBlock` if it takes nothing, or other writers are waiting: await
                /// [`writable`](Self::writable), and try again.
                #[track_caller]
                pub fn try_write(&self, buf: &[u8]) -> io::Result<usize> {
                    self.0.registration.reserve_write().ok_or(io::ErrorKind::WouldBlock)?;
                    let send = |most| stream::send(self.0.get_ref().into(), &buf[..most], self.flags(most));
                    stream::write(self.0.tap.as_deref(), buf.len(), send)
                }

                /// Counts a write of `length` bytes that is about to be made, and gives its flags.
                #[inline]
                fn flags(&self, length: usize) -> i32 {
                    // The virtual clock's network expects each write to arrive at once.
                    if !$is_tcp || self.0.tap.is_some() {
                        return 0;
                    }
                    let socket = $crate::sys::descriptor(self.0.get_ref());
                    // SAFETY: an `Async` drops its registration while the socket is open.
                    unsafe { self.0.registration.run.flags(socket, length) }
                }

                pub(crate) fn adapter(&self) -> &$crate::stream::Async<impl $crate::sys::Pollable> {
                    &self.0
                }

                /// As a read, but the bytes stay in the kernel until they are discarded.
                pub(crate) fn poll_look(
                    &self,
                    cx: &mut Context<'_>,
                    buf: &mut [u8],
                ) -> Poll<io::Result<usize>> {
                    let socket = socket2::SockRef::from(self.0.get_ref());
                    // SAFETY: `peek` writes only initialized bytes.
                    let look = || match socket.peek(unsafe { stream::as_uninit(buf) })? {
                        // Only a read hears of a reset that the explorer has made up.
                        0 if self.0.tap.is_some() => self.try_read(buf),
                        count => Ok(count),
                    };
                    // With a room of 1 no result counts as having emptied the socket.
                    self.0.anonymous(Direction::Read, &READ).poll_read(cx, 1, false, look)
                }

                /// Takes as many bytes as `scratch` is long, which [`poll_look`](Self::poll_look) has seen.
                pub(crate) fn discard(&self, mut scratch: &mut [u8]) -> io::Result<()> {
                    let socket = socket2::SockRef::from(self.0.get_ref());
                    let flags = if $is_tcp { stream::DISCARD } else { 0 };
                    while !scratch.is_empty() {
                        let count = stream::read(self.0.tap.as_deref(), scratch.len(), |most| {
                            // SAFETY: `recv` writes only initialized bytes.
                            socket.recv_with_flags(unsafe { stream::as_uninit(&mut scratch[..most]) }, flags)
                        })?;
                        if count == 0 {
                            return Err(io::ErrorKind::UnexpectedEof.into());
                        }
                        scratch = &mut scratch[count..];
                    }
                    Ok(())
                }

                fn poll_extend(
                    &self,
                    cx: &mut Context<'_>,
                    bytes: &mut Vec<u8>,
                    most: usize,
                ) -> Poll<io::Result<usize>> {
                    use $crate::stream::to_end;

                    let room = to_end::make_room(bytes).min(most);
                    self.poll_receive(cx, room, |most| to_end::read(self.0.get_ref(), bytes, most))
                }

                #[inline]
                fn poll_receive(
                    &self,
                    cx: &mut Context<'_>,
                    room: usize,
                    mut receive: impl FnMut(usize) -> io::Result<usize>,
                ) -> Poll<io::Result<usize>> {
                    let read = || stream::read(self.0.tap.as_deref(), room, &mut receive);
                    self.0.anonymous(Direction::Read, &READ).poll_read(cx, room, $is_tcp, read)
                }

                #[inline]
                fn poll_send(
                    &self,
                    cx: &mut Context<'_>,
                    length: usize,
                    send: impl Fn(socket2::SockRef<'_>, usize, i32) -> io::Result<usize>,
                ) -> Poll<io::Result<usize>> {
                    let mut wait = self.0.anonymous(Direction::Write, &WRITE);
                    let send = |most| send(self.0.get_ref().into(), most, self.flags(most));
                    wait.poll_write(cx, length, || stream::write(self.0.tap.as_deref(), length, send))
                }
            }

            stream!(@to_end $name);
            stream!(@to_end OwnedReadHalf<$name>);
            stream!(@read $name);
            stream!(@read &$name);
            stream!(@write futures::AsyncWrite, $name, poll_close);
            stream!(@write futures::AsyncWrite, &$name, poll_close);
            $crate::stream::tokio::read!(for $name);
            $crate::stream::tokio::read!(for &$name);
            $crate::stream::tokio::write!(for $name, vectored: true);
            $crate::stream::tokio::write!(for &$name, vectored: true);
            #[cfg(feature = "hyper")]
            stream!(@hyper $name);
            #[cfg(feature = "hyper")]
            stream!(@hyper &$name);
        };
    };

    (@to_end $type:ty) => {
        $crate::stream::to_end::methods!($type);

        impl $crate::stream::to_end::Append for $type {
            fn poll_append(
                &mut self,
                cx: &mut Context<'_>,
                bytes: &mut Vec<u8>,
                most: usize,
            ) -> Poll<io::Result<usize>> {
                self.poll_extend(cx, bytes, most)
            }
        }
    };

    (@hyper $type:ty) => {
        stream!(@write hyper::rt::Write, $type, poll_shutdown, is_write_vectored);

        impl hyper::rt::Read for $type {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                mut buf: hyper::rt::ReadBufCursor<'_>,
            ) -> Poll<io::Result<()>> {
                // SAFETY: `recv` writes only initialized bytes. Zeroing hyper's buffer first would
                // cost more than most reads, since it is 8 KiB or more.
                let room = unsafe { buf.as_mut() };
                let socket = socket2::SockRef::from(self.0.get_ref());
                let count = self.poll_receive(cx, room.len(), |most| socket.recv(&mut room[..most]));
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
                let mut socket = self.0.get_ref();
                self.poll_receive(cx, buf.len(), |most| io::Read::read(&mut socket, &mut buf[..most]))
            }

            fn poll_read_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &mut [io::IoSliceMut<'_>],
            ) -> Poll<io::Result<usize>> {
                let usable = slices::usable(bufs);
                let bufs = &mut bufs[usable];
                let room = slices::total(bufs);
                self.poll_receive(cx, room, |most| match most == room {
                    true => io::Read::read_vectored(&mut self.0.get_ref(), bufs),
                    false => {
                        let most = most.min(bufs[0].len());
                        io::Read::read(&mut self.0.get_ref(), &mut bufs[0][..most])
                    }
                })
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
                self.poll_send(cx, buf.len(), |socket, most, flags| {
                    stream::send(socket, &buf[..most], flags)
                })
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[io::IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                let length = slices::total(bufs);
                self.poll_send(cx, length, |socket, most, flags| match most == length {
                    true => stream::send_vectored(socket, bufs, flags),
                    false => {
                        let first = &bufs[slices::usable(bufs).start];
                        stream::send(socket, &first[..most.min(first.len())], flags)
                    }
                })
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                gather::push();
                Poll::Ready(Ok(()))
            }

            fn $close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(stream::finish(self.0.get_ref().into(), self.0.tap.as_deref()))
            }

            $(fn $vectored(&self) -> bool {
                true
            })?
        }
    };
}
