//! What luck has in store for the file job that a pool thread is running.
//!
//! It is decided on the loop's thread, and travels with the job. The code of `fs` calls the functions
//! here in place of the system's, and on a loop that is not explored they add one test.

use std::cell::Cell;
use std::fs::File;
use std::io;

use super::luck::FileFault;
use crate::sys::file;

thread_local! {
    static FAULT: Cell<Option<FileFault>> = const { Cell::new(None) };
    /// Blocks the job in [`pause`].
    static PAUSE: Cell<Option<Box<dyn FnOnce()>>> = const { Cell::new(None) };
    /// The job is a write, which meets its fault only in [`write_all`].
    static IS_WRITE: Cell<bool> = const { Cell::new(false) };
}

/// Runs `job` on this thread, with that in store.
pub fn run(
    fault: Option<FileFault>,
    is_write: bool,
    pause: Option<Box<dyn FnOnce()>>,
    job: impl FnOnce(),
) {
    FAULT.set(fault);
    PAUSE.set(pause);
    IS_WRITE.set(is_write);
    job();
    FAULT.set(None);
    PAUSE.set(None);
    IS_WRITE.set(false);
}

/// Fails if the job is to fail before it has any effect.
#[inline]
pub fn check() -> io::Result<()> {
    FAULT.get().filter(|_| !IS_WRITE.get()).map_or(Ok(()), |fault| Err(error(fault)))
}

/// A job on a whole file has opened it. Blocks if another job is to run at this point.
#[inline]
pub fn pause() {
    PAUSE.take().into_iter().for_each(|pause| pause());
}

/// Writes all of `bytes`, unless the job is to fail here.
#[inline]
pub fn write_all(target: &File, bytes: &[u8]) -> io::Result<()> {
    if !IS_WRITE.get() {
        return file::write_all(target, bytes);
    }
    pause();
    match FAULT.get() {
        None => file::write_all(target, bytes),
        Some(fault) => {
            let written = if fault == FileFault::Full { bytes.len() / 2 } else { 0 };
            file::write_all(target, &bytes[..written]).and(Err(error(fault)))
        }
    }
}

#[cold]
fn error(fault: FileFault) -> io::Error {
    #[cfg(unix)]
    let (broken, full) = (libc::EIO, libc::ENOSPC);
    // `ERROR_IO_DEVICE` and `ERROR_DISK_FULL`.
    #[cfg(windows)]
    let (broken, full) = (1117, 112);
    io::Error::from_raw_os_error(if fault == FileFault::Full { full } else { broken })
}
