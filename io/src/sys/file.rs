//! Blocking calls on open files, and what kind of file one is.

use std::fs::{File, Metadata};
#[cfg(not(target_os = "linux"))]
use std::io::Read;
use std::io::{self, Write};

#[cfg(unix)]
use super::descriptor::{Direction, wait_until_ready};

/// Tells a file from others, under any of its names: a device and an inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId(u64, u64);

impl FileId {
    /// For a file that the system did not identify, as on Windows, where stable Rust cannot.
    pub const UNKNOWN: FileId = FileId(0, 0);

    pub fn of(_metadata: &Metadata) -> Self {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        #[cfg(unix)]
        return FileId(_metadata.dev(), _metadata.ino());
        #[cfg(windows)]
        return FileId::UNKNOWN;
    }

    pub fn may_be(self, other: FileId) -> bool {
        self == other || self == FileId::UNKNOWN
    }
}

/// What one `fstat` says about a descriptor that the process has inherited.
#[cfg(unix)]
#[derive(Clone, Copy, PartialEq)]
pub struct Inherited {
    pub id: FileId,
    /// It is a pipe or a socket, so a call on it can wait for another program.
    pub is_pipe: bool,
}

#[cfg(unix)]
impl Inherited {
    /// `None` if the descriptor has been closed.
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    pub fn of(file: impl std::os::fd::AsFd) -> io::Result<Option<Self>> {
        use rustix::fs::FileType::{self, Fifo, Socket};

        match rustix::fs::fstat(file) {
            Ok(stat) => Ok(Some(Inherited {
                id: FileId(stat.st_dev as u64, stat.st_ino as u64),
                is_pipe: matches!(FileType::from_raw_mode(stat.st_mode), Fifo | Socket),
            })),
            Err(rustix::io::Errno::BADF) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

/// Whether reads and writes share a position, as those of a pipe or a terminal do not.
pub fn has_position(metadata: &Metadata) -> bool {
    #[cfg(unix)]
    if std::os::unix::fs::FileTypeExt::is_block_device(&metadata.file_type()) {
        return true;
    }
    metadata.is_file() || metadata.is_dir()
}

/// Makes `call` again for as long as a signal interrupts it.
pub fn uninterrupted<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// One `read` call, for up to `room` bytes.
pub fn read_once(file: &File, room: usize) -> io::Result<Vec<u8>> {
    #[cfg(unix)]
    {
        // Into spare capacity, which needs no zeroing.
        let mut bytes = Vec::with_capacity(room);
        rustix::io::retry_on_intr(|| {
            rustix::io::read(file, rustix::buffer::spare_capacity(&mut bytes))
        })?;
        Ok(bytes)
    }
    #[cfg(windows)]
    {
        let mut bytes = vec![0; room];
        let count = uninterrupted(|| (&*file).read(&mut bytes))?;
        bytes.truncate(count);
        Ok(bytes)
    }
}

/// Appends all the rest of a file. It makes the calls that std would, and has the memory for a long one
/// mapped in large pieces.
#[cfg(target_os = "linux")]
pub fn read_rest(mut file: &File, bytes: &mut Vec<u8>) -> io::Result<usize> {
    /// For less, the allocator often has memory that is mapped already.
    const LONG: usize = 8 << 20;

    let (start, size) = (bytes.len(), file.metadata().map_or(0, |metadata| metadata.len()));
    let left = io::Seek::stream_position(&mut file).map_or(0, |at| size.saturating_sub(at));
    let left = usize::try_from(left).unwrap_or(usize::MAX);
    // The spare bytes are for the read that finds the end, or the first of a file that gives no size.
    bytes.try_reserve_exact(left.saturating_add(32))?;
    if left >= LONG {
        super::memory::prefault_all(bytes);
    }
    while rustix::io::retry_on_intr(|| {
        rustix::io::read(file, rustix::buffer::spare_capacity(bytes))
    })? > 0
    {
        bytes.try_reserve(1)?;
    }
    Ok(bytes.len() - start)
}

/// Appends all the rest of a file.
#[cfg(not(target_os = "linux"))]
pub fn read_rest(mut file: &File, bytes: &mut Vec<u8>) -> io::Result<usize> {
    file.read_to_end(bytes)
}

/// As `Write::write_all`, but it also waits for a pipe that was opened with `O_NONBLOCK`.
pub fn write_all(mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match uninterrupted(|| file.write(bytes)) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => bytes = &bytes[count..],
            #[cfg(unix)]
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                wait_until_ready(file, Direction::Write)?;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Reads `length` bytes from `offset` on, or fewer if the file ends first. The position stays.
pub fn read_at(file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    /// The buffer doubles from this size, so that a `length` far beyond the end costs no memory.
    const FIRST: usize = 1 << 20;

    let (mut bytes, mut filled) = (Vec::new(), 0);
    while filled < length {
        if filled == bytes.len() {
            bytes.resize(length.min(FIRST.max(filled * 2)), 0);
        }
        let at = offset + filled as u64;
        #[cfg(unix)]
        let read = || std::os::unix::fs::FileExt::read_at(file, &mut bytes[filled..], at);
        #[cfg(windows)]
        let read = || {
            keeping_position(file, || {
                std::os::windows::fs::FileExt::seek_read(file, &mut bytes[filled..], at)
            })
        };
        match uninterrupted(read)? {
            0 => break,
            count => filled += count,
        }
    }
    bytes.truncate(filled);
    Ok(bytes)
}

/// Writes all of `bytes` from `offset` on. The position stays.
pub fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::write_all_at(file, bytes, offset);
    #[cfg(windows)]
    return keeping_position(file, || {
        io::Seek::seek(&mut &*file, io::SeekFrom::Start(offset))?;
        write_all(file, bytes)
    });
}

/// Windows moves the position even in a call that is given an offset.
#[cfg(windows)]
fn keeping_position<T>(mut file: &File, call: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let before = io::Seek::stream_position(&mut file)?;
    let result = call();
    io::Seek::seek(&mut file, io::SeekFrom::Start(before)).and(result)
}

#[derive(Clone, Copy)]
pub enum Lock {
    Shared,
    Exclusive,
}

/// Takes the lock if that needs no waiting. std has this only since Rust 1.89.
pub fn try_lock(file: &File, lock: Lock) -> io::Result<bool> {
    #[cfg(unix)]
    let result = {
        use rustix::fs::FlockOperation::{NonBlockingLockExclusive, NonBlockingLockShared};
        match lock {
            Lock::Shared => rustix::fs::flock(file, NonBlockingLockShared),
            Lock::Exclusive => rustix::fs::flock(file, NonBlockingLockExclusive),
        }
    };
    #[cfg(windows)]
    let result = match lock {
        Lock::Shared => fs4::FileExt::try_lock_shared(file),
        Lock::Exclusive => fs4::FileExt::try_lock(file),
    };
    match result.map_err(io::Error::from) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
        result => result.map(|()| true),
    }
}

pub fn unlock(file: &File) -> io::Result<()> {
    #[cfg(unix)]
    return Ok(rustix::fs::flock(file, rustix::fs::FlockOperation::Unlock)?);
    #[cfg(windows)]
    return fs4::FileExt::unlock(file);
}
