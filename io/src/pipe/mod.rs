//! `io::pipe`: passing one stream on to another, in a way that can be given up at any time.
//!
//! The future never holds a byte while it waits. Within one poll it *peeks* at the source, offers that
//! to the destination, and *consumes* only what was accepted. So all of a loop's pipes share one buffer.
//!
//! `splice` is not used: what it has taken from a socket cannot be put back, and long steps cost as little.

mod ends;
#[cfg(all(target_os = "linux", not(nodeloop_portable)))]
mod send_file;

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use futures::future::FusedFuture;
use futures::{AsyncWriteExt, FutureExt};
use nodeloop_executor::source;

pub use ends::{Readable, Writable};

/// The most that one step moves. Fewer and larger calls are most of the gain over `copy`.
const LONGEST_STEP: usize = 1 << 20;
/// The least that one step peeks at.
const SHORTEST_STEP: usize = 16 << 10;

/// Passes all that `from` gives on to `to`, and then closes `to` for writing: `readable.pipe(writable)`.
/// It gives the number of bytes.
///
/// ```
/// use nodeloop::net::{TcpListener, TcpStream};
/// use nodeloop::{fs::File, io::pipe};
///
/// #[nodeloop::main]
/// async fn main() -> std::io::Result<()> {
///     let listener = TcpListener::listen("localhost:0").await?;
///     let mut client = TcpStream::connect(listener.local_addr()?).await?;
///     let (socket, _) = listener.accept().await?;
///     let sending = nodeloop::spawn(pipe(File::open("Cargo.toml").await?, socket));
///
///     let mut text = String::new();
///     client.read_to_string(&mut text).await?;
///     assert_eq!(sending.await?, text.len() as u64);
///     Ok(())
/// }
/// ```
///
/// It takes any two of nodeloop's streams, or `&mut` of them, or `&` of a socket. A slow `to` holds
/// `from` back. To leave `to` open, or for another crate's stream, use [`copy`](crate::io::copy).
///
/// # Giving up
/// If it is dropped or fails, each byte has either been accepted by `to`, or is still there for the
/// next read or `pipe` of `from`. A socket's bytes stay in the kernel. Any other stream may keep some
/// itself, so they are missed by whoever goes past it to its descriptor, as `Async::read_with`,
/// `std::io::stdin` and a conversion to `Stdio` do.
///
/// # A file to a socket
/// On Linux the pool does that with `sendfile`, which copies nothing. So if the file is overwritten in
/// place before the peer has read it, the peer may get the new bytes, even after this has finished.
/// Giving up blocks the thread while such a call is under way, for 2 MiB of the file at most.
///
/// # Errors
/// The first of either stream. Then `to` is left open.
#[doc(alias = "pipeline", alias = "sendfile", alias = "splice")]
#[must_use = "futures do nothing unless they are awaited"]
pub fn pipe(
    mut from: impl Readable,
    mut to: impl Writable,
) -> impl FusedFuture<Output = io::Result<u64>> {
    let passing = async move {
        let (mut total, mut step) = (0, SHORTEST_STEP);
        #[cfg(all(target_os = "linux", not(nodeloop_portable)))]
        if let (Some(file), Some(socket)) = (from.as_file(), to.as_socket()) {
            if send_file::send_rest(file, socket, &mut total).await? {
                return to.close().await.map(|()| total);
            }
        }
        while let count @ 1.. = poll_fn(|cx| poll_step(cx, &mut from, &mut to, step)).await? {
            total += count as u64;
            // What a full destination does not accept was peeked at in vain, so the step follows it.
            step = (count * 2).clamp(SHORTEST_STEP, LONGEST_STEP);
        }
        to.close().await.map(|()| total)
    };
    passing.fuse()
}

/// The buffer of a loop's pipes. A step takes it out, since an `Async<T>` may run user code that pipes too.
#[derive(Default)]
struct Buffer(Cell<Vec<u8>>);

/// Moves up to `most` bytes, and gives their number. That is 0 at the end.
fn poll_step(
    cx: &mut Context<'_>,
    from: &mut dyn Readable,
    to: &mut dyn Writable,
    most: usize,
) -> Poll<io::Result<usize>> {
    let shared = source::local::<Buffer>(Rc::default);
    let mut buffer = shared.0.take();
    buffer.resize(buffer.len().max(most), 0);
    let moved = poll_step_through(cx, from, to, &mut buffer[..most]);
    shared.0.set(buffer);
    moved
}

fn poll_step_through(
    cx: &mut Context<'_>,
    from: &mut dyn Readable,
    to: &mut dyn Writable,
    buffer: &mut [u8],
) -> Poll<io::Result<usize>> {
    let count @ 1.. = ready!(from.poll_peek(cx, buffer))? else { return Poll::Ready(Ok(0)) };
    let written = Pin::new(to).poll_write(cx, &buffer[..count]);
    from.consume(
        &mut buffer[..count],
        if let Poll::Ready(Ok(count)) = written { count } else { 0 },
    )?;
    match written {
        Poll::Ready(Ok(0)) => Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
        written => written,
    }
}
