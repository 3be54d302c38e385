//! What a `File` shares with its jobs on the pool. The last of them to go closes the file.

use std::fs::Metadata;
use std::io::{self, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use super::access::{Access, Effect};
use super::lane::Lane;
use super::operation::{Fault, Operation};
use crate::chance::disk;
use crate::op::{Blame, Caller, Failure, Label};
use crate::sys::file::{self, FileId};
use crate::sys::lock;

pub struct OpenFile {
    pub std: std::fs::File,
    /// It is a pipe, a socket or a terminal: its reads and writes share no position, and may wait
    /// for ever.
    pub is_stream: bool,
    id: FileId,
    origin: Origin,
    lane: Lane,
    /// How far the latest read or seek moved the position, in case it has to be taken back.
    moved: AtomicI64,
    /// The failure of a write, which waits here for the file's next call to return it.
    failure: Mutex<Option<Failure>>,
}

/// Where a file comes from, for reports.
#[derive(Clone)]
pub struct Origin {
    /// `None` if it was made from a file of std's.
    pub path: Option<PathBuf>,
    /// The line that opened or made it.
    pub site: Caller,
}

/// How to get from where the jobs have left the position to where the caller takes it to be.
#[derive(Clone, Copy, Default)]
pub struct Rewind {
    /// Bytes that were read, and not handed out.
    pub unread: usize,
    /// The latest read or seek was given up.
    pub undo: bool,
}

impl OpenFile {
    /// `metadata` is `None` if the system has refused it.
    pub fn new(std: std::fs::File, metadata: Option<&Metadata>, origin: Origin) -> Self {
        let can_seek = || (&std).stream_position().is_ok();
        OpenFile {
            is_stream: !metadata.map_or_else(can_seek, file::has_position),
            std,
            id: metadata.map_or(FileId::UNKNOWN, FileId::of),
            origin,
            lane: Lane::default(),
            moved: AtomicI64::new(0),
            failure: Mutex::new(None),
        }
    }

    /// For a job that runs after the file's earlier ones.
    pub fn access(&self, effect: Effect) -> Access {
        let effect = if self.is_stream { Effect::None } else { effect };
        Access { lane: Some(self.lane.clone()), file: Some(self.id), effect, ..Access::query() }
    }

    pub fn query<T: Send + 'static>(
        self: &Arc<Self>,
        label: Label,
        f: impl FnOnce(&std::fs::File) -> io::Result<T> + Send + 'static,
    ) -> Operation<T> {
        Operation::query(label, self.access(Effect::None), self.unless_failed(f))
    }

    /// As `query`, for an `f` that uses the position.
    #[cfg(all(target_os = "linux", not(nodeloop_portable)))]
    pub fn query_from<T: Send + 'static>(
        self: &Arc<Self>,
        label: Label,
        rewind: Rewind,
        f: impl FnOnce(&std::fs::File) -> io::Result<T> + Send + 'static,
    ) -> Operation<T> {
        let (file, f) = (Arc::clone(self), self.unless_failed(f));
        Operation::query(label, self.access(Effect::None), move || {
            file.rewind(rewind)?;
            f()
        })
    }

    pub fn change<E: Into<Fault> + 'static>(
        self: &Arc<Self>,
        label: Label,
        f: impl FnOnce(&std::fs::File) -> Result<(), E> + Send + 'static,
    ) -> Operation<()> {
        Operation::change(label, self.access(Effect::Change(Vec::new())), self.unless_failed(f))
    }

    /// Calls `f` even if an earlier write has failed, and then reports that failure.
    pub fn finally(
        self: &Arc<Self>,
        label: Label,
        f: fn(&std::fs::File) -> io::Result<()>,
    ) -> Operation<()> {
        let (file, check) = (Arc::clone(self), self.unless_failed(|_| io::Result::Ok(())));
        Operation::change(label, self.access(Effect::None), move || {
            let result = f(&file.std);
            check().and(result.map_err(Fault::from))
        })
    }

    /// A job that calls `f`, unless it finds the failure of an earlier write to report.
    pub fn unless_failed<T, E: Into<Fault>, F: FnOnce(&std::fs::File) -> Result<T, E>>(
        self: &Arc<Self>,
        f: F,
    ) -> impl FnOnce() -> Result<T, Fault> + use<T, E, F> {
        let file = Arc::clone(self);
        move || {
            let failure = lock(&file.failure).take();
            failure.map_or_else(|| f(&file.std).map_err(E::into), |failure| Err(failure.into()))
        }
    }

    /// The label of a job that an I/O trait starts. Its caller is unknown, so the file's line stands in.
    pub fn label(&self, Label(kind, _): Label) -> Label {
        Label(kind, self.origin.site)
    }

    /// Another handle of the same open file.
    pub fn duplicate(&self) -> io::Result<(std::fs::File, Origin)> {
        Ok((self.std.try_clone()?, self.origin.clone()))
    }

    /// Gives up the descriptor, at the position where the caller takes it to be. It also hands over the
    /// failure of an earlier write.
    pub fn into_std(
        self: Arc<Self>,
        rewind: Rewind,
    ) -> (io::Result<std::fs::File>, Option<Failure>) {
        let (rewound, failure) = (self.rewind(rewind), lock(&self.failure).take());
        // Only the job of a pipe or a terminal can still be there.
        let file = Arc::try_unwrap(self).map_or_else(|it| it.std.try_clone(), |it| Ok(it.std));
        (rewound.and(file), failure)
    }

    /// Hands over the error of an earlier write.
    pub fn take_failure(&self) -> io::Result<()> {
        lock(&self.failure).take().map_or(Ok(()), |failure| Err(failure.into_error()))
    }

    fn rewind(&self, Rewind { unread, undo }: Rewind) -> io::Result<()> {
        let moved = self.moved.swap(0, Ordering::Relaxed);
        match unread as i64 + if undo { moved } else { 0 } {
            0 => Ok(()),
            back => (&self.std).seek_relative(-back),
        }
    }

    /// Reads up to `room` bytes, or with `None` to the end.
    pub fn read(&self, rewind: Rewind, room: Option<usize>) -> io::Result<Vec<u8>> {
        self.rewind(rewind).and(disk::check())?;
        let mut bytes = room.map_or(Ok(Vec::new()), |room| file::read_once(&self.std, room))?;
        if room.is_none() {
            // After some bytes, an error is left for the next read to meet again.
            let result = file::read_rest(&self.std, &mut bytes);
            result.or_else(|error| if bytes.is_empty() { Err(error) } else { Ok(0) })?;
        }
        self.moved.store(bytes.len() as i64, Ordering::Relaxed);
        Ok(bytes)
    }

    pub fn seek(&self, rewind: Rewind, to: SeekFrom) -> io::Result<u64> {
        self.rewind(rewind).and(disk::check())?;
        let (before, after) = ((&self.std).stream_position()?, (&self.std).seek(to)?);
        self.moved.store(after.wrapping_sub(before) as i64, Ordering::Relaxed);
        Ok(after)
    }

    /// Writes nothing behind a write that has failed, since that would leave a hole unnoticed.
    pub fn write(&self, rewind: Rewind, bytes: &[u8], blame: Blame) {
        let failed = lock(&self.failure).is_some();
        let write = |()| if failed { Ok(()) } else { disk::write_all(&self.std, bytes) };
        if let Err(error) = self.rewind(rewind).and_then(write) {
            let name = match &self.origin.path {
                Some(path) => format!("{path:?}"),
                None => format!("the file from {}", self.origin.site),
            };
            let cure = format!("`.await` it, or `flush` {name},");
            lock(&self.failure)
                .get_or_insert_with(|| blame.fail_with_cure(&cure, error, Some(self.id)));
        }
    }
}
