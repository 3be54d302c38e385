//! The blocking mode of the standard streams.
//!
//! The mode belongs to the open file, which the shell and every other program on the terminal share.
//! While it is non-blocking, their reads and writes can fail, and so can our own `println!`.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustix::fs::{Mode, OFlags, fcntl_getfl};
use rustix::io::{fcntl_getfd, fcntl_setfd, ioctl_fionbio};
use rustix::stdio::{stderr, stdin, stdout};

use super::exit::{Duty, at_exit};
use super::file::Inherited;
use super::thread::lock;

const STREAMS: [BorrowedFd<'static>; 3] = [stdin(), stdout(), stderr()];
/// Which of the three streams were blocking before the first guard.
static TO_RESTORE: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];
/// How many `RestoreMode`s there are.
static GUARDS: Mutex<usize> = Mutex::new(0);

/// Restores the streams' modes when the last guard is dropped, or when the process exits.
#[derive(Debug)]
pub struct RestoreMode {
    /// The descriptor was given an open file of its own, which restoring the streams does not reach.
    was_reopened: bool,
}

impl RestoreMode {
    /// Call it before making `file` non-blocking. It gives a guard if `file` may be a standard
    /// stream or a duplicate of one. A terminal is opened anew, so that nobody else sees the change.
    pub fn for_file(file: BorrowedFd<'_>) -> io::Result<Option<Self>> {
        let (own, mut is_shared) = (Inherited::of(file)?, false);
        for stream in STREAMS {
            is_shared |= Inherited::of(stream)? == own;
        }
        if !is_shared {
            return Ok(None);
        }
        at_exit(Duty::RestoreModes, restore);
        let mut guards = lock(&GUARDS);
        if *guards == 0 {
            for (stream, wanted) in STREAMS.iter().zip(&TO_RESTORE) {
                wanted.store(is_blocking(*stream)?, SeqCst);
            }
        }
        *guards += 1;
        Ok(Some(RestoreMode { was_reopened: reopen_terminal(file).is_some() }))
    }

    /// Drops the guard of a `file` that stays open.
    pub fn release(self, file: BorrowedFd<'_>) {
        if self.was_reopened {
            // It cannot fail on an open descriptor.
            let _ = ioctl_fionbio(file, false);
        }
    }
}

impl Drop for RestoreMode {
    fn drop(&mut self) {
        let mut guards = lock(&GUARDS);
        *guards -= 1;
        if *guards == 0 {
            restore();
        }
    }
}

fn restore() {
    for (stream, wanted) in STREAMS.iter().zip(&TO_RESTORE) {
        if wanted.swap(false, SeqCst) {
            // It fails only for a stream that has been closed.
            let _ = ioctl_fionbio(stream, false);
        }
    }
}

/// Gives the descriptor an open file of its own, if it is a blocking terminal that we may open by name.
fn reopen_terminal(file: BorrowedFd<'_>) -> Option<()> {
    let name = rustix::termios::ttyname(file, Vec::new()).ok()?;
    let flags = fcntl_getfl(file).ok()?;
    // Opening the leader's side of a pseudo-terminal would make a new terminal.
    if flags.contains(OFlags::NONBLOCK) || name.to_bytes().ends_with(b"ptmx") {
        return None;
    }
    let flags = (flags & OFlags::RWMODE) | OFlags::NOCTTY | OFlags::CLOEXEC | OFlags::NONBLOCK;
    let own = rustix::fs::open(name, flags, Mode::empty()).ok()?;
    let on_exec = fcntl_getfd(file).ok()?;
    // SAFETY: the descriptor stays open, and names the same terminal.
    (unsafe { libc::dup2(own.as_raw_fd(), file.as_raw_fd()) } >= 0).then_some(())?;
    fcntl_setfd(file, on_exec).ok()
}

fn is_blocking(file: BorrowedFd<'_>) -> io::Result<bool> {
    match fcntl_getfl(file) {
        Err(rustix::io::Errno::BADF) => Ok(false),
        flags => Ok(!flags?.contains(OFlags::NONBLOCK)),
    }
}

/// Makes one call with `file` non-blocking.
pub fn without_blocking<T>(
    file: BorrowedFd<'_>,
    call: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    if !is_blocking(file)? {
        return call();
    }
    ioctl_fionbio(file, true)?;
    let result = call();
    ioctl_fionbio(file, false)?;
    result
}
