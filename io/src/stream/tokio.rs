//! Macros that give tokio's I/O traits to a stream which has those of futures-io.

/// Implements tokio's `AsyncRead`, with the feature `tokio`.
macro_rules! read {
    ($([$($generics:tt)*])? for $type:ty $(where $bound:path)?) => {
        #[cfg(feature = "tokio")]
        impl<$($($generics)*)?> tokio::io::AsyncRead for $type $(where for<'a> &'a T: $bound)? {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut tokio::io::ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                // futures-io needs a zeroed buffer, and `read_buf` offers all its spare capacity each time.
                const MOST_TO_ZERO: usize = 64 * 1024;

                let zeroed = buf.initialized().len() - buf.filled().len();
                let room = buf.initialize_unfilled_to(buf.remaining().min(zeroed.max(MOST_TO_ZERO)));
                futures::AsyncRead::poll_read(self, cx, room).map_ok(|count| buf.advance(count))
            }
        }
    };
}

/// Implements tokio's `AsyncWrite`, with the feature `tokio`.
macro_rules! write_ {
    ($([$($generics:tt)*])? for $type:ty $(where $bound:path)?, vectored: $vectored:literal) => {
        #[cfg(feature = "tokio")]
        impl<$($($generics)*)?> tokio::io::AsyncWrite for $type $(where for<'a> &'a T: $bound)? {
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                futures::AsyncWrite::poll_write(self, cx, buf)
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[io::IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                futures::AsyncWrite::poll_write_vectored(self, cx, bufs)
            }

            fn is_write_vectored(&self) -> bool {
                $vectored
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                futures::AsyncWrite::poll_flush(self, cx)
            }

            fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                futures::AsyncWrite::poll_close(self, cx)
            }
        }
    };
}

pub(crate) use {read, write_ as write};
