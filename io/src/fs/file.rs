//! An open file.

use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, io};

use futures::io::{AsyncRead, AsyncSeek, AsyncWrite};
use nodeloop_executor::source::LoopId;

use super::cursor::Cursor;
use super::operation::kind;
use super::{Metadata, OpenOptions, Operation, Permissions};
use crate::pool::{self, Blocking, Lane, Route};

/// An open file, with futures-io's read, write and seek: Node's `FileHandle`.
///
/// Its operations run on the pool in call order, and resume in the poll phase. A write is
/// acknowledged only once it is done, so there is nothing to flush. Dropping the file closes it on
/// the pool, after what was begun.
///
/// A read that is given up on loses no bytes. A write that is given up on still happens, and its
/// error goes to the next call. The traits cannot tell that from a write that is polled again, so
/// the next write is taken for it if it has the same bytes, or the same buffer with more behind them.
#[doc(alias = "FileHandle")]
pub struct File {
    /// `None` only while it is being closed.
    shared: Option<Shared>,
    cursor: Cursor,
}

/// What every operation on one file needs.
pub(super) struct Shared {
    file: Arc<std::fs::File>,
    lane: Lane,
}

impl Shared {
    /// The route and the job that run `f` after the file's earlier operations.
    pub fn job<T, F>(&self, f: F) -> (Route, impl FnOnce() -> T + Send + 'static + use<T, F>)
    where
        F: FnOnce(&std::fs::File) -> T + Send + 'static,
    {
        let file = Arc::clone(&self.file);
        (Route::InOrder(self.lane.clone()), move || f(&file))
    }

    #[track_caller]
    fn close(self) -> Blocking<()> {
        pool::start(kind!("File::close"), Route::InOrder(self.lane), move || drop(self.file))
    }
}

impl File {
    /// Opens a file for reading.
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> Operation<File> {
        OpenOptions::new().read(true).open(path)
    }

    /// Opens a file for writing, making or emptying it.
    #[track_caller]
    pub fn create(path: impl AsRef<Path>) -> Operation<File> {
        OpenOptions::new().write(true).create(true).truncate(true).open(path)
    }

    /// Makes a file for reading and writing, and fails if it exists.
    #[track_caller]
    pub fn create_new(path: impl AsRef<Path>) -> Operation<File> {
        OpenOptions::new().read(true).write(true).create_new(true).open(path)
    }

    /// The same as [`OpenOptions::new`].
    pub fn options() -> OpenOptions {
        OpenOptions::new()
    }

    /// The file's metadata.
    #[doc(alias = "fstat")]
    #[track_caller]
    pub fn metadata(&self) -> Operation<Metadata> {
        let (route, job) = self.shared().job(std::fs::File::metadata);
        Operation::query(kind!("File::metadata"), route, job)
    }

    /// Writes the contents and the metadata through to the device.
    #[doc(alias = "fsync")]
    #[track_caller]
    pub fn sync_all(&self) -> Operation<()> {
        let (route, job) = self.shared().job(std::fs::File::sync_all);
        Operation::change(kind!("File::sync_all"), route, job)
    }

    /// Writes the contents through to the device.
    #[doc(alias = "fdatasync")]
    #[track_caller]
    pub fn sync_data(&self) -> Operation<()> {
        let (route, job) = self.shared().job(std::fs::File::sync_data);
        Operation::change(kind!("File::sync_data"), route, job)
    }

    /// Cuts the file to `size`, or fills it up to that with zeros.
    #[doc(alias = "ftruncate")]
    #[track_caller]
    pub fn set_len(&self, size: u64) -> Operation<()> {
        let (route, job) = self.shared().job(move |file| file.set_len(size));
        Operation::change(kind!("File::set_len"), route, job)
    }

    /// Sets the file's permissions.
    #[doc(alias = "fchmod")]
    #[track_caller]
    pub fn set_permissions(&self, permissions: Permissions) -> Operation<()> {
        let (route, job) = self.shared().job(move |file| file.set_permissions(permissions));
        Operation::change(kind!("File::set_permissions"), route, job)
    }

    /// Closes the file after what was begun, and resumes when it is closed: `FileHandle.close`.
    ///
    /// Dropping the file does the same, with nothing to await. futures-io's `close` only waits for a
    /// write, and leaves the file open.
    #[doc(alias = "close")]
    #[track_caller]
    pub fn destroy(mut self) -> Blocking<()> {
        self.shared.take().expect("only closing takes it").close()
    }

    fn shared(&self) -> &Shared {
        self.shared.as_ref().expect("only closing takes it")
    }

    fn parts(self: Pin<&mut Self>) -> (&mut Cursor, &Shared) {
        let this = self.get_mut();
        (&mut this.cursor, this.shared.as_ref().expect("only closing takes it"))
    }
}

impl From<std::fs::File> for File {
    fn from(file: std::fs::File) -> Self {
        let shared = Shared { file: Arc::new(file), lane: Lane::default() };
        File { shared: Some(shared), cursor: Cursor::default() }
    }
}

impl AsyncRead for File {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let (cursor, shared) = self.parts();
        cursor.poll_read(shared, cx, buf)
    }
}

impl AsyncWrite for File {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let (cursor, shared) = self.parts();
        cursor.poll_write(shared, cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.cursor.poll_flush(cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl AsyncSeek for File {
    fn poll_seek(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        to: io::SeekFrom,
    ) -> Poll<io::Result<u64>> {
        let (cursor, shared) = self.parts();
        cursor.poll_seek(shared, cx, to)
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // Closing can block, as on a network file system, so a loop's thread leaves it to the pool.
        if let Some(shared) = self.shared.take().filter(|_| LoopId::current().is_some()) {
            shared.close();
        }
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shared().file.fmt(f)
    }
}
