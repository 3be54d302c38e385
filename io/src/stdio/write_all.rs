//! Writing one record to standard output or error: a write that begins when it is called.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io, mem};

use futures::future::FusedFuture;
use nodeloop_executor::{Immediate, Phase, spawn, yield_to};
use nodeloop_timers::timeout;

use super::sink::{Record, Sink};
use crate::op::{Blame, Eager, Failure, Label, Polled};
use crate::reactor::{IoWait, Registration};
use crate::sys::Direction;

/// How long the rest of a given-up write holds the loop while the reader takes nothing.
const PATIENCE: Duration = Duration::from_secs(2);
/// How often it looks at the reader's progress in that time.
const LOOKS: u32 = 8;

/// The future of [`Stdout::write_all`](crate::io::Stdout::write_all) and of its twin for `stderr`.
#[must_use = "await it to wait for a slow reader, and to get its error"]
pub struct WriteAll(Stage);

enum Stage {
    /// The write is over. If it was beyond the turn's budget, its result waits for the poll phase.
    Over { result: Result<(), Failure>, polled: Option<Polled>, delay: Option<Immediate> },
    /// A task waits for room, or for earlier writers.
    Waiting(Waiting),
    /// The result has been given.
    Spent,
}

struct Waiting {
    work: Eager<Result<(), Failure>>,
    sink: Sink,
    polled: Polled,
    /// Some of the bytes are out, so cancelling would tear the record.
    has_begun: Arc<AtomicBool>,
}

impl WriteAll {
    /// `queue` is where the writers of this thread's loop take turns. With no loop, the thread blocks.
    pub(super) fn start(
        sink: Sink,
        queue: Option<Arc<Registration>>,
        buf: &[u8],
        label: Label,
    ) -> Self {
        let over = |result: io::Result<()>, is_within_budget: bool| {
            let polled = result.is_err().then(Polled::default);
            let result =
                result.map_err(|error| Blame::new(label, polled.clone()).fail(error, None));
            let delay = (!is_within_budget).then(|| yield_to(Phase::Poll));
            WriteAll(Stage::Over { result, polled, delay })
        };
        let Some(queue) = queue else {
            let mut record = Record::Unbegun(buf.to_vec());
            return over(sink.attempt(None, |sink| sink.finish(&mut record)), true);
        };
        let mut record = match queue.reserve_write().map(|within| (sink.begin(buf), within)) {
            Some((Ok(None), within)) => return over(Ok(()), within),
            Some((Ok(Some(serial)), _)) => Record::Begun(serial),
            Some((Err(error), within)) if error.kind() != io::ErrorKind::WouldBlock => {
                return over(Err(error), within);
            }
            _ => Record::Unbegun(buf.to_vec()),
        };

        let (polled, has_begun) = (Polled::default(), Arc::new(AtomicBool::new(false)));
        let (blame, begun) = (Blame::new(label, Some(polled.clone())), Arc::clone(&has_begun));
        let work = Eager::start(label, async move {
            let mut wait = IoWait::new(&*queue, Direction::Write, label);
            let written = poll_fn(|cx| {
                let poll =
                    wait.poll(cx, || sink.attempt(Some(&queue), |it| it.finish(&mut record)));
                begun.store(matches!(record, Record::Begun(_)), Relaxed);
                poll
            });
            written.await.map_err(|error| blame.fail(error, None))
        });
        WriteAll(Stage::Waiting(Waiting { work, sink, polled, has_begun }))
    }
}

impl Future for WriteAll {
    type Output = io::Result<()>;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let result = match &mut self.0 {
            Stage::Over { result, polled, delay } => {
                polled.iter().for_each(Polled::set);
                if let Some(delay) = delay {
                    ready!(Pin::new(delay).poll(cx));
                }
                mem::replace(result, Ok(()))
            }
            Stage::Waiting(waiting) => {
                waiting.polled.set();
                ready!(Pin::new(&mut waiting.work).poll(cx))
            }
            Stage::Spent => panic!("a write was polled after it gave its result"),
        };
        self.0 = Stage::Spent;
        Poll::Ready(result.map_err(Failure::into_error))
    }
}

impl Drop for WriteAll {
    fn drop(&mut self) {
        let Stage::Waiting(waiting) = mem::replace(&mut self.0, Stage::Spent) else { return };
        let Waiting { work, sink, polled, has_begun } = waiting;
        if !polled.get() {
            work.detach(true);
        } else if !has_begun.load(Relaxed) {
            drop(work);
        } else if work.is_running_here() {
            spawn(hold_while_it_moves(work, sink));
        } else {
            work.detach(false);
        }
    }
}

/// Holds the loop for the rest of a record that was given up, until the reader stops taking it.
async fn hold_while_it_moves(mut work: Eager<Result<(), Failure>>, sink: Sink) {
    let (mut left, mut idle_looks) = (sink.tail_length(), 0);
    while idle_looks < LOOKS && timeout(PATIENCE / LOOKS, &mut work).await.is_err() {
        let before = mem::replace(&mut left, sink.tail_length());
        idle_looks = if left == before { idle_looks + 1 } else { 0 };
    }
    work.detach(false);
}

impl fmt::Debug for WriteAll {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteAll").finish_non_exhaustive()
    }
}

impl FusedFuture for WriteAll {
    fn is_terminated(&self) -> bool {
        matches!(self.0, Stage::Spent)
    }
}
