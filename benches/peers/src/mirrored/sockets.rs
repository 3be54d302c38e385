//! Sockets, with both ends on one loop, unless a child has the other.

use super::net::{TcpListener, TcpStream, UdpSocket, UnixStream};
use super::{AsyncReadExt, AsyncWriteExt, read_within, spawn};
use crate::measure::Stopwatch;
use crate::mirrored::{MIB, at_both_sizes, printer};
use crate::runtimes::{LOOPBACK, std_listener};

pub async fn run(name: &str) -> Option<Vec<f64>> {
    Some(match name {
        "socket_to_end" => at_both_sizes(socket_to_end).await,
        "socket_stream" => vec![stream(173, 8 * MIB).await, stream(70_001, 512 * MIB).await],
        "socket_halves" => vec![halves(64, 10_000).await, halves(64 << 10, 2000).await],
        "socket_limited" => vec![limited(MIB, 32).await, limited(32 * MIB, 1).await],
        "socket_connect" => connect().await,
        "socket_udp" => datagrams().await,
        _ => return None,
    })
}

/// A socket into which a child writes `size` bytes.
fn from_printer(size: usize) -> (UnixStream, std::process::Child) {
    let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
    let child = printer(size).stdout(std::os::fd::OwnedFd::from(far)).spawn().unwrap();
    near.set_nonblocking(true).unwrap();
    (UnixStream::from_std(near).unwrap(), child)
}

async fn socket_to_end(size: usize) -> Vec<u8> {
    let ((mut stream, mut child), mut bytes) = (from_printer(size), Vec::new());
    stream.read_to_end(&mut bytes).await.unwrap();
    assert!(child.wait().unwrap().success());
    bytes
}

fn listen() -> TcpListener {
    TcpListener::from_std(std_listener()).unwrap()
}

async fn connected(listener: &TcpListener) -> (TcpStream, TcpStream) {
    let client = TcpStream::connect(listener.local_addr().unwrap());
    let (client, (server, _)) = futures::try_join!(client, listener.accept()).unwrap();
    (client, server)
}

/// The microseconds for each MiB that goes one way, in writes and reads of `size` bytes.
async fn stream(size: usize, total: usize) -> f64 {
    let ((mut client, mut server), watch) = (connected(&listen()).await, Stopwatch::start());
    spawn(async move {
        let block = vec![7; size];
        for _ in 0..total / size {
            client.write_all(&block).await.unwrap();
        }
    });
    let (mut block, mut received) = (vec![0; size], 0);
    while let count @ 1.. = server.read(&mut block).await.unwrap() {
        received += count;
    }
    assert_eq!(received, total / size * size);
    watch.cpu_per(total / MIB) / 1e3
}

async fn connect() -> Vec<f64> {
    const CONNECTIONS: usize = 2000;
    let (listener, watch) = (listen(), Stopwatch::start());
    for _ in 0..CONNECTIONS {
        let (mut client, server) = connected(&listener).await;
        drop(server);
        assert_eq!(client.read(&mut [0]).await.unwrap(), 0);
    }
    vec![watch.cpu_per(CONNECTIONS) / 1e3]
}

async fn datagrams() -> Vec<f64> {
    const TRIPS: usize = 30_000;
    let [near, far] = [(); 2].map(|()| {
        let socket = std::net::UdpSocket::bind(LOOPBACK).unwrap();
        socket.set_nonblocking(true).unwrap();
        UdpSocket::from_std(socket).unwrap()
    });
    let (address, watch, mut buffer) = (far.local_addr().unwrap(), Stopwatch::start(), [0; 512]);
    spawn(async move {
        while let Ok((count, from)) = far.recv_from(&mut buffer).await {
            far.send_to(&buffer[..count], from).await.unwrap();
        }
    });
    for _ in 0..TRIPS {
        near.send_to(&[7; 93], address).await.unwrap();
        assert_eq!(near.recv_from(&mut buffer).await.unwrap(), (93, address));
    }
    vec![watch.cpu_per(TRIPS) / 1e3]
}

/// The microseconds for a round trip of `size` bytes, with each end in two owned halves.
async fn halves(size: usize, trips: usize) -> f64 {
    let (client, server) = connected(&listen()).await;
    client.set_nodelay(true).and(server.set_nodelay(true)).unwrap();
    let (mut answers, mut requests) = client.into_split();
    let (mut inbox, mut outbox) = server.into_split();
    spawn(async move {
        let mut block = vec![0; size];
        while let count @ 1.. = inbox.read(&mut block).await.unwrap() {
            outbox.write_all(&block[..count]).await.unwrap();
        }
    });
    let (sent, mut received, watch) = (vec![7; size], vec![0; size], Stopwatch::start());
    for _ in 0..trips {
        futures::try_join!(requests.write_all(&sent), answers.read_exact(&mut received)).unwrap();
    }
    assert_eq!(sent, received);
    watch.cpu_per(trips) / 1e3
}

/// The microseconds for each MiB of a stream of `size` bytes, which is read to its end under a limit.
async fn limited(size: usize, times: usize) -> f64 {
    let watch = Stopwatch::start();
    for _ in 0..times {
        let (stream, mut child) = from_printer(size);
        assert_eq!(read_within(stream, 64 * MIB).await.len(), size);
        assert!(child.wait().unwrap().success());
    }
    watch.cpu_per(size * times / MIB) / 1e3
}
