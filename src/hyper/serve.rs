//! An HTTP server for a tower service.

use std::future::pending;
use std::rc::Rc;
use std::task::{Poll, ready};
use std::time::Duration;
use std::{fmt, io};

use futures::future::LocalBoxFuture;
use futures::{AsyncRead, AsyncWrite, FutureExt, StreamExt, TryFutureExt};
use hyper_util::server::conn::auto::Builder;

use super::head_timer::HeadTimer;
use super::listener::{Listener, Source};
use super::members::Members;
use super::settings::{HttpService, Server, Settings};
use super::traffic::Wire;
use super::{Accepted, Executor, Io, Timer, connection};
use crate::timeout;

/// Without pings, an HTTP/2 client that has vanished would hold up a shutdown for good.
const PING_INTERVAL: Duration = Duration::from_secs(60);

/// Node's `requestTimeout`, and our limit on a stall.
const DEFAULT_LIMIT: Duration = Duration::from_secs(300);
/// As long as a client has for a request's head.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(30);

/// hyper's options for one HTTP/1 or HTTP/2 connection, with our executor and timer.
///
/// [`serve`] uses it. Use it yourself to serve a stream that comes from no listener. An HTTP/1 client has 30 s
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
/// `listener` is a `TcpListener`, a `UnixListener` or a cluster's [`Worker`](super::Worker). For TLS,
/// add a [`handshake`](Serve::handshake).
///
/// As in Node, a handler runs to its end though its client leaves, and need not read its request's
/// body. No client can hold a connection for ever without reading: see
/// [`request_timeout`](Serve::request_timeout) and [`stall_timeout`](Serve::stall_timeout).
///
/// The server holds the loop. After an error of `accept`, such as running out of descriptors, it
/// warns once on stderr, and tries again every 50 ms. Dropping its future closes the listener and
/// every connection that has not been upgraded, and stops their handlers.
///
/// [The module](super) has an example, and the manual's page on servers has all the limits.
#[doc(alias = "createServer")]
#[track_caller]
pub fn serve<S: HttpService>(listener: impl Listener, service: S) -> Serve<S> {
    let settings = Settings {
        builder: connection_builder(),
        head_timer: HeadTimer::default(),
        handshake: None,
        max_connections: usize::MAX,
        tell_peer: false,
        cancel: false,
        handshake_timeout: HANDSHAKE_LIMIT,
        request_timeout: DEFAULT_LIMIT,
        stall_timeout: DEFAULT_LIMIT,
    };
    Serve { source: listener.into_source(), service, shutdown: pending().boxed_local(), settings }
}

/// The server of [`serve`].
#[must_use = "a server does nothing until it is awaited"]
pub struct Serve<S> {
    source: Source,
    service: S,
    shutdown: LocalBoxFuture<'static, ()>,
    settings: Settings,
}

impl<S> Serve<S> {
    /// When `signal` finishes, with any output, stops listening and closes idle connections. The
    /// server then ends once the requests in progress have been answered: `server.close()`.
    ///
    /// It also waits for handlers whose clients have left, for the [stall
    /// timeout](Self::stall_timeout) at most; after that they go on as tasks of their own.
    /// To put a limit on that wait, drop the server's future.
    #[doc(alias = "close")]
    pub fn with_graceful_shutdown(self, signal: impl Future + 'static) -> Self {
        Serve { shutdown: signal.map(drop).boxed_local(), ..self }
    }

    /// Puts the client's `SocketAddr` in each request's extensions. A Unix socket's client has none.
    #[doc(alias = "remoteAddress", alias = "ConnectInfo")]
    pub fn with_peer_addr(mut self) -> Self {
        self.settings.tell_peer = true;
        self
    }

    /// Drops a handler when its client leaves, as hyper does by itself. That saves work nobody waits
    /// for, but stops the handler at any `.await`. Over HTTP/1 a client that only ends its side looks
    /// the same, and gets no answer.
    pub fn cancel_on_disconnect(mut self) -> Self {
        self.settings.cancel = true;
        self
    }

    /// Sets how long an HTTP/1 request's body may take to arrive: 300 s by default, and `Duration::MAX`
    /// for no limit. It is checked ten times in that span, and begins again whenever the answer moves.
    /// As in Node, HTTP/2 has no such limit.
    #[doc(alias = "requestTimeout")]
    pub fn request_timeout(mut self, limit: Duration) -> Self {
        self.settings.request_timeout = limit;
        self
    }

    /// Sets how long a client may take nothing of its answer: 300 s by default, and `Duration::MAX`
    /// for no limit. It also limits an idle HTTP/2 connection, and during a shutdown any HTTP/2
    /// connection on which only pings pass.
    pub fn stall_timeout(mut self, limit: Duration) -> Self {
        self.settings.stall_timeout = limit;
        self
    }

    /// Serves what `handshake` makes of each socket, such as a TLS stream.
    ///
    /// Each handshake is a task of its own, so a slow one holds up nobody. If it fails, panics or
    /// outlasts its [limit](Self::handshake_timeout), or the server shuts down first, the socket is
    /// closed. To log a failure, do so inside `handshake`.
    ///
    /// ```
    /// use futures::AsyncReadExt;
    /// use nodeloop::{hyper::serve, net::TcpListener};
    ///
    /// nodeloop::block_on(async {
    ///     let listener = TcpListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
    ///     // With futures-rustls, this is `move |socket| acceptor.accept(socket)`.
    ///     let server = serve(listener, axum::Router::new()).handshake(async |mut socket| {
    ///         let mut greeting = [0; 5];
    ///         socket.read_exact(&mut greeting).await?;
    ///         if &greeting == b"hello" { Ok(socket) } else { Err(std::io::Error::other("rude")) }
    ///     });
    ///     server.with_graceful_shutdown(nodeloop::immediate()).await;
    /// });
    /// ```
    #[doc(alias = "tls", alias = "https")]
    pub fn handshake<F, T>(mut self, handshake: impl Fn(Accepted) -> F + 'static) -> Self
    where
        F: Future<Output = io::Result<T>> + 'static,
        T: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let into_wire = |stream| Box::new(Io(stream)) as Box<dyn Wire>;
        let handshake = move |socket| handshake(socket).map_ok(into_wire).boxed_local();
        self.settings.handshake = Some(Rc::new(handshake));
        self
    }

    /// Sets how long a [handshake](Self::handshake) may take: 30 s by default, and `Duration::MAX` for
    /// no limit.
    #[doc(alias = "handshakeTimeout")]
    pub fn handshake_timeout(mut self, limit: Duration) -> Self {
        self.settings.handshake_timeout = limit;
        self
    }

    /// Leaves further clients in the listener's backlog while `most` sockets are open. Those in a
    /// handshake count, and so do upgraded ones. By default there is no cap.
    ///
    /// # Panics
    /// If `most` is 0.
    #[doc(alias = "maxConnections")]
    #[track_caller]
    pub fn max_connections(mut self, most: usize) -> Self {
        assert!(most > 0, "a cap of 0 would serve nobody: give `max_connections` 1 or more");
        self.settings.max_connections = most;
        self
    }

    /// Changes hyper's options, such as its limits and timeouts. HTTP/1's `half_close` and `timer` are
    /// ignored; for the first, see [`cancel_on_disconnect`](Self::cancel_on_disconnect).
    pub fn configure(mut self, change: impl FnOnce(&mut Builder<Executor>)) -> Self {
        change(&mut self.settings.builder);
        self
    }
}

impl<S: HttpService> IntoFuture for Serve<S> {
    type Output = ();
    type IntoFuture = LocalBoxFuture<'static, ()>;

    fn into_future(self) -> Self::IntoFuture {
        let Serve { source, service, shutdown, mut settings } = self;
        // With `half_close`, hyper reads only what it needs. So a read that waits means that a request
        // is still to arrive, and the connection decides what to do about a client that has left.
        settings.builder.http1().half_close(true).timer(settings.head_timer.clone());
        Box::pin(async move {
            let members = Members::new();
            let server =
                Server { service, settings: Rc::new(settings), roster: Rc::clone(&members.0) };
            source.capacity.set_cap(server.settings.max_connections);
            let mut connections = source.connections.take_until(shutdown);
            while let Some(socket) = connections.next().await {
                server.admit(socket);
            }
            drop(connections);
            members.close(server.settings.stall_timeout).await;
        })
    }
}

impl<S: HttpService> Server<S> {
    fn admit(&self, socket: Accepted) {
        let Some(handshake) = self.settings.handshake.clone() else {
            return connection::start(self, socket.share(), Box::new(socket));
        };
        let server = self.clone();
        let mut handshake = Box::pin(async move {
            let wire = timeout(server.settings.handshake_timeout, handshake(socket.share())).await;
            if let Ok(Ok(wire)) = wire {
                connection::start(&server, socket, wire);
            }
        });
        self.roster.add_connection(move |cx, closing| {
            // A client that is still in its handshake has sent no request, so it counts as idle.
            if !closing {
                ready!(handshake.poll_unpin(cx));
            }
            Poll::Ready(())
        });
    }
}

impl<S> fmt::Debug for Serve<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Serve").finish_non_exhaustive()
    }
}
