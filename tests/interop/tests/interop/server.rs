//! `nodeloop::hyper::serve`, with hyper's own client.

use std::cell::Cell;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::rc::Rc;

use axum::body::Body;
use axum::routing::get;
use axum::{Extension, Router};
use futures::channel::oneshot;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, StreamExt, stream};
use hyper::Response;
use nodeloop::hyper::serve;
use nodeloop::net::TcpStream;
use nodeloop::{fs, now, phase, sleep, spawn, spawn_blocking};
use tokio::sync::Semaphore;

use crate::support::*;

#[nodeloop::test]
async fn requests_arrive_in_the_poll_phase_over_both_versions() -> Result {
    let server = Server::start(app());
    for version in VERSIONS {
        let mut client = Client::connect(server.address, version).await?;
        assert_eq!(client.get("/").await?, "200 hello from poll");
        assert_eq!(client.get("/missing").await?, "404 ");
        client.echo().await?;
    }
    Ok(())
}

#[nodeloop::test]
async fn an_axum_handler_awaits_timers_files_and_tasks() -> Result {
    async fn handler() -> String {
        sleep(MS).await;
        let after_sleep = phase();
        let manifest = fs::read_to_string("Cargo.toml").await.unwrap();
        let with_rc = spawn(async {
            let shared = Rc::new(spawn_blocking(|| 6).await);
            sleep(MS).await;
            *shared * 7
        });
        format!("{after_sleep} {} {}", &manifest[..9], with_rc.await)
    }
    let server = Server::start(Router::new().route("/", get(handler)));
    for version in VERSIONS {
        let mut client = Client::connect(server.address, version).await?;
        assert_eq!(client.get("/").await?, "200 timers [package] 42");
    }
    Ok(())
}

#[nodeloop::test]
async fn a_service_need_not_be_send() -> Result {
    let ((listener, address), visits) = (listen(), Rc::new(Cell::new(0)));
    let service = tower::service_fn(move |_| {
        let visits = Rc::clone(&visits);
        async move {
            sleep(MS).await;
            visits.set(visits.get() + 1);
            Ok::<_, Infallible>(Response::new(visits.get().to_string()))
        }
    });
    let server = spawn(serve(listener, service).into_future());
    assert_eq!(Client::connect(address, Version::Http1).await?.get("/").await?, "200 1");
    assert_eq!(Client::connect(address, Version::Http2).await?.get("/").await?, "200 2");
    server.abort();
    Ok(())
}

#[nodeloop::test]
async fn a_panic_ends_only_its_own_request() -> Result {
    fn fail<T>() -> T {
        panic!("a deliberate panic")
    }
    let broken_body = || stream::once(sleep(MS)).map(|()| fail::<std::io::Result<String>>());
    let server = Server::start(
        app()
            .route("/handler", get(async || fail::<()>()))
            .route("/task", get(async || spawn(async { fail::<()>() }).await))
            .route("/body", get(move || async move { Body::from_stream(broken_body()) })),
    );
    for version in VERSIONS {
        let mut client = Client::connect(server.address, version).await?;
        assert_eq!(client.get("/handler").await?, "500 ");
        assert_eq!(client.get("/task").await?, "500 ");
        assert!(client.get("/body").await.is_err());
        // HTTP/1 can only break off a body by closing the connection.
        if version == Version::Http1 {
            client = Client::connect(server.address, version).await?;
        }
        assert_eq!(client.get("/").await?, "200 hello from poll");
    }
    Ok(())
}

#[nodeloop::test]
async fn a_graceful_shutdown_closes_idle_connections_and_finishes_busy_ones() -> Result {
    static BEGUN: Semaphore = Semaphore::const_new(0);
    static MAY_END: Semaphore = Semaphore::const_new(0);
    async fn slow() -> &'static str {
        BEGUN.add_permits(1);
        MAY_END.acquire().await.unwrap().forget();
        "done"
    }
    for version in VERSIONS {
        let ((listener, address), (stop, stopped)) = (listen(), oneshot::channel::<()>());
        let server =
            serve(listener, app().route("/slow", get(slow))).with_graceful_shutdown(stopped);
        let server = spawn(server.into_future());

        let mut silent = TcpStream::connect(address).await?;
        let mut idle = Client::connect(address, version).await?;
        idle.get("/").await?;
        let mut busy = Client::connect(address, version).await?;
        let answer = spawn(async move { busy.get("/slow").await });
        BEGUN.acquire().await?.forget();

        drop(stop);
        assert_eq!(silent.read(&mut [0]).await?, 0);
        let holding = nodeloop::active_resources().to_string();
        assert!(!holding.contains("TcpListener::accept") && !server.is_finished(), "{holding}");
        MAY_END.add_permits(1);
        assert_eq!(answer.await?, "200 done");
        server.await;
        assert!(idle.get("/").await.is_err());
    }
    Ok(())
}

#[nodeloop::test]
async fn dropping_the_server_drops_requests_that_never_end() -> Result {
    static BEGUN: Semaphore = Semaphore::const_new(0);
    let endless = async || {
        BEGUN.add_permits(1);
        sleep(std::time::Duration::MAX).await;
    };
    for version in VERSIONS {
        let server = Server::start(Router::new().route("/", get(endless)));
        let mut client = Client::connect(server.address, version).await?;
        let answer = spawn(async move { client.get("/").await });
        BEGUN.acquire().await?.forget();
        drop(server);
        assert!(answer.await.is_err());
    }
    // The test ends only if the handlers' timers have gone too.
    Ok(())
}

#[nodeloop::test]
async fn a_handler_can_learn_its_clients_address() -> Result {
    let app = Router::new().route("/", get(async |peer: Extension<SocketAddr>| peer.to_string()));
    let (listener, address) = listen();
    let server = spawn(serve(listener, app).with_peer_addr().into_future());
    let stream = TcpStream::connect(address).await?;
    let expected = format!("200 {}", stream.local_addr()?);
    assert_eq!(Client::over(stream, Version::Http1).await?.get("/").await?, expected);
    server.abort();
    Ok(())
}

#[nodeloop::test(clock = "virtual")]
async fn a_client_that_never_finishes_its_request_is_dropped_on_the_loops_clock() -> Result {
    let (listener, address) = listen();
    let limit = |builder: &mut hyper_util::server::conn::auto::Builder<_>| {
        builder.http1().header_read_timeout(3_600_000 * MS);
    };
    let (began, server) = (now(), spawn(serve(listener, app()).configure(limit).into_future()));
    let mut stream = TcpStream::connect(address).await?;
    stream.write_all(b"GET / HT").await?;
    stream.read_to_end(&mut Vec::new()).map(drop).await;
    assert_eq!(now() - began, 3_600_000 * MS);
    server.abort();
    Ok(())
}

#[nodeloop::test]
async fn a_malformed_request_gets_a_400_and_the_server_goes_on() -> Result {
    let server = Server::start(app());
    let mut stream = TcpStream::connect(server.address).await?;
    stream.write_all(b"\x01 not HTTP\r\n\r\n").await?;
    let mut response = String::new();
    stream.read_to_string(&mut response).await?;
    assert!(response.starts_with("HTTP/1.1 400"), "{response}");
    Client::connect(server.address, Version::Http1).await?.echo().await
}

#[nodeloop::test(clock = "virtual")]
async fn an_http2_client_that_has_gone_silent_is_dropped() -> Result {
    let (began, server) = (now(), Server::start(app()));
    let mut stream = TcpStream::connect(server.address).await?;
    // The preface, and an empty SETTINGS frame.
    stream.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0").await?;
    nodeloop::timeout(100_000 * MS, stream.read_to_end(&mut Vec::new())).await??;
    assert_eq!(now() - began, 80_000 * MS);
    Ok(())
}

#[nodeloop::test]
async fn a_server_holds_the_loop_under_the_line_that_made_it() {
    let (server, line) = (spawn(serve(listen().0, app()).into_future()), line!());
    nodeloop::immediate().await;
    let holding = nodeloop::active_resources().to_string();
    assert!(holding.contains(&format!("TcpListener::accept at {}:{line}", file!())), "{holding}");
    server.abort();
}

#[nodeloop::test]
async fn handlers_have_the_servers_context_and_a_clients_connection_has_none() -> Result {
    static NAME: nodeloop::AsyncLocalStorage<&str> = nodeloop::AsyncLocalStorage::new();
    let app = Router::new().route("/", get(async || format!("{:?}", NAME.get())));
    let server = NAME.run("server", || Server::start(app));
    for version in VERSIONS {
        let answer = async { Client::connect(server.address, version).await?.get("/").await };
        assert_eq!(NAME.scope("client", answer).await?, "200 Some(\"server\")");
    }
    let (report, seen) = oneshot::channel();
    let work = async move { report.send(NAME.get()) };
    NAME.run("request", || hyper::rt::Executor::execute(&nodeloop::hyper::Executor, work));
    assert_eq!(seen.await?, None);
    Ok(())
}

#[test]
fn the_explorer_finds_a_handler_that_takes_one_frame_for_the_whole_body() {
    use http_body_util::BodyExt;
    let first_frame =
        async |mut body: Body| body.frame().await.unwrap().unwrap().into_data().unwrap();
    let app = app().route("/first", axum::routing::post(first_frame));
    for (path, expected) in [("/echo", true), ("/first", false)] {
        let orders = nodeloop::testing::Explorer::new().delays(1).explore(async |log| {
            let server = Server::start(app.clone());
            let mut client = Client::connect(server.address, Version::Http1).await.unwrap();
            let (_, body) = client.send("POST", path, "the whole body".into()).await.unwrap();
            log.push(body == "the whole body");
        });
        assert!(orders.stopped_short().is_none() && orders.failure().is_none(), "{orders}");
        assert_eq!(orders.iter().all(|order| order.lines == ["true"]), expected, "{orders}");
    }
}

#[test]
fn the_explorer_ends_at_once_when_a_handler_never_answers() {
    let orders = nodeloop::testing::Explorer::new().stop_at_failure().explore(async |_| {
        let server = Server::start(Router::new().route("/", get(std::future::pending::<()>)));
        Client::connect(server.address, Version::Http1).await.unwrap().get("/").await.unwrap();
    });
    assert!(matches!(orders[0].ending, nodeloop::testing::Ending::Stuck(_)), "{orders}");
}
