//! Our ends of a child's pipes on Windows, where the poller takes only sockets.
//!
//! Each pipe gets a thread, at its first wait, which makes the call that blocks and then tells the
//! reactor. For a reader that call is a read of no bytes, as in libuv: it only waits for data, so a wait
//! that is given up takes nothing.

use std::io::{self, Read, Write};
pub use std::os::windows::io::OwnedHandle as Owned;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::process::{ChildStdin, ChildStdout, Stdio};
use std::ptr::null_mut;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll};

use windows_sys::Win32::System::Pipes::PeekNamedPipe;

use crate::op::{Caller, Label};
use crate::reactor::{IoWait, Registration};
use crate::stream::to_end;
use crate::sys::{Direction, lock, spawn_helper};

/// The most that one write accepts, and that one read of `poll_append_pipe` makes room for.
const CHUNK: usize = 64 << 10;

/// A thread that makes one blocking call at a time. Once this is dropped, it finishes that call and ends.
#[derive(Debug)]
struct Worker {
    orders: Sender<Vec<u8>>,
    results: Receiver<io::Result<()>>,
    /// An order has been sent whose result has not been taken.
    is_busy: bool,
}

impl Worker {
    /// `registration` becomes readable after each call.
    fn start(
        registration: &Registration,
        mut call: impl FnMut(&[u8]) -> io::Result<()> + Send + 'static,
    ) -> io::Result<Self> {
        let ((orders, inbox), (outbox, results)) = (channel::<Vec<u8>>(), channel());
        let readiness = registration.readiness();
        spawn_helper("nodeloop-pipe", move || {
            for bytes in inbox {
                let _ = outbox.send(call(&bytes));
                readiness.set();
            }
        })?;
        Ok(Worker { orders, results, is_busy: false })
    }

    /// Gives the result of the last call, once. It fails with `WouldBlock` while that is under way.
    fn finish(&mut self) -> io::Result<()> {
        let result = match self.results.try_recv() {
            Err(TryRecvError::Empty) if self.is_busy => {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            result => result.unwrap_or(Ok(())),
        };
        self.is_busy = false;
        result
    }

    fn order(&mut self, bytes: Vec<u8>) {
        self.is_busy = self.orders.send(bytes).is_ok();
    }
}

#[derive(Debug)]
pub struct Reader {
    registration: Registration,
    state: Mutex<(ChildStdout, Option<Worker>)>,
}

impl Reader {
    #[track_caller]
    pub fn new(pipe: Owned, _: Caller) -> io::Result<Self> {
        let registration = Registration::new();
        // The first read finds out whether there is data.
        registration.readiness().set();
        Ok(Reader { registration, state: Mutex::new((pipe.into(), None)) })
    }

    pub fn registration(&self) -> &Registration {
        &self.registration
    }

    /// Reads what the pipe holds. If it is empty, the worker waits for more.
    fn try_read(&self, buf: &mut [u8]) -> io::Result<usize> {
        let (pipe, worker) = &mut *lock(&self.state);
        let (handle, mut count) = (pipe.as_raw_handle(), 0);
        // SAFETY: the handle is open, and every pointer but that to `count` may be null.
        let is_open =
            unsafe { PeekNamedPipe(handle, null_mut(), 0, null_mut(), &mut count, null_mut()) };
        // After a failure a read does not block either, and std knows which one means the end.
        if is_open == 0 || count > 0 {
            return pipe.read(buf);
        }
        let worker = match worker {
            Some(worker) => worker,
            None => {
                let mut twin = ChildStdout::from(pipe.as_handle().try_clone_to_owned()?);
                let wait_for_data = move |_: &[u8]| twin.read(&mut []).map(drop);
                worker.insert(Worker::start(&self.registration, wait_for_data)?)
            }
        };
        worker.finish()?;
        worker.order(Vec::new());
        Err(io::ErrorKind::WouldBlock.into())
    }

    pub fn poll_read_pipe(
        &self,
        wait: &mut IoWait<&Registration>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        // With a room of 1 no read counts as short. After one the reactor would wait for an event, but
        // the worker sends one only once a read has found the pipe empty.
        wait.poll_read(cx, buf.len().min(1), false, || self.try_read(buf))
    }

    pub fn poll_append_pipe(
        &self,
        wait: &mut IoWait<&Registration>,
        cx: &mut Context<'_>,
        bytes: &mut Vec<u8>,
        most: usize,
        _reads_on: bool,
    ) -> Poll<io::Result<usize>> {
        to_end::poll_zeroed(bytes, CHUNK.min(most), |room| self.poll_read_pipe(wait, cx, room))
    }

    pub fn into_stdio(self) -> Stdio {
        self.state.into_inner().unwrap_or_else(PoisonError::into_inner).0.into()
    }
}

#[derive(Debug)]
pub struct Writer {
    /// It is readable when the worker has finished a write.
    registration: Registration,
    pipe: Owned,
    worker: Mutex<Option<Worker>>,
}

impl Writer {
    #[track_caller]
    pub fn new(pipe: Owned, _: Caller) -> io::Result<Self> {
        Ok(Writer { registration: Registration::new(), pipe, worker: Mutex::new(None) })
    }

    /// Hands the bytes to the worker, once that has finished with the last. A failure goes to a later call.
    pub fn poll_write(
        &self,
        label: Label,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        std::task::ready!(self.poll_flush(label, cx))?;
        let worker = &mut *lock(&self.worker);
        let worker = match worker {
            Some(worker) => worker,
            None => {
                let mut twin = ChildStdin::from(self.pipe.try_clone()?);
                worker
                    .insert(Worker::start(&self.registration, move |bytes| twin.write_all(bytes))?)
            }
        };
        let count = buf.len().min(CHUNK);
        worker.order(buf[..count].to_vec());
        Poll::Ready(Ok(count))
    }

    pub fn poll_flush(&self, label: Label, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let finish = || lock(&self.worker).as_mut().map_or(Ok(()), Worker::finish);
        match finish() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.registration.anonymous(Direction::Read, label).poll(cx, finish)
            }
            result => Poll::Ready(result),
        }
    }

    pub fn into_stdio(self) -> Stdio {
        ChildStdin::from(self.pipe).into()
    }
}
