//! Reading a pipe or a terminal on the pool, in a way that dropping its `File` ends.
//!
//! Otherwise a read that was given up would keep a pool thread, and with it the loop, for ever.

use std::fs::File;
use std::io;
#[cfg(unix)]
use std::{os::unix::net::UnixStream, sync::Arc};

use crate::sys::file::read_once;

/// The `File`'s side. Dropping it interrupts the reads.
#[derive(Default)]
pub struct Interrupter {
    /// Our end of a pair of sockets, and the jobs' end, which becomes readable when ours is closed.
    #[cfg(unix)]
    pair: Option<(UnixStream, Arc<UnixStream>)>,
}

/// A job's side.
pub struct Interruptible(#[cfg(unix)] Arc<UnixStream>);

#[cfg(unix)]
impl Interrupter {
    pub fn reader(&mut self) -> io::Result<Interruptible> {
        let (_, theirs) = match &mut self.pair {
            Some(pair) => pair,
            none => none.insert(UnixStream::pair().map(|(ours, theirs)| (ours, Arc::new(theirs)))?),
        };
        Ok(Interruptible(Arc::clone(theirs)))
    }
}

#[cfg(unix)]
impl Interruptible {
    /// Blocks until it has read up to `room` bytes, or fails once the `Interrupter` is gone.
    pub fn read(&self, file: &File, room: usize) -> io::Result<Vec<u8>> {
        use rustix::fs::{OFlags, fcntl_getfl};

        // With one of these flags a read returns at once, where `poll` might never say so.
        if !fcntl_getfl(file)?.intersects(OFlags::NONBLOCK | OFlags::WRONLY) {
            self.wait(file)?;
        }
        loop {
            match read_once(file, room) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.wait(file)?,
                result => return result,
            }
        }
    }

    fn wait(&self, file: &File) -> io::Result<()> {
        use crate::sys::{Direction::Read, descriptor, which_are_ready};

        match which_are_ready([(descriptor(file), Read), (descriptor(&self.0), Read)], None)? {
            [_, true] => Err(io::ErrorKind::Interrupted.into()),
            [_, false] => Ok(()),
        }
    }
}

/// A console or a pipe cannot be polled here, so nothing interrupts its read.
#[cfg(windows)]
impl Interrupter {
    pub fn reader(&mut self) -> io::Result<Interruptible> {
        Ok(Interruptible())
    }
}

#[cfg(windows)]
impl Interruptible {
    pub fn read(&self, file: &File, room: usize) -> io::Result<Vec<u8>> {
        read_once(file, room)
    }
}
