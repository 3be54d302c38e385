//! Other crates' TLS, WebSockets and channels.

use std::sync::Arc;

use async_tungstenite::tungstenite::Message;
use futures::StreamExt;
use hyper_util::service::TowerToHyperService;
use nodeloop::hyper::{Io, connection_builder};
use nodeloop::net::TcpStream;
use nodeloop::{Phase, phase, sleep, spawn};
use tokio::sync::{Mutex, mpsc, watch};

use crate::support::*;

#[nodeloop::test]
async fn futures_rustls_carries_both_versions_of_http() -> Result {
    let (acceptor, connector) = tls_pair()?;
    for version in VERSIONS {
        let ((listener, address), acceptor) = (listen(), acceptor.clone());
        spawn(async move {
            let stream = Io(acceptor.accept(listener.accept().await?.0).await?);
            connection_builder().serve_connection(stream, TowerToHyperService::new(app())).await
        });
        let stream = connector.connect("localhost".try_into()?, TcpStream::connect(address).await?);
        let mut client = Client::over(Io(stream.await?), version).await?;
        assert_eq!(client.get("/").await?, "200 hello from poll");
        client.echo().await?;
    }
    Ok(())
}

#[cfg(unix)]
#[nodeloop::test]
async fn hyper_runs_over_a_unix_socket() -> Result {
    let (near, far) = nodeloop::net::UnixStream::pair()?;
    spawn(async {
        connection_builder().serve_connection(far, TowerToHyperService::new(app())).await
    });
    Client::over(near, Version::Http1).await?.echo().await
}

#[nodeloop::test]
async fn a_websocket_is_upgraded_and_outlives_its_server() -> Result {
    let server = Server::start(app());
    let (url, stream) =
        (format!("ws://{}/socket", server.address), TcpStream::connect(server.address));
    let (mut socket, _) = async_tungstenite::client_async(url, stream.await?).await?;
    drop(server);
    for text in ["short".to_owned(), "long".repeat(500_000)] {
        socket.send(Message::text(text.clone())).await?;
        assert!(socket.next().await.unwrap()? == Message::text(text));
    }
    Ok(socket.close(None).await?)
}

#[nodeloop::test]
async fn tokio_sync_works_between_tasks_and_from_threads() -> Result {
    let ((sender, mut receiver), (publish, mut latest)) = (mpsc::channel(1), watch::channel(0));
    let total = Arc::new(Mutex::new(0));
    let producer = std::thread::spawn(move || (1..=100).try_for_each(|n| sender.blocking_send(n)));
    let sum = Arc::clone(&total);
    spawn(async move {
        let mut sum = sum.lock().await;
        while let Some(n) = receiver.recv().await {
            *sum += n;
        }
        sleep(MS).await;
        publish.send(*sum).unwrap();
    });
    latest.changed().await?;
    assert_eq!(phase(), Phase::Timers);
    assert_eq!((*total.lock().await, *latest.borrow()), (5050, 5050));
    Ok(producer.join().unwrap()?)
}

#[test]
fn a_panic_for_want_of_tokio_is_followed_by_the_name_of_the_feature() {
    let main = || nodeloop::block_on(async { tokio::time::sleep(MS).await });
    let errors = String::from_utf8(crate::common::rerun(main).output().unwrap().stderr).unwrap();
    assert!(
        errors.split_once("no reactor running").unwrap().1.contains("feature `tokio`"),
        "{errors}"
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the messages are the same everywhere")]
fn a_router_with_no_state_is_refused_where_it_is_served() {
    let program = "fn main() {
        let listener = nodeloop::net::TcpListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let _server = nodeloop::hyper::serve(listener, axum::Router::<u32>::new());
    }";
    crate::compile::assert_refused(
        &std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."),
        r#"default-features = false, features = ["hyper"]"#,
        r#"axum = { version = "0.8", default-features = false }"#,
        &[(program, &["cannot serve HTTP requests", "call `.with_state(state)` on it"])],
    );
}
