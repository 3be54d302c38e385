//! `io::pipe` on sockets. The conformance suite gives it up at every point, between all kinds of stream.

use std::io::{self, ErrorKind, Read, Write};

use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};
use nodeloop::fs::File;
use nodeloop::io::pipe;
use nodeloop::net::TcpStream;
use nodeloop::{spawn, spawn_blocking};

use crate::support::*;

fn numbered(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

fn saved(bytes: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

async fn all_of(mut peer: std::net::TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    spawn_blocking(move || peer.read_to_end(&mut bytes).map(|_| bytes)).await
}

/// Echoes through a pipe, which also has to end the socket.
async fn echo() -> io::Result<()> {
    let ((listener, address), sent) = (listen(), numbered(3_000_000));
    let (mut answers, mut requests) = TcpStream::connect(address).await?.into_split();
    let (socket, mut received) = (listener.accept().await?.0, Vec::new());
    let sending = async { requests.write_all(&sent).await.and(requests.close().await) };
    let echoing = pipe(&socket, &socket);
    let (count, ..) = futures::try_join!(echoing, sending, answers.read_to_end(&mut received))?;
    assert!(count == 3_000_000 && received == sent);
    Ok(())
}

#[nodeloop::test]
async fn a_socket_is_piped_into_itself() -> io::Result<()> {
    echo().await
}

#[nodeloop::test(clock = "virtual")]
async fn also_on_the_virtual_clock() -> io::Result<()> {
    echo().await
}

#[nodeloop::test]
async fn a_file_is_sent_from_where_its_caller_is() -> io::Result<()> {
    fn is_send<T: Send>(future: T) -> T {
        future
    }

    let (bytes, (socket, peer)) = (numbered(9_000_000), pair());
    let path = saved(&bytes);
    let mut file = File::open(&path).await?;
    // The first read is given up, and leaves the file ahead of its caller.
    assert!(file.read(&mut [0; 5000]).now_or_never().is_none());
    file.read_exact(&mut [0; 7]).await?;
    let received = spawn(all_of(peer));
    assert_eq!(is_send(pipe(&mut file, &socket)).await?, 9_000_000 - 7);
    assert!(received.await? == bytes[7..]);
    assert_eq!(file.read(&mut [0]).await?, 0);
    Ok(())
}

#[cfg(target_os = "linux")]
#[nodeloop::test]
async fn so_is_one_that_the_kernel_makes_up() -> io::Result<()> {
    let (socket, peer) = pair();
    pipe(File::open("/proc/self/cmdline").await?, socket).await?;
    assert_eq!(all_of(peer).await?, std::fs::read("/proc/self/cmdline")?);
    Ok(())
}

#[nodeloop::test]
async fn what_a_broken_destination_refuses_stays_in_the_source() -> io::Result<()> {
    let ((mut from, mut sender), (to, _peer), mut rest) = (pair(), pair(), String::new());
    to.shutdown(std::net::Shutdown::Write)?;
    sender.write_all(b"kept")?;
    drop(sender);
    let error = pipe(&mut from, to).await.unwrap_err();
    // Windows has a code of its own, for which std has no kind.
    assert!(error.kind() == ErrorKind::BrokenPipe || cfg!(windows), "{error}");
    from.read_to_string(&mut rest).await?;
    assert_eq!(rest, "kept");
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_file_that_meets_a_closed_socket_raises_no_signal() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};

    alone(|| {
        let (raised, path) = (Arc::new(AtomicBool::new(false)), saved(b"unwanted"));
        signal_hook::flag::register(signal_hook::consts::SIGPIPE, Arc::clone(&raised)).unwrap();
        let result = nodeloop::block_on(async {
            let (socket, _peer) = pair();
            socket.shutdown(std::net::Shutdown::Write)?;
            pipe(File::open(&path).await?, socket).await
        });
        assert_eq!(result.unwrap_err().kind(), ErrorKind::BrokenPipe);
        assert!(cfg!(target_vendor = "apple") || !raised.load(Ordering::SeqCst));
    });
}
