//! An axum application with JSON, a time limit, a span and storage, and the client that loads it.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Barrier;
use tracing::{Instrument, info_span};

use crate::runtimes::{LOOPBACK, std_listener};

const LIMIT: Duration = Duration::from_secs(10);
const CONNECTIONS: usize = 64;
const REQUESTS_EACH: usize = 80;

/// One route, whose answer has the value that the storage holds for its request.
fn router(stored: fn() -> usize) -> Router {
    tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
    let order = move |Json(order): Json<Value>| async move {
        Json(json!({ "items": order["items"], "user": stored() }))
    };
    Router::new().route("/orders", post(order))
}

fn user_of(request: &Request) -> usize {
    request.headers()["x-user"].to_str().unwrap().parse().unwrap()
}

pub async fn on_nodeloop() -> io::Result<()> {
    static USER: nodeloop::AsyncLocalStorage<usize> = nodeloop::AsyncLocalStorage::new();
    let around = async |request: Request, next: Next| {
        let user = user_of(&request);
        let answer = nodeloop::timeout(LIMIT, next.run(request));
        USER.scope(user, answer.instrument(info_span!("request", user))).await.unwrap()
    };
    let listener = nodeloop::net::TcpListener::bind(LOOPBACK)?;
    println!("{}", listener.local_addr()?.port());
    nodeloop::hyper::serve(listener, router(|| *USER.get().unwrap()).layer(from_fn(around))).await;
    Ok(())
}

pub async fn on_tokio() -> io::Result<()> {
    tokio::task_local!(static USER: usize);
    let around = async |request: Request, next: Next| {
        let user = user_of(&request);
        let answer = tokio::time::timeout(LIMIT, next.run(request));
        USER.scope(user, answer.instrument(info_span!("request", user))).await.unwrap()
    };
    let listener = tokio::net::TcpListener::from_std(std_listener())?;
    println!("{}", listener.local_addr()?.port());
    axum::serve(listener, router(|| USER.get()).layer(from_fn(around))).await
}

/// Has each connection send its next request as soon as it has an answer. Returns how long each took,
/// in microseconds. That leaves out a connection's first, which also waits for it to be accepted.
pub fn load(port: u16) -> io::Result<Vec<f64>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    runtime.block_on(async {
        let accepted = Arc::new(Barrier::new(CONNECTIONS));
        let mut clients: tokio::task::JoinSet<_> =
            (0..CONNECTIONS).map(|user| client(port, user, Arc::clone(&accepted))).collect();
        let mut waits = Vec::new();
        while let Some(times) = clients.join_next().await {
            waits.extend(times??);
        }
        Ok(waits)
    })
}

async fn client(port: u16, user: usize, accepted: Arc<Barrier>) -> io::Result<Vec<f64>> {
    let items = r#"[{"count":2,"name":"tea"},{"count":1,"name":"pot"}]"#;
    let body = format!(r#"{{"items":{items}}}"#);
    let request = format!(
        "POST /orders HTTP/1.1\r\nhost: localhost\r\nx-user: {user}\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let expected = format!(r#"{{"items":{items},"user":{user}}}"#);
    let mut stream = tokio::net::TcpStream::connect((LOOPBACK.ip(), port)).await?;
    let (mut times, mut answer) = (Vec::new(), Vec::with_capacity(1024));
    for number in 0..=REQUESTS_EACH {
        let sent = Instant::now();
        stream.write_all(request.as_bytes()).await?;
        answer.clear();
        while !answer.ends_with(expected.as_bytes()) {
            if stream.read_buf(&mut answer).await? == 0 || !answer.starts_with(b"HTTP/1.1 200") {
                return Err(io::Error::other(String::from_utf8_lossy(&answer)));
            }
        }
        match number {
            0 => _ = accepted.wait().await,
            _ => times.push(sent.elapsed().as_secs_f64() * 1e6),
        }
    }
    Ok(times)
}
