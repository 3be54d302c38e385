//! Reading to the end in linear time.
//!
//! `AsyncRead` reads only into zeroed memory, and futures' `read_to_end` zeroes all of a vector's spare
//! capacity at each poll. So our readers have methods of the same names, which method lookup prefers.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io, mem};

use futures::future::FusedFuture;

use crate::sys::memory::prefault;
use crate::sys::{Pollable, descriptor};

/// The least room for a read.
const LEAST_ROOM: usize = 4096;
/// Each time that this many bytes have been read, the memory for as many more is mapped ahead. So no
/// more than this is mapped in vain.
const STRETCH: usize = 512 << 10;

/// A reader that can add to a vector.
pub(crate) trait Append: Send + Sync {
    /// Reads once, and returns how many bytes that has added. It is 0 at the end.
    fn poll_append(&mut self, cx: &mut Context<'_>, bytes: &mut Vec<u8>)
    -> Poll<io::Result<usize>>;
}

/// Grows `bytes` if it is full, and returns its spare capacity.
pub(crate) fn make_room(bytes: &mut Vec<u8>) -> usize {
    if bytes.capacity() == bytes.len() {
        bytes.reserve(LEAST_ROOM);
    }
    bytes.capacity() - bytes.len()
}

/// One read into the spare capacity.
pub(crate) fn read(from: &impl Pollable, bytes: &mut Vec<u8>) -> io::Result<usize> {
    let count = rustix::io::read(descriptor(from), rustix::buffer::spare_capacity(bytes))?;
    if (bytes.len() - count) / STRETCH != bytes.len() / STRETCH {
        prefault(bytes, STRETCH);
    }
    Ok(count)
}

/// One read into the spare capacity, for a reader that needs zeroed memory. It zeroes `most` bytes at most.
pub(crate) fn poll_zeroed(
    bytes: &mut Vec<u8>,
    most: usize,
    read: impl FnOnce(&mut [u8]) -> Poll<io::Result<usize>>,
) -> Poll<io::Result<usize>> {
    let (length, room) = (bytes.len(), make_room(bytes).min(most));
    bytes.resize(length + room, 0);
    let result = read(&mut bytes[length..]);
    bytes.truncate(length + if let Poll::Ready(Ok(count)) = result { count } else { 0 });
    result
}

fn poll_to_end(
    reader: &mut dyn Append,
    cx: &mut Context<'_>,
    bytes: &mut Vec<u8>,
) -> Poll<io::Result<()>> {
    while ready!(reader.poll_append(cx, bytes))? > 0 {}
    Poll::Ready(Ok(()))
}

/// Gives a type that implements [`Append`] its own `read_to_end` and `read_to_string`.
macro_rules! methods {
    ($name:ty) => {
        impl $name {
            /// Appends all the rest to `bytes`, and gives its length. If it fails or is given up,
            /// what it has taken is in `bytes`.
            pub fn read_to_end<'a>(
                &'a mut self,
                bytes: &'a mut Vec<u8>,
            ) -> $crate::stream::ReadToEnd<'a> {
                $crate::stream::ReadToEnd::new(self, bytes)
            }

            /// Appends all the rest to `text`, and gives its length. If it fails or is given up,
            /// the whole characters that it has taken are in `text`. If it stops inside a character,
            /// the next call fails. Bytes that are not UTF-8 are an error, and leave `text` unchanged.
            pub fn read_to_string<'a>(
                &'a mut self,
                text: &'a mut String,
            ) -> $crate::stream::ReadToString<'a> {
                $crate::stream::ReadToString::new(self, text)
            }
        }
    };
}
pub(crate) use methods;

/// The future of a reader's `read_to_end`.
///
/// ```
/// use nodeloop::fs::File;
///
/// nodeloop::block_on(async {
///     let mut bytes = Vec::new();
///     let count = File::open("Cargo.toml").await?.read_to_end(&mut bytes).await?;
///     assert_eq!(count, bytes.len());
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[must_use = "futures do nothing unless they are awaited"]
pub struct ReadToEnd<'a> {
    reader: &'a mut dyn Append,
    start: usize,
    bytes: &'a mut Vec<u8>,
    /// It has given its result.
    is_done: bool,
}

impl<'a> ReadToEnd<'a> {
    pub(crate) fn new(reader: &'a mut dyn Append, bytes: &'a mut Vec<u8>) -> Self {
        ReadToEnd { reader, start: bytes.len(), bytes, is_done: false }
    }
}

impl Future for ReadToEnd<'_> {
    type Output = io::Result<usize>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let poll = poll_to_end(this.reader, cx, this.bytes);
        this.is_done = poll.is_ready();
        poll.map_ok(|()| this.bytes.len() - this.start)
    }
}

/// The future of a reader's `read_to_string`.
#[must_use = "futures do nothing unless they are awaited"]
pub struct ReadToString<'a> {
    reader: &'a mut dyn Append,
    /// Bytes that have been read, and are not in `text` yet.
    bytes: Vec<u8>,
    /// The length that `text` had at the call.
    start: usize,
    text: &'a mut String,
    /// It has given its result.
    is_done: bool,
}

impl<'a> ReadToString<'a> {
    pub(crate) fn new(reader: &'a mut dyn Append, text: &'a mut String) -> Self {
        ReadToString { reader, bytes: Vec::new(), start: text.len(), text, is_done: false }
    }

    /// Moves `bytes` to `text`. Unless `is_at_end`, a character that is cut off stays behind.
    fn move_to_text(&mut self, is_at_end: bool) -> Result<(), std::string::FromUtf8Error> {
        let cut = if is_at_end { 0 } else { length_of_cut_character(&self.bytes) };
        let rest = self.bytes.split_off(self.bytes.len() - cut);
        let read = String::from_utf8(mem::replace(&mut self.bytes, rest))?;
        if self.text.is_empty() && self.text.capacity() < read.len() {
            *self.text = read;
        } else {
            self.text.push_str(&read);
        }
        Ok(())
    }
}

/// How many bytes at the end are the beginning of a character that needs more.
fn length_of_cut_character(bytes: &[u8]) -> usize {
    let is_cut = |length: &usize| {
        let end = std::str::from_utf8(&bytes[bytes.len() - length..]);
        end.is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(is_cut).unwrap_or(0)
}

impl Future for ReadToString<'_> {
    type Output = io::Result<usize>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let poll = poll_to_end(this.reader, cx, &mut this.bytes);
        this.is_done = poll.is_ready();
        // Also before `Pending`, since the caller may never come back.
        if let Err(error) = this.move_to_text(matches!(poll, Poll::Ready(Ok(())))) {
            this.text.truncate(this.start);
            this.is_done = true;
            return Poll::Ready(Err(io::Error::new(io::ErrorKind::InvalidData, error)));
        }
        poll.map_ok(|()| this.text.len() - this.start)
    }
}

impl fmt::Debug for ReadToEnd<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadToEnd").finish_non_exhaustive()
    }
}

impl fmt::Debug for ReadToString<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadToString").finish_non_exhaustive()
    }
}

impl FusedFuture for ReadToEnd<'_> {
    fn is_terminated(&self) -> bool {
        self.is_done
    }
}

impl FusedFuture for ReadToString<'_> {
    fn is_terminated(&self) -> bool {
        self.is_done
    }
}
