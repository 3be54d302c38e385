//! Standard input.
//!
//! A terminal, a pipe or a socket is read on the loop's thread, inside `poll_read`, so a wait that was
//! given up takes nothing. Anything else is read by a thread. Reads go through `std::io::stdin` where
//! they can, so that its buffer is ours too, and neither loses what the other has read ahead.

use std::cell::OnceCell;
use std::io;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::AsyncRead;
use nodeloop_executor::source::{self, Kind};

#[cfg(unix)]
use super::input_polled::Polled;
use super::input_thread;
use crate::op::{Caller, Label, require_loop, wait_kind};
use crate::reactor::unread::Unread;
use crate::reactor::{IoWait, Registration};
use crate::stream::to_end;
use crate::sys::Direction;

static READ: Kind = wait_kind("stdin");
/// What `io::pipe` has put back. Like the stream, it is the process's.
static UNREAD: Unread = Unread::new();

/// The process's standard input, whether a terminal, a pipe or a file: `process.stdin`.
///
/// A read that has to wait resumes in the poll phase, and holds the loop until then or until the
/// handle is dropped. Giving up loses nothing. On Unix it takes nothing either: what is typed after
/// a prompt has timed out is there for `std::io::stdin` or for a child. For lines, wrap it in
/// `futures::io::BufReader`.
///
/// ```no_run
/// use futures::{AsyncBufReadExt, TryStreamExt, io::BufReader};
///
/// #[nodeloop::main]
/// async fn main() -> std::io::Result<()> {
///     let mut lines = BufReader::new(nodeloop::io::stdin()).lines();
///     while let Some(line) = lines.try_next().await? {
///         println!("{}", line.to_uppercase());
///     }
///     Ok(())
/// }
/// ```
///
/// It never changes a terminal's mode, and waiting does not stop a background job. It sees what
/// `std::io::stdin` has read ahead, unless the input is a terminal or is also an output.
///
/// # Panics
/// A read panics on a thread with no loop.
#[track_caller]
pub fn stdin() -> Stdin {
    crate::chance::meet_outside("stdin");
    Stdin { wait: None, site: Location::caller() }
}

/// The handle of [`stdin`].
#[derive(Debug)]
pub struct Stdin {
    wait: Option<IoWait<Arc<Registration>>>,
    site: Caller,
}

impl Stdin {
    /// Whether it is a terminal.
    #[doc(alias = "isTTY")]
    pub fn is_terminal(&self) -> bool {
        io::IsTerminal::is_terminal(&io::stdin())
    }

    /// Has the next read give `bytes` first.
    pub(crate) fn put_back(&self, bytes: &[u8]) {
        UNREAD.put_back(bytes);
    }
}

/// What the handles of one loop share.
struct Input {
    registration: Arc<Registration>,
    #[cfg(unix)]
    polled: Option<Polled>,
}

impl Input {
    fn new() -> io::Result<Self> {
        let registration = Registration::new();
        // The first read finds out whether there is input.
        registration.readiness().set();
        Ok(Input {
            #[cfg(unix)]
            polled: Polled::watch(&registration)?,
            registration: Arc::new(registration),
        })
    }
}

impl AsyncRead for Stdin {
    #[track_caller]
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if buf.is_empty() {
            return Poll::Ready(Ok(0));
        }
        require_loop("a read of `stdin` was made");
        if let Some(result) = UNREAD.read(|it| it.read(buf)) {
            return Poll::Ready(result);
        }
        let slot = source::local::<OnceCell<Input>>(Rc::default);
        let input = match slot.get() {
            Some(input) => input,
            None => Input::new().map(|input| slot.get_or_init(|| input))?,
        };
        let label = Label(&READ, self.site);
        let wait = IoWait::renew(&mut self.wait, &input.registration, Direction::Read, label);
        #[cfg(unix)]
        if let Some(polled) = &input.polled {
            return polled.poll_read(wait, cx, buf);
        }
        wait.poll(cx, || input_thread::read(buf, input.registration.readiness()))
    }
}

crate::stream::tokio::read!(for Stdin);
to_end::methods!(Stdin);

impl to_end::Append for Stdin {
    /// std's `Stdin` reads only into zeroed memory, so this zeroes no more than one read is likely to fill.
    fn poll_append(
        &mut self,
        cx: &mut Context<'_>,
        bytes: &mut Vec<u8>,
        most: usize,
    ) -> Poll<io::Result<usize>> {
        let is_pipe = self.wait.as_ref().is_none_or(|wait| wait.registration().is_watching());
        let most = most.min(if is_pipe { 64 << 10 } else { 1 << 20 });
        to_end::poll_zeroed(bytes, most, |room| Pin::new(self).poll_read(cx, room))
    }
}
