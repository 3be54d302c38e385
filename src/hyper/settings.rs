//! What a server shares with its connections: its options, and its service.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use hyper::body::{Body, Incoming};
use hyper::{Request, Response};
use hyper_util::server::conn::auto::Builder;
use tower_service::Service;

use super::head_timer::HeadTimer;
use super::members::Roster;
use super::traffic::Wire;
use super::{Accepted, BoxError, Executor};

/// The options of a server. Each has a method of [`Serve`](super::Serve) that explains it.
pub struct Settings {
    pub builder: Builder<Executor>,
    pub head_timer: HeadTimer,
    pub handshake: Option<Handshake>,
    pub max_connections: usize,
    /// `with_peer_addr`.
    pub tell_peer: bool,
    /// `cancel_on_disconnect`.
    pub cancel: bool,
    pub handshake_timeout: Duration,
    pub request_timeout: Duration,
    pub stall_timeout: Duration,
}

type Handshake = Rc<dyn Fn(Accepted) -> LocalBoxFuture<'static, io::Result<Box<dyn Wire>>>>;

impl Settings {
    /// How often a connection checks its limits.
    pub fn check_period(&self) -> Duration {
        (self.request_timeout.min(self.stall_timeout) / 10).max(Duration::from_millis(1))
    }
}

/// What [`serve`](super::serve()) takes: any tower service of hyper's requests that is `Clone`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot serve HTTP requests",
    label = "this is not a tower service that is `Clone` and answers a `Request<Incoming>`",
    note = "an axum `Router<S>` is one only once it has its state: call `.with_state(state)` on it"
)]
pub trait HttpService:
    Service<Request<Incoming>, Response = Response<Self::Body>, Error: Into<BoxError>> + Clone + 'static
{
    /// The body of its answers.
    type Body: Body<Error: Into<BoxError>> + 'static;
}

#[diagnostic::do_not_recommend]
impl<S, B> HttpService for S
where
    S: Service<Request<Incoming>, Response = Response<B>, Error: Into<BoxError>> + Clone + 'static,
    B: Body<Error: Into<BoxError>> + 'static,
{
    type Body = B;
}

/// What a running server gives each of its connections.
#[derive(Clone)]
pub struct Server<S> {
    pub service: S,
    pub settings: Rc<Settings>,
    pub roster: Rc<Roster>,
}
