//! `io::pipe` between every two kinds of stream, given up at any point and then begun again.

use std::io::{Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::pin::pin;
use std::process::Stdio;
use std::task::{Context, Poll};
use std::thread::JoinHandle;

use fastrand::Rng;
use futures::{AsyncRead, AsyncReadExt, AsyncWriteExt, FutureExt};
use nodeloop::fs::File;
use nodeloop::io::{Async, Readable, Writable, pipe, stdin, stdout};
use nodeloop::net::{TcpStream, UnixStream};
use nodeloop::process::{ChildStdin, ChildStdout, Command};
use socket2::SockRef;

use crate::common::alone;
use crate::driver::{attempt, bytes, for_each_seed, size};
use crate::subjects;

const LENGTH: usize = 600_000;

/// Gives all that a destination was sent, once that has been dropped.
type Received = JoinHandle<Vec<u8>>;

fn feed(mut far: impl Write + Send + 'static, model: &[u8]) {
    let model = model.to_vec();
    std::thread::spawn(move || far.write_all(&model).unwrap());
}

/// Reads in small pieces, so that the destination is often full.
fn collect(mut far: impl Read + Send + 'static) -> Received {
    std::thread::spawn(move || {
        let (mut all, mut piece) = (Vec::new(), [0; 1000]);
        while let count @ 1.. = far.read(&mut piece).unwrap() {
            all.extend(&piece[..count]);
        }
        all
    })
}

fn tcp() -> (TcpStream, std::net::TcpStream) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let near = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    SockRef::from(&near).set_send_buffer_size(100_000).and(near.set_nodelay(true)).unwrap();
    (TcpStream::from_std(near).unwrap(), listener.accept().unwrap().0)
}

fn unix() -> (UnixStream, std::os::unix::net::UnixStream) {
    let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
    (UnixStream::from_std(near).unwrap(), far)
}

fn from_socket<T>((near, far): (T, impl Write + Send + 'static), model: &[u8]) -> T {
    feed(far, model);
    near
}

fn from_pipe(model: &[u8]) -> std::fs::File {
    let [writer, reader] = subjects::pipe();
    feed(writer, model);
    reader
}

fn from_file(model: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(model).and(file.rewind()).unwrap();
    file.into()
}

fn from_child(model: &[u8]) -> ChildStdout {
    let cat = Command::new("cat").stdin(from_pipe(model)).stdout(Stdio::piped()).spawn();
    cat.unwrap().stdout.unwrap()
}

fn to_socket<T>((near, far): (T, impl Read + Send + 'static)) -> (T, Received) {
    (near, collect(far))
}

fn to_pipe<T>(adopt: impl FnOnce(std::fs::File) -> T) -> (T, Received) {
    let [writer, reader] = subjects::pipe();
    (adopt(writer), collect(reader))
}

fn cat(output: std::fs::File) -> ChildStdin {
    Command::new("cat").stdin(Stdio::piped()).stdout(output).spawn().unwrap().stdin.unwrap()
}

/// Each time that the pipe has been given up, some bytes may be carried by hand. So it has to leave both
/// streams exactly where it stopped.
async fn carry(rng: &mut Rng, mut from: impl Readable + AsyncRead + Unpin, mut to: impl Writable) {
    loop {
        {
            let mut piping = pin!(pipe(&mut from, &mut to));
            for _ in 0..rng.usize(1..4) {
                let poll = |cx: &mut Context, _: &mut Rng| Poll::Ready(Ok(piping.poll_unpin(cx)));
                if let Some(Poll::Ready(result)) = attempt(rng, poll).await {
                    return assert!(result.unwrap() <= LENGTH as u64);
                }
                nodeloop::immediate().await;
            }
        }
        if rng.bool() {
            let mut piece = vec![0; size(rng).min(5000)];
            let count = from.read(&mut piece).await.unwrap();
            to.write_all(&piece[..count]).await.unwrap();
        }
    }
}

fn to_every_destination<R: Readable + AsyncRead + Unpin>(name: &str, source: fn(&[u8]) -> R) {
    for_each_seed(name, 2, async |mut rng| {
        let model = bytes(&mut rng, LENGTH);
        macro_rules! check {
            ($($destination:expr),*) => {$(
                let (to, received) = $destination;
                carry(&mut rng, source(&model), to).await;
                let received = nodeloop::spawn_blocking(|| received.join().unwrap()).await;
                assert!(received == model, "the bytes differ in {}", stringify!($destination));
            )*};
        }
        check!(to_socket(tcp()), to_socket(unix()), to_pipe(cat), to_pipe(File::from));
        check!(to_pipe(|pipe| Async::new(pipe).unwrap()));

        let file = tempfile::NamedTempFile::new().unwrap();
        carry(&mut rng, source(&model), File::create(&file).await.unwrap()).await;
        assert!(std::fs::read(&file).unwrap() == model, "the bytes differ in a file");
    });
}

#[test]
fn nothing_is_lost_or_doubled_from_a_socket() {
    to_every_destination("TcpStream", |model| from_socket(tcp(), model));
    to_every_destination("half of a UnixStream", |model| from_socket(unix(), model).into_split().0);
}

#[test]
fn nor_from_a_file() {
    to_every_destination("File", from_file);
    to_every_destination("File of a pipe", |model| File::from(from_pipe(model)));
}

#[test]
fn nor_from_a_pipe() {
    to_every_destination("ChildStdout", from_child);
    to_every_destination("Async", |model| Async::new(from_pipe(model)).unwrap());
}

#[test]
fn nor_from_stdin_to_stdout() {
    alone(|| {
        let (mut rng, saved) = (Rng::with_seed(0), rustix::io::dup(std::io::stdout()).unwrap());
        let model = bytes(&mut rng, LENGTH);
        rustix::stdio::dup2_stdin(from_pipe(&model)).unwrap();
        std::io::stdout().flush().unwrap();
        let ((), received) =
            to_pipe(|pipe| rustix::stdio::dup2_stdout(OwnedFd::from(pipe)).unwrap());
        nodeloop::block_on(async { carry(&mut rng, stdin(), stdout()).await });
        rustix::stdio::dup2_stdout(saved).unwrap();
        assert!(received.join().unwrap() == model, "the bytes differ");
    });
}
