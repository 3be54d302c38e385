//! A connection's stream as hyper gets it, with a record of what passes.
//!
//! hyper speaks the protocols. All that is done here is to count bytes, and to compare the first ones
//! with HTTP/2's preface.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};

use hyper::rt::{Read, ReadBuf, ReadBufCursor, Write};

const H2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// How much is read ahead of hyper, to find out whether the client has left behind it. Node reads as
/// much before it waits for a handler.
const MOST_AHEAD: usize = 64 * 1024;
/// The size of one read that is not hyper's.
const PIECE: usize = 16 * 1024;

/// What hyper reads and writes: the socket, or what a handshake has made of it.
pub trait Wire: Read + Write + Send + Unpin {}

impl<T: Read + Write + Send + Unpin> Wire for T {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    /// This many bytes have come, and they begin HTTP/2's preface.
    Unknown(usize),
    Http1,
    Http2,
}

/// Which versions are served. hyper ignores these options of its own where it allows upgrades.
#[derive(Clone, Copy)]
pub struct Allowed {
    pub http1: bool,
    pub http2: bool,
}

/// Totals of the bytes that have passed.
#[derive(Clone, Copy, Default)]
pub struct Bytes {
    pub received: u64,
    pub sent: u64,
}

pub struct Traffic {
    wire: Box<dyn Wire>,
    allowed: Allowed,
    pub version: Version,
    /// What has been read while hyper was not reading. Its next reads get this first.
    ahead: VecDeque<u8>,
    /// What hyper has read and written, and what was thrown away after it had finished.
    pub bytes: Bytes,
    /// hyper has read something since it last wrote.
    pub read_last: bool,
    /// hyper's latest read had to wait. The supervisor clears it after each poll.
    pub read_waits: bool,
    /// hyper's latest write or flush had to wait.
    pub write_waits: bool,
    /// The client has ended its side.
    pub client_ended: bool,
    /// hyper has ended ours. It does not after an upgrade or a failure.
    pub server_ended: bool,
}

impl Traffic {
    pub fn has_unread(&self) -> bool {
        !self.ahead.is_empty()
    }

    /// Whether so much is unread that the client's end could not be seen behind it.
    pub fn is_backed_up(&self) -> bool {
        self.ahead.len() >= MOST_AHEAD
    }

    /// Reads for hyper while it does not, so as to notice when the client ends its side.
    pub fn read_ahead(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        while !self.client_ended && !self.is_backed_up() {
            if self.poll_piece(cx, |traffic, piece| traffic.ahead.extend(piece))?.is_pending() {
                break;
            }
        }
        Ok(())
    }

    /// Throws away what the client sends, and finishes when it has ended its side or failed.
    pub fn poll_discard(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let count = |traffic: &mut Self, piece: &[u8]| traffic.bytes.received += piece.len() as u64;
        while !self.client_ended && ready!(self.poll_piece(cx, count)).is_ok() {}
        Poll::Ready(())
    }

    fn poll_piece(
        &mut self,
        cx: &mut Context<'_>,
        take: impl FnOnce(&mut Self, &[u8]),
    ) -> Poll<io::Result<()>> {
        let mut room = [MaybeUninit::uninit(); PIECE];
        let mut room = ReadBuf::uninit(&mut room);
        match ready!(Pin::new(&mut self.wire).poll_read(cx, room.unfilled())) {
            // That is how TLS reports a client that has ended its side without saying so first.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {}
            result => result?,
        }
        self.client_ended |= room.filled().is_empty();
        take(self, room.filled());
        Poll::Ready(Ok(()))
    }

    /// Writes a last HTTP/1 answer and ends our side, as far as that can be done without waiting.
    pub fn end_with(&mut self, cx: &mut Context<'_>, answer: &[u8]) {
        if self.allowed.http1 {
            let _ = Pin::new(&mut self.wire).poll_write(cx, answer);
        }
        let _ = Pin::new(&mut self.wire).poll_shutdown(cx);
    }

    fn poll_read(&mut self, cx: &mut Context<'_>, room: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.read_waits = false;
        if self.has_unread() {
            let (front, _) = self.ahead.as_slices();
            let count = front.len().min(room.unfilled().remaining());
            room.unfilled().put_slice(&front[..count]);
            self.ahead.drain(..count);
            if self.ahead.is_empty() {
                // An idle connection keeps no buffer.
                self.ahead = VecDeque::new();
            }
        } else if Pin::new(&mut self.wire).poll_read(cx, room.unfilled())?.is_pending() {
            self.read_waits = true;
            return Poll::Pending;
        }
        Poll::Ready(self.note_read(room.filled()))
    }

    fn note_read(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.bytes.received += bytes.len() as u64;
        self.read_last |= !bytes.is_empty();
        self.client_ended |= bytes.is_empty();
        if let Version::Unknown(matched) = self.version {
            self.version = match &H2_PREFACE[matched..] {
                rest if bytes.starts_with(rest) => Version::Http2,
                rest if rest.starts_with(bytes) => Version::Unknown(matched + bytes.len()),
                _ => Version::Http1,
            };
        }
        match self.version {
            Version::Unknown(_) => Ok(()),
            Version::Http1 if self.allowed.http1 => Ok(()),
            Version::Http2 if self.allowed.http2 => Ok(()),
            _ => Err(io::Error::other("this version of HTTP is not served")),
        }
    }

    fn note_write(&mut self, poll: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        self.write_waits = poll.is_pending();
        if let Poll::Ready(Ok(count)) = poll {
            self.bytes.sent += count as u64;
            self.read_last = false;
        }
        poll
    }
}

/// The [`Traffic`] that hyper and the supervisor share. It is `Send` because an upgrade needs that.
#[derive(Clone)]
pub struct Recorded(Arc<Mutex<Traffic>>);

impl Recorded {
    pub fn new(wire: Box<dyn Wire>, allowed: Allowed) -> Self {
        Recorded(Arc::new(Mutex::new(Traffic {
            wire,
            allowed,
            version: Version::Unknown(0),
            ahead: VecDeque::new(),
            bytes: Bytes::default(),
            read_last: false,
            read_waits: false,
            write_waits: false,
            client_ended: false,
            server_ended: false,
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, Traffic> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for Recorded {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut buf: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        // A read of nothing would be taken for the end of the stream.
        if buf.remaining() == 0 {
            return Poll::Ready(Ok(()));
        }
        // SAFETY: a `ReadBuf` never makes initialized bytes uninitialized.
        let mut room = ReadBuf::uninit(unsafe { buf.as_mut() });
        ready!(self.lock().poll_read(cx, &mut room))?;
        let count = room.filled().len();
        // SAFETY: `room` is the start of `buf`, and that many of its bytes are filled.
        unsafe { buf.advance(count) };
        Poll::Ready(Ok(()))
    }
}

impl Write for Recorded {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut traffic = self.lock();
        let poll = Pin::new(&mut traffic.wire).poll_write(cx, buf);
        traffic.note_write(poll)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut traffic = self.lock();
        let poll = Pin::new(&mut traffic.wire).poll_write_vectored(cx, bufs);
        traffic.note_write(poll)
    }

    fn is_write_vectored(&self) -> bool {
        self.lock().wire.is_write_vectored()
    }

    // TLS keeps bytes of its own, so a flush and a shutdown can wait for the client too.
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut traffic = self.lock();
        let poll = Pin::new(&mut traffic.wire).poll_flush(cx);
        traffic.write_waits = poll.is_pending();
        poll
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut traffic = self.lock();
        let poll = Pin::new(&mut traffic.wire).poll_shutdown(cx);
        traffic.write_waits = poll.is_pending();
        traffic.server_ended = matches!(poll, Poll::Ready(Ok(())));
        poll
    }
}
