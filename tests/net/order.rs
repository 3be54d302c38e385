//! The phase of each event. The expected orders are Node's.

use std::io::{ErrorKind, Write};
use std::net::Shutdown;

use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, join};
use nodeloop::net::{TcpStream, UdpSocket, lookup_host};
use nodeloop::testing::Log;
use nodeloop::{
    Builder, Compat, EventEmitter, immediate, queue_microtask, queue_tick, set_immediate,
    set_timeout, sleep, spawn_eager,
};

use crate::support::*;

#[test]
fn listening_comes_after_the_script_and_before_a_connection_that_is_waiting() {
    let order = record(async |log| {
        let (listener, address) = listen();
        let _client = std::net::TcpStream::connect(address)?;
        let listening = EventEmitter::new();
        let emitter = listening.clone();
        queue_tick(move || _ = emitter.emit(()));
        let heard = log.later("listening");
        listening.on(move |()| heard());
        log.push("script");
        listener.accept().await?;
        log.push(at("connection"));
        Ok(())
    });
    assert_eq!(order, ["script", "listening", "connection in poll"]);
}

#[cfg(target_os = "linux")]
#[test]
fn listening_from_an_immediate_would_lose_to_a_connection() {
    let order = record(async |log| {
        let (listener, address) = listen();
        let _client = std::net::TcpStream::connect(address)?;
        set_immediate(log.later("listening"));
        listener.accept().await?;
        log.push("connection");
        Ok(())
    });
    assert_eq!(order, ["connection", "listening"]);
}

#[test]
fn a_connection_lives_in_the_poll_phase() {
    let order = record(async |log| {
        let (listener, address) = listen();
        let mut client = TcpStream::connect(address).await?;
        log.push(at("connect"));
        immediate().await;
        let (mut server, _) = listener.accept().await?;
        log.push(at("accept"));
        sleep(ms(1)).await;
        client.write_all(b"x").await?;
        log.push(at("write"));
        server.read_exact(&mut [0]).await?;
        log.push(at("data"));
        immediate().await;
        client.close().await?;
        assert_eq!(server.read(&mut [0]).await?, 0);
        log.push(at("end"));
        Ok(())
    });
    let expected =
        ["connect in poll", "accept in poll", "write in timers", "data in poll", "end in poll"];
    assert_eq!(order, expected);
}

#[test]
fn a_first_read_waits_for_the_poll_phase_and_what_that_found_is_there_in_any_phase() {
    let order = record(async |log| {
        let (mut stream, mut peer) = pair();
        peer.write_all(b"ab")?;
        turns(3).await;
        stream.read_exact(&mut [0]).await?;
        log.push(at("data"));
        immediate().await;
        stream.read_exact(&mut [0]).await?;
        log.push(at("data"));
        Ok(())
    });
    assert_eq!(order, ["data in poll", "data in check"]);
}

#[test]
fn after_data_an_immediate_beats_a_timeout() {
    let order = record(async |log| {
        let (mut stream, mut peer) = pair();
        peer.write_all(b"x")?;
        stream.read_exact(&mut [0]).await?;
        set_timeout(ms(0), log.later("timeout"));
        set_immediate(log.later("immediate"));
        queue_tick(log.later("tick"));
        Ok(())
    });
    assert_eq!(order, ["tick", "immediate", "timeout"]);
}

#[test]
fn ticks_and_microtasks_run_between_two_connections_and_before_the_end_of_a_stream() {
    let order = record(async |log| {
        let (listener, address) = listen();
        let mut first = std::net::TcpStream::connect(address)?;
        let _second = std::net::TcpStream::connect(address)?;
        first.write_all(b"x")?;
        first.shutdown(Shutdown::Write)?;
        let event = |name: &str| {
            log.push(name);
            queue_microtask(log.later("microtask"));
            queue_tick(log.later("tick"));
        };
        let (mut stream, _) = listener.accept().await?;
        event("first");
        listener.accept().await?;
        event("second");
        assert_eq!(stream.read(&mut [0; 8]).await?, 1);
        event("data");
        assert_eq!(stream.read(&mut [0; 8]).await?, 0);
        event("end");
        Ok(())
    });
    let expected = ["first", "second", "data", "end"].map(|event| [event, "tick", "microtask"]);
    assert_eq!(order, expected.concat());
}

#[test]
fn a_write_that_had_to_wait_resumes_in_the_poll_phase() {
    let order = record(async |log| {
        let (mut stream, mut peer) = pair();
        immediate().await;
        fill(&stream);
        let reader = std::thread::spawn(move || std::io::copy(&mut peer, &mut std::io::sink()));
        // Check polls the write on every turn, and must not finish it.
        let write = stream.write_all(b"x").inspect(|_| log.push(at("written")));
        join!(write, turns(2000)).0?;
        drop(stream);
        reader.join().unwrap().map(drop)
    });
    assert_eq!(order, ["written in poll"]);
}

#[test]
fn a_refused_connection_fails_in_the_poll_phase() {
    let order = record(async |log| {
        let (_port, address) = refusing_port();
        let error = TcpStream::connect(address).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
        log.push(at("error"));
        Ok(())
    });
    assert_eq!(order, ["error in poll"]);
}

#[test]
fn a_literal_address_is_a_tick_and_a_name_comes_from_the_pool() {
    let order = record(async |log| {
        immediate().await;
        queue_microtask(log.later("microtask"));
        queue_tick(log.later("earlier tick"));
        lookup_host("127.0.0.1:80").await?;
        log.push(at("literal"));
        lookup_host(("localhost", 80)).await?;
        log.push(at("name"));
        Ok(())
    });
    assert_eq!(order, ["earlier tick", "literal in check", "microtask", "name in poll"]);
}

#[cfg(unix)]
#[test]
fn a_connect_that_fails_at_once_is_reported_in_the_pending_phase() {
    for (compat, expected) in [
        (Compat::default(), ["error in pending", "immediate"]),
        (Compat::Node10, ["immediate", "error in pending"]),
    ] {
        let directory = tempfile::tempdir().unwrap();
        let order = Log::record_with(Builder::new().compat(compat), async |log| {
            nodeloop::yield_to(nodeloop::Phase::Poll).await;
            set_immediate(log.later("immediate"));
            let connect = nodeloop::net::UnixStream::connect(directory.path().join("missing"));
            assert_eq!(connect.await.unwrap_err().kind(), ErrorKind::NotFound);
            log.push(at("error"));
        });
        assert_eq!(order, expected);
    }
}

#[test]
fn an_end_begun_in_a_timer_finishes_in_the_pending_phase_or_in_node_10s_poll_phase() {
    for (compat, expected) in
        [(Compat::default(), "end in pending"), (Compat::Node10, "end in poll")]
    {
        let order = Log::record_with(Builder::new().compat(compat), async |log| {
            let (stream, mut peer) = pair();
            sleep(ms(1)).await;
            stream.end().await.unwrap();
            log.push(at("end"));
            assert_eq!(std::io::Read::read(&mut peer, &mut [0]).unwrap(), 0);
        });
        assert_eq!(order, [expected]);
    }
}

#[test]
fn destroy_closes_now_and_resumes_after_the_immediates() {
    let order = record(async |log| {
        let (stream, mut peer) = pair();
        let closed = stream.destroy();
        assert_eq!(std::io::Read::read(&mut peer, &mut [0])?, 0);
        set_immediate(log.later("immediate"));
        queue_tick(log.later("tick"));
        closed.await;
        log.push(at("close"));
        Ok(())
    });
    assert_eq!(order, ["tick", "immediate", "close in close"]);
}

#[test]
fn udp_sends_in_the_callers_phase_and_receives_in_the_poll_phase() {
    let order = record(async |log| {
        let socket = UdpSocket::bind(any_port())?;
        immediate().await;
        socket.send_to(b"x", socket.local_addr()?).await?;
        log.push(at("sent"));
        socket.recv(&mut [0]).await?;
        log.push(at("message"));
        Ok(())
    });
    assert_eq!(order, ["sent in check", "message in poll"]);
}

// Other systems refuse an address on a connected socket.
#[cfg(target_os = "linux")]
#[test]
fn a_send_to_an_address_resumes_a_tick_later_than_one_to_the_peer() {
    let order = record(async |log| {
        let socket = UdpSocket::bind(any_port())?;
        socket.connect(socket.local_addr()?)?;
        immediate().await;
        let to_address = socket.send_to(b"x", socket.local_addr()?).map(|_| log.push("send_to"));
        let to_peer = socket.send(b"x").map(|_| log.push("send"));
        let (first, second) = (log.later("first tick"), log.later("second tick"));
        queue_tick(move || (first(), queue_tick(second)).0);
        join!(to_address, to_peer);
        Ok(())
    });
    assert_eq!(order, ["send", "first tick", "send_to", "second tick"]);
}

#[test]
fn an_idle_server_and_a_udp_socket_close_as_ticks() {
    let order = record(async |log| {
        let (server, udp) = (listen().0, UdpSocket::bind(any_port())?);
        sleep(ms(1)).await;
        queue_microtask(log.later("microtask"));
        for (closed, name) in [(server.close(), "server"), (udp.close(), "udp")] {
            let log = log.clone();
            spawn_eager(closed.map(move |()| log.push(at(name))));
        }
        Ok(())
    });
    assert_eq!(order, ["server in timers", "udp in timers", "microtask"]);
}

#[test]
#[cfg(target_os = "linux")]
fn one_poll_phase_serves_more_sockets_than_one_wait_reports() {
    alone(|| {
        limit_descriptors(4096);
        let order = record(async |log| {
            let mut peers = Vec::new();
            for _ in 0..1500 {
                let ((near, far), served) =
                    (std::os::unix::net::UnixStream::pair()?, log.later("data"));
                let mut near = nodeloop::net::UnixStream::from_std(near)?;
                nodeloop::spawn_eager(async move { (near.read(&mut [0]).await, served()) });
                peers.push(far);
            }
            peers.iter().try_for_each(|mut peer| std::io::Write::write_all(&mut peer, b"x"))?;
            nodeloop::set_immediate(log.later("immediate"));
            Ok(())
        });
        assert_eq!(order.iter().position(|line| line == "immediate"), Some(1500));
    });
}
