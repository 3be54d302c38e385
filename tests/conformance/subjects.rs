//! Each stream type, as a writer and the reader of what it writes.

use std::os::fd::OwnedFd;
use std::pin::Pin;

use futures::{AsyncRead, AsyncReadExt, AsyncWrite};
use nodeloop::fs::File;
use nodeloop::io::Async;
use nodeloop::net::{TcpStream, UnixStream};
use nodeloop::process::{Command, Stdio};
use socket2::SockRef;

pub type Writer = Pin<Box<dyn AsyncWrite>>;
pub type Reader = Pin<Box<dyn AsyncRead>>;
pub type Subject = fn() -> (Writer, Reader);

/// The reader meets the end once the writer has been closed and dropped.
pub const SUBJECTS: [(&str, Subject); 8] = [
    ("TcpStream", tcp),
    ("UnixStream", unix),
    ("halves of a UnixStream", halves),
    ("owned halves", owned_halves),
    ("Async of a pipe", adapted),
    ("a child's pipes", child),
    ("File of a pipe", piped_files),
    ("halves of a File of a socket", file_halves),
];

fn tcp() -> (Writer, Reader) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let near = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    // Small enough that writes have to wait.
    SockRef::from(&near).set_send_buffer_size(100_000).and(near.set_nodelay(true)).unwrap();
    let [near, far] = [near, listener.accept().unwrap().0].map(TcpStream::from_std);
    (Box::pin(near.unwrap()), Box::pin(far.unwrap()))
}

fn unix() -> (Writer, Reader) {
    let (near, far) = UnixStream::pair().unwrap();
    (Box::pin(near), Box::pin(far))
}

/// The two halves of `near`, whose peer sends everything back.
fn echoed(
    near: impl AsyncRead + AsyncWrite + 'static,
    far: std::os::unix::net::UnixStream,
) -> (Writer, Reader) {
    std::thread::spawn(move || std::io::copy(&mut &far, &mut &far));
    let (reader, writer) = near.split();
    (Box::pin(writer), Box::pin(reader))
}

fn halves() -> (Writer, Reader) {
    let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
    echoed(UnixStream::from_std(near).unwrap(), far)
}

fn owned_halves() -> (Writer, Reader) {
    let (near, far) = UnixStream::pair().unwrap();
    (Box::pin(near.into_split().1), Box::pin(far.into_split().0))
}

fn file_halves() -> (Writer, Reader) {
    /// Closing a `File` only flushes it, so this tells the peer of the end.
    struct Ending(Writer, std::os::unix::net::UnixStream);

    impl Drop for Ending {
        fn drop(&mut self) {
            self.1.shutdown(std::net::Shutdown::Write).unwrap();
        }
    }

    impl AsyncWrite for Ending {
        fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, buf: &[u8]) -> Polled<usize> {
            self.0.as_mut().poll_write(cx, buf)
        }
        fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled<()> {
            self.0.as_mut().poll_flush(cx)
        }
        fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled<()> {
            self.0.as_mut().poll_close(cx)
        }
    }

    use std::task::Context;
    type Polled<T> = std::task::Poll<std::io::Result<T>>;

    let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
    let file = std::fs::File::from(OwnedFd::from(near.try_clone().unwrap()));
    let (writer, reader) = echoed(File::from(file), far);
    (Box::pin(Ending(writer, near)), reader)
}

/// The writing end, and the reading one.
pub fn pipe() -> [std::fs::File; 2] {
    let (reader, writer) = rustix::pipe::pipe().unwrap();
    [writer, reader].map(|end| {
        rustix::io::fcntl_setfd(&end, rustix::io::FdFlags::CLOEXEC).unwrap();
        end.into()
    })
}

fn adapted() -> (Writer, Reader) {
    let [writer, reader] = pipe().map(|end| Async::new(end).unwrap());
    (Box::pin(writer), Box::pin(reader))
}

fn piped_files() -> (Writer, Reader) {
    let [writer, reader] = pipe().map(File::from);
    (Box::pin(writer), Box::pin(reader))
}

fn child() -> (Writer, Reader) {
    let cat = Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    (Box::pin(cat.stdin.unwrap()), Box::pin(cat.stdout.unwrap()))
}
