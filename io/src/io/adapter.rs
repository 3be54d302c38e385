//! `Async<T>`: any pollable descriptor on the loop.

use std::fmt;
use std::future::poll_fn;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::io::{AsyncRead, AsyncWrite};
use nodeloop_executor::source::Kind;

use crate::reactor::{Descriptor, Direction, Label, Place, Pollable, Registration, Site, kind};

static READ: Kind = kind("Async::read");
static WRITE: Kind = kind("Async::write");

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
    /// `None` only on the way out of `into_inner`.
    io: Option<T>,
    registration: Registration,
    /// The line that made it, which stands in for the unknown callers of `poll_*` methods.
    site: Site,
}

#[inline]
fn descriptor(io: &impl Pollable) -> Descriptor<'_> {
    #[cfg(unix)]
    return io.as_fd();
    #[cfg(windows)]
    return io.as_socket();
}

impl<T: Pollable> Async<T> {
    /// Registers `io` with this thread's loop, and makes it and its duplicates non-blocking.
    ///
    /// # Errors
    /// If the system cannot poll it, as Linux cannot a regular file, or refuses the loop a poller.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[track_caller]
    pub fn new(io: T) -> io::Result<Self> {
        Async::new_at(io, Location::caller())
    }

    #[track_caller]
    pub(crate) fn new_at(io: T, site: Site) -> io::Result<Self> {
        let this = Async::register(io, site)?;
        #[cfg(unix)]
        rustix::io::ioctl_fionbio(this.get_ref(), true)?;
        #[cfg(windows)]
        socket2::SockRef::from(this.get_ref()).set_nonblocking(true)?;
        Ok(this)
    }

    /// As `new_at`, but it leaves the descriptor's mode alone.
    #[track_caller]
    pub(crate) fn register(io: T, site: Site) -> io::Result<Self> {
        // SAFETY: `release` is called in `take`, which is the only way that `io` leaves.
        let registration = unsafe { Registration::new(descriptor(&io)) }?;
        Ok(Async { io: Some(io), registration, site })
    }

    /// The wrapped value.
    #[inline]
    pub fn get_ref(&self) -> &T {
        self.io.as_ref().expect("an `Async` has its value until it is consumed")
    }

    /// Takes the value off the loop. It stays non-blocking.
    pub fn into_inner(mut self) -> T {
        self.take().expect("an `Async` has its value until it is consumed")
    }

    fn take(&mut self) -> Option<T> {
        self.io.take().inspect(|io| self.registration.release(descriptor(io)))
    }

    /// Sets whether waiting on it holds the loop. At first it does.
    #[doc(alias = "ref", alias = "unref")]
    pub fn set_ref(&self, on: bool) {
        self.registration.set_ref(on);
    }

    /// Calls `read` in the poll phase, whenever the descriptor is readable, until it gives anything
    /// but `WouldBlock`. Dropping the future loses nothing.
    #[track_caller]
    pub fn read_with<R>(
        &self,
        read: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        self.call(Direction::Read, &READ, read)
    }

    /// Calls `write` at once, and then in the poll phase whenever the descriptor is writable, until
    /// it gives anything but `WouldBlock`. Dropping the future loses nothing.
    #[track_caller]
    pub fn write_with<R>(
        &self,
        write: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        self.call(Direction::Write, &WRITE, write)
    }

    /// Resumes in the poll phase once the descriptor is readable. A read may still block.
    ///
    /// It costs a system call more than [`read_with`](Async::read_with).
    #[track_caller]
    pub fn readable(&self) -> impl Future<Output = io::Result<()>> {
        self.after_event(Direction::Read, Label(&READ, Location::caller()), |_| Ok(()))
    }

    /// Resumes in the poll phase once the descriptor is writable. A write may still block.
    #[track_caller]
    pub fn writable(&self) -> impl Future<Output = io::Result<()>> {
        self.after_event(Direction::Write, Label(&WRITE, Location::caller()), |_| Ok(()))
    }

    /// [`read_with`](Async::read_with), for a `poll` method. After `Pending`, it holds the loop
    /// until the descriptor is readable or dropped.
    #[track_caller]
    pub fn poll_read_with<R>(
        &self,
        cx: &mut Context<'_>,
        mut read: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.place(Direction::Read, &READ).poll(cx, || read(self.get_ref()))
    }

    /// [`write_with`](Async::write_with), for a `poll` method. After `Pending`, it holds the loop
    /// until the descriptor is writable or dropped.
    #[track_caller]
    pub fn poll_write_with<R>(
        &self,
        cx: &mut Context<'_>,
        mut write: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.place(Direction::Write, &WRITE).poll(cx, || write(self.get_ref()))
    }

    /// A place in line for a `poll_*` method.
    #[inline]
    pub(crate) fn place(&self, direction: Direction, kind: &'static Kind) -> Place<'_> {
        self.place_as(direction, Label(kind, self.site))
    }

    #[inline]
    pub(crate) fn place_as(&self, direction: Direction, label: Label) -> Place<'_> {
        self.registration.place(descriptor(self.get_ref()), direction, label)
    }

    /// `read_with` or `write_with`, under another name.
    #[track_caller]
    pub(crate) fn call<R>(
        &self,
        direction: Direction,
        kind: &'static Kind,
        mut call: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        let mut place = self.place_as(direction, Label(kind, Location::caller())).ticketed();
        poll_fn(move |cx| place.poll(cx, || call(self.get_ref())))
    }

    /// As `call`, but the first call too waits for an event.
    pub(crate) async fn after_event(
        &self,
        direction: Direction,
        label: Label,
        mut call: impl FnMut(&T) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut place = self.place_as(direction, label).ticketed();
        place.wait_for_event();
        poll_fn(|cx| place.poll(cx, || call(self.get_ref()))).await
    }
}

impl<T: Pollable> Drop for Async<T> {
    fn drop(&mut self) {
        self.take();
    }
}

impl<T: Pollable> Unpin for Async<T> {}

impl<T: Pollable + fmt::Debug> fmt::Debug for Async<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get_ref().fmt(f)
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
                self.poll_read_with(cx, |mut io| io.read(buf))
            }

            fn poll_read_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &mut [IoSliceMut<'_>],
            ) -> Poll<io::Result<usize>> {
                self.poll_read_with(cx, |mut io| io.read_vectored(bufs))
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
                self.poll_write_with(cx, |mut io| io.write(buf))
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.poll_write_with(cx, |mut io| io.write_vectored(bufs))
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.poll_write_with(cx, |mut io| io.flush())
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
