//! What has completed stays complete, and what was begun goes on.

use std::io::{self, Read, Write};
use std::rc::Rc;

use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, StreamExt, stream};
use nodeloop::net::TcpStream;
use nodeloop::{Phase, phase, sleep, spawn, timeout};

use crate::support::*;

#[nodeloop::test]
async fn a_worker_that_looks_only_between_its_jobs_gets_data_and_connections() -> io::Result<()> {
    let ((mut stream, mut peer), (listener, address)) = (pair(), listen());
    let _client = std::net::TcpStream::connect(address)?;
    peer.write_all(b"x")?;
    assert_eq!(between_jobs(|| stream.read(&mut [0]).now_or_never()).await?, 1);
    between_jobs(|| listener.accept().now_or_never()).await?;
    assert_eq!(phase(), Phase::Timers);
    Ok(())
}

#[nodeloop::test(clock = "virtual")]
async fn answers_that_came_in_time_do_not_time_out_behind_a_slow_consumer() {
    let ask = |_| {
        let (mut stream, mut peer) = pair();
        peer.write_all(b"x").unwrap();
        // Only Linux delivers on loopback before the write returns.
        while socket2::SockRef::from(&stream).peek(&mut [std::mem::MaybeUninit::uninit()]).is_err()
        {
        }
        timeout(ms(50), async move { (stream.read(&mut [0]).await.unwrap(), peer).0 })
    };
    let answers = stream::iter(0..5).map(ask).buffer_unordered(5);
    let answers = answers.then(|answer| sleep(ms(100)).map(move |()| answer));
    assert_eq!(answers.collect::<Vec<_>>().await, [Ok(1); 5]);
}

#[nodeloop::test]
async fn an_endless_writer_lets_timers_run() {
    let (mut stream, mut peer) = pair();
    let sink = std::thread::spawn(move || io::copy(&mut peer, &mut io::sink()));
    let turns = TurnCounter::start();
    let first = turns.get();
    for _ in 0..1025 {
        stream.write_all(b"x").await.unwrap();
    }
    assert!(turns.get() > first);
    drop(stream);
    assert_eq!(sink.join().unwrap().unwrap(), 1025);
}

#[nodeloop::test]
async fn writers_that_wait_for_one_socket_are_served_whole_and_in_order() {
    let (stream, mut peer) = pair();
    let (skipped, stream) = (fill(&stream), Rc::new(stream));
    let write = |number: u8| {
        let stream = Rc::clone(&stream);
        spawn(async move { (&*stream).write_all(&[number; 100_000]).await.unwrap() })
    };
    let writers: Vec<_> = (1..=50).map(write).collect();
    nodeloop::microtask().await;
    let reader = std::thread::spawn(move || {
        let mut bytes = vec![0; skipped + 50 * 100_000];
        peer.read_exact(&mut bytes).map(|()| bytes.split_off(skipped))
    });
    futures::future::join_all(writers).await;
    let bytes = reader.join().unwrap().unwrap();
    assert!(bytes.chunks(100_000).zip(1..).all(|(piece, n)| piece.iter().all(|byte| *byte == n)));
}

#[nodeloop::test]
async fn a_connect_goes_on_while_nobody_polls_it() -> io::Result<()> {
    let (listener, address) = listen();
    let connecting = TcpStream::connect(address);
    let (_, peer) = listener.accept().await?;
    assert_eq!(connecting.await?.local_addr()?, peer);
    Ok(())
}

#[cfg(target_os = "linux")]
#[nodeloop::test(clock = "virtual")]
async fn an_address_that_is_silent_for_250_ms_makes_way_for_the_next() -> io::Result<()> {
    // Linux ignores a connection for which the backlog has no room.
    let (full, silent) = bound();
    full.listen(0)?;
    let _waiting = std::net::TcpStream::connect(silent)?;
    let ((_listener, address), began) = (listen(), nodeloop::now());
    let stream = TcpStream::connect(&[silent, address][..]).await?;
    assert_eq!((stream.peer_addr()?, nodeloop::now() - began), (address, ms(250)));
    Ok(())
}

#[test]
fn the_end_of_a_stream_comes_a_turn_after_its_data() {
    let order = record(async |log| {
        let (mut stream, mut peer) = pair();
        peer.write_all(b"x").and_then(|()| peer.shutdown(std::net::Shutdown::Write))?;
        assert_eq!(stream.read(&mut [0; 8]).await?, 1);
        nodeloop::set_immediate(log.later("immediate"));
        assert_eq!(stream.read(&mut [0; 8]).await?, 0);
        log.push("end");
        Ok(())
    });
    assert_eq!(order, ["immediate", "end"]);
}
