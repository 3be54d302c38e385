//! An HTTP server for a tower service.

use std::error::Error;
use std::future::{pending, poll_fn};
use std::io::ErrorKind;
use std::panic::AssertUnwindSafe;
use std::time::Duration;
use std::{fmt, io};

use futures::future::LocalBoxFuture;
use futures::stream::LocalBoxStream;
use futures::{FutureExt, StreamExt};
use http_body_util::{Either, Empty};
use hyper::body::{Body, Incoming};
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::server::conn::auto::Builder;
use tower_service::Service;

use super::connections::Connections;
use super::{Executor, Timer};
use crate::net::{TcpListener, TcpStream};

type BoxError = Box<dyn Error + Send + Sync>;

/// How long to leave connections in the backlog when the process has no room for them.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// Without pings, an HTTP/2 client that has vanished would hold up a shutdown for good.
const PING_INTERVAL: Duration = Duration::from_secs(60);

/// hyper's options for one HTTP/1 or HTTP/2 connection, with our executor and timer.
///
/// [`serve`] uses it. Use it yourself to serve over TLS or a Unix socket. An HTTP/1 client has 30 s
/// to send a request's head, and an HTTP/2 client that is silent for 60 s has 20 s to answer a ping.
pub fn connection_builder() -> Builder<Executor> {
    let mut builder = Builder::new(Executor);
    builder.http1().timer(Timer);
    builder.http2().timer(Timer).keep_alive_interval(PING_INTERVAL);
    builder
}

/// Serves HTTP/1 and HTTP/2 on `listener` when it is awaited: `http.createServer(service)`.
///
/// `service` is a tower service, such as an axum `Router`, and is cloned for each request. Neither
/// it nor its futures need be `Send`. A request reaches it in the poll phase. If it panics, that
/// request gets a 500 and the server goes on. Upgrades work, through `hyper::upgrade::on`.
///
/// The server holds the loop. It outlasts errors of `accept`, such as running out of descriptors,
/// by trying again 50 ms later. Dropping its future closes the listener and every connection that
/// has not been upgraded.
///
/// `docs/servers.md` has examples.
#[doc(alias = "createServer")]
#[track_caller]
pub fn serve<S>(listener: TcpListener, service: S) -> Serve<S> {
    let (incoming, shutdown) = (listener.into_incoming().boxed_local(), pending().boxed_local());
    Serve { incoming, service, builder: connection_builder(), shutdown, tell_peer: false }
}

/// The server of [`serve`].
#[must_use = "a server does nothing until it is awaited"]
pub struct Serve<S> {
    incoming: LocalBoxStream<'static, io::Result<TcpStream>>,
    service: S,
    builder: Builder<Executor>,
    shutdown: LocalBoxFuture<'static, ()>,
    tell_peer: bool,
}

impl<S> Serve<S> {
    /// When `signal` finishes, with any output, stops listening and closes idle connections. The
    /// server then ends once the requests in progress have been answered: `server.close()`.
    ///
    /// To put a limit on that wait, drop the server's future.
    #[doc(alias = "close")]
    pub fn with_graceful_shutdown(self, signal: impl Future + 'static) -> Self {
        Serve { shutdown: signal.map(drop).boxed_local(), ..self }
    }

    /// Puts the client's `SocketAddr` in each request's extensions.
    #[doc(alias = "remoteAddress", alias = "ConnectInfo")]
    pub fn with_peer_addr(self) -> Self {
        Serve { tell_peer: true, ..self }
    }

    /// Changes hyper's options, such as its limits and timeouts.
    pub fn configure(mut self, change: impl FnOnce(&mut Builder<Executor>)) -> Self {
        change(&mut self.builder);
        self
    }
}

impl<S, B> IntoFuture for Serve<S>
where
    S: Service<Request<Incoming>, Response = Response<B>, Error: Into<BoxError>> + Clone + 'static,
    B: Body<Error: Into<BoxError>> + 'static,
{
    type Output = ();
    type IntoFuture = LocalBoxFuture<'static, ()>;

    fn into_future(self) -> Self::IntoFuture {
        let Serve { incoming, service, builder, shutdown, tell_peer } = self;
        let start = move |connections: &Connections, stream: TcpStream| {
            // These fail only if the client has gone.
            stream.set_nodelay(true)?;
            let peer = tell_peer.then(|| stream.peer_addr()).transpose()?;
            let service = service.clone();
            let service = service_fn(move |mut request: Request<Incoming>| {
                if let Some(peer) = peer {
                    request.extensions_mut().insert(peer);
                }
                respond(service.clone(), request)
            });
            let connection = builder.serve_connection_with_upgrades(stream, service).into_owned();
            connections.spawn(connection, |connection| connection.graceful_shutdown());
            io::Result::Ok(())
        };
        Box::pin(async move {
            let connections = Connections::default();
            let mut incoming = incoming.take_until(shutdown);
            while let Some(accepted) = incoming.next().await {
                match accepted {
                    Ok(stream) => _ = start(&connections, stream),
                    Err(error) if concerns_one_client(&error) => {}
                    Err(_) => crate::sleep(ACCEPT_PAUSE).await,
                }
            }
            drop(incoming);
            connections.close().await;
        })
    }
}

fn concerns_one_client(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset)
}

async fn respond<S, B>(
    mut service: S,
    request: Request<Incoming>,
) -> Result<Response<Either<B, Empty<B::Data>>>, S::Error>
where
    S: Service<Request<Incoming>, Response = Response<B>>,
    B: Body,
{
    let call = async move {
        poll_fn(|cx| service.poll_ready(cx)).await?;
        service.call(request).await
    };
    match AssertUnwindSafe(call).catch_unwind().await {
        Ok(response) => Ok(response?.map(Either::Left)),
        // The panic hook has reported it.
        Err(_) => {
            let mut response = Response::new(Either::Right(Empty::new()));
            *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
            Ok(response)
        }
    }
}

impl<S> fmt::Debug for Serve<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Serve").finish_non_exhaustive()
    }
}
