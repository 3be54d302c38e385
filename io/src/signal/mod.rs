//! Signals: Node's `process.on('SIGINT')`. Ctrl-C works everywhere, and any signal on Unix.
//!
//! ```no_run
//! #[nodeloop::main]
//! async fn main() -> std::io::Result<()> {
//!     nodeloop::signal::ctrl_c().await?;
//!     println!("cleaning up; a second Ctrl-C ends the process");
//!     Ok(())
//! }
//! ```

mod handler;

use std::io;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::Stream;
use nodeloop_executor::source::Kind;

use crate::io::Async;
use crate::reactor::{Direction, Site, kind};
use handler::{Handler, Socket};

static SIGNAL: Kind = kind("signal");

/// A signal's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signal(i32);

impl Signal {
    /// `SIGINT`: Ctrl-C.
    pub const INTERRUPT: Signal = Signal(libc::SIGINT);
}

#[cfg(unix)]
impl Signal {
    /// `SIGTERM`: the usual request to shut down.
    pub const TERMINATE: Signal = Signal(libc::SIGTERM);
    /// `SIGHUP`: the terminal has gone, or a request to reload.
    pub const HANGUP: Signal = Signal(libc::SIGHUP);
    /// `SIGQUIT`: Ctrl-\\.
    pub const QUIT: Signal = Signal(libc::SIGQUIT);
    /// `SIGKILL`, which can be sent but not heard.
    pub const KILL: Signal = Signal(libc::SIGKILL);
    /// `SIGUSR1`.
    pub const USER1: Signal = Signal(libc::SIGUSR1);
    /// `SIGUSR2`.
    pub const USER2: Signal = Signal(libc::SIGUSR2);
    /// `SIGWINCH`: the terminal has a new size.
    pub const WINDOW_CHANGE: Signal = Signal(libc::SIGWINCH);

    /// Any other signal, by the system's number for it.
    pub const fn from_raw(number: i32) -> Self {
        Signal(number)
    }

    /// The system's number for it.
    pub const fn as_raw(self) -> i32 {
        self.0
    }
}

/// Hears `signal` from now on, in place of its default action: `process.on(signal)`.
///
/// Every listener, on every loop, hears each signal in the poll phase, though a burst may be heard
/// fewer times than it was sent. As in Node, a listener does not hold the loop, and dropping the
/// last one restores the action that the signal had before.
///
/// # Errors
/// If the signal does not exist or cannot be heard (`SIGKILL`, `SIGSTOP`, `SIGILL`, `SIGFPE` and
/// `SIGSEGV`), or the process is out of descriptors.
///
/// # Panics
/// On a thread with no loop. Waiting panics on another thread, or after the loop has ended.
#[track_caller]
pub fn listen(signal: Signal) -> io::Result<Listener> {
    Listener::new(Handler::install(signal.0)?, Location::caller())
}

/// Resumes in the poll phase at the next Ctrl-C: `process.once('SIGINT')`.
///
/// It [listens](listen) from now until it finishes or is dropped, and does not hold the loop.
///
/// # Errors
/// If the process is out of descriptors.
#[doc(alias = "SIGINT")]
#[track_caller]
pub fn ctrl_c() -> impl Future<Output = io::Result<()>> {
    let (installed, site) = (Handler::install(Signal::INTERRUPT.0), Location::caller());
    async move {
        let listener = Listener::new(installed?, site)?;
        std::future::poll_fn(|cx| listener.poll_recv(cx)).await
    }
}

/// The handle of [`listen`]. As a `Stream` it has one item for each signal, and never ends.
#[derive(Debug)]
#[must_use = "the signal is heard only while the listener lives"]
pub struct Listener {
    /// Dropped first, so that it never writes to a closed socket.
    _handler: Handler,
    socket: Async<Socket>,
}

impl Listener {
    #[track_caller]
    fn new((_handler, socket): (Handler, Socket), site: Site) -> io::Result<Self> {
        let socket = Async::new_at(socket, site)?;
        socket.set_ref(false);
        Ok(Listener { _handler, socket })
    }

    /// Resumes in the poll phase at the next signal. Dropping the future loses nothing.
    #[track_caller]
    pub fn recv(&self) -> impl Future<Output = io::Result<()>> {
        self.socket.call(Direction::Read, &SIGNAL, take_one)
    }

    /// Sets whether waiting on it holds the loop. At first it does not.
    #[doc(alias = "ref", alias = "unref")]
    pub fn set_ref(&self, on: bool) {
        self.socket.set_ref(on);
    }

    fn poll_recv(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket.place(Direction::Read, &SIGNAL).poll(cx, || take_one(self.socket.get_ref()))
    }
}

fn take_one(socket: &Socket) -> io::Result<()> {
    socket.recv(&mut [0]).map(drop)
}

impl Stream for Listener {
    type Item = io::Result<()>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.poll_recv(cx).map(Some)
    }
}
