//! The server that `judge/judge.py` compares with Node's. `judge/server.mjs` is its twin, and says what
//! the arguments, the input and the routes are.

use std::convert::Infallible;
use std::io::BufRead;
use std::time::Duration;

use axum::body::{Body, Bytes};
use futures::channel::oneshot;
use futures::future::Shared;
use futures::{AsyncReadExt, FutureExt, StreamExt, stream};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{Method, Request, Response};
use nodeloop::hyper::{Io, serve};
use nodeloop::net::TcpListener;
use nodeloop::spawn;

static LARGE: [u8; 32 << 20] = [0; 32 << 20];

type Release = Shared<oneshot::Receiver<()>>;

#[nodeloop::main]
async fn main() -> std::io::Result<()> {
    let ((release, released), (stop, stopped)) = (oneshot::channel(), oneshot::channel::<()>());
    std::thread::spawn(move || {
        let (mut release, mut stop) = (Some(release), Some(stop));
        for line in std::io::stdin().lock().lines().map_while(Result::ok) {
            drop(if line == "release" { release.take() } else { stop.take() });
        }
        std::process::exit(0);
    });

    let released = released.shared();
    let service = tower::service_fn(move |request| {
        answer(request, released.clone()).map(Ok::<_, Infallible>)
    });
    let listener = TcpListener::bind(([127, 0, 0, 1], 0).into())?;
    println!("{}", listener.local_addr()?.port());
    let (server, limit) = (serve(listener, service), Duration::from_secs(1));
    let server = match std::env::args().nth(2).as_deref() {
        Some("head") => server.configure(|it| _ = it.http1().header_read_timeout(limit)),
        Some("request") => server.request_timeout(limit),
        Some("stall") => server.stall_timeout(limit),
        Some("connections") => server.max_connections(1),
        _ => server,
    };
    // The judge goes on looking at the process after the server has closed.
    let _alive = nodeloop::KeepAlive::new();
    server.with_graceful_shutdown(stopped).await;
    println!("closed");
    std::future::pending().await
}

async fn answer(request: Request<Incoming>, released: Release) -> Response<Body> {
    println!("began");
    let (status, body) = match request.uri().path() {
        _ if request.method() == Method::CONNECT => (200, echo_after_upgrade(request)),
        "/upgrade" => {
            let response = Response::builder().status(101).header("upgrade", "echo");
            let response = response.header("connection", "upgrade");
            return response.body(echo_after_upgrade(request)).expect("the head is valid");
        }
        "/refuse" => (413, "refused".into()),
        "/count" => (200, count(request).await.into()),
        "/answer-first" => {
            spawn(count(request));
            (202, "accepted".into())
        }
        "/echo" => (200, Body::new(request.into_body())),
        "/large" => (200, Bytes::from_static(&LARGE).into()),
        "/wait" => {
            let _ = released.await;
            println!("ended");
            (200, "released".into())
        }
        "/events" => {
            let farewell = Farewell;
            let last = released.map(move |_| (&farewell, "bye").1);
            let events = stream::iter(["hello"]).chain(stream::once(last));
            (200, Body::from_stream(events.map(Ok::<_, Infallible>)))
        }
        _ => (200, "ok".into()),
    };
    Response::builder().status(status).body(body).expect("the head is valid")
}

async fn count(request: Request<Incoming>) -> String {
    let body = request.into_body().collect().await;
    let text = body.map_or("upload cut".into(), |body| format!("read {}", body.to_bytes().len()));
    println!("{text}");
    text
}

fn echo_after_upgrade(request: Request<Incoming>) -> Body {
    spawn(async move {
        let upgraded = hyper::upgrade::on(request).await.map_err(std::io::Error::other)?;
        let (from, mut to) = Io(upgraded).split();
        futures::io::copy(from, &mut to).await?;
        futures::AsyncWriteExt::close(&mut to).await
    });
    Body::empty()
}

struct Farewell;

impl Drop for Farewell {
    fn drop(&mut self) {
        println!("stream dropped");
    }
}
