//! Between hyper's I/O traits and futures-io's.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::{AsyncRead, AsyncWrite};
use hyper::rt::{Read, ReadBuf, ReadBufCursor, Write};

/// futures-io needs a buffer that is zeroed, so offer it no more than one TLS record can fill.
const LONGEST_READ: usize = 16 * 1024;

/// Adapts in both directions: a futures-io stream for hyper, or hyper's `Upgraded` for futures-io.
#[derive(Debug)]
pub struct Io<T>(pub T);

impl<T: AsyncRead + Unpin> Read for Io<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut buf: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buf.initialize_unfilled_to(buf.remaining().min(LONGEST_READ));
        let count = ready!(Pin::new(&mut self.0).poll_read(cx, room))?;
        assert!(count <= room.len(), "a stream claims to have read more than its buffer holds");
        // SAFETY: all of `room` is initialized, and `count` is within it.
        unsafe { buf.advance(count) };
        Poll::Ready(Ok(()))
    }
}

impl<T: Read + Unpin> AsyncRead for Io<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut buf = ReadBuf::new(buf);
        Pin::new(&mut self.0).poll_read(cx, buf.unfilled()).map_ok(|()| buf.filled().len())
    }
}

macro_rules! forward_writes {
    ($from:ident::$inner_close:ident => $to:ident::$close:ident) => {
        impl<T: $from + Unpin> $to for Io<T> {
            fn poll_write(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                Pin::new(&mut self.0).poll_write(cx, buf)
            }

            fn poll_write_vectored(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                Pin::new(&mut self.0).poll_write_vectored(cx, bufs)
            }

            fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                Pin::new(&mut self.0).poll_flush(cx)
            }

            fn $close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                Pin::new(&mut self.0).$inner_close(cx)
            }
        }
    };
}

forward_writes!(AsyncWrite::poll_close => Write::poll_shutdown);
forward_writes!(Write::poll_shutdown => AsyncWrite::poll_close);
