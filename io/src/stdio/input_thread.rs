//! Reading a standard input that cannot be polled, such as a file, on a thread of its own.
//!
//! The pool would not do, since the loop waits for its jobs, and nothing can interrupt this read.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::{Condvar, Mutex, PoisonError};

use crate::reactor::ReadinessHandle;
use crate::sys::file::uninterrupted;
use crate::sys::{lock, spawn_helper};

/// The most that one read takes.
const CHUNK: usize = 2 << 20;

static ASKED: Condvar = Condvar::new();
static STATE: Mutex<State> = Mutex::new(State {
    bytes: VecDeque::new(),
    end: None,
    started: false,
    wanted: 0,
    waiting: Vec::new(),
});

struct State {
    /// Read, and not yet taken by any handle.
    bytes: VecDeque<u8>,
    /// The end of the input or an error. It is given once, because a terminal can go on after it.
    end: Option<io::Result<usize>>,
    /// The thread exists.
    started: bool,
    /// How many bytes the thread has been asked for. It never reads ahead.
    wanted: usize,
    /// The loops to tell when it has an answer.
    waiting: Vec<ReadinessHandle>,
}

/// Takes what the thread has read, or asks it for more.
pub fn read(buf: &mut [u8], readiness: ReadinessHandle) -> io::Result<usize> {
    let mut state = lock(&STATE);
    if !state.bytes.is_empty() {
        return state.bytes.read(buf);
    } else if let Some(end) = state.end.take() {
        return end;
    }
    if !state.started {
        spawn_helper("nodeloop-stdin", serve)?;
        state.started = true;
    }
    state.wanted = buf.len().min(CHUNK);
    state.waiting.push(readiness);
    ASKED.notify_one();
    Err(io::ErrorKind::WouldBlock.into())
}

fn serve() {
    let mut chunk = Vec::new();
    loop {
        let asked = ASKED.wait_while(lock(&STATE), |state| state.wanted == 0);
        chunk.resize(asked.unwrap_or_else(PoisonError::into_inner).wanted, 0);
        let result = uninterrupted(|| read_blocking(&mut chunk));
        let mut state = lock(&STATE);
        match result {
            Ok(count @ 1..) => state.bytes.extend(&chunk[..count]),
            end => state.end = Some(end),
        }
        state.wanted = 0;
        let waiting = std::mem::take(&mut state.waiting);
        drop(state);
        waiting.into_iter().for_each(ReadinessHandle::set);
    }
}

fn read_blocking(chunk: &mut [u8]) -> io::Result<usize> {
    // A program that shares the descriptor may have made it non-blocking, as Node does.
    #[cfg(unix)]
    loop {
        match io::stdin().read(chunk) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                crate::sys::wait_until_ready(&io::stdin(), crate::sys::Direction::Read)?;
            }
            result => return result,
        }
    }
    #[cfg(windows)]
    io::stdin().read(chunk)
}
