//! One request: its handler, which can outlive its client, and its answer's body.
//!
//! Both tell the connection whether it is waiting for the application, since no limit applies then.

use std::cell::Cell;
use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use futures::FutureExt;
use futures::future::{MaybeDone, maybe_done};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::header::{CONNECTION, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Request, Response, StatusCode, Version};
use pin_project_lite::pin_project;
use tower_service::Service;

use super::members::Roster;
use super::settings::Settings;

const KEEP_ALIVE: HeaderName = HeaderName::from_static("keep-alive");

/// The requests of one connection.
pub struct Requests {
    pub settings: Rc<Settings>,
    /// The server's tasks, which a handler joins if its client leaves.
    roster: Rc<Roster>,
    /// How many have begun, and have an answer that hyper has not taken whole.
    pub active: Cell<usize>,
    /// How many of those wait for the application: for a handler, or for an answer's next frame.
    pub busy: Cell<usize>,
    /// How many of those have no answer yet.
    pub unanswered: Cell<usize>,
    /// The latest request came with a body.
    pub last_had_body: Cell<bool>,
    /// One was a CONNECT. hyper forgets that request once it is answered, so a quiet HTTP/2 tunnel
    /// looks like an idle connection.
    pub tunnelled: Cell<bool>,
    /// A handler holds its answer back until hyper has been polled once more.
    pub poll_again: Cell<bool>,
    /// A request has begun, or an answer has given a frame, since this was last cleared.
    pub moved: Cell<bool>,
}

fn count(counter: &Cell<usize>, up: bool) {
    counter.set(if up { counter.get() + 1 } else { counter.get() - 1 });
}

/// Counts one request in [`Requests`].
struct Active {
    requests: Rc<Requests>,
    is_http2: bool,
    /// It is counted as busy.
    busy: bool,
}

impl Active {
    fn set_busy(&mut self, busy: bool) {
        if std::mem::replace(&mut self.busy, busy) != busy {
            count(&self.requests.busy, busy);
        }
        self.requests.moved.set(self.requests.moved.get() || !busy);
    }

    /// Calls the application in the context in which the server was started, as Node does. An HTTP/1
    /// connection's task has that context already, but [`Executor`](super::Executor) gives a stream none.
    fn call<R>(&self, application: impl FnOnce() -> R) -> R {
        if self.is_http2 { self.requests.roster.context.run(application) } else { application() }
    }
}

impl Drop for Active {
    fn drop(&mut self) {
        self.set_busy(false);
        count(&self.requests.active, false);
    }
}

impl Requests {
    pub fn new(settings: Rc<Settings>, roster: Rc<Roster>) -> Self {
        let [active, busy, unanswered] = Default::default();
        let [last_had_body, tunnelled, poll_again, moved] = Default::default();
        Requests {
            settings,
            roster,
            active,
            busy,
            unanswered,
            last_had_body,
            tunnelled,
            poll_again,
            moved,
        }
    }

    pub fn handle<S, B>(
        self: &Rc<Self>,
        mut service: S,
        request: Request<Incoming>,
    ) -> Handler<impl Future<Output = Outcome<B, S::Error>> + use<S, B>>
    where
        S: Service<Request<Incoming>, Response = Response<B>> + 'static,
        B: 'static,
    {
        let has_body = !request.body().is_end_stream();
        let (is_http2, is_tunnel) =
            (request.version() == Version::HTTP_2, request.method() == Method::CONNECT);
        let keeps_alive = match request.version() {
            Version::HTTP_11 => !is_tunnel && !has_option(request.headers(), "close"),
            Version::HTTP_10 => has_option(request.headers(), "keep-alive"),
            _ => false,
        };
        for counter in [&self.active, &self.busy, &self.unanswered] {
            count(counter, true);
        }
        self.tunnelled.set(self.tunnelled.get() || is_tunnel);
        self.last_had_body.set(has_body);
        self.moved.set(true);
        let call = async move {
            poll_fn(|cx| service.poll_ready(cx)).await?;
            service.call(request).await
        };
        let call = Box::pin(maybe_done(AssertUnwindSafe(call).catch_unwind()));
        let active = Active { requests: Rc::clone(self), is_http2, busy: true };
        Handler { running: Some((call, active)), holds_back: has_body && !is_http2, keeps_alive }
    }

    /// Tells a client that wants to keep the connection for how long it may, so that it does not send
    /// a request into its close.
    fn announce_limit<B>(&self, response: &mut Response<B>) {
        let is_upgrade = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        let headers = response.headers_mut();
        if is_upgrade || has_option(headers, "close") {
            return;
        }
        if self.roster.is_closing() {
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
        } else if let Some(limit) = self.settings.head_timer.announcement() {
            headers.entry(KEEP_ALIVE).or_insert_with(|| limit.clone());
        }
    }
}

/// Whether the `connection` header lists `option`.
fn has_option(headers: &HeaderMap, option: &str) -> bool {
    let lists = headers.get_all(CONNECTION).into_iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(|list| list.split(',')).any(|item| item.trim().eq_ignore_ascii_case(option))
}

/// A handler's answer, its error or its panic.
type Outcome<B, E> = std::thread::Result<Result<Response<B>, E>>;

/// The future of an answer, as hyper gets it.
pub struct Handler<F: Future + 'static> {
    /// The application's future, until hyper has its answer. It is boxed so that it can move to a
    /// task of its own if hyper drops this.
    running: Option<(Pin<Box<MaybeDone<F>>>, Active)>,
    /// The answer has to wait for one more poll of hyper. If the handler has dropped an HTTP/1 body
    /// unread, hyper will close the connection, but says so only if it knows before it writes the head.
    holds_back: bool,
    /// The client wants the connection for more HTTP/1 requests.
    keeps_alive: bool,
}

impl<B, E, F: Future<Output = Outcome<B, E>>> Future for Handler<F> {
    type Output = Result<Response<Answer<B>>, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        const ONCE: &str = "hyper takes an answer once";
        let this = self.get_mut();
        let (call, active) = this.running.as_mut().expect(ONCE);
        ready!(active.call(|| call.poll_unpin(cx)));
        if std::mem::take(&mut this.holds_back) {
            active.requests.poll_again.set(true);
            return Poll::Pending;
        }
        let (mut call, mut active) = this.running.take().expect(ONCE);
        active.set_busy(false);
        count(&active.requests.unanswered, false);
        let mut response = match call.as_mut().take_output().expect(ONCE) {
            Ok(response) => response?.map(Some),
            // The panic hook has reported it.
            Err(payload) => {
                crate::source::explain_panic(&*payload);
                let mut response = Response::new(None);
                *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
                response
            }
        };
        if this.keeps_alive {
            active.requests.announce_limit(&mut response);
        }
        Poll::Ready(Ok(response.map(|body| Answer { body, active })))
    }
}

impl<F: Future + 'static> Drop for Handler<F> {
    fn drop(&mut self) {
        let Some((call, active)) = self.running.take() else { return };
        count(&active.requests.unanswered, false);
        if active.requests.settings.cancel {
            active.call(|| drop(call));
        } else {
            active.requests.roster.add_handler(call);
        }
    }
}

pin_project! {
    /// An answer's body; that of a 500 is `None`.
    pub struct Answer<B> {
        #[pin]
        body: Option<B>,
        active: Active,
    }
}

impl<B: Body> Body for Answer<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let this = self.project();
        let body = this.body.as_pin_mut();
        let poll = body.map_or(Poll::Ready(None), |body| this.active.call(|| body.poll_frame(cx)));
        this.active.set_busy(poll.is_pending());
        poll
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(B::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.as_ref().map_or(SizeHint::with_exact(0), B::size_hint)
    }
}
