//! From a file to a socket with Linux's `sendfile`. That can wait for the disk, so the pool calls it.
//!
//! A job sends what the socket has room for, and the loop waits for more room. The file's position moves
//! by exactly what was sent, so there is nothing to put back.

use std::future::poll_fn;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};

use nodeloop_executor::source::Kind;
use rustix::io::Errno;

use super::ends::Socket;
use crate::fs::File;
use crate::op::{Label, wait_kind};
use crate::reactor::IoWait;
use crate::sys::signal_mask::without_sigpipe;
use crate::sys::{Direction, check_ready, lock};

/// The most that one job sends. Giving up may have to wait for that much.
const MOST: usize = 2 << 20;

static ROOM: Kind = wait_kind("io::pipe");

/// The jobs' duplicate of the socket. Dropping this takes it away from them, so that none of the file's
/// bytes can land behind what the caller writes next, and none keeps the socket open.
struct Outlet(Arc<Mutex<Option<OwnedFd>>>);

impl Drop for Outlet {
    fn drop(&mut self) {
        lock(&self.0).take();
    }
}

/// Why a job has stopped.
enum Stop {
    EndOfFile,
    /// The socket is full, or the job has sent its share.
    Pause,
    /// `sendfile` does not work for this file, as for many in `/proc`.
    Unsupported,
}

/// Sends the rest of `file`, and counts it in `total`. Returns false if that has to be copied instead.
pub async fn send_rest(file: &mut File, socket: Socket<'_>, total: &mut u64) -> io::Result<bool> {
    // With no descriptor to spare, copying still works.
    let duplicate = socket.descriptor.try_clone_to_owned().ok();
    let Some(duplicate) = duplicate.filter(|_| file.has_position()) else { return Ok(false) };
    let outlet = Outlet(Arc::new(Mutex::new(Some(duplicate))));
    loop {
        let mut wait =
            IoWait::new(socket.registration, Direction::Write, Label(&ROOM, socket.site));
        poll_fn(|cx| wait.poll(cx, || check_ready(&socket.descriptor, Direction::Write))).await?;

        let shared = Arc::clone(&outlet.0);
        let job = file.read_with(move |file| match &*lock(&shared) {
            Some(socket) => without_sigpipe(|| send_some(file, socket)),
            None => Ok((0, Stop::Pause)),
        });
        let (sent, stop) = job.await?;
        *total += sent as u64;
        match stop {
            Stop::EndOfFile => return Ok(true),
            Stop::Unsupported => return Ok(false),
            Stop::Pause => {}
        }
    }
}

fn send_some(file: &std::fs::File, socket: &OwnedFd) -> io::Result<(usize, Stop)> {
    let mut sent = 0;
    while sent < MOST {
        match rustix::fs::sendfile(socket, file, None, MOST - sent) {
            Ok(0) => return Ok((sent, Stop::EndOfFile)),
            Ok(count) => sent += count,
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => break,
            Err(Errno::INVAL | Errno::NOSYS) => return Ok((sent, Stop::Unsupported)),
            Err(error) => return Err(error.into()),
        }
    }
    Ok((sent, Stop::Pause))
}
