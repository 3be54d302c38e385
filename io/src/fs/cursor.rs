//! Reads, writes and seeks of one file, when the caller may give up on any of them.
//!
//! The I/O traits promise that a call which returns `Pending` has had no effect.
//! - A write keeps that promise by beginning only once it returns `Ready` and takes the bytes.
//! - A read or a seek has to begin before it can answer. If its caller gives up and makes another
//!   call, that call's job first moves the position back.
//!
//! Reads and writes each have their own job to wait for, since after `split` they belong to two tasks.

use std::collections::VecDeque;
use std::io::{self, IoSlice, Read, SeekFrom};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::FutureExt;
use nodeloop_executor::source::{self, LoopId};
use nodeloop_executor::{Phase, phase};

use super::access::{Access, Course, Effect};
use super::interrupt::Interrupter;
use super::job;
use super::journal;
use super::open::{OpenFile, Origin, Rewind};
use super::version::Version;
use crate::op::{Blame, Label, pool_job, require_loop};
use crate::pool::Blocking;
use crate::reactor::unread::prepend;
use crate::stream::slices;
use crate::stream::to_end::UNLIMITED;

/// The most that one read asks for.
const CHUNK: usize = 2 << 20;
/// What a pipe holds.
const PIPE_CHUNK: usize = 64 << 10;

pub struct Cursor {
    /// `None` only while it is being closed.
    file: Option<Arc<OpenFile>>,
    /// Bytes that were read for a caller who gave up, or who came back with less room.
    ahead: VecDeque<u8>,
    reading: Option<Reading>,
    /// The thread's count of changes to files when the latest read began.
    changes_before_read: u64,
    pub version: Version,
    /// A seek whose result has not been given, and where it was asked to go.
    seeking: Option<(Blocking<io::Result<u64>>, SeekFrom)>,
    writing: Writing,
    interrupter: Interrupter,
}

/// A read whose result has not been given.
struct Reading {
    job: Blocking<io::Result<Vec<u8>>>,
    /// A write or a seek has taken it back. It is kept only to wake its task.
    undone: bool,
    /// How often it has been polled. A caller who waits for nothing else does that twice.
    polls: u32,
    /// It replaces a read whose result was out of date. Its own result stands in any case, or the
    /// reader of a file that changes all the time would starve.
    is_repeat: bool,
}

/// What a flush has to wait for.
enum Writing {
    Idle,
    /// The job of bytes that were accepted, and its loop.
    Accepted(Blocking<()>, LoopId),
    /// The job belongs to a `Written`, which may have been dropped.
    Unknown,
}

impl Cursor {
    /// `metadata` is `None` if the system has refused it.
    pub fn new(file: std::fs::File, metadata: Option<&std::fs::Metadata>, origin: Origin) -> Self {
        Cursor {
            file: Some(Arc::new(OpenFile::new(file, metadata, origin))),
            ahead: VecDeque::new(),
            reading: None,
            changes_before_read: 0,
            version: Version::new(metadata),
            seeking: None,
            writing: Writing::Idle,
            interrupter: Interrupter::default(),
        }
    }

    pub fn file(&self) -> &Arc<OpenFile> {
        self.file.as_ref().expect("only closing takes it")
    }

    /// The job that closes the file.
    pub fn into_closer(mut self) -> impl FnOnce() + use<> {
        let file = self.file.take();
        move || drop(file)
    }

    /// The file, and how far its position is from where the caller takes it to be.
    pub fn into_file(mut self) -> (Arc<OpenFile>, Rewind) {
        let rewind = self.rewind();
        (self.file.take().expect("only closing takes it"), rewind)
    }

    /// Starts a job that runs after the file's earlier ones.
    fn start<T: Send + 'static>(
        &self,
        label: Label,
        access: Access,
        f: impl FnOnce(&OpenFile) -> T + Send + 'static,
    ) -> Blocking<T> {
        let file = Arc::clone(self.file());
        job::start(label, access, move || f(&file))
    }

    /// Forgets what the caller has not been told, and returns how the next job has to make up for it.
    pub fn rewind(&mut self) -> Rewind {
        let seeking = self.seeking.take().is_some();
        if self.file().is_stream {
            return Rewind::default();
        }
        let reading =
            self.reading.as_mut().is_some_and(|it| !std::mem::replace(&mut it.undone, true));
        Rewind { unread: std::mem::take(&mut self.ahead).len(), undo: reading || seeking }
    }

    pub fn poll_read(&mut self, cx: &mut Context<'_>, buf: &mut [u8]) -> Poll<io::Result<usize>> {
        if !buf.is_empty() {
            ready!(self.poll_fill(cx, Some(buf.len().min(CHUNK))))?;
        }
        Poll::Ready(self.ahead.read(buf))
    }

    /// Undoes the handing out of `bytes`, which are the end of the latest read.
    pub fn put_back(&mut self, bytes: &[u8]) {
        prepend(&mut self.ahead, bytes);
    }

    /// Appends all that one job can read, up to `most` bytes.
    pub fn poll_append(
        &mut self,
        cx: &mut Context<'_>,
        bytes: &mut Vec<u8>,
        most: usize,
    ) -> Poll<io::Result<usize>> {
        if most != UNLIMITED {
            ready!(self.poll_fill(cx, Some(most.min(CHUNK))))?;
            let front = self.ahead.as_slices().0;
            let count = front.len().min(most);
            bytes.extend_from_slice(&front[..count]);
            self.ahead.drain(..count);
            return Poll::Ready(Ok(count));
        }
        ready!(self.poll_fill(cx, None))?;
        let read = Vec::from(std::mem::take(&mut self.ahead));
        let count = read.len();
        if bytes.is_empty() && bytes.capacity() < count {
            *bytes = read;
        } else {
            bytes.extend(read);
        }
        Poll::Ready(Ok(count))
    }

    /// Reads up to `room` bytes into `ahead`, or with `None` the rest, unless that has some.
    fn poll_fill(&mut self, cx: &mut Context<'_>, room: Option<usize>) -> Poll<io::Result<()>> {
        self.reading.take_if(|reading| reading.undone);
        let must_read = match self.reading {
            _ if self.version.take_own_change() && !self.file().is_stream => true,
            Some(_) => false,
            None => self.ahead.is_empty() || self.is_out_of_date(false),
        };
        if must_read {
            self.start_read(room, false)?;
        }
        while let Some(reading) = &mut self.reading {
            reading.polls = reading.polls.saturating_add(1);
            let result = ready!(reading.job.poll_unpin(cx));
            let (is_late, is_repeat) =
                (reading.polls > 2 || phase() != Phase::Poll, reading.is_repeat);
            if !is_repeat && result.is_ok() && self.is_out_of_date(is_late) {
                self.start_read(room, true)?;
                continue;
            }
            self.reading = None;
            let result = result.map(|bytes| self.ahead = bytes.into());
            return Poll::Ready(self.file().take_failure().and(result));
        }
        Poll::Ready(Ok(()))
    }

    /// Whether the file has changed under the latest read. The system is asked only if the read's
    /// result `is_late`, as that of a given-up read is, or if the loop has changed some file meanwhile.
    fn is_out_of_date(&mut self, is_late: bool) -> bool {
        let Some(file) = self.file.as_ref().filter(|file| !file.is_stream) else { return false };
        let changes = journal::changes_begun();
        let before = std::mem::replace(&mut self.changes_before_read, changes);
        (is_late || changes != before) && self.version.has_changed(&file.std)
    }

    fn start_read(&mut self, room: Option<usize>, is_repeat: bool) -> io::Result<()> {
        let (label, rewind) = (self.file().label(pool_job!("File::read")), self.rewind());
        let job = if self.file().is_stream {
            // Outside the lane, where it would hold up the write whose answer it waits for.
            let (file, reader) = (Arc::clone(self.file()), self.interrupter.reader()?);
            let access = Access { lane: None, ..file.access(Effect::None) };
            job::start(label, access, move || reader.read(&file.std, room.unwrap_or(PIPE_CHUNK)))
        } else {
            self.start(label, self.file().access(Effect::None), move |file| file.read(rewind, room))
        };
        self.changes_before_read = journal::changes_begun();
        self.reading = Some(Reading { job, undone: false, polls: 0, is_repeat });
        Ok(())
    }

    pub fn seek_under_way(&self) -> Option<SeekFrom> {
        self.seeking.as_ref().map(|(_, to)| *to)
    }

    pub fn start_seek(&mut self, to: SeekFrom) {
        let (label, rewind) = (self.file().label(pool_job!("File::seek")), self.rewind());
        self.seeking = Some((
            self.start(label, self.file().access(Effect::None), move |it| it.seek(rewind, to)),
            to,
        ));
    }

    pub fn poll_seek(&mut self, cx: &mut Context<'_>, to: SeekFrom) -> Poll<io::Result<u64>> {
        if self.seek_under_way() != Some(to) {
            self.start_seek(to);
        }
        let (job, _) = self.seeking.as_mut().expect("it has just been set");
        let result = ready!(job.poll_unpin(cx));
        // If an earlier write has failed, the seek counts as given up.
        self.file().take_failure()?;
        self.seeking = None;
        // A device with a position may have been read ahead.
        Poll::Ready(result.inspect(|_| self.ahead.clear()))
    }

    fn start_write(&mut self, label: Label, effect: Effect, bytes: Vec<u8>) -> Blocking<()> {
        let (rewind, blame) = (self.rewind(), Blame::new(label, None));
        let access = self.file().access(effect).going(Course::Writes);
        self.start(label, access, move |file| file.write(rewind, &bytes, blame))
    }

    /// Accepts the bytes once the previous write is done, so that a slow disk holds the caller back.
    #[track_caller]
    pub fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let home = require_loop("a write to a `File` was made");
        ready!(self.poll_flush(cx))?;
        let mut bytes = Vec::with_capacity(slices::total(bufs));
        bufs.iter().for_each(|buf| bytes.extend_from_slice(buf));
        let count = bytes.len();
        if count > 0 {
            let label = self.file().label(pool_job!("File::write"));
            let job = self.start_write(label, Effect::Accepted, bytes);
            self.writing = Writing::Accepted(job, home);
        }
        Poll::Ready(Ok(count))
    }

    /// Starts a write whose caller waits for the job itself, and then calls `all_written`.
    #[track_caller]
    pub fn write_awaited(&mut self, buf: &[u8]) -> Blocking<()> {
        self.writing = Writing::Unknown;
        self.start_write(pool_job!("File::write"), Effect::Change(Vec::new()), buf.to_vec())
    }

    pub fn all_written(&mut self) -> io::Result<()> {
        self.writing = Writing::Idle;
        self.file().take_failure()
    }

    #[track_caller]
    pub fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        loop {
            match &mut self.writing {
                Writing::Idle => break,
                Writing::Accepted(job, home) if home.is_current() => {
                    break ready!(job.poll_unpin(cx));
                }
                // There is no job of this loop to wait for, so an empty one goes behind the writes.
                _ => {
                    let home = require_loop("a flush of a `File` was made");
                    let access = self.file().access(Effect::None).going(Course::Infallible);
                    let job = self.start(pool_job!("File::flush"), access, |_| ());
                    self.writing = Writing::Accepted(job, home);
                }
            }
        }
        Poll::Ready(self.all_written())
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        // Node's close is a job, which the explorer varies, and its stored tokens count.
        if self.file.is_some() && source::has_chooser() {
            let access = self.file().access(Effect::None).going(Course::Infallible);
            job::start(pool_job!("File::close"), access, || ());
        }
    }
}
