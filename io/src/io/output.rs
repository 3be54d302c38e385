//! Standard output and standard error.

use std::io::{self, Write};
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::AsyncWrite;

use writer::Writer;

macro_rules! output {
    ($function:ident, $type:ident, $what:literal) => {
        #[doc = concat!("The process's standard ", $what, ": `process.", stringify!($function), "`.")]
        ///
        /// As in Node, a write to a terminal or a file is done at once, and so is one to a pipe
        /// that has room. On Unix, a write to a full pipe leaves the loop running, holds it, and
        /// resumes in the poll phase. Nothing is buffered, and the order with `print!` is kept.
        ///
        /// # Panics
        /// A write that has to wait panics on a thread with no loop.
        #[track_caller]
        pub fn $function() -> $type {
            $type(Writer::new(&io::$function(), Location::caller()))
        }

        #[doc = concat!("The handle of [`", stringify!($function), "`].")]
        #[derive(Debug)]
        pub struct $type(Writer);

        impl AsyncWrite for $type {
            fn poll_write(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.0.poll_write(cx, &mut io::$function().lock(), buf)
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(io::$function().flush())
            }

            /// Only flushes: the stream stays open for the rest of the program.
            fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.poll_flush(cx)
            }
        }
    };
}

output!(stdout, Stdout, "output");
output!(stderr, Stderr, "error");

#[cfg(unix)]
mod writer {
    use std::io::{self, Write};
    use std::os::fd::{AsFd, OwnedFd};
    use std::task::{Context, Poll, ready};

    use nodeloop_executor::source::Kind;
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::fs::{FileType, fstat};
    use rustix::io::retry_on_intr;

    use crate::io::Async;
    use crate::reactor::{Direction, Site, kind};

    static WRITE: Kind = kind("stdout or stderr");

    /// The descriptor has to stay blocking, or `println!` would fail. So a pipe is asked whether it
    /// has room, and is then given no more than it is sure to take.
    #[derive(Debug)]
    pub struct Writer {
        is_pipe: bool,
        /// A duplicate, which is on the loop while a write waits.
        full: Option<Async<OwnedFd>>,
        site: Site,
    }

    impl Writer {
        pub fn new(stream: &impl AsFd, site: Site) -> Self {
            let file_type = fstat(stream).map(|stat| FileType::from_raw_mode(stat.st_mode));
            let is_pipe = matches!(file_type, Ok(FileType::Fifo | FileType::Socket));
            Writer { is_pipe, full: None, site }
        }

        pub fn poll_write(
            &mut self,
            cx: &mut Context<'_>,
            stream: &mut (impl Write + AsFd),
            buf: &[u8],
        ) -> Poll<io::Result<usize>> {
            let full = match &self.full {
                Some(full) => full,
                None => match write(stream, self.is_pipe, buf) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                        let duplicate = stream.as_fd().try_clone_to_owned()?;
                        self.full.insert(Async::register(duplicate, self.site)?)
                    }
                    result => return Poll::Ready(result),
                },
            };
            let result =
                ready!(full.place(Direction::Write, &WRITE).poll(cx, || write(stream, true, buf)));
            self.full = None;
            Poll::Ready(result)
        }
    }

    fn write(stream: &mut (impl Write + AsFd), is_pipe: bool, buf: &[u8]) -> io::Result<usize> {
        stream.flush()?;
        let mut count = buf.len();
        if is_pipe {
            let mut room = [PollFd::new(stream, PollFlags::OUT)];
            if retry_on_intr(|| poll(&mut room, Some(&Timespec::default())))? == 0 {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            count = count.min(rustix::pipe::PIPE_BUF);
        }
        Ok(retry_on_intr(|| rustix::io::write(&*stream, &buf[..count]))?)
    }
}

#[cfg(windows)]
mod writer {
    use std::io::{self, Write};
    use std::task::{Context, Poll};

    /// Only sockets can be polled here, so every write is done at once.
    #[derive(Debug)]
    pub struct Writer;

    impl Writer {
        pub fn new<T>(_: &T, _: crate::reactor::Site) -> Self {
            Writer
        }

        pub fn poll_write(
            &mut self,
            _: &mut Context<'_>,
            stream: &mut impl Write,
            buf: &[u8],
        ) -> Poll<io::Result<usize>> {
            Poll::Ready(stream.write_all(buf).and_then(|()| stream.flush()).map(|()| buf.len()))
        }
    }
}
