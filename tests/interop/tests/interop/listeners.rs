//! `serve` over TLS and on a Unix socket, and its cap on connections.

use futures::channel::oneshot;
use futures::{AsyncReadExt, AsyncWriteExt};
use futures_rustls::TlsConnector;
use futures_rustls::client::TlsStream;
use nodeloop::hyper::{Io, serve};
use nodeloop::net::TcpStream;
use nodeloop::testing::Log;
use nodeloop::{now, sleep, spawn, timeout};

use crate::routes::*;
use crate::support::*;

async fn secure(
    connector: &TlsConnector,
    address: std::net::SocketAddr,
) -> Result<TlsStream<TcpStream>> {
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    Ok(connector.connect("localhost".try_into()?, socket).await?)
}

#[nodeloop::test(clock = "virtual")]
async fn a_slow_or_failed_handshake_holds_up_nobody() -> Result {
    let ((acceptor, connector), (listener, address)) = (tls_pair()?, listen());
    let server = spawn(serve(listener, app()).handshake(move |socket| acceptor.accept(socket)));
    let (began, silent) = (now(), TcpStream::connect(address).await?);
    let mut plain = TcpStream::connect(address).await?;
    plain.write_all(request("/").as_bytes()).await?;
    assert!(!rest(&plain).await.contains("HTTP"));
    for version in VERSIONS {
        let mut client = Client::over(Io(secure(&connector, address).await?), version).await?;
        assert_eq!(client.get("/").await?, "200 hello from poll");
    }
    assert_eq!(now(), began);
    assert_eq!(rest(&silent).await, "");
    assert_eq!(now() - began, 30 * SECOND);
    server.abort();
    Ok(())
}

#[nodeloop::test]
async fn a_handshake_that_panics_closes_only_its_own_socket() -> Result {
    let (listener, address) = listen();
    let server = spawn(serve(listener, app()).handshake(async |mut socket| {
        let mut greeting = [0];
        socket.read_exact(&mut greeting).await?;
        assert!(greeting == *b"+" && socket.peer_addr().is_some(), "a deliberate panic");
        Ok(socket)
    }));
    for (greeting, is_served) in [(b"-", false), (b"+", true)] {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(greeting).await?;
        let answer = async { Client::over(stream, Version::Http1).await?.echo().await };
        assert_eq!(answer.await.is_ok(), is_served);
    }
    server.abort();
    Ok(())
}

#[nodeloop::test]
async fn a_shutdown_over_tls_finishes_a_download_and_waits_for_no_handshake() -> Result {
    let ((acceptor, connector), (listener, address)) = (tls_pair()?, listen());
    let (stop, stopped) = oneshot::channel::<()>();
    let server = serve(listener, service(&Log::new())).handshake(move |it| acceptor.accept(it));
    let server = spawn(server.handshake_timeout(3600 * SECOND).with_graceful_shutdown(stopped));
    let silent = TcpStream::connect(address).await?;
    let mut stream = secure(&connector, address).await?;
    stream.write_all(request("/large").as_bytes()).await?;
    up_to(&mut stream, "\r\n\r\n").await;
    drop(stop);
    assert_eq!(rest(&silent).await, "");
    assert_eq!(rest(stream).await.len(), LARGE);
    server.await;
    Ok(())
}

#[nodeloop::test(clock = "virtual")]
async fn the_limits_hold_over_tls() -> Result {
    let ((acceptor, connector), (listener, address)) = (tls_pair()?, listen());
    let server = serve(listener, service(&Log::new())).handshake(move |it| acceptor.accept(it));
    let server = spawn(server.with_graceful_shutdown(sleep(SECOND)));
    let (mut deaf, mut stalled) =
        (secure(&connector, address).await?, secure(&connector, address).await?);
    deaf.write_all(request("/large").as_bytes()).await?;
    stalled.write_all(b"POST /upload HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\n\r\nhalf").await?;
    assert!(rest(stalled).await.starts_with("HTTP/1.1 408"));
    Ok(timeout(3600 * SECOND, server).await?)
}

#[cfg(unix)]
#[nodeloop::test(clock = "virtual")]
async fn a_unix_socket_has_the_same_limits_and_shutdown() -> Result {
    use nodeloop::net::{UnixListener, UnixStream};
    let (folder, began) = (tempfile::tempdir()?, now());
    let path = folder.path().join("s");
    let server = serve(UnixListener::bind(&path)?, service(&Log::new())).with_peer_addr();
    let server = spawn(server.with_graceful_shutdown(sleep(10 * SECOND)));
    for version in VERSIONS {
        let mut client = Client::over(UnixStream::connect(&path).await?, version).await?;
        assert_eq!(client.get("/").await?, "200 ok");
    }
    let mut deaf = UnixStream::connect(&path).await?;
    deaf.write_all(request("/large").as_bytes()).await?;
    timeout(3600 * SECOND, server).await?;
    assert!(now() - began >= 300 * SECOND);
    Ok(())
}

#[nodeloop::test(clock = "virtual")]
async fn a_client_over_the_cap_waits_for_a_place_which_an_upgraded_socket_keeps() -> Result {
    let (listener, address) = listen();
    let server = spawn(serve(listener, app()).max_connections(1));
    let first = TcpStream::connect(address).await?;
    let (first, _) = async_tungstenite::client_async("ws://a/socket", first).await?;
    let mut second = Client::connect(address, Version::Http1).await?;
    let mut answer = spawn(async move { second.get("/").await });
    assert!(timeout(1000 * SECOND, &mut answer).await.is_err());
    drop(first);
    assert_eq!(answer.await?, "200 hello from poll");
    server.abort();
    Ok(())
}

#[nodeloop::test]
#[should_panic = "give `max_connections` 1 or more"]
async fn a_cap_of_nothing_is_refused() {
    let _ = serve(listen().0, app()).max_connections(0);
}
