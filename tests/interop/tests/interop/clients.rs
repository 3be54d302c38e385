//! What `serve` does about clients that leave, half-close, stall or are slow.
//!
//! `judge/` compares these with Node under short limits. Here the virtual clock shows the real ones.

use futures::{AsyncReadExt, AsyncWriteExt};
use nodeloop::hyper::serve;
use nodeloop::net::TcpStream;
use nodeloop::testing::{Log, hold_clock};
use nodeloop::{now, sleep, spawn, timeout};

use crate::routes::*;
use crate::support::*;

#[test]
fn a_handler_outlives_its_client_unless_it_is_to_be_cancelled() {
    for version in VERSIONS {
        for (cancel, expected) in [(false, &["began", "ended"][..]), (true, &["began"])] {
            let steps = Log::record(async |log| {
                let (listener, address) = listen();
                let server =
                    serve(listener, service(&log)).with_graceful_shutdown(sleep(SECOND / 2));
                let server = if cancel { server.cancel_on_disconnect() } else { server };
                let client = async {
                    let mut client = Client::connect(address, version).await.unwrap();
                    timeout(SECOND / 10, client.get("/")).await.unwrap_err();
                };
                futures::join!(server.into_future(), client);
            });
            assert_eq!(steps, expected, "{version:?}");
        }
    }
}

#[nodeloop::test]
async fn a_client_that_has_ended_its_side_gets_its_whole_answer() -> Result {
    let (listener, address) = listen();
    let server = spawn(serve(listener, service(&Log::new())).into_future());
    let mut stream = TcpStream::connect(address).await?;
    stream.write_all(request("/large").as_bytes()).await?;
    stream.end().await?;
    assert_eq!(rest(&stream).await.split_once("\r\n\r\n").unwrap().1.len(), LARGE);
    server.abort();
    Ok(())
}

#[test]
fn an_upload_that_stalls_is_ended_after_300_seconds_and_its_handler_is_told() {
    let steps = Log::record(async |log| {
        let ((listener, address), began) = (listen(), now());
        let server = spawn(serve(listener, service(&log)).into_future());
        let mut stream = TcpStream::connect(address).await.unwrap();
        let head = b"POST /upload HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\n\r\nhalf";
        stream.write_all(head).await.unwrap();
        assert!(rest(&stream).await.starts_with("HTTP/1.1 408"));
        assert!((300..=360).contains(&(now() - began).as_secs()));
        sleep(SECOND).await;
        server.abort();
    });
    assert_eq!(steps, ["began", "cut short", "ended"]);
}

#[nodeloop::test(clock = "virtual")]
async fn a_client_that_reads_nothing_cannot_hold_up_a_shutdown() -> Result {
    let ((listener, address), began) = (listen(), now());
    let server = serve(listener, service(&Log::new())).stall_timeout(20 * SECOND);
    let server = spawn(server.with_graceful_shutdown(sleep(SECOND)).into_future());
    let mut stream = TcpStream::connect(address).await?;
    stream.write_all(request("/large").as_bytes()).await?;
    timeout(3600 * SECOND, server).await?;
    assert!(now() - began >= 20 * SECOND);
    Ok(())
}

#[nodeloop::test(clock = "virtual")]
async fn an_endless_answer_that_is_read_is_never_cut() -> Result {
    let (listener, address) = listen();
    let server = spawn(serve(listener, service(&Log::new())).into_future());
    let mut stream = TcpStream::connect(address).await?;
    stream.write_all(request("/endless").as_bytes()).await?;
    assert!(timeout(3600 * SECOND, rest(&stream)).await.is_err());
    server.abort();
    Ok(())
}

#[nodeloop::test]
async fn configure_can_rule_out_a_version() -> Result {
    for allowed in VERSIONS {
        let (listener, address) = listen();
        let server = serve(listener, app()).configure(|builder| {
            let all = builder.clone();
            *builder = if allowed == Version::Http1 { all.http1_only() } else { all.http2_only() };
        });
        let server = spawn(server.into_future());
        for version in VERSIONS {
            let answer = async { Client::connect(address, version).await?.get("/").await }.await;
            assert_eq!(answer.is_ok(), version == allowed);
        }
        server.abort();
    }
    Ok(())
}

/// A server with the default limits, and a client that has sent `first`.
async fn client_of(log: &Log, first: &[u8]) -> Result<(Server, TcpStream)> {
    let server = Server::start(service(log));
    let mut stream = TcpStream::connect(server.address).await?;
    stream.set_nodelay(true)?;
    stream.write_all(first).await?;
    Ok((server, stream))
}

#[nodeloop::test]
async fn an_answer_reaches_a_client_whose_upload_is_ignored_and_announces_the_close() -> Result {
    let server = Server::start(app());
    let mut stream = TcpStream::connect(server.address).await?;
    let head = format!("PUT /missing HTTP/1.1\r\nhost: a\r\ncontent-length: {LARGE}\r\n\r\n");
    stream.write_all(head.as_bytes()).await?;
    stream.write_all(&vec![0; LARGE]).await?;
    let answer = rest(&stream).await;
    assert!(answer.starts_with("HTTP/1.1 404") && answer.contains("connection: close"), "{answer}");
    Ok(())
}

#[nodeloop::test(clock = "virtual")]
async fn a_client_that_has_ended_its_side_is_kept_for_two_quiet_seconds() -> Result {
    for (path, seconds, is_answered) in [("/", 1, true), ("/never", 2, false)] {
        let (_server, stream) = client_of(&Log::new(), request(path).as_bytes()).await?;
        let began = now();
        stream.end().await?;
        assert_eq!(rest(&stream).await.ends_with("ok"), is_answered);
        assert_eq!((now() - began).as_secs(), seconds);
    }
    Ok(())
}

#[nodeloop::test(clock = "virtual")]
async fn only_a_client_that_is_owed_an_answer_gets_a_408() -> Result {
    for (is_reused, head, is_owed) in
        [(false, "", true), (false, "GET /", true), (true, "GET /", true), (true, "", false)]
    {
        let (_server, mut stream) = client_of(&Log::new(), b"").await?;
        if is_reused {
            stream.write_all(request("/").as_bytes()).await?;
            assert!(up_to(&stream, "ok").await.contains("keep-alive: timeout=30\r\n"));
        }
        let began = now();
        stream.write_all(head.as_bytes()).await?;
        assert_eq!(rest(&stream).await.starts_with("HTTP/1.1 408"), is_owed, "{head:?}");
        assert_eq!((now() - began).as_secs(), 30);
    }
    Ok(())
}

#[nodeloop::test(clock = "virtual")]
async fn the_announced_limit_is_the_configured_one() -> Result {
    for (limit, expected) in [(Some(7 * SECOND), Some("timeout=7")), (None, None)] {
        let (listener, address) = listen();
        let server =
            serve(listener, app()).configure(|it| _ = it.http1().header_read_timeout(limit));
        let server = spawn(server);
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(request("/").as_bytes()).await?;
        let head = up_to(&stream, "\r\n\r\n").await;
        assert_eq!(head.lines().find_map(|line| line.strip_prefix("keep-alive: ")), expected);
        server.abort();
    }
    Ok(())
}

#[nodeloop::test(clock = "virtual")]
async fn the_limit_on_an_idle_connection_counts_from_its_last_answer() -> Result {
    let (listener, address) = listen();
    let server = spawn(
        serve(listener, app()).configure(|it| _ = it.http1().header_read_timeout(7 * SECOND)),
    );
    let mut stream = TcpStream::connect(address).await?;
    for pause in [0, 5, 5, 1, 6] {
        sleep(pause * SECOND).await;
        stream.write_all(request("/").as_bytes()).await?;
        up_to(&stream, "\r\n\r\n").await;
    }
    let answered = nodeloop::now();
    stream.read_to_end(&mut Vec::new()).await?;
    assert_eq!(nodeloop::now() - answered, 7 * SECOND);
    server.abort();
    Ok(())
}

#[nodeloop::test(clock = "virtual")]
async fn a_request_that_is_pipelined_after_a_shutdown_does_not_destroy_a_long_answer() -> Result {
    let ((listener, address), (stop, stopped)) =
        (listen(), futures::channel::oneshot::channel::<()>());
    let server = spawn(serve(listener, service(&Log::new())).with_graceful_shutdown(stopped));
    // With a small window, the end of the answer stays in the server's kernel.
    let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None)?;
    socket.set_recv_buffer_size(64 * 1024)?;
    socket.connect(&address.into())?;
    let mut stream = TcpStream::from_std(socket.into())?;
    stream.write_all(request("/large").as_bytes()).await?;
    up_to(&stream, "\r\n\r\n").await;
    drop(stop);
    // By now the kernel has the rest of the answer, and hyper has finished.
    stream.read_exact(&mut vec![0; LARGE - 300_000]).await?;
    sleep(20 * MS).await;
    stream.write_all(request("/").as_bytes()).await?;
    assert_eq!(rest(&stream).await.len(), 300_000);
    drop(stream);
    server.await;
    Ok(())
}

#[nodeloop::test(clock = "virtual")]
async fn pings_do_not_keep_an_http2_connection_but_a_handler_does() -> Result {
    let server = Server::start(service(&Log::new()));
    let stream = TcpStream::connect(server.address).await?;
    stream.set_nodelay(true)?;
    let mut handshake = hyper::client::conn::http2::Builder::new(nodeloop::hyper::Executor);
    handshake.timer(nodeloop::hyper::Timer).keep_alive_interval(7 * SECOND);
    let (sender, connection) = handshake.keep_alive_while_idle(true).handshake(stream).await?;
    let (connection, mut client) = (spawn(connection), Client::Http2(sender));
    assert_eq!(client.get("/never").await?, "200 ");
    let began = now();
    timeout(3600 * SECOND, connection).await?.ok();
    assert!((300..=360).contains(&(now() - began).as_secs()), "{:?}", now() - began);
    Ok(())
}

#[nodeloop::test(clock = "virtual")]
async fn a_quiet_http2_stream_cannot_hold_up_a_shutdown() -> Result {
    let (log, (listener, address)) = (Log::new(), listen());
    let server = serve(listener, service(&log)).cancel_on_disconnect();
    let server = spawn(server.with_graceful_shutdown(sleep(1000 * SECOND)));
    let (began, held) = (now(), hold_clock());
    let mut client = Client::connect(address, Version::Http2).await?;
    drop(held);
    assert!(client.get("/never").await.is_err());
    assert!((1300..=1360).contains(&(now() - began).as_secs()), "{:?}", now() - began);
    server.await;
    Ok(())
}
