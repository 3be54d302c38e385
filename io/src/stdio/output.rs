//! Standard output and standard error: the handles, and the queue in which they take turns.

use std::io;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::AsyncWrite;
use nodeloop_executor::source::{self, Kind, LoopId};

use super::sink::{Sink, Stream};
use super::write_all::WriteAll;
use crate::op::{Caller, Label, wait_kind};
use crate::reactor::{IoWait, Registration};
use crate::sys::Direction;

static WRITE: Kind = wait_kind("stdout or stderr");

/// The queue in which the writers of this thread's loop wait for `sink`, if there is a loop.
fn queue_of(sink: Sink) -> Option<Arc<Registration>> {
    struct Queues([Arc<Registration>; 2]);

    LoopId::current()?;
    let queues = source::local(|| Rc::new(Queues([(); 2].map(|()| Arc::new(Registration::new())))));
    Some(Arc::clone(&queues.0[sink.index]))
}

#[derive(Debug)]
struct Writer {
    sink: Sink,
    /// The wait of the `AsyncWrite` methods, which ends when the handle is dropped.
    wait: Option<IoWait<Arc<Registration>>>,
    site: Caller,
}

impl Writer {
    /// Makes `call`, which writes up to `length` bytes, when it is this handle's turn.
    fn poll_turn(
        &mut self,
        cx: &mut Context<'_>,
        length: usize,
        mut call: impl FnMut(Sink) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        let (sink, label) = (self.sink, Label(&WRITE, self.site));
        let Some(queue) = queue_of(sink) else { return Poll::Ready(sink.attempt(None, call)) };
        let wait = IoWait::renew(&mut self.wait, &queue, Direction::Write, label);
        wait.poll_write(cx, length, || sink.attempt(Some(&queue), &mut call))
    }
}

macro_rules! output {
    ($function:ident, $type:ident, $stream:expr, $what:literal) => {
        #[doc = concat!("The process's standard ", $what, ": `process.", stringify!($function), "`.")]
        ///
        /// As in Node, a write to a terminal or a file is done at once, and so is one to a pipe
        /// that has room. On Unix, a write to a full pipe leaves the loop running, holds it, and
        /// resumes in the poll phase. After the 1,024th write of a turn, the writer resumes there too.
        ///
        /// Writers take turns, in call order, and nothing is buffered, so the order with `print!`
        /// is kept too. Only `print!`, which blocks, can land inside a write that waits.
        ///
        /// ```
        #[doc = concat!("let mut out = nodeloop::io::", stringify!($function), "();")]
        /// nodeloop::block_on(async { out.write_all(b"one whole line\n").await })?;
        /// # std::io::Result::Ok(())
        /// ```
        #[track_caller]
        pub fn $function() -> $type {
            $type(Writer { sink: Sink::new($stream), wait: None, site: Location::caller() })
        }

        #[doc = concat!("The handle of [`", stringify!($function), "`].")]
        #[derive(Debug)]
        pub struct $type(Writer);

        impl $type {
            /// Whether it is a terminal.
            #[doc(alias = "isTTY")]
            pub fn is_terminal(&self) -> bool {
                io::IsTerminal::is_terminal(&io::$function())
            }

            /// Writes `buf` as one piece, which no other writer of ours, on any thread, breaks into.
            ///
            /// It begins now, or behind the writers that wait. If its future is dropped:
            ///
            /// | The future | The write |
            /// |---|---|
            /// | Was never polled | Goes on, and holds the loop. Its failure is an uncaught panic |
            /// | Was polled, and no byte is out | Is cancelled |
            /// | Was polled, and some bytes are out | Goes on, and holds the loop until the reader has taken nothing for two seconds |
            ///
            /// `exit` and a failing main wait for no reader.
            #[track_caller]
            pub fn write_all(&mut self, buf: &[u8]) -> WriteAll {
                // A trait call that was given up must not stay in the queue ahead of this one.
                self.0.wait = None;
                WriteAll::start(self.0.sink, queue_of(self.0.sink), buf, Label::here(&WRITE))
            }
        }

        crate::stream::tokio::write!(for $type, vectored: false);

        impl AsyncWrite for $type {
            fn poll_write(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.0.poll_turn(cx, buf.len(), |sink| sink.write(buf))
            }

            /// Waits for the writers that came earlier, and writes what `print!` has buffered.
            fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.0.poll_turn(cx, 0, |sink| sink.flush().map(|()| 0)).map_ok(drop)
            }

            /// Only flushes: the stream stays open for the rest of the program.
            fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.poll_flush(cx)
            }
        }
    };
}

output!(stdout, Stdout, Stream::Out, "output");
output!(stderr, Stderr, Stream::Err, "error");
