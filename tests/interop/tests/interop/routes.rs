//! A service for tests of the server's limits, and the means to talk to it by hand.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use futures::{AsyncRead, AsyncReadExt, FutureExt, StreamExt, stream};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{Request, Response};
use nodeloop::sleep;
use nodeloop::testing::Log;

pub const SECOND: Duration = Duration::from_secs(1);
pub const LARGE: usize = 32 << 20;

pub fn request(path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nhost: a\r\n\r\n")
}

/// Logs a handler's steps. Any path that is not listed is answered after a second.
pub fn service(
    log: &Log,
) -> impl tower::Service<Request<Incoming>, Response = Response<Body>, Error = Infallible> + Clone + use<>
{
    let log = log.clone();
    tower::service_fn(move |request: Request<Incoming>| {
        let log = log.clone();
        async move {
            log.push("began");
            let body = match request.uri().path() {
                "/large" => Body::from(vec![b'x'; LARGE]),
                "/endless" => {
                    let beat = |()| sleep(10 * SECOND).map(|()| Ok::<_, Infallible>("beat"));
                    Body::from_stream(stream::repeat(()).then(beat))
                }
                "/upload" => {
                    let whole = request.into_body().collect().await.is_ok();
                    log.push(if whole { "whole" } else { "cut short" });
                    Body::empty()
                }
                "/never" => sleep(3600 * SECOND).map(|()| Body::empty()).await,
                _ => sleep(SECOND).map(|()| Body::from("ok")).await,
            };
            log.push("ended");
            Ok(Response::new(body))
        }
    })
}

pub async fn rest(stream: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::new();
    // futures' `read_to_end` zeroes all its spare room at each poll, which takes minutes here.
    let _ = futures::io::copy(stream, &mut bytes).await;
    String::from_utf8_lossy(&bytes).into_owned()
}

/// What comes, up to and with `mark`.
pub async fn up_to(mut stream: impl AsyncRead + Unpin, mark: &str) -> String {
    let mut text = String::new();
    while !text.ends_with(mark) {
        let mut byte = [0];
        stream.read_exact(&mut byte).await.unwrap_or_else(|error| panic!("{error} after {text:?}"));
        text.push(byte[0].into());
    }
    text
}
