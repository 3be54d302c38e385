//! axum, tower-http and reqwest, under `axum::serve` and under ours.

use std::convert::Infallible;
use std::net::SocketAddr;

use axum::Router;
use axum::extract::{ConnectInfo, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::{get, post};
use futures::{SinkExt, StreamExt, stream};
use nodeloop::hyper::serve_with_connect_info;
use nodeloop::spawn;
use tokio_tungstenite::tungstenite::Message;
use tower_http::services::ServeDir;
use tower_http::timeout::TimeoutLayer;

use crate::Result;
use crate::common::ms;

fn app() -> Router {
    let echo = async |upgrade: WebSocketUpgrade| {
        upgrade.on_upgrade(async |socket| {
            let (sink, stream) = socket.split();
            drop(stream.forward(sink).await);
        })
    };
    let events = async || {
        let first = stream::iter([Ok::<_, Infallible>(Event::default().data("first"))]);
        Sse::new(first.chain(stream::pending())).keep_alive(KeepAlive::new().interval(ms(5)))
    };
    let limit = TimeoutLayer::with_status_code(StatusCode::GATEWAY_TIMEOUT, ms(10));
    Router::new()
        .route("/socket", get(echo))
        .route("/events", get(events))
        .route("/peer", get(async |peer: ConnectInfo<SocketAddr>| peer.ip().to_string()))
        .route("/echo", post(async |body: axum::body::Bytes| body))
        .route("/limited", get(std::future::pending::<()>).layer(limit))
        .route("/never", get(std::future::pending::<()>))
        .nest_service("/files", ServeDir::new("."))
}

/// Calls `check` with a client and the address of each server.
async fn under_both(check: impl AsyncFn(reqwest::Client, SocketAddr) -> Result) -> Result {
    let make = app().into_make_service_with_connect_info::<SocketAddr>();
    let theirs = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let ours = nodeloop::net::TcpListener::bind(([127, 0, 0, 1], 0).into())?;
    let addresses = [theirs.local_addr()?, ours.local_addr()?];
    let servers =
        (spawn(axum::serve(theirs, make.clone())), spawn(serve_with_connect_info(ours, make)));
    for address in addresses {
        check(reqwest::Client::builder().no_proxy().build()?, address).await?;
    }
    servers.0.abort();
    servers.1.abort();
    Ok(())
}

#[nodeloop::test(tokio)]
async fn websockets() -> Result {
    under_both(async |_, address| {
        let (mut socket, _) =
            tokio_tungstenite::connect_async(format!("ws://{address}/socket")).await?;
        for text in ["short".to_owned(), "long".repeat(300_000)] {
            socket.send(Message::text(text.clone())).await?;
            assert!(socket.next().await.unwrap()? == Message::text(text));
        }
        Ok(socket.close(None).await?)
    })
    .await
}

#[nodeloop::test(tokio)]
async fn server_sent_events_with_keep_alive() -> Result {
    under_both(async |client, address| {
        let mut response = client.get(format!("http://{address}/events")).send().await?;
        let mut text = String::new();
        while !text.starts_with("data: first\n\n:\n\n:\n\n") {
            text += str::from_utf8(&response.chunk().await?.unwrap())?;
        }
        Ok(())
    })
    .await
}

#[nodeloop::test(tokio)]
async fn files_and_the_peers_address() -> Result {
    under_both(async |client, address| {
        let text =
            async |path| client.get(format!("http://{address}/{path}")).send().await?.text().await;
        assert_eq!(text("files/Cargo.toml").await?, std::fs::read_to_string("Cargo.toml")?);
        assert_eq!(text("peer").await?, "127.0.0.1");
        Ok(())
    })
    .await
}

#[nodeloop::test(tokio)]
async fn timeouts_on_either_side() -> Result {
    under_both(async |client, address| {
        assert_eq!(client.get(format!("http://{address}/limited")).send().await?.status(), 504);
        let never = client.get(format!("http://{address}/never")).timeout(ms(10)).send();
        assert!(never.await.unwrap_err().is_timeout());
        Ok(())
    })
    .await
}

#[nodeloop::test(tokio)]
async fn a_streamed_upload_of_our_file() -> Result {
    under_both(async |client, address| {
        let file = nodeloop::fs::File::open("Cargo.lock").await?;
        let body = reqwest::Body::wrap_stream(tokio_util::io::ReaderStream::new(file));
        let echoed = client.post(format!("http://{address}/echo")).body(body).send().await?;
        assert!(echoed.bytes().await? == std::fs::read("Cargo.lock")?);
        Ok(())
    })
    .await
}
