//! An open file, and the ways to open one.

use std::fmt;
use std::fs::{Metadata, Permissions};
use std::io::{self, IoSlice};
use std::panic::Location;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::future::FusedFuture;
use futures::io::{AsyncRead, AsyncSeek, AsyncWrite};

use super::access::{Access, Course, Effect};
use super::cursor::Cursor;
use super::job;
use super::open::{OpenFile, Origin};
use super::operation::{Fault, Operation};
use crate::op::pool_job;
use crate::pool::Blocking;
use crate::stream::to_end;
use crate::sys::{file, into_bytes};

/// An open file, with futures-io's read, write and seek: Node's `FileHandle`.
///
/// Its operations run on the pool in call order, and resume in the poll phase. On a pipe or a
/// terminal, reads and writes do not wait for each other. A read or a seek that is given up has no
/// effect.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("notes.txt");
/// use futures::AsyncSeekExt;
/// use nodeloop::fs::File;
/// use std::io::SeekFrom;
///
/// nodeloop::block_on(async {
///     let mut file = File::create_new(path).await?;
///     file.write_all(b"hello world").await?;
///     file.seek(SeekFrom::Start(6)).await?;
///
///     let mut rest = String::new();
///     file.read_to_string(&mut rest).await?;
///     assert_eq!(rest, "world");
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
///
/// # Writing
/// [`write_all`](File::write_all) and [`write`](File::write), called on the `File` itself, resume once
/// the bytes are in the file. Wrappers and generic code use `AsyncWrite`, which accepts the bytes at
/// once and writes them in the background. Bytes that were accepted reach the file, also if it
/// is dropped, main fails or the process exits. `flush`, `close` and `sync_all` wait for them, and
/// for a regular file so does any later `fs` call of the loop. Flush before `std::fs` or another
/// program looks.
///
/// If such a write fails, the file's next call returns the error. With no next call, it is an uncaught
/// panic, or if the file is never dropped, an error at exit. Meanwhile the file cannot be
/// [renamed](super::rename).
///
/// Dropping a file closes it at once, or if it has operations under way, after those.
#[doc(alias = "FileHandle")]
pub struct File {
    cursor: Cursor,
}

impl File {
    /// Opens a file for reading.
    ///
    /// ```
    /// use futures::{AsyncBufReadExt, io::BufReader};
    /// use nodeloop::fs::File;
    ///
    /// nodeloop::block_on(async {
    ///     let (mut file, mut line) = (BufReader::new(File::open("Cargo.toml").await?), String::new());
    ///     file.read_line(&mut line).await?;
    ///     assert!(line.ends_with('\n'));
    ///     std::io::Result::Ok(())
    /// })?;
    /// # std::io::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> Operation<File> {
        OpenOptions::new().read(true).open(path)
    }

    /// Opens a file for writing, making or emptying it.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("notes.txt");
    /// use futures::{AsyncWriteExt, io::BufWriter};
    /// use nodeloop::fs::File;
    ///
    /// nodeloop::block_on(async {
    ///     // Many small writes become one job.
    ///     let mut out = BufWriter::new(File::create(&path).await?);
    ///     for number in 1..=3 {
    ///         out.write_all(format!("{number}\n").as_bytes()).await?;
    ///     }
    ///     out.flush().await?;
    ///     assert_eq!(std::fs::read(&path)?, b"1\n2\n3\n");
    ///     std::io::Result::Ok(())
    /// })?;
    /// # std::io::Result::Ok(())
    /// ```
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

    /// Writes all of `buf`, and resumes once it is in the file: `FileHandle.writeFile`.
    ///
    /// It begins now, and goes on if its future is dropped. On a file that is opened to append, it is
    /// one piece, which no other handle's write breaks into.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("notes.txt");
    /// use nodeloop::{Phase, fs::File, phase};
    ///
    /// nodeloop::block_on(async {
    ///     File::create(&path).await?.write_all(b"saved").await?;
    ///     assert_eq!((std::fs::read_to_string(&path)?, phase()), ("saved".into(), Phase::Poll));
    ///     std::io::Result::Ok(())
    /// })?;
    /// # std::io::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn write_all(&mut self, buf: &[u8]) -> Written<'_, ()> {
        Written { job: self.cursor.write_awaited(buf), cursor: &mut self.cursor, output: () }
    }

    /// As [`write_all`](File::write_all), with the length of `buf` as its result: `FileHandle.write`.
    #[track_caller]
    pub fn write(&mut self, buf: &[u8]) -> Written<'_, usize> {
        Written { job: self.cursor.write_awaited(buf), cursor: &mut self.cursor, output: buf.len() }
    }

    /// Reads `length` bytes from `offset` on, or fewer if the file ends first: `FileHandle.read` with a
    /// position. The file's own position stays.
    ///
    /// ```
    /// nodeloop::block_on(async {
    ///     let file = nodeloop::fs::File::open("Cargo.toml").await?;
    ///     assert_eq!(file.read_at(1, 4).await?, &std::fs::read("Cargo.toml")?[1..5]);
    ///     std::io::Result::Ok(())
    /// })?;
    /// # std::io::Result::Ok(())
    /// ```
    #[doc(alias = "pread")]
    #[track_caller]
    pub fn read_at(&self, offset: u64, length: usize) -> Operation<Vec<u8>> {
        self.open_file()
            .query(pool_job!("File::read_at"), move |it| file::read_at(it, offset, length))
    }

    /// Writes all of `buf` from `offset` on: `FileHandle.write` with a position. The file's own position
    /// stays. On a file that is opened to append, Linux writes to the end all the same.
    ///
    /// A `Vec<u8>` or a `String` moves to the pool, and anything else is copied.
    #[doc(alias = "pwrite", alias = "write_at")]
    #[track_caller]
    pub fn write_all_at(&self, buf: impl AsRef<[u8]>, offset: u64) -> Operation<()> {
        self.cursor.version.note_own_change();
        let bytes = into_bytes(buf);
        self.open_file().change(pool_job!("File::write_all_at"), move |it| {
            file::write_all_at(it, &bytes, offset)
                .map_err(|error| Fault::in_write(error, it.metadata()))
        })
    }

    /// A second handle of the same open file, once what was begun is done. The two share their position
    /// and their lock, but each orders only its own operations.
    #[doc(alias = "dup")]
    #[track_caller]
    pub fn try_clone(&self) -> Operation<File> {
        let original = Arc::clone(self.open_file());
        self.open_file().query(pool_job!("File::try_clone"), move |file| {
            let (metadata, (file, origin)) = (file.metadata()?, original.duplicate()?);
            Ok(File { cursor: Cursor::new(file, Some(&metadata), origin) })
        })
    }

    /// The file as one of std's, once what was begun is done.
    ///
    /// Its position is after the last byte that a read has handed out. A pipe or a terminal has none, so
    /// there the bytes of a read that was given up are lost.
    ///
    /// # Errors
    /// That of an earlier write, and then the file is closed.
    #[track_caller]
    pub fn into_std(self) -> Operation<std::fs::File> {
        let (file, rewind) = self.cursor.into_file();
        Operation::query(pool_job!("File::into_std"), file.access(Effect::None), move || match file
            .into_std(rewind)
        {
            (_, Some(failure)) => Err(Fault::from(failure)),
            (file, None) => Ok(file?),
        })
    }

    /// Whether it is a terminal.
    #[doc(alias = "isatty")]
    pub fn is_terminal(&self) -> bool {
        io::IsTerminal::is_terminal(&self.open_file().std)
    }

    /// The file's metadata.
    #[doc(alias = "fstat")]
    #[track_caller]
    pub fn metadata(&self) -> Operation<Metadata> {
        self.open_file().query(pool_job!("File::metadata"), std::fs::File::metadata)
    }

    /// Writes the contents and the metadata through to the device.
    #[doc(alias = "fsync")]
    #[track_caller]
    pub fn sync_all(&self) -> Operation<()> {
        self.open_file().change(pool_job!("File::sync_all"), std::fs::File::sync_all)
    }

    /// Writes the contents through to the device.
    #[doc(alias = "fdatasync")]
    #[track_caller]
    pub fn sync_data(&self) -> Operation<()> {
        self.open_file().change(pool_job!("File::sync_data"), std::fs::File::sync_data)
    }

    /// Cuts the file to `size`, or fills it up to that with zeros.
    #[doc(alias = "ftruncate")]
    #[track_caller]
    pub fn set_len(&self, size: u64) -> Operation<()> {
        self.cursor.version.note_own_change();
        self.open_file().change(pool_job!("File::set_len"), move |file| file.set_len(size))
    }

    /// Sets the file's permissions.
    #[doc(alias = "fchmod")]
    #[track_caller]
    pub fn set_permissions(&self, permissions: Permissions) -> Operation<()> {
        let set = move |file: &std::fs::File| file.set_permissions(permissions);
        let access =
            self.open_file().access(Effect::Change(Vec::new())).going(Course::NeedsNoSpace);
        Operation::change(
            pool_job!("File::set_permissions"),
            access,
            self.open_file().unless_failed(set),
        )
    }

    /// Closes the file on the pool after what was begun, and resumes when it is closed:
    /// `FileHandle.close`. Use it where closing can take long, as on a network file system.
    ///
    /// futures-io's `close` only flushes, and leaves the file open.
    #[doc(alias = "close")]
    #[track_caller]
    pub fn destroy(self) -> Closed {
        let access = self.open_file().access(Effect::None).going(Course::Infallible);
        Closed(job::start(pool_job!("File::close"), access, self.cursor.into_closer()))
    }

    pub(super) fn open_file(&self) -> &Arc<OpenFile> {
        self.cursor.file()
    }

    /// Has the next read give `bytes` first, which are the end of the latest read.
    pub(crate) fn put_back(&mut self, bytes: &[u8]) {
        self.cursor.put_back(bytes);
    }
}

#[cfg(all(target_os = "linux", not(nodeloop_portable)))]
impl File {
    /// Whether it is no pipe, socket or terminal.
    pub(crate) fn has_position(&self) -> bool {
        !self.open_file().is_stream
    }

    /// A job in which `read` reads on from where the caller is. Giving it up does not take that back.
    pub(crate) fn read_with<T: Send + 'static>(
        &mut self,
        read: impl FnOnce(&std::fs::File) -> io::Result<T> + Send + 'static,
    ) -> Operation<T> {
        let rewind = self.cursor.rewind();
        self.open_file().query_from(pool_job!("File::read"), rewind, read)
    }
}

impl From<std::fs::File> for File {
    #[track_caller]
    fn from(file: std::fs::File) -> Self {
        let (metadata, origin) =
            (file.metadata().ok(), Origin { path: None, site: Location::caller() });
        File { cursor: Cursor::new(file, metadata.as_ref(), origin) }
    }
}

/// Makes the file a child's standard stream.
///
/// The thread blocks until what was begun on a regular file is done, so that the child's output follows
/// it; `flush` first to avoid that. A write that has failed is then an uncaught panic.
///
/// # Panics
/// If a pipe still has an operation under way, and the process is out of descriptors.
impl From<File> for std::process::Stdio {
    #[track_caller]
    fn from(file: File) -> Self {
        let (file, rewind) = file.cursor.into_file();
        if !file.is_stream {
            file.access(Effect::None).lane.inspect(|lane| lane.run_through(u64::MAX));
        }
        let (file, _reported_as_it_is_dropped) = file.into_std(rewind);
        file.expect("cannot hand a `File` to a child: await `into_std` to get this as an error")
            .into()
    }
}

#[cfg(unix)]
impl std::os::fd::AsFd for File {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.open_file().std.as_fd()
    }
}

impl AsyncRead for File {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.cursor.poll_read(cx, buf)
    }
}

to_end::methods!(File);
crate::stream::tokio::read!(for File);
crate::stream::tokio::write!(for File, vectored: true);

impl to_end::Append for File {
    fn poll_append(
        &mut self,
        cx: &mut Context<'_>,
        bytes: &mut Vec<u8>,
        most: usize,
    ) -> Poll<io::Result<usize>> {
        self.cursor.poll_append(cx, bytes, most)
    }
}

impl AsyncWrite for File {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.cursor.poll_write(cx, bufs)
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
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        to: io::SeekFrom,
    ) -> Poll<io::Result<u64>> {
        self.cursor.poll_seek(cx, to)
    }
}

#[cfg(feature = "tokio")]
impl tokio::io::AsyncSeek for File {
    fn start_seek(mut self: Pin<&mut Self>, to: io::SeekFrom) -> io::Result<()> {
        self.cursor.start_seek(to);
        Ok(())
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let to = self.cursor.seek_under_way().unwrap_or(io::SeekFrom::Current(0));
        self.cursor.poll_seek(cx, to)
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.open_file().std.fmt(f)
    }
}

/// The future of [`File::write_all`] and [`File::write`]. Dropping it cancels nothing.
#[must_use = "await it to know that the bytes are in the file"]
pub struct Written<'a, T> {
    job: Blocking<()>,
    cursor: &'a mut Cursor,
    output: T,
}

impl<T: Copy + Unpin> Future for Written<'_, T> {
    type Output = io::Result<T>;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        ready!(Pin::new(&mut self.job).poll(cx));
        Poll::Ready(self.cursor.all_written().map(|()| self.output))
    }
}

impl<T: Copy + Unpin> FusedFuture for Written<'_, T> {
    fn is_terminated(&self) -> bool {
        self.job.is_terminated()
    }
}

impl<T> fmt::Debug for Written<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Written").finish_non_exhaustive()
    }
}

/// The future of [`File::destroy`]. Dropping it cancels nothing.
#[derive(Debug)]
pub struct Closed(Blocking<()>);

impl Future for Closed {
    type Output = ();

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0).poll(cx)
    }
}

impl FusedFuture for Closed {
    fn is_terminated(&self) -> bool {
        self.0.is_terminated()
    }
}

/// The flags of Node's `fs.open`, set as on [`std::fs::OpenOptions`].
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("notes.txt");
/// use nodeloop::fs::OpenOptions;
///
/// nodeloop::block_on(async {
///     for line in ["one\n", "two\n"] {
///         let mut log = OpenOptions::new().create(true).append(true).open(&path).await?;
///         log.write_all(line.as_bytes()).await?;
///     }
///     assert_eq!(std::fs::read(&path)?, b"one\ntwo\n");
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Debug)]
pub struct OpenOptions {
    std: std::fs::OpenOptions,
    /// Whether opening may change the file system.
    changes: bool,
}

macro_rules! flags {
    ($($(#[$doc:meta])* $name:ident, $changes:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(&mut self, on: bool) -> &mut Self {
            self.std.$name(on);
            self.changes |= on && $changes;
            self
        }
    )*};
}

impl OpenOptions {
    /// With every flag off.
    pub fn new() -> Self {
        OpenOptions { std: std::fs::OpenOptions::new(), changes: false }
    }

    flags! {
        /// Allows reading.
        read, false;
        /// Allows writing.
        write, false;
        /// Has every write go to the end.
        append, false;
        /// Empties the file.
        truncate, true;
        /// Makes the file if it is missing.
        create, true;
        /// Makes the file, and fails if it exists.
        create_new, true;
    }

    /// Sets the permissions that a new file gets, less the process's umask. At first they are `0o666`.
    #[cfg(unix)]
    pub fn mode(&mut self, mode: u32) -> &mut Self {
        std::os::unix::fs::OpenOptionsExt::mode(&mut self.std, mode);
        self
    }

    /// Opens the file on the pool.
    #[track_caller]
    pub fn open(&self, path: impl AsRef<Path>) -> Operation<File> {
        let (options, path) = (self.std.clone(), path.as_ref().to_owned());
        let access = if self.changes { Access::opening([&path]) } else { Access::query() };
        let site = Location::caller();
        let open = move || {
            let file = options.open(&path)?;
            let metadata = file.metadata()?;
            io::Result::Ok(File {
                cursor: Cursor::new(file, Some(&metadata), Origin { path: Some(path), site }),
            })
        };
        if self.changes {
            Operation::change(pool_job!("File::create"), access, open)
        } else {
            Operation::query(pool_job!("File::open"), access, open)
        }
    }
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// For the flags of one system, such as Unix's `custom_flags`.
impl From<std::fs::OpenOptions> for OpenOptions {
    fn from(std: std::fs::OpenOptions) -> Self {
        OpenOptions { std, changes: true }
    }
}
