//! Writing to standard output or error without blocking, and without tearing a record.
//!
//! The descriptor has to stay blocking, or `println!` would fail. So a pipe is asked whether it has
//! room, and is then given no more than it is sure to take.
//!
//! A *record* is what one `write_all` writes. Within a loop, writers take turns in the reactor's queue.
//! Loops share no queue, since one that is blocked would stop the others. Instead, the rest of a record
//! that has begun, its *tail*, is left where every thread finds it, and whoever writes next finishes
//! that first.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Mutex;

use crate::reactor::Registration;
use crate::sys::lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// The rest of the record that has begun.
struct Tail {
    bytes: VecDeque<u8>,
    /// How many tails there have been.
    serial: u64,
}

static TAILS: [Mutex<Tail>; 2] =
    [const { Mutex::new(Tail { bytes: VecDeque::new(), serial: 0 }) }; 2];

/// One record, on its way out.
#[derive(Debug)]
pub enum Record {
    /// None of its bytes is out.
    Unbegun(Vec<u8>),
    /// Its rest is the tail of this serial number.
    Begun(u64),
}

/// A stream, and what is known of the file behind it.
#[derive(Clone, Copy, Debug)]
pub struct Sink {
    stream: Stream,
    is_pipe: bool,
    /// Which tail and which queue it uses. After `2>&1` the two streams are one file, and share them.
    pub index: usize,
}

impl Sink {
    pub fn new(stream: Stream) -> Self {
        let index = usize::from(stream == Stream::Err && !system::are_merged());
        Sink { stream, is_pipe: system::is_pipe(stream), index }
    }

    /// Locks the tail. If std's lock is needed inside, it is taken first: our caller may have it
    /// already, and two threads that took them in different orders would deadlock.
    fn with_tail<T>(self, f: impl FnOnce(&mut Tail) -> T) -> T {
        let _stdout = (self.stream == Stream::Out).then(|| io::stdout().lock());
        let _stderr = (self.stream == Stream::Err && cfg!(windows)).then(|| io::stderr().lock());
        f(&mut lock(&TAILS[self.index]))
    }

    pub fn tail_length(self) -> usize {
        lock(&TAILS[self.index]).bytes.len()
    }

    /// Writes what `print!` has left in std's buffer, after the tail.
    pub fn flush(self) -> io::Result<()> {
        self.with_tail(|tail| self.flush_after(tail))
    }

    /// Writes as much of `buf` as there is room for.
    pub fn write(self, buf: &[u8]) -> io::Result<usize> {
        self.with_tail(|tail| self.write_after(tail, buf))
    }

    /// Writes all of `buf`, or some of it and leaves the rest as the tail, whose number it returns.
    pub fn begin(self, buf: &[u8]) -> io::Result<Option<u64>> {
        self.with_tail(|tail| {
            let count = self.write_after(tail, buf)?;
            Ok((count < buf.len()).then(|| {
                *tail = Tail { bytes: buf[count..].to_vec().into(), serial: tail.serial + 1 };
                tail.serial
            }))
        })
    }

    /// Gives `WouldBlock` until all of the record is out.
    pub fn finish(self, record: &mut Record) -> io::Result<()> {
        if let Record::Unbegun(bytes) = record {
            let Some(serial) = self.begin(bytes)? else { return Ok(()) };
            *record = Record::Begun(serial);
        }
        self.with_tail(|tail| match record {
            Record::Begun(serial) if *serial == tail.serial => self.write_tail(tail),
            // Another writer has finished it.
            _ => Ok(()),
        })
    }

    fn write_tail(self, tail: &mut Tail) -> io::Result<()> {
        while !tail.bytes.is_empty() {
            match system::write(self, tail.bytes.as_slices().0) {
                Ok(count) if count < tail.bytes.len() => drop(tail.bytes.drain(..count)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Err(error),
                result => {
                    tail.bytes = VecDeque::new();
                    result?;
                }
            }
        }
        Ok(())
    }

    fn flush_after(self, tail: &mut Tail) -> io::Result<()> {
        self.write_tail(tail)?;
        // Only stdout has a buffer in std. It is smaller than a pipe's least room.
        if self.stream == Stream::Out {
            system::check_room(self)?;
            io::stdout().flush()?;
        }
        Ok(())
    }

    fn write_after(self, tail: &mut Tail, buf: &[u8]) -> io::Result<usize> {
        self.flush_after(tail)?;
        let mut count = 0;
        while count < buf.len() {
            match system::write(self, &buf[count..]) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(more) => count += more,
                // The next call meets the same error.
                Err(_) if count > 0 => break,
                Err(error) => return Err(error),
            }
        }
        Ok(count)
    }

    /// Makes `call`. If that would block, the poller is given the stream, so that the caller can wait
    /// in `queue`. With no queue or no poller, the thread blocks instead, as `print!` does.
    pub fn attempt<T>(
        self,
        queue: Option<&Registration>,
        mut call: impl FnMut(Sink) -> io::Result<T>,
    ) -> io::Result<T> {
        loop {
            match call(self) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    if queue.is_some_and(|queue| system::watch(self.stream, queue)) {
                        return Err(error);
                    }
                    system::wait_for_room(self.stream)?;
                }
                result => return result,
            }
        }
    }
}

#[cfg(unix)]
mod system {
    use std::io;
    use std::os::fd::BorrowedFd;
    use std::sync::OnceLock;

    use rustix::io::retry_on_intr;

    use super::{Sink, Stream};
    use crate::reactor::Registration;
    use crate::sys::file::Inherited;
    use crate::sys::{Direction, check_ready, wait_until_ready};

    fn descriptor(stream: Stream) -> BorrowedFd<'static> {
        if stream == Stream::Out { rustix::stdio::stdout() } else { rustix::stdio::stderr() }
    }

    /// If the system does not say, it may be one. Treating a file as a pipe only costs time.
    pub fn is_pipe(stream: Stream) -> bool {
        Inherited::of(descriptor(stream)).map_or(true, |file| file.is_some_and(|it| it.is_pipe))
    }

    pub fn are_merged() -> bool {
        static MERGED: OnceLock<bool> = OnceLock::new();
        if let Some(merged) = MERGED.get() {
            return *merged;
        }
        match [Stream::Out, Stream::Err].map(|stream| Inherited::of(descriptor(stream))) {
            [Ok(out), Ok(err)] => *MERGED.get_or_init(|| out.is_some() && out == err),
            // Taking them for one could send a tail to the wrong stream.
            _ => false,
        }
    }

    pub fn check_room(sink: Sink) -> io::Result<()> {
        if sink.is_pipe { check_ready(&descriptor(sink.stream), Direction::Write) } else { Ok(()) }
    }

    pub fn write(sink: Sink, buf: &[u8]) -> io::Result<usize> {
        check_room(sink)?;
        let count = if sink.is_pipe { buf.len().min(rustix::pipe::PIPE_BUF) } else { buf.len() };
        Ok(retry_on_intr(|| rustix::io::write(descriptor(sink.stream), &buf[..count]))?)
    }

    pub fn watch(stream: Stream, queue: &Registration) -> bool {
        // SAFETY: std takes descriptors 1 and 2 to be open for the life of the process.
        unsafe { queue.watch(descriptor(stream)) }.is_ok()
    }

    pub fn wait_for_room(stream: Stream) -> io::Result<()> {
        wait_until_ready(&descriptor(stream), Direction::Write)
    }
}

/// Only sockets can be polled here, so every write is done at once.
#[cfg(windows)]
mod system {
    use std::io::{self, Write};

    use super::{Sink, Stream};
    use crate::reactor::Registration;

    pub fn is_pipe(_: Stream) -> bool {
        false
    }

    pub fn are_merged() -> bool {
        false
    }

    pub fn check_room(sink: Sink) -> io::Result<()> {
        debug_assert!(!sink.is_pipe);
        Ok(())
    }

    pub fn write(sink: Sink, buf: &[u8]) -> io::Result<usize> {
        match sink.stream {
            Stream::Out => io::stdout().write_all(buf).and_then(|()| io::stdout().flush()),
            Stream::Err => io::stderr().write_all(buf),
        }?;
        Ok(buf.len())
    }

    pub fn watch(_: Stream, _: &Registration) -> bool {
        false
    }

    pub fn wait_for_room(_: Stream) -> io::Result<()> {
        Err(io::ErrorKind::WouldBlock.into())
    }
}
