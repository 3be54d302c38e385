//! Our ends of a child's standard streams.

use std::io::{self, Read};
use std::pin::Pin;
use std::process::Stdio;
use std::task::{Context, Poll, ready};

use futures::{AsyncRead, AsyncWrite};
use nodeloop_executor::source::Kind;

use super::system::{Reader, Writer};
use crate::op::{Caller, Label, wait_kind};
use crate::reactor::{IoWait, Registration};
use crate::stream::to_end;
use crate::sys::Direction;

static WRITE: Kind = wait_kind("ChildStdin::write");

/// Writes to a child's standard input. It behaves as [a socket](crate::net#how-sockets-behave)
/// does. Closing or dropping it ends the child's input.
///
/// On Windows a thread makes the writes, so a failure goes to a later call, and `flush` waits for them.
#[derive(Debug)]
pub struct ChildStdin {
    /// `None` once it has been closed.
    pub(super) pipe: Option<Writer>,
    /// The line that started the child.
    pub(super) site: Caller,
}

crate::stream::tokio::write!(for ChildStdin, vectored: false);

impl AsyncWrite for ChildStdin {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let closed = || io::Error::new(io::ErrorKind::BrokenPipe, "the child's input was closed");
        self.pipe.as_ref().ok_or_else(closed)?.poll_write(Label(&WRITE, self.site), cx, buf)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flush = |pipe: &Writer| pipe.poll_flush(Label(&WRITE, self.site), cx);
        self.pipe.as_ref().map_or(Poll::Ready(Ok(())), flush)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = ready!(self.as_mut().poll_flush(cx));
        self.pipe = None;
        Poll::Ready(flushed)
    }
}

/// Makes it another child's output, so that the two are a pipeline.
///
/// # Panics
/// If it has been closed.
impl From<ChildStdin> for Stdio {
    #[track_caller]
    fn from(stdin: ChildStdin) -> Self {
        stdin.pipe.expect("a `ChildStdin` was closed, and then given to another child").into_stdio()
    }
}

/// What `io::pipe` has put back comes before what is in the pipe.
impl Reader {
    fn poll_read(
        &self,
        wait: &mut IoWait<&Registration>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let put_back = self.registration().unread.read(|it| it.read(buf));
        put_back.map_or_else(|| self.poll_read_pipe(wait, cx, buf), Poll::Ready)
    }

    pub(super) fn poll_append(
        &self,
        wait: &mut IoWait<&Registration>,
        cx: &mut Context<'_>,
        bytes: &mut Vec<u8>,
        most: usize,
        reads_on: bool,
    ) -> Poll<io::Result<usize>> {
        let put_back =
            self.registration().unread.read(|it| it.take(most as u64).read_to_end(bytes));
        put_back.map_or_else(|| self.poll_append_pipe(wait, cx, bytes, most, reads_on), Poll::Ready)
    }
}

macro_rules! reader {
    ($name:ident, $what:literal) => {
        #[doc = concat!("Reads a child's standard ", $what, ".")]
        /// It behaves as [a socket](crate::net#how-sockets-behave) does.
        #[derive(Debug)]
        pub struct $name {
            pub(super) pipe: Reader,
            /// The line that started the child.
            pub(super) site: Caller,
        }

        to_end::methods!($name);
        crate::stream::tokio::read!(for $name);

        impl $name {
            /// Has the next read give `bytes` first.
            pub(crate) fn put_back(&self, bytes: &[u8]) {
                self.pipe.registration().unread.put_back(bytes);
            }

            fn wait(&self) -> IoWait<&Registration> {
                static READ: Kind = wait_kind(concat!(stringify!($name), "::read"));
                self.pipe.registration().anonymous(Direction::Read, Label(&READ, self.site))
            }
        }

        /// Makes it another child's input, so that the two are a pipeline.
        impl From<$name> for Stdio {
            fn from(output: $name) -> Self {
                output.pipe.into_stdio()
            }
        }

        impl AsyncRead for $name {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                self.pipe.poll_read(&mut self.wait(), cx, buf)
            }
        }

        impl to_end::Append for $name {
            fn poll_append(
                &mut self,
                cx: &mut Context<'_>,
                bytes: &mut Vec<u8>,
                most: usize,
            ) -> Poll<io::Result<usize>> {
                self.pipe.poll_append(&mut self.wait(), cx, bytes, most, false)
            }
        }
    };
}

reader!(ChildStdout, "output");
reader!(ChildStderr, "error");
