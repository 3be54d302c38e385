//! Moving bytes, and several waiters on one socket.

use std::cell::Cell;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Write};
use std::rc::Rc;

use futures::future::join_all;
use futures::stream::FuturesUnordered;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, StreamExt, join, poll};
use nodeloop::io::Async;
use nodeloop::net::{TcpListener, TcpStream, UdpSocket, lookup_host};
use nodeloop::{Builder, Phase, immediate, phase, sleep, spawn, timeout};

use crate::support::*;

#[nodeloop::test]
async fn one_task_writes_while_another_reads() -> io::Result<()> {
    let (listener, address) = listen();
    spawn(async move {
        let (stream, _) = listener.accept().await?;
        futures::io::copy(&stream, &mut &stream).await
    });
    let stream = Rc::new(TcpStream::connect(address).await?);
    let mut random = fastrand::Rng::with_seed(1);
    let mut sent = vec![0; 8 << 20];
    random.fill(&mut sent);

    let (writer, bytes) = (Rc::clone(&stream), sent.clone());
    spawn(async move {
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let (now, later) = rest.split_at(random.usize(1..1 << 20).min(rest.len()));
            (&*writer).write_all(now).await?;
            rest = later;
        }
        writer.end().await
    });
    let mut received = Vec::new();
    (&*stream).read_to_end(&mut received).await?;
    assert!(received == sent);
    Ok(())
}

#[nodeloop::test]
async fn an_end_of_stream_that_arrives_with_the_last_data_is_not_lost() -> io::Result<()> {
    let (mut stream, mut peer) = pair();
    peer.write_all(b"last")?;
    peer.shutdown(std::net::Shutdown::Write)?;
    assert_eq!(stream.read(&mut [0; 64]).await?, 4);
    assert_eq!(timeout(ms(10_000), stream.read(&mut [0; 64])).await??, 0);
    Ok(())
}

#[cfg(target_os = "linux")]
#[nodeloop::test]
async fn bytes_after_urgent_data_are_not_lost() -> io::Result<()> {
    let (mut stream, mut peer) = pair();
    peer.write_all(b"ab")?;
    socket2::SockRef::from(&peer).send_out_of_band(b"!")?;
    peer.write_all(b"cd")?;
    let mut buf = [0; 64];
    assert_eq!(stream.read(&mut buf).await?, 2);
    assert_eq!(timeout(ms(10_000), stream.read(&mut buf[2..])).await??, 2);
    assert_eq!(&buf[..4], b"abcd");
    Ok(())
}

#[nodeloop::test]
async fn empty_buffers_peeks_and_very_many_slices_lose_nothing() -> io::Result<()> {
    let (listener, address) = listen();
    let mut client = TcpStream::connect(address).await?;
    let (mut server, peer) = listener.accept().await?;
    assert_eq!((peer, client.peer_addr()?), (client.local_addr()?, address));
    assert_eq!(server.read(&mut []).await?, 0);

    let slices = [vec![IoSlice::new(b""); 2000], vec![IoSlice::new(b"x"); 2000]].concat();
    let mut left = client.write_vectored(&slices).await?;
    assert!(left > 0);
    assert_eq!(server.peek(&mut [0]).await?, 1);
    client.write_all(&[b'x'; 1000]).await?;
    left += 1000;
    let mut bytes = [0; 3000];
    while left > 0 {
        let mut slices: Vec<_> = bytes.chunks_mut(1).map(IoSliceMut::new).collect();
        left -= timeout(ms(10_000), server.read_vectored(&mut slices)).await??;
    }
    Ok(())
}

#[nodeloop::test]
async fn tasks_that_share_a_listener_are_served_in_turn() -> io::Result<()> {
    let (listener, address) = listen();
    let listener = Rc::new(listener);
    let accept = |_| {
        let listener = Rc::clone(&listener);
        spawn(async move { listener.accept().await.unwrap().1 })
    };
    let tasks: Vec<_> = (0..10).map(accept).collect();
    immediate().await;
    let clients: Vec<_> = (0..10).map(|_| std::net::TcpStream::connect(address).unwrap()).collect();
    let expected: Vec<_> = clients.iter().map(|client| client.local_addr().unwrap()).collect();
    assert_eq!(join_all(tasks).await, expected);
    Ok(())
}

#[test]
fn a_crowd_of_readers_sleeps_while_the_socket_is_idle_and_all_are_served() {
    let event_loop = Builder::new().build();
    let served = Rc::new(Cell::new(0));
    let (stream, mut peer) = pair();
    let stream = Rc::new(stream);
    for _ in 0..100 {
        let (stream, served) = (Rc::clone(&stream), Rc::clone(&served));
        spawn(async move {
            (&*stream).read_exact(&mut [0]).await.unwrap();
            served.set(served.get() + 1);
        });
    }
    assert!(turns_while_idle(&event_loop) < 10);
    peer.write_all(&[0; 100]).unwrap();
    event_loop.run();
    assert_eq!(served.get(), 100);
}

#[nodeloop::test]
async fn readers_who_gave_up_do_not_pile_up() {
    let (stream, _peer) = pair();
    for _ in 0..1000 {
        let reader = async { (&stream).read(&mut [0]).await };
        // This gives each reader a waker of its own.
        assert!(poll!(FuturesUnordered::from_iter([reader]).next()).is_pending());
        immediate().await;
    }
    assert!(holding().len() <= 17, "{}", holding().len());
}

#[nodeloop::test]
async fn a_read_inside_futures_unordered_resumes_in_the_poll_phase() -> io::Result<()> {
    let (stream, mut peer) = pair();
    let read = async { (&stream).read_exact(&mut [0]).await.map(|()| phase()) };
    let mut reads = FuturesUnordered::from_iter([read]);
    let (resumed_in, written) = join!(reads.next(), sleep(ms(1)).map(|()| peer.write_all(b"x")));
    assert_eq!(resumed_in.unwrap()?, Phase::Poll);
    written
}

#[nodeloop::test]
async fn connect_tries_each_address_and_reports_the_last_error() -> io::Result<()> {
    let ((_port, refusing), (_listener, live)) = (refusing_port(), listen());
    assert_eq!(TcpStream::connect(vec![refusing, live]).await?.peer_addr()?, live);
    let refused = TcpStream::connect(vec![refusing, refusing]).await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::ConnectionRefused);
    assert_eq!(TcpStream::connect(vec![]).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    Ok(())
}

#[nodeloop::test]
async fn connect_takes_a_name() -> io::Result<()> {
    let listener = TcpListener::bind(lookup_host("localhost:0").await?.next().unwrap())?;
    let address = listener.local_addr()?;
    let client = TcpStream::connect(("localhost", address.port())).await?;
    assert_eq!(listener.incoming().next().await.unwrap()?.peer_addr()?, client.local_addr()?);

    let error = lookup_host("localhost").await.unwrap_err();
    assert!(error.to_string().contains("cannot look up \"localhost\" as host:port"), "{error}");
    Ok(())
}

#[cfg(unix)]
#[nodeloop::test]
async fn a_port_has_one_listener_unless_it_is_shared() -> io::Result<()> {
    let (_listener, address) = listen();
    assert_eq!(TcpListener::bind(address).unwrap_err().kind(), ErrorKind::AddrInUse);
    if cfg!(target_os = "linux") {
        let first = TcpListener::bind_shared(any_port())?;
        TcpListener::bind_shared(first.local_addr()?)?;
    }
    Ok(())
}

#[nodeloop::test]
async fn udp_keeps_messages_apart() -> io::Result<()> {
    let (sender, receiver) = (UdpSocket::bind(any_port())?, UdpSocket::bind(any_port())?);
    sender.connect(receiver.local_addr()?)?;
    for message in ["one", "", "three"] {
        sender.send(message.as_bytes()).await?;
    }
    let mut buf = [0; 64];
    assert_eq!(receiver.peek_from(&mut buf).await?.0, 3);
    for message in ["one", "", "three"] {
        let (count, from) = receiver.recv_from(&mut buf).await?;
        assert_eq!((&buf[..count], from), (message.as_bytes(), sender.local_addr()?));
    }
    Ok(())
}

#[cfg(unix)]
#[nodeloop::test]
async fn unix_sockets_connect_by_path_and_in_pairs() -> io::Result<()> {
    use nodeloop::net::{UnixListener, UnixStream};

    let directory = tempfile::tempdir()?;
    let path = directory.path().join("socket");
    let listener = UnixListener::bind(&path)?;
    let client = UnixStream::connect(&path).await?;
    assert_eq!(phase(), Phase::Poll);
    for (mut one, mut other) in [(client, listener.accept().await?.0), UnixStream::pair()?] {
        one.write_all(b"hello").await?;
        one.close().await?;
        let mut text = String::new();
        other.read_to_string(&mut text).await?;
        assert_eq!(text, "hello");
    }
    let too_long = UnixStream::connect("x".repeat(500)).await.unwrap_err();
    assert_eq!(too_long.kind(), ErrorKind::InvalidInput);
    Ok(())
}

#[nodeloop::test]
async fn readable_tells_the_truth_after_reads_that_the_loop_did_not_see() -> io::Result<()> {
    let (stream, mut peer) = pair();
    let mut stream = Async::new(stream.into_std())?;
    stream.writable().await?;
    assert_eq!(phase(), Phase::Poll);
    peer.write_all(b"x")?;
    stream.readable().await?;
    stream.readable().await?;
    io::Read::read_exact(&mut stream.get_ref(), &mut [0])?;
    assert!(timeout(ms(20), stream.readable()).await.is_err());

    peer.write_all(b"y")?;
    let mut byte = [0];
    stream.read_exact(&mut byte).await?;
    stream.write_all(&byte).await?;
    byte = [0];
    io::Read::read_exact(&mut peer, &mut byte)?;
    assert_eq!(&byte, b"y");
    Ok(())
}

#[cfg(target_os = "linux")]
#[nodeloop::test]
async fn a_regular_file_cannot_be_polled() {
    let error = Async::new(tempfile::tempfile().unwrap()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);
}
