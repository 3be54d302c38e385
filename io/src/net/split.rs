//! The two halves of a stream, for a reader and a writer that live in different tasks.

use std::io::{self, IoSlice, IoSliceMut};
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::{AsyncRead, AsyncWrite};

/// The reading half of a `TcpStream` or a `UnixStream`, from its `into_split`.
///
/// It dereferences to the stream, for its addresses and options.
///
/// ```
/// use futures::{AsyncWriteExt, io::copy};
/// use nodeloop::net::{TcpListener, TcpStream};
///
/// nodeloop::block_on(async {
///     let listener = TcpListener::listen("localhost:0").await?;
///     let (mut reader, mut writer) = TcpStream::connect(listener.local_addr()?).await?.into_split();
///     nodeloop::spawn(async move { writer.write_all(b"echo").await }); // Its drop is the end.
///
///     let (request, mut answer) = listener.accept().await?.0.into_split();
///     nodeloop::spawn(async move { copy(request, &mut answer).await });
///
///     let mut text = String::new();
///     reader.read_to_string(&mut text).await?;
///     assert_eq!(text, "echo");
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct OwnedReadHalf<T>(Arc<T>);

/// The writing half of a `TcpStream` or a `UnixStream`, from its `into_split`.
///
/// As in tokio, dropping it ends the writing side. It dereferences to the stream.
#[derive(Debug)]
pub struct OwnedWriteHalf<T> {
    stream: Arc<T>,
    /// Ends the writing side at the drop. It is `None` once the halves are being reunited.
    end: Option<fn(&T)>,
}

pub(super) fn split<T>(stream: T, end: fn(&T)) -> (OwnedReadHalf<T>, OwnedWriteHalf<T>) {
    let stream = Arc::new(stream);
    (OwnedReadHalf(Arc::clone(&stream)), OwnedWriteHalf { stream, end: Some(end) })
}

impl<T> OwnedReadHalf<T> {
    /// Puts the stream together again.
    ///
    /// # Errors
    /// Gives both halves back if they are not of one stream.
    pub fn reunite(self, mut other: OwnedWriteHalf<T>) -> Result<T, (Self, OwnedWriteHalf<T>)> {
        if !Arc::ptr_eq(&self.0, &other.stream) {
            return Err((self, other));
        }
        other.end = None;
        drop(other);
        Ok(Arc::into_inner(self.0).expect("a stream has only two halves"))
    }
}

impl<T> Drop for OwnedWriteHalf<T> {
    fn drop(&mut self) {
        self.end.inspect(|end| end(&self.stream));
    }
}

impl<T> Deref for OwnedReadHalf<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Deref for OwnedWriteHalf<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.stream
    }
}

crate::stream::tokio::read!([T] for OwnedReadHalf<T> where AsyncRead);
crate::stream::tokio::write!([T] for OwnedWriteHalf<T> where AsyncWrite, vectored: true);

impl<T> AsyncRead for OwnedReadHalf<T>
where
    for<'a> &'a T: AsyncRead,
{
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self.0).poll_read(cx, buf)
    }

    fn poll_read_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &mut [IoSliceMut<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self.0).poll_read_vectored(cx, bufs)
    }
}

impl<T> AsyncWrite for OwnedWriteHalf<T>
where
    for<'a> &'a T: AsyncWrite,
{
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self.stream).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self.stream).poll_write_vectored(cx, bufs)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &*self.stream).poll_flush(cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &*self.stream).poll_close(cx)
    }
}
