//! Reads, writes and seeks of one file, when the caller may give up on any of them.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::FutureExt;

use super::file::Shared;
use super::operation::kind;
use crate::pool::{self, Blocking};

/// The most that one read or write copies.
const CHUNK: usize = 2 << 20;

#[derive(Default)]
pub(super) struct Cursor {
    flight: Option<Flight>,
    /// Bytes that were read for a caller who gave up, or who came back with less room.
    ahead: VecDeque<u8>,
}

/// The operation that is on the pool.
enum Flight {
    Read(Blocking<io::Result<Vec<u8>>>),
    Write(Blocking<io::Result<usize>>, Request),
    /// With `None`, it only steps back over what was read ahead.
    Seek(Blocking<io::Result<u64>>, Option<SeekFrom>),
}

/// What a write was asked for, so that it is recognised when it is polled again.
struct Request {
    chunk: Arc<[u8]>,
    address: usize,
    length: usize,
}

impl Request {
    /// Buffered writers add to their buffer while they wait, so in the same place a longer one counts.
    fn is(&self, buf: &[u8]) -> bool {
        let grown = buf.as_ptr().addr() == self.address && buf.len() > self.length;
        (grown || buf.len() == self.length) && buf.starts_with(&self.chunk)
    }
}

fn uninterrupted<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

impl Cursor {
    /// Waits for the operation in flight, and returns its count or position.
    fn land(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let result = match &mut self.flight {
            None => Ok(0),
            Some(Flight::Read(job)) => ready!(job.poll_unpin(cx)).map(|bytes| {
                self.ahead = bytes.into();
                self.ahead.len() as u64
            }),
            Some(Flight::Write(job, _)) => ready!(job.poll_unpin(cx)).map(|count| count as u64),
            Some(Flight::Seek(job, _)) => {
                ready!(job.poll_unpin(cx)).inspect(|_| self.ahead.clear())
            }
        };
        self.flight = None;
        Poll::Ready(result)
    }

    /// Waits for an operation that was given up on. Only a write's failure concerns the next caller.
    fn settle(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let matters = matches!(self.flight, Some(Flight::Write(..) | Flight::Seek(_, None)));
        let result = ready!(self.land(cx));
        Poll::Ready(if matters { result.map(drop) } else { Ok(()) })
    }

    pub fn poll_read(
        &mut self,
        shared: &Shared,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if !matches!(self.flight, Some(Flight::Read(_))) {
            ready!(self.settle(cx))?;
            if self.ahead.is_empty() && !buf.is_empty() {
                let room = buf.len().min(CHUNK);
                let (route, job) = shared.job(move |mut file| {
                    let mut bytes = vec![0; room];
                    let count = uninterrupted(|| file.read(&mut bytes))?;
                    bytes.truncate(count);
                    Ok(bytes)
                });
                self.flight = Some(Flight::Read(pool::start(kind!("File::read"), route, job)));
            }
        }
        ready!(self.land(cx))?;
        Poll::Ready(self.ahead.read(buf))
    }

    pub fn poll_write(
        &mut self,
        shared: &Shared,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        while !matches!(&self.flight, Some(Flight::Write(_, request)) if request.is(buf)) {
            ready!(self.settle(cx))?;
            if !self.ahead.is_empty() {
                self.start_seek(shared, None);
                continue;
            }
            let chunk: Arc<[u8]> = buf[..buf.len().min(CHUNK)].into();
            let bytes = Arc::clone(&chunk);
            let (route, job) = shared.job(move |mut file| uninterrupted(|| file.write(&bytes)));
            let request = Request { chunk, address: buf.as_ptr().addr(), length: buf.len() };
            self.flight =
                Some(Flight::Write(pool::start(kind!("File::write"), route, job), request));
            break;
        }
        self.land(cx).map_ok(|count| count as usize)
    }

    pub fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match self.flight {
            Some(Flight::Write(..)) => self.settle(cx),
            _ => Poll::Ready(Ok(())),
        }
    }

    pub fn poll_seek(
        &mut self,
        shared: &Shared,
        cx: &mut Context<'_>,
        to: SeekFrom,
    ) -> Poll<io::Result<u64>> {
        if !matches!(self.flight, Some(Flight::Seek(_, target)) if target == Some(to)) {
            ready!(self.settle(cx))?;
            self.start_seek(shared, Some(to));
        }
        self.land(cx)
    }

    fn start_seek(&mut self, shared: &Shared, target: Option<SeekFrom>) {
        let to = match target.unwrap_or(SeekFrom::Current(0)) {
            SeekFrom::Current(by) => SeekFrom::Current(by.saturating_sub(self.ahead.len() as i64)),
            absolute => absolute,
        };
        let (route, job) = shared.job(move |mut file| file.seek(to));
        self.flight = Some(Flight::Seek(pool::start(kind!("File::seek"), route, job), target));
    }
}
