//! Listing a directory.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{FileType, Metadata};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use futures::future::FusedFuture;
use futures::{FutureExt, Stream, StreamExt};

use super::access::Access;
use super::operation::Operation;
use crate::op::pool_job;
use crate::pool::{self, Blocking, Share};

/// How many entries one pool job reads. Stored replay tokens count the jobs, so it cannot change.
const BATCH: usize = 64;

/// Opens a directory, as a stream of its entries in no particular order: `fs.opendir`.
///
/// ```
/// use nodeloop::fs;
///
/// #[nodeloop::main]
/// async fn main() -> std::io::Result<()> {
///     let (mut entries, mut names) = (fs::read_dir(".").await?, Vec::new());
///     while let Some(entry) = entries.next_entry().await? {
///         names.push(entry.file_name());
///     }
///     assert!(names.contains(&"Cargo.toml".into()));
///     Ok(())
/// }
/// ```
#[doc(alias = "readdir", alias = "opendir")]
#[track_caller]
pub fn read_dir(path: impl AsRef<Path>) -> Operation<ReadDir> {
    let path = path.as_ref().to_owned();
    let open = move || std::fs::read_dir(path).map(ReadDir::next_batch);
    Operation::query(pool_job!("fs::read_dir"), Access::query(), open)
}

/// The stream of [`read_dir`]. It reads on the pool in batches, and giving up on an entry loses none.
pub struct ReadDir {
    batch: VecDeque<io::Result<DirEntry>>,
    /// `None` at the end, and while the pool has it.
    rest: Option<std::fs::ReadDir>,
    reading: Option<Blocking<ReadDir>>,
}

impl ReadDir {
    /// The next entry, or `None` at the end: `dir.read()`.
    pub fn next_entry(&mut self) -> impl FusedFuture<Output = io::Result<Option<DirEntry>>> {
        self.next().map(Option::transpose)
    }

    fn next_batch(mut dir: std::fs::ReadDir) -> Self {
        let entries = dir.by_ref().take(BATCH);
        let batch: VecDeque<_> = entries.map(|entry| entry.map(DirEntry::new)).collect();
        ReadDir { rest: (batch.len() == BATCH).then_some(dir), batch, reading: None }
    }
}

impl Stream for ReadDir {
    type Item = io::Result<DirEntry>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.batch.is_empty() {
            if let Some(dir) = self.rest.take() {
                let read = move || ReadDir::next_batch(dir);
                self.reading = Some(pool::start(pool_job!("fs::read_dir"), Share::All, read));
            }
            if let Some(reading) = &mut self.reading {
                *self = ready!(reading.poll_unpin(cx));
            }
        }
        Poll::Ready(self.batch.pop_front())
    }
}

impl fmt::Debug for ReadDir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadDir").finish_non_exhaustive()
    }
}

/// One entry of a directory: Node's `Dirent`.
#[doc(alias = "Dirent")]
#[derive(Clone, Debug)]
pub struct DirEntry(Arc<std::fs::DirEntry>, Option<FileType>);

impl DirEntry {
    fn new(entry: std::fs::DirEntry) -> Self {
        let file_type = entry.file_type().ok();
        DirEntry(Arc::new(entry), file_type)
    }

    /// The directory's path, joined with the entry's name.
    pub fn path(&self) -> PathBuf {
        self.0.path()
    }

    /// The entry's name.
    pub fn file_name(&self) -> OsString {
        self.0.file_name()
    }

    /// The entry's metadata, without following a symbolic link.
    #[track_caller]
    pub fn metadata(&self) -> Operation<Metadata> {
        let entry = Arc::clone(&self.0);
        Operation::query(pool_job!("DirEntry::metadata"), Access::query(), move || entry.metadata())
    }

    /// The entry's type, without following a symbolic link. It was read with the entry, so this
    /// continues at once, unless that failed.
    #[track_caller]
    pub fn file_type(&self) -> Operation<FileType> {
        if let Some(file_type) = self.1 {
            return Operation::done(file_type);
        }
        let entry = Arc::clone(&self.0);
        Operation::query(pool_job!("DirEntry::file_type"), Access::query(), move || {
            entry.file_type()
        })
    }
}
