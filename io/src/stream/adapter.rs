//! `Async<T>`: any pollable descriptor on the loop.

use std::fmt;
use std::future::poll_fn;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::FusedFuture;
use futures::io::{AsyncRead, AsyncWrite};
use nodeloop_executor::source::Kind;
use socket2::SockAddr;

use super::slices;
use crate::chance::{Role, Tap};
use crate::op::{Caller, Label, wait_kind};
use crate::reactor::{IoWait, Registration};
use crate::sys::{Direction, Pollable, check_ready, descriptor};

static READ: Kind = wait_kind("Async::read");
static WRITE: Kind = wait_kind("Async::write");

/// Puts a socket, a pipe or any other pollable descriptor on the loop: libuv's `uv_poll_t`.
///
/// On Windows it has to be a socket. It behaves as [the sockets do](crate::net#how-sockets-behave),
/// and dropping it drops the `T`. It lends only `&T`, so that the descriptor stays the same.
///
/// ```
/// use nodeloop::{Phase, io::Async, phase};
///
/// nodeloop::block_on(async {
///     let socket = Async::new(std::net::UdpSocket::bind("127.0.0.1:0")?)?;
///     socket.write_with(|socket| socket.send_to(b"ping", socket.local_addr()?)).await?;
///     assert_eq!(phase(), Phase::Main);
///     socket.read_with(|socket| socket.recv(&mut [0; 4])).await?;
///     assert_eq!(phase(), Phase::Poll);
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "uv_poll_t")]
pub struct Async<T: Pollable> {
    /// Before `io`, so that it is dropped while the descriptor is open.
    pub(crate) registration: Registration,
    /// For one of our own sockets on the virtual clock. It too is dropped before `io`.
    pub(crate) tap: Option<Box<Tap>>,
    io: T,
    /// The line that made it, which stands in for the unknown callers of `poll_*` methods.
    pub(crate) site: Caller,
    #[cfg(unix)]
    mode: Option<crate::sys::mode::RestoreMode>,
}

impl<T: Pollable> Async<T> {
    /// Registers `io` with this thread's loop, and makes it and its duplicates non-blocking.
    ///
    /// A standard stream is shared with other programs. If it is a terminal, the descriptor is opened
    /// anew, so that they see no change. Otherwise, or if the terminal cannot be opened by its name,
    /// it gets its mode back when the last `Async` of one is gone, or when the process exits.
    ///
    /// # Errors
    /// If the system refuses the loop a poller, or cannot poll the descriptor. Linux cannot poll a regular file, and
    /// macOS cannot poll `/dev/tty` or the reading end of a named FIFO. An [`fs::File`](crate::fs::File) takes those.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[track_caller]
    pub fn new(io: T) -> io::Result<Self> {
        #[cfg(unix)]
        crate::sys::check_watchable(io.as_fd())?;
        #[cfg(unix)]
        let mode = crate::sys::mode::RestoreMode::for_file(io.as_fd())?;
        Ok(Async {
            #[cfg(unix)]
            mode,
            ..Async::new_at(io, Location::caller())?
        })
    }

    /// As `new`, for a descriptor that only we have.
    #[track_caller]
    pub(crate) fn new_at(io: T, site: Caller) -> io::Result<Self> {
        let this = Async::register(io, site)?;
        #[cfg(unix)]
        rustix::io::ioctl_fionbio(this.get_ref(), true)?;
        #[cfg(windows)]
        socket2::SockRef::from(this.get_ref()).set_nonblocking(true)?;
        Ok(this)
    }

    /// As `new_at`, but it leaves the descriptor's mode alone.
    #[track_caller]
    pub(crate) fn register(io: T, site: Caller) -> io::Result<Self> {
        let registration = Registration::new();
        // SAFETY: `io` is only lent as `&T`, and outlives the registration, also in `into_inner`.
        unsafe { registration.watch(descriptor(&io)) }?;
        Ok(Async {
            registration,
            tap: None,
            io,
            site,
            #[cfg(unix)]
            mode: None,
        })
    }

    /// Enters one of our own sockets in the network of a virtual clock. `target` is where it has begun
    /// to connect to.
    #[inline]
    pub(crate) fn tapped(mut self, kind: (&'static str, Role), target: Option<&SockAddr>) -> Self {
        let place = (descriptor(&self.io), self.registration.index());
        // SAFETY: `io` is only lent as `&T`, and outlives the tap, also in `into_inner`.
        self.tap = unsafe { Tap::new(kind, self.site, place, target) };
        self
    }

    /// The wrapped value.
    #[inline]
    pub fn get_ref(&self) -> &T {
        &self.io
    }

    /// Takes the value off the loop. It stays non-blocking, unless it is a standard stream.
    pub fn into_inner(self) -> T {
        self.tap.into_iter().for_each(|mut tap| tap.release());
        #[cfg(unix)]
        if let Some(mode) = self.mode {
            mode.release(self.io.as_fd());
        }
        self.io
    }

    /// Sets whether waiting on it holds the loop. At first it does.
    #[doc(alias = "ref", alias = "unref")]
    pub fn set_ref(&self, on: bool) {
        self.registration.set_ref(on);
    }

    /// Calls `read` whenever the descriptor is readable, until it gives anything but `WouldBlock`.
    /// A wait resumes in the poll phase. Dropping the future loses nothing.
    #[track_caller]
    pub fn read_with<R>(
        &self,
        read: impl FnMut(&T) -> io::Result<R>,
    ) -> impl FusedFuture<Output = io::Result<R>> {
        self.call(Direction::Read, Label::here(&READ), read)
    }

    /// Calls `write` at once, and then in the poll phase whenever the descriptor is writable, until
    /// it gives anything but `WouldBlock`. Dropping the future loses nothing.
    #[track_caller]
    pub fn write_with<R>(
        &self,
        write: impl FnMut(&T) -> io::Result<R>,
    ) -> impl FusedFuture<Output = io::Result<R>> {
        self.call(Direction::Write, Label::here(&WRITE), write)
    }

    /// Finishes once the descriptor is readable. A wait resumes in the poll phase.
    ///
    /// It costs a system call more than [`read_with`](Async::read_with).
    #[track_caller]
    pub fn readable(&self) -> impl FusedFuture<Output = io::Result<()>> {
        self.read_with(|io| check_ready(io, Direction::Read))
    }

    /// Finishes once the descriptor is writable. A wait, and the first call, resume in the poll phase.
    #[track_caller]
    pub fn writable(&self) -> impl FusedFuture<Output = io::Result<()>> {
        let writable = self.write_with(|io| check_ready(io, Direction::Write));
        let deferred = async {
            self.registration.defer_first_write();
            writable.await
        };
        deferred.fuse()
    }

    /// [`read_with`](Async::read_with), for a `poll` method.
    #[track_caller]
    pub fn poll_read_with<R>(
        &self,
        cx: &mut Context<'_>,
        mut read: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.anonymous(Direction::Read, &READ).poll(cx, || read(self.get_ref()))
    }

    /// [`write_with`](Async::write_with), for a `poll` method.
    #[track_caller]
    pub fn poll_write_with<R>(
        &self,
        cx: &mut Context<'_>,
        mut write: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.anonymous(Direction::Write, &WRITE).poll(cx, || write(self.get_ref()))
    }

    /// Has the next read give `bytes` first.
    pub(crate) fn put_back(&self, bytes: &[u8]) {
        self.registration.unread.put_back(bytes);
    }

    /// The wait of a `poll_*` method.
    #[inline]
    pub(crate) fn anonymous(
        &self,
        direction: Direction,
        kind: &'static Kind,
    ) -> IoWait<&Registration> {
        self.registration.anonymous(direction, Label(kind, self.site))
    }

    /// `read_with` or `write_with`, under another name.
    pub(crate) fn call<R>(
        &self,
        direction: Direction,
        label: Label,
        mut call: impl FnMut(&T) -> io::Result<R>,
    ) -> impl FusedFuture<Output = io::Result<R>> {
        let mut wait = IoWait::new(&self.registration, direction, label);
        poll_fn(move |cx| wait.poll(cx, || call(self.get_ref()))).fuse()
    }
}

impl<T: Pollable> Unpin for Async<T> {}

impl<T: Pollable + fmt::Debug> fmt::Debug for Async<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get_ref().fmt(f)
    }
}

#[cfg(unix)]
impl<T: Pollable> std::os::fd::AsFd for Async<T> {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.io.as_fd()
    }
}

/// Implements futures-io's traits for a type that dereferences to `Async<T>`.
macro_rules! async_io {
    ($type:ty) => {
        impl<T: Pollable> AsyncRead for $type
        where
            for<'a> &'a T: Read,
        {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                if let Some(result) = self.registration.unread.read(|it| it.read(buf)) {
                    return Poll::Ready(result);
                }
                // A terminal gives its end only once, so it is passed on as any other result is.
                self.poll_read_with(cx, |mut io| io.read(buf))
            }

            fn poll_read_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &mut [IoSliceMut<'_>],
            ) -> Poll<io::Result<usize>> {
                if let Some(result) = self.registration.unread.read(|it| it.read_vectored(bufs)) {
                    return Poll::Ready(result);
                }
                let usable = slices::usable(bufs);
                self.poll_read_with(cx, |mut io| io.read_vectored(&mut bufs[usable.clone()]))
            }
        }

        impl<T: Pollable> AsyncWrite for $type
        where
            for<'a> &'a T: Write,
        {
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                let mut wait = self.anonymous(Direction::Write, &WRITE);
                wait.poll_write(cx, buf.len(), || self.get_ref().write(buf))
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                let (mut wait, length) =
                    (self.anonymous(Direction::Write, &WRITE), slices::total(bufs));
                wait.poll_write(cx, length, || {
                    self.get_ref().write_vectored(&bufs[slices::usable(bufs)])
                })
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                // Most descriptors have nothing to flush, and then a full one must not make it wait.
                match self.get_ref().flush() {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                        self.poll_write_with(cx, |mut io| io.flush())
                    }
                    result => Poll::Ready(result),
                }
            }

            /// Only flushes: the descriptor is closed when it is dropped.
            fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.poll_flush(cx)
            }
        }
    };
}

async_io!(Async<T>);
async_io!(&Async<T>);
super::tokio::read!([T: Pollable] for Async<T> where Read);
super::tokio::write!([T: Pollable] for Async<T> where Write, vectored: false);
