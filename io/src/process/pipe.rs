//! Our ends of a child's standard streams.

use std::fs::File;
use std::io::{self, Read, Write};
use std::pin::Pin;
use std::process::Stdio;
use std::task::{Context, Poll};

use futures::{AsyncRead, AsyncWrite};
use nodeloop_executor::source::Kind;

use crate::op::wait_kind;
use crate::reactor::{IoWait, Registration};
use crate::stream::{Async, to_end};
use crate::sys::Direction;

/// Writes to a child's standard input. It behaves as [a socket](crate::net#how-sockets-behave)
/// does. Closing or dropping it ends the child's input.
#[derive(Debug)]
pub struct ChildStdin(pub(super) Option<Async<File>>);

crate::stream::tokio::write!(for ChildStdin, vectored: false);

impl AsyncWrite for ChildStdin {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        static WRITE: Kind = wait_kind("ChildStdin::write");
        let closed = || io::Error::new(io::ErrorKind::BrokenPipe, "the child's input was closed");
        let pipe = self.0.as_ref().ok_or_else(closed)?;
        pipe.anonymous(Direction::Write, &WRITE)
            .poll_write(cx, buf.len(), || pipe.get_ref().write(buf))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0 = None;
        Poll::Ready(Ok(()))
    }
}

/// Makes it another child's output, so that the two are a pipeline.
///
/// # Panics
/// If it has been closed.
impl From<ChildStdin> for Stdio {
    #[track_caller]
    fn from(stdin: ChildStdin) -> Self {
        hand_over(stdin.0.expect("a `ChildStdin` was closed, and then given to another child"))
    }
}

/// Takes a pipe off the loop, and makes it block again, as a child expects.
fn hand_over(pipe: Async<File>) -> Stdio {
    let pipe = pipe.into_inner();
    rustix::io::ioctl_fionbio(&pipe, false).expect("it fails only for a descriptor that is closed");
    pipe.into()
}

macro_rules! reader {
    ($name:ident, $what:literal) => {
        #[doc = concat!("Reads a child's standard ", $what, ".")]
        /// It behaves as [a socket](crate::net#how-sockets-behave) does.
        #[derive(Debug)]
        pub struct $name(pub(super) Async<File>);

        to_end::methods!($name);
        crate::stream::tokio::read!(for $name);

        impl $name {
            fn wait(&self) -> IoWait<&Registration> {
                static READ: Kind = wait_kind(concat!(stringify!($name), "::read"));
                self.0.anonymous(Direction::Read, &READ)
            }
        }

        /// Makes it another child's input, so that the two are a pipeline.
        impl From<$name> for Stdio {
            fn from(output: $name) -> Self {
                hand_over(output.0)
            }
        }

        impl AsyncRead for $name {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                self.wait().poll_read(cx, buf.len(), false, || self.0.get_ref().read(buf))
            }
        }

        impl to_end::Append for $name {
            fn poll_append(
                &mut self,
                cx: &mut Context<'_>,
                bytes: &mut Vec<u8>,
            ) -> Poll<io::Result<usize>> {
                let room = to_end::make_room(bytes);
                self.wait().poll_read(cx, room, false, || to_end::read(self.0.get_ref(), bytes))
            }
        }
    };
}

reader!(ChildStdout, "output");
reader!(ChildStderr, "error");
