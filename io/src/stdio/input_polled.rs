//! Reading a standard input that can be polled: a terminal, a pipe or a socket.
//!
//! The descriptor has to stay blocking for the programs that share it, so it is read only once `poll`
//! has said that there is something.

use std::cell::Cell;
use std::io::{self, BufRead, IsTerminal, Read};
use std::os::fd::AsFd;
use std::task::{Context, Poll};

use crate::reactor::{IoWait, Registration};
use crate::sys::file::Inherited;
use crate::sys::mode::without_blocking;
use crate::sys::{Direction, check_ready, check_watchable};

pub struct Polled {
    /// It is a terminal, or is also an output. Making it non-blocking even for one call could fail
    /// somebody's write, and a read of a terminal with no input stops a background job.
    is_shared: bool,
    /// A read has met the end, which has not been handed out. A terminal gives its end only once.
    has_end: Cell<bool>,
}

impl Polled {
    /// Has `registration` watch standard input. `None` means that a thread has to read it instead.
    pub fn watch(registration: &Registration) -> io::Result<Option<Self>> {
        let stdin = io::stdin();
        let is_shared = match Inherited::of(&stdin)? {
            own @ Some(Inherited { is_pipe: true, .. }) => {
                Inherited::of(io::stdout())? == own || Inherited::of(io::stderr())? == own
            }
            _ if stdin.is_terminal() => true,
            _ => return Ok(None),
        };
        if check_watchable(stdin.as_fd()).is_err() {
            return Ok(None);
        }
        // SAFETY: std takes descriptor 0 to be open for the life of the process.
        let watched = unsafe { registration.watch(stdin.as_fd()) };
        Ok(watched.ok().map(|()| Polled { is_shared, has_end: Cell::new(false) }))
    }

    #[track_caller]
    pub fn poll_read(
        &self,
        wait: &mut IoWait<std::sync::Arc<Registration>>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        // The reactor holds an end back for a turn if data came with it, and then asks again.
        let poll = wait.poll_read(cx, buf.len(), false, || {
            let count = if self.has_end.get() { 0 } else { self.read(buf)? };
            self.has_end.set(count == 0);
            Ok(count)
        });
        if poll.is_ready() {
            self.has_end.set(false);
        } else if self.is_only_buffered()? {
            wait.registration().readiness().set();
        }
        poll
    }

    fn read(&self, buf: &mut [u8]) -> io::Result<usize> {
        let stdin = io::stdin();
        match check_ready(&stdin, Direction::Read) {
            // Past std's buffer, so that what does not fit in `buf` stays where `poll` sees it.
            ready if self.is_shared => ready.and_then(|()| Ok(rustix::io::read(&stdin, buf)?)),
            Ok(()) => stdin.lock().read(buf),
            // There may still be bytes in std's buffer, and only a read can tell.
            Err(_) => without_blocking(stdin.as_fd(), || stdin.lock().read(buf)),
        }
    }

    /// Whether std has read ahead, which no event of the descriptor would announce.
    fn is_only_buffered(&self) -> io::Result<bool> {
        let stdin = io::stdin();
        if self.is_shared || check_ready(&stdin, Direction::Read).is_ok() {
            return Ok(false);
        }
        match without_blocking(stdin.as_fd(), || Ok(!stdin.lock().fill_buf()?.is_empty())) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
            result => result,
        }
    }
}
