//! The streams that `pipe` takes, and how each keeps the bytes that were not passed on.

use std::io::{self, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::{AsyncRead, AsyncWrite};

use crate::fs::File;
#[cfg(unix)]
use crate::net::UnixStream;
use crate::net::{OwnedReadHalf, OwnedWriteHalf, TcpStream};
use crate::process::{ChildStderr, ChildStdin, ChildStdout};
use crate::reactor::Registration;
use crate::stdio::{Stderr, Stdin, Stdout};
use crate::stream::Async;
use crate::sys::{Descriptor, Pollable};

/// A stream that [`pipe`](super::pipe) can read: a socket or its reading half, a `File`, a child's output,
/// `Stdin` or an `Async`. Only nodeloop implements it.
pub trait Readable: Source {}
impl<T: Source> Readable for T {}

/// A stream that [`pipe`](super::pipe) can write to: a socket or its writing half, a `File`, a child's
/// input, `Stdout`, `Stderr` or an `Async`. Only nodeloop implements it.
pub trait Writable: Destination {}
impl<T: Destination> Writable for T {}

/// The methods of [`Readable`]. Users cannot name this trait.
pub trait Source {
    /// As a read. If it gives any bytes, `consume` has to follow in the same poll.
    fn poll_peek(&mut self, cx: &mut Context<'_>, buf: &mut [u8]) -> Poll<io::Result<usize>>;

    /// Takes the first `count` of the bytes that were `peeked` at, and leaves the rest for the next read.
    fn consume(&mut self, peeked: &mut [u8], count: usize) -> io::Result<()>;

    fn as_file(&mut self) -> Option<&mut File> {
        None
    }
}

/// The methods of [`Writable`]. Users cannot name this trait.
pub trait Destination: AsyncWrite + Unpin {
    /// Its socket, if it is one that may be written to directly.
    fn as_socket(&self) -> Option<Socket<'_>> {
        None
    }
}

/// A socket's descriptor, and its place in the reactor.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(any(not(target_os = "linux"), nodeloop_portable), expect(dead_code))]
pub struct Socket<'a> {
    pub(super) descriptor: Descriptor<'a>,
    pub(super) registration: &'a Registration,
    pub(super) site: crate::op::Caller,
}

impl<T: Source> Source for &mut T {
    fn poll_peek(&mut self, cx: &mut Context<'_>, buf: &mut [u8]) -> Poll<io::Result<usize>> {
        T::poll_peek(self, cx, buf)
    }

    fn consume(&mut self, peeked: &mut [u8], count: usize) -> io::Result<()> {
        T::consume(self, peeked, count)
    }

    fn as_file(&mut self) -> Option<&mut File> {
        T::as_file(self)
    }
}

impl<T: Destination> Destination for &mut T {
    fn as_socket(&self) -> Option<Socket<'_>> {
        T::as_socket(self)
    }
}

/// A socket really peeks, so its bytes stay in the kernel until they are consumed.
macro_rules! socket {
    ($name:ty) => {
        socket!(@source $name, &$name, OwnedReadHalf<$name>);
        socket!(@destination $name, &$name, OwnedWriteHalf<$name>);
    };

    (@source $($type:ty),*) => {$(
        impl Source for $type {
            fn poll_peek(&mut self, cx: &mut Context<'_>, buf: &mut [u8]) -> Poll<io::Result<usize>> {
                self.poll_look(cx, buf)
            }

            fn consume(&mut self, peeked: &mut [u8], count: usize) -> io::Result<()> {
                self.discard(&mut peeked[..count])
            }
        }
    )*};

    (@destination $($type:ty),*) => {$(
        impl Destination for $type {
            fn as_socket(&self) -> Option<Socket<'_>> {
                let socket = self.adapter();
                // The virtual clock's network has to count every byte.
                socket.tap.is_none().then(|| Socket {
                    descriptor: crate::sys::descriptor(socket.get_ref()),
                    registration: &socket.registration,
                    site: socket.site,
                })
            }
        }
    )*};
}

socket!(TcpStream);
#[cfg(unix)]
socket!(UnixStream);

/// The methods of a source that cannot peek: it reads, and puts the rest back.
macro_rules! read_and_put_back {
    () => {
        fn poll_peek(&mut self, cx: &mut Context<'_>, buf: &mut [u8]) -> Poll<io::Result<usize>> {
            Pin::new(self).poll_read(cx, buf)
        }

        fn consume(&mut self, peeked: &mut [u8], count: usize) -> io::Result<()> {
            self.put_back(&peeked[count..]);
            Ok(())
        }
    };
}

impl Source for File {
    read_and_put_back!();

    fn as_file(&mut self) -> Option<&mut File> {
        Some(self)
    }
}

impl Source for ChildStdout {
    read_and_put_back!();
}

impl Source for ChildStderr {
    read_and_put_back!();
}

impl Source for Stdin {
    read_and_put_back!();
}

impl<T: Pollable> Source for Async<T>
where
    for<'a> &'a T: Read,
{
    read_and_put_back!();
}

impl Destination for File {}
impl Destination for ChildStdin {}
impl Destination for Stdout {}
impl Destination for Stderr {}
impl<T: Pollable> Destination for Async<T> where for<'a> &'a T: Write {}
impl<T: Pollable> Destination for &Async<T> where for<'a> &'a T: Write {}
