//! Listening on a name, options, readiness and owned halves.

use std::future::poll_fn;
use std::io::{self, ErrorKind, Read, Write};
use std::time::Duration;

use futures::{AsyncReadExt, AsyncWriteExt, poll, select};
use nodeloop::net::socket2::SockRef;
use nodeloop::net::{TcpListener, TcpStream};
use nodeloop::{sleep, spawn};

use crate::support::*;

#[nodeloop::test]
async fn listen_does_not_move_on_from_an_address_that_is_in_use() -> io::Result<()> {
    let (_listener, address) = listen();
    let error = TcpListener::listen(&[address, any_port()][..]).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AddrInUse);
    assert!(error.to_string().contains(&address.to_string()), "{error}");
    assert_eq!(TcpListener::listen("localhost").await.unwrap_err().kind(), ErrorKind::InvalidInput);
    Ok(())
}

#[test]
fn poll_accept_and_readiness_resume_in_poll() {
    let order = record(async |log| {
        let (listener, address) = listen();
        let mut peer = std::net::TcpStream::connect(address)?;
        let (stream, from) = poll_fn(|cx| listener.poll_accept(cx)).await?;
        log.push(at("accepted"));
        assert_eq!(from, peer.local_addr()?);
        assert_eq!(stream.try_read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
        assert!(poll!(stream.readable()).is_pending());
        sleep(ms(1)).await;
        peer.write_all(b"ab")?;
        stream.readable().await?;
        log.push(at("readable"));
        assert_eq!(stream.try_read(&mut [0; 8])?, 2);
        assert!(poll!(stream.readable()).is_pending());
        Ok(())
    });
    assert_eq!(order, ["accepted in poll", "readable in poll"]);
}

#[nodeloop::test]
async fn writable_and_try_write_carry_every_byte_past_a_slow_reader() -> io::Result<()> {
    let (stream, mut peer) = pair();
    let (bytes, mut sent) = (Vec::from_iter((0..8_000_000_u32).map(|n| (n % 251) as u8)), 0);
    let mut try_more = || match stream.try_write(&bytes[sent..]) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => None,
        written => Some((sent += written.unwrap(), sent < bytes.len()).1),
    };
    SockRef::from(&stream).set_send_buffer_size(100_000)?;
    while try_more().is_some_and(|has_more| has_more) {}
    let reader = std::thread::spawn(move || {
        let mut read = Vec::new();
        peer.read_to_end(&mut read).map(|_| read)
    });
    while try_more() != Some(false) {
        stream.writable().await?;
    }
    drop(stream);
    assert!(reader.join().unwrap()? == bytes);
    Ok(())
}

#[nodeloop::test]
async fn options_are_set_before_connecting_or_listening() -> io::Result<()> {
    let listener = TcpListener::bind_with(any_port(), |socket| socket.set_ttl_v4(9))?;
    assert_eq!(SockRef::from(&listener).ttl_v4()?, 9);
    let address = listener.local_addr()?;
    // Binding is refused once a socket is connecting.
    let stream = TcpStream::connect_with(address, |socket| socket.bind(&any_port().into())).await?;
    assert_eq!(listener.accept().await?.1, stream.local_addr()?);
    let refused = TcpStream::connect_with(address, |_| Err(io::Error::other("no"))).await;
    assert_eq!(refused.unwrap_err().to_string(), "no");
    Ok(())
}

#[nodeloop::test]
async fn keepalive_can_be_turned_on_and_off() -> io::Result<()> {
    let (stream, _peer) = pair();
    for idle in [Some(Duration::ZERO), None, Some(Duration::from_secs(42))] {
        stream.set_keepalive(idle)?;
        assert_eq!(stream.keepalive()?, idle.is_some());
    }
    #[cfg(unix)]
    assert_eq!(SockRef::from(&stream).tcp_keepalive_time()?, Duration::from_secs(42));
    Ok(())
}

#[nodeloop::test]
async fn dropping_the_writing_half_ends_that_side_but_reuniting_does_not() -> io::Result<()> {
    let (listener, address) = listen();
    let (reader, writer) = TcpStream::connect(address).await?.into_split();
    let (request, mut answer) = listener.accept().await?.0.into_split();
    let (request, writer) = request.reunite(writer).unwrap_err();
    let (mut reader, mut writer) = reader.reunite(writer).unwrap().into_split();
    spawn(async move { futures::io::copy(request, &mut answer).await });
    writer.write_all(b"there and back").await?;
    assert_eq!(reader.peer_addr()?, address);
    drop(writer);
    let mut text = String::new();
    reader.read_to_string(&mut text).await?;
    assert_eq!(text, "there and back");
    assert_eq!(reader.read(&mut [0]).await?, 0);
    Ok(())
}

#[nodeloop::test]
async fn select_takes_the_futures_of_io_as_they_are() {
    let (listener, address) = listen();
    let (mut accept, mut connect) = (listener.accept(), TcpStream::connect(address));
    let (mut job, mut file) = (nodeloop::spawn_blocking(|| ()), nodeloop::fs::metadata("."));
    let (mut closed, mut results) = (pair().0.destroy(), Vec::new());
    loop {
        results.push(select! {
            it = accept => it.is_ok(),
            it = connect => it.is_ok(),
            it = file => it.is_ok(),
            () = job => true,
            () = closed => true,
            complete => break,
        });
    }
    assert_eq!(results, [true; 5]);
}
