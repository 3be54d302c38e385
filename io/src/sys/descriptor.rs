//! Descriptors that can be polled, and what the system says about them.

use std::io;
#[cfg(unix)]
pub use std::os::fd::{AsFd as Pollable, BorrowedFd as Descriptor};
#[cfg(windows)]
pub use std::os::windows::io::{AsSocket as Pollable, BorrowedSocket as Descriptor};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Reading or writing. As a number, it indexes pairs that have one element for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// What the driver reports about one descriptor.
#[derive(Clone, Copy)]
pub struct Event {
    /// The number under which the descriptor was added, or [`MESSAGES`].
    pub index: usize,
    pub readable: bool,
    pub writable: bool,
    /// A short read may leave something behind that no further event will announce: the end of the
    /// stream, an error, or the bytes after urgent data.
    pub unusual: bool,
}

/// The index of the event by which another thread says that it has sent the loop a message.
pub const MESSAGES: usize = usize::MAX - 1;

#[inline]
pub fn descriptor(io: &impl Pollable) -> Descriptor<'_> {
    #[cfg(unix)]
    return io.as_fd();
    #[cfg(windows)]
    return io.as_socket();
}

/// Fails with `WouldBlock` unless a call in this direction would return at once.
pub fn check_ready(io: &impl Pollable, direction: Direction) -> io::Result<()> {
    poll_one(descriptor(io), direction, Some(Timespec::default()))
}

/// Blocks the thread until a call in this direction would return at once.
#[cfg(unix)]
pub fn wait_until_ready(io: &impl Pollable, direction: Direction) -> io::Result<()> {
    poll_one(descriptor(io), direction, None)
}

fn poll_one(io: Descriptor<'_>, direction: Direction, limit: Option<Timespec>) -> io::Result<()> {
    let flags = if direction == Direction::Read { PollFlags::IN } else { PollFlags::OUT };
    let mut watched = [PollFd::from_borrowed_fd(io, flags)];
    match rustix::io::retry_on_intr(|| poll(&mut watched, limit.as_ref()))? {
        0 => Err(io::ErrorKind::WouldBlock.into()),
        _ => Ok(()),
    }
}
