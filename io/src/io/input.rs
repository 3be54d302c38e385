//! Standard input, read by a thread of its own.
//!
//! A file cannot be polled, and a terminal or a pipe is shared with other programs, so it must not
//! be made non-blocking. A pool thread would not do either, since the loop waits for those.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::panic::Location;
use std::pin::Pin;
use std::sync::{Condvar, Mutex, PoisonError};
use std::task::{Context, Poll, ready};
use std::thread;

use futures::AsyncRead;
use nodeloop_executor::source::Kind;

use crate::bell::{Bell, Ring, lock};
use crate::reactor::{Label, Site, kind};

const CHUNK: usize = 64 * 1024;

static READ: Kind = kind("stdin");
static WANTED: Condvar = Condvar::new();
static INPUT: Mutex<Input> = Mutex::new(Input {
    bytes: VecDeque::new(),
    end: None,
    started: false,
    reading: false,
    bell: Bell::new(),
});

struct Input {
    /// Read, and not yet taken by any handle.
    bytes: VecDeque<u8>,
    /// The end of the input or an error. It is given once, because a terminal can go on after it.
    end: Option<io::Result<usize>>,
    started: bool,
    /// The thread has been asked for a chunk. It never reads ahead.
    reading: bool,
    bell: Bell,
}

/// The process's standard input, whether a terminal, a pipe or a file: `process.stdin`.
///
/// A read resumes in the poll phase. One that had to wait holds the loop until there is input or
/// the handle is dropped. Giving up loses nothing: the next read, on any handle, gets the bytes.
/// For lines, wrap it in `futures::io::BufReader`.
///
/// # Panics
/// A read panics on a thread with no loop, or if it began on another loop.
#[track_caller]
pub fn stdin() -> Stdin {
    Stdin { ring: None, site: Location::caller() }
}

/// The handle of [`stdin`].
#[derive(Debug)]
pub struct Stdin {
    ring: Option<Ring>,
    site: Site,
}

impl AsyncRead for Stdin {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        while !buf.is_empty() {
            let Some(ring) = &mut self.ring else {
                self.ring = Some(lock(&INPUT).ask(self.site)?);
                continue;
            };
            ready!(Pin::new(ring).poll(cx));
            self.ring = None;
            let mut input = lock(&INPUT);
            if !input.bytes.is_empty() {
                return Poll::Ready(input.bytes.read(buf));
            } else if let Some(end) = input.end.take() {
                return Poll::Ready(end);
            }
        }
        Poll::Ready(Ok(0))
    }
}

impl Input {
    fn ask(&mut self, site: Site) -> io::Result<Ring> {
        if !self.started {
            // It is never joined: nothing can interrupt its read.
            thread::Builder::new().name("nodeloop-stdin".into()).spawn(serve)?;
            self.started = true;
        }
        let ring = self.bell.listen(Label(&READ, site));
        if self.bytes.is_empty() && self.end.is_none() {
            self.reading = true;
            WANTED.notify_one();
        } else {
            self.bell.ring();
        }
        Ok(ring)
    }
}

fn serve() {
    let mut chunk = vec![0; CHUNK];
    loop {
        let asked = WANTED.wait_while(lock(&INPUT), |input| !input.reading);
        drop(asked.unwrap_or_else(PoisonError::into_inner));
        let result = read(&mut chunk);
        let mut input = lock(&INPUT);
        match result {
            Ok(count @ 1..) => input.bytes.extend(&chunk[..count]),
            end => input.end = Some(end),
        }
        input.reading = false;
        input.bell.ring();
    }
}

fn read(chunk: &mut [u8]) -> io::Result<usize> {
    loop {
        match io::stdin().read(chunk) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            // A program that shares the descriptor has made it non-blocking, as Node does.
            #[cfg(unix)]
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                use rustix::event::{PollFd, PollFlags, poll};
                let stdin = io::stdin();
                rustix::io::retry_on_intr(|| {
                    poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None)
                })?;
            }
            result => return result,
        }
    }
}
