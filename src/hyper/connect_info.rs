//! Serving a service that is made for each client's address.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::task::{Context, Poll};

use futures::future::LocalBoxFuture;
use hyper::Request;
use hyper::body::Incoming;
use tower_service::Service;

use super::{BoxError, HttpService, Listener, Serve, serve};

/// As [`serve`], for what axum's `into_make_service_with_connect_info::<SocketAddr>` returns. Handlers
/// can then extract a `ConnectInfo<SocketAddr>`.
///
/// `make` is asked for a service at each request, with the client's address. A client of a Unix
/// socket has none, so there each request panics and gets a 500.
#[doc(alias = "ConnectInfo")]
#[track_caller]
pub fn serve_with_connect_info<M>(listener: impl Listener, make: M) -> Serve<WithConnectInfo<M>>
where
    M: Service<SocketAddr, Response: HttpService, Error: Into<BoxError>> + Clone + 'static,
{
    serve(listener, WithConnectInfo(make)).with_peer_addr()
}

/// The service of [`serve_with_connect_info`].
#[derive(Clone, Debug)]
pub struct WithConnectInfo<M>(M);

impl<M> Service<Request<Incoming>> for WithConnectInfo<M>
where
    M: Service<SocketAddr, Response: HttpService, Error: Into<BoxError>> + Clone + 'static,
{
    type Response = hyper::Response<<M::Response as HttpService>::Body>;
    type Error = BoxError;
    type Future = LocalBoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.0.poll_ready(cx).map_err(Into::into)
    }

    fn call(&mut self, request: Request<Incoming>) -> Self::Future {
        let peer = request.extensions().get::<SocketAddr>().expect(
            "a Unix socket's client has no `SocketAddr`: use `serve`, not `serve_with_connect_info`",
        );
        let made = self.0.call(*peer);
        Box::pin(async move {
            let mut service = made.await.map_err(Into::into)?;
            poll_fn(|cx| service.poll_ready(cx)).await.map_err(Into::into)?;
            service.call(request).await.map_err(Into::into)
        })
    }
}
