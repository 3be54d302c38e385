//! Our ends of a child's pipes on Unix, which the reactor watches like sockets.

use std::fs::File;
use std::io::{self, Read, Write};
pub use std::os::fd::OwnedFd as Owned;
use std::process::Stdio;
use std::task::{Context, Poll};

use crate::op::{Caller, Label};
use crate::reactor::{IoWait, Registration};
use crate::stream::{Async, to_end};
use crate::sys::Direction;

/// Takes a pipe off the loop, and makes it block again, as a child expects.
fn hand_over(pipe: Async<File>) -> Stdio {
    let pipe = pipe.into_inner();
    rustix::io::ioctl_fionbio(&pipe, false).expect("it fails only for a descriptor that is closed");
    pipe.into()
}

#[derive(Debug)]
pub struct Reader(Async<File>);

impl Reader {
    #[track_caller]
    pub fn new(pipe: Owned, site: Caller) -> io::Result<Self> {
        Async::new_at(pipe.into(), site).map(Reader)
    }

    pub fn registration(&self) -> &Registration {
        &self.0.registration
    }

    pub fn poll_read_pipe(
        &self,
        wait: &mut IoWait<&Registration>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        wait.poll_read(cx, buf.len(), false, || self.0.get_ref().read(buf))
    }

    /// `reads_on` says that the caller goes on to the end. Then a short read can count as having drained
    /// the pipe, since the next write or the end announces any bytes that it left.
    pub fn poll_append_pipe(
        &self,
        wait: &mut IoWait<&Registration>,
        cx: &mut Context<'_>,
        bytes: &mut Vec<u8>,
        most: usize,
        reads_on: bool,
    ) -> Poll<io::Result<usize>> {
        let room = to_end::make_room(bytes).min(most);
        wait.poll_read(cx, room, reads_on, || to_end::read(self.0.get_ref(), bytes, room))
    }

    pub fn into_stdio(self) -> Stdio {
        hand_over(self.0)
    }
}

#[derive(Debug)]
pub struct Writer(Async<File>);

impl Writer {
    #[track_caller]
    pub fn new(pipe: Owned, site: Caller) -> io::Result<Self> {
        Async::new_at(pipe.into(), site).map(Writer)
    }

    pub fn poll_write(
        &self,
        label: Label,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut wait = self.0.registration.anonymous(Direction::Write, label);
        wait.poll_write(cx, buf.len(), || self.0.get_ref().write(buf))
    }

    /// What a write has taken is in the pipe already.
    pub fn poll_flush(&self, _: Label, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    pub fn into_stdio(self) -> Stdio {
        hand_over(self.0)
    }
}
