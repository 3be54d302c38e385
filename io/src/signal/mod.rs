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

mod hub;
mod tally;

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::FusedFuture;
use futures::{FutureExt, Stream};
use nodeloop_executor::source::Kind;
use nodeloop_timers::sleep;

use crate::op::{Label, wait_kind};
use crate::reactor::IoWait;
use crate::sys::{self, Direction};
use hub::Member;
use tally::Subscription;

static SIGNAL: Kind = wait_kind("signal");

/// How often `ctrl_c` looks for its signal while the process is out of descriptors.
const RETRY: Duration = Duration::from_millis(50);

/// A signal's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signal(i32);

impl Signal {
    /// `SIGINT`: Ctrl-C.
    pub const INTERRUPT: Signal = Signal(libc::SIGINT);
    /// `SIGTERM`: the usual request to shut down. On Windows nothing sends it to a listener.
    pub const TERMINATE: Signal = Signal(libc::SIGTERM);
    /// `SIGKILL`, which can be sent but not heard.
    pub const KILL: Signal = Signal(9);
}

#[cfg(unix)]
impl Signal {
    /// `SIGHUP`: the terminal has gone, or a request to reload.
    pub const HANGUP: Signal = Signal(libc::SIGHUP);
    /// `SIGQUIT`: Ctrl-\\.
    pub const QUIT: Signal = Signal(libc::SIGQUIT);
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
/// ```
/// # #[cfg(unix)]
/// # nodeloop::block_on(async {
/// use nodeloop::signal::{Signal, listen};
///
/// let reload = listen(Signal::HANGUP)?;
/// # let kill = format!("kill -HUP {}", std::process::id());
/// # nodeloop::process::Command::new("sh").args(["-c", &kill]).status().await?;
/// reload.recv().await?;
/// println!("reading the settings again");
/// # std::io::Result::Ok(())
/// # }).unwrap();
/// ```
///
/// Every listener, on every loop, hears each signal in the poll phase, in the order in which they were
/// caught. Of a burst of over 1,024, some are merged. As in Node, a listener does not hold the loop,
/// and dropping the last one restores the action that the signal had before.
///
/// No signal vanishes. If a listener is dropped before it has heard one that came, the next listener
/// hears it. With none by the next poll phase, it takes its default action, which usually ends the
/// process. But a listener that has heard one, or that was never waited on, swallows the rest.
///
/// The listeners of a loop share two descriptors. Another library can listen for the same signal
/// before, during or after this. If the signal is blocked, this unblocks it on the calling thread.
///
/// # Errors
/// If the signal does not exist or cannot be heard (`SIGKILL`, `SIGSTOP`, `SIGILL`, `SIGFPE` and
/// `SIGSEGV`), or the process is out of descriptors.
///
/// # Panics
/// On a thread with no loop. Waiting panics on another thread, or after the loop has ended.
#[track_caller]
pub fn listen(signal: Signal) -> io::Result<Listener> {
    let (subscription, label) = (subscribe(signal)?, Label::here(&SIGNAL));
    let member = Member::join(signal.0, subscription.position(), label)?;
    subscription.only_ignores.store(true, Relaxed);
    Ok(Listener { member, subscription, label })
}

/// Whether another library has a handler for `SIGINT` or `SIGTERM`.
#[cfg(unix)]
#[doc(hidden)]
pub fn is_stop_caught_elsewhere() -> bool {
    [libc::SIGINT, libc::SIGTERM].into_iter().any(sys::signal::is_caught_elsewhere)
}

fn subscribe(signal: Signal) -> io::Result<Subscription> {
    Subscription::new(signal.0, hub::delivered(signal.0))
}

/// Finishes at the next Ctrl-C: `process.once('SIGINT')`. A wait resumes in the poll phase.
///
/// It [listens](listen) from now until it finishes or is dropped, and does not hold the loop. A new
/// one for each round of a `select!` misses nothing:
///
/// ```
/// use nodeloop::{signal::ctrl_c, sleep};
/// use futures::future::{Either, select};
/// use std::{pin::pin, time::Duration};
///
/// nodeloop::block_on(async {
///     for _ in 0..3 {
///         let work = sleep(Duration::from_millis(1));
///         if let Either::Left(_) = select(pin!(ctrl_c()), work).await {
///             break;
///         }
///     }
/// });
/// ```
///
/// # Errors
/// Only if the system forbids a handler. A process that is out of descriptors gets no error, which
/// a `select!` would take for a Ctrl-C: it hears the signal up to 50 ms late.
#[doc(alias = "SIGINT")]
#[track_caller]
pub fn ctrl_c() -> impl FusedFuture<Output = io::Result<()>> {
    let (subscription, label) = (subscribe(Signal::INTERRUPT), Label::here(&SIGNAL));
    let wait = async move {
        let subscription = subscription?;
        loop {
            if let Ok(member) = Member::join(subscription.signal, subscription.position(), label) {
                return Listener { member, subscription, label }.recv_as(label).await;
            }
            let pause = sleep(RETRY);
            pause.set_ref(false);
            pause.await;
            if subscription.hear_one(sys::signal::count(subscription.signal)).is_ok() {
                return Ok(());
            }
        }
    };
    wait.fuse()
}

/// The handle of [`listen`]. As a `Stream` it has one item for each signal, and never ends.
///
/// ```
/// use futures::StreamExt;
/// use nodeloop::signal::{Signal, listen};
///
/// nodeloop::block_on(async {
///     let presses = listen(Signal::INTERRUPT)?;
///     // It does not hold the loop, so the program still ends when its other work does.
///     nodeloop::spawn(presses.for_each(async |_| println!("still working")));
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
#[must_use = "the signal is heard only while the listener lives"]
pub struct Listener {
    subscription: Subscription,
    member: Member,
    label: Label,
}

impl Listener {
    /// Finishes at the next signal, and never with an error. A wait resumes in the poll phase, and
    /// dropping the future loses nothing.
    #[track_caller]
    pub fn recv(&self) -> impl FusedFuture<Output = io::Result<()>> {
        self.recv_as(Label::here(&SIGNAL)).fuse()
    }

    fn recv_as(&self, label: Label) -> impl Future<Output = io::Result<()>> {
        self.subscription.only_ignores.store(false, Relaxed);
        let mut wait = IoWait::new(&self.member.registration, Direction::Read, label);
        poll_fn(move |cx| self.poll_signal(&mut wait, cx))
    }

    fn poll_signal(
        &self,
        wait: &mut IoWait<&crate::reactor::Registration>,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        let subscription = &self.subscription;
        subscription.only_ignores.store(false, Relaxed);
        wait.poll(cx, || subscription.hear_one(hub::delivered(subscription.signal).unwrap_or(0)))
    }

    /// Sets whether waiting on it holds the loop. At first it does not.
    #[doc(alias = "ref", alias = "unref")]
    pub fn set_ref(&self, on: bool) {
        self.member.registration.set_ref(on);
    }
}

impl Stream for Listener {
    type Item = io::Result<()>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut wait = self.member.registration.anonymous(Direction::Read, self.label);
        self.poll_signal(&mut wait, cx).map(Some)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.member.swallows = self.subscription.swallows();
    }
}
