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

/// Stands for no limit, since no vector can be this long.
pub(crate) const UNLIMITED: usize = usize::MAX;

/// A reader that can add to a vector.
pub(crate) trait Append: Send + Sync {
    /// Reads once, and returns how many bytes that has added: `most` at most, and 0 at the end.
    fn poll_append(
        &mut self,
        cx: &mut Context<'_>,
        bytes: &mut Vec<u8>,
        most: usize,
    ) -> Poll<io::Result<usize>>;
}

/// Grows `bytes` if it is full, and returns its spare capacity.
pub(crate) fn make_room(bytes: &mut Vec<u8>) -> usize {
    if bytes.capacity() == bytes.len() {
        bytes.reserve(LEAST_ROOM);
    }
    bytes.capacity() - bytes.len()
}

/// One read into the first `room` bytes of the spare capacity.
pub(crate) fn read(from: &impl Pollable, bytes: &mut Vec<u8>, room: usize) -> io::Result<usize> {
    let count =
        rustix::io::read(descriptor(from), &mut bytes.spare_capacity_mut()[..room])?.0.len();
    // SAFETY: the read has initialized that many bytes behind the old length.
    unsafe { bytes.set_len(bytes.len() + count) };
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

/// A reader on its way to the end.
struct Reading<'a> {
    reader: &'a mut dyn Append,
    /// How many bytes it has given.
    count: usize,
    /// One byte more than this is an error.
    limit: usize,
}

impl<'a> Reading<'a> {
    fn new(reader: &'a mut dyn Append) -> Self {
        Reading { reader, count: 0, limit: UNLIMITED }
    }

    /// Appends the rest to `bytes`, and gives the count.
    fn poll(&mut self, cx: &mut Context<'_>, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        while self.count <= self.limit {
            // Only the byte behind the limit tells a stream that goes on from one that ends there.
            let most =
                if self.limit == UNLIMITED { UNLIMITED } else { self.limit - self.count + 1 };
            match ready!(self.reader.poll_append(cx, bytes, most))? {
                0 => return Poll::Ready(Ok(self.count)),
                count => self.count += count,
            }
        }
        let message = format!("the stream is longer than the limit of {} bytes", self.limit);
        Poll::Ready(Err(io::Error::new(io::ErrorKind::FileTooLarge, message)))
    }
}

/// Gives a type that implements [`Append`] its own `read_to_end` and `read_to_string`.
macro_rules! methods {
    ($name:ty) => {
        impl $name {
            /// Appends all the rest to `bytes`, and gives its length. If it fails or is given up,
            /// what it has taken is in `bytes`. For a stream that you do not trust, give it a
            /// [`limit`](crate::io::ReadToEnd::limit).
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
    reading: Reading<'a>,
    bytes: &'a mut Vec<u8>,
    /// It has given its result.
    is_done: bool,
}

impl<'a> ReadToEnd<'a> {
    pub(crate) fn new(reader: &'a mut dyn Append, bytes: &'a mut Vec<u8>) -> Self {
        ReadToEnd { reading: Reading::new(reader), bytes, is_done: false }
    }

    /// Has it fail with `FileTooLarge` if the rest is longer than `bytes`. It has then taken just one
    /// byte more than that, and those are in the vector.
    ///
    /// Prefer this to `take(bytes).read_to_end(..)`, which hides that it has cut a stream off, and on a
    /// long one takes quadratic time.
    ///
    /// ```
    /// nodeloop::block_on(async {
    ///     let (mut file, mut bytes) = (nodeloop::fs::File::open("Cargo.toml").await?, Vec::new());
    ///     let error = file.read_to_end(&mut bytes).limit(10).await.unwrap_err();
    ///     assert_eq!((error.kind(), bytes.len()), (std::io::ErrorKind::FileTooLarge, 11));
    ///     std::io::Result::Ok(())
    /// })?;
    /// # std::io::Result::Ok(())
    /// ```
    #[doc(alias = "take")]
    pub fn limit(mut self, bytes: usize) -> Self {
        self.reading.limit = bytes;
        self
    }
}

impl Future for ReadToEnd<'_> {
    type Output = io::Result<usize>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let poll = this.reading.poll(cx, this.bytes);
        this.is_done = poll.is_ready();
        poll
    }
}

/// The future of a reader's `read_to_string`.
#[must_use = "futures do nothing unless they are awaited"]
pub struct ReadToString<'a> {
    reading: Reading<'a>,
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
        let reading = Reading::new(reader);
        ReadToString { reading, bytes: Vec::new(), start: text.len(), text, is_done: false }
    }

    /// Has it fail with `FileTooLarge` if the rest is longer than `bytes`, as [`ReadToEnd::limit`] does.
    #[doc(alias = "take")]
    pub fn limit(mut self, bytes: usize) -> Self {
        self.reading.limit = bytes;
        self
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
        let poll = this.reading.poll(cx, &mut this.bytes);
        this.is_done = poll.is_ready();
        // Also before `Pending`, since the caller may never come back.
        if let Err(error) = this.move_to_text(matches!(poll, Poll::Ready(Ok(_)))) {
            this.text.truncate(this.start);
            this.is_done = true;
            return Poll::Ready(Err(io::Error::new(io::ErrorKind::InvalidData, error)));
        }
        poll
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
