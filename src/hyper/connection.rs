//! One connection of a server. hyper speaks HTTP on it, and a supervisor decides when it has to end.
//!
//! After each poll of hyper, the supervisor works out which of these states the connection is in. The
//! state says which limit applies, and what a graceful shutdown does.
//!
//! | State | It waits for | It ends after | In a shutdown |
//! |---|---|---|---|
//! | `Idle` | An HTTP/1 request | hyper's limit on a head; with a 408 if it never had a request | It is closed |
//! | `Head` | The rest of a head | The same, with a 408 | The request is served |
//! | `Arriving` | The rest of a body | `request_timeout`; with a 408 if there is no answer yet | The same |
//! | `Working` | The application | No limit | The same |
//! | `Forsaken` | The application, but the client has ended its side | Two seconds in which nothing passes | The same |
//! | `Sending` | The client to read, in either version | `stall_timeout` | The same |
//! | `Http2Working` | The application, for some stream | No limit | GOAWAY; then `stall_timeout` |
//! | `Http2Idle` | The client | `stall_timeout`, with a GOAWAY; a tunnel is left open | The same, even for a tunnel |
//! | `Lingering` | The client to close | `stall_timeout`; for HTTP/1 also `request_timeout` | HTTP/1 is `Parting` |
//! | `Parting` | The same, but the client has probably sent all | Two seconds in which nothing passes | The same |
//! | `Refused` | The same, after a 400, a 408 or the like | Two seconds | The same |
//!
//! In the last three, hyper has finished, and what the client still sends is thrown away. Closing a
//! socket while bytes are on their way to it resets the connection, and a reset destroys the part of
//! an answer that the client has not received.
//!
//! To avoid reading the clock at each read and write, the long limits are checked by a timer, ten times
//! in the shorter one. So a limit may strike late, but never early.

use std::mem::{replace, take};
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use hyper::Request;
use hyper::body::Incoming;
use hyper::service::service_fn;

use super::BoxError;
use super::accepted::Accepted;
use super::request::Requests;
use super::settings::{HttpService, Server, Settings};
use super::traffic::{Allowed, Bytes, Recorded, Traffic, Version, Wire};
use crate::{Immediate, Interval, Sleep, immediate, interval, sleep};

const TIMED_OUT: &[u8] =
    b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
/// The limit of `Forsaken`, `Parting` and `Refused`.
const BRIEFLY: Duration = Duration::from_secs(2);
/// An answer longer than this may still be in our kernel when hyper has finished with it.
const LONG_ANSWER: u64 = 64 * 1024;
/// The length of an HTTP/2 PING, of its acknowledgement, and of a GOAWAY.
const PING: u64 = 17;

/// Serves `wire`, which is `socket` or a layer over it, in a task of its own.
pub fn start<S: HttpService>(server: &Server<S>, socket: Accepted, wire: Box<dyn Wire>) {
    let Server { service, settings, roster } = server;
    let builder = &settings.builder;
    let peer = match socket.tcp().filter(|_| settings.tell_peer).map(|tcp| tcp.peer_addr()) {
        // The client has gone.
        Some(Err(_)) => return,
        peer => peer.and_then(Result::ok),
    };
    let allowed =
        Allowed { http1: builder.is_http1_available(), http2: builder.is_http2_available() };
    let traffic = Recorded::new(wire, allowed);
    let requests = Rc::new(Requests::new(Rc::clone(settings), Rc::clone(roster)));

    let (service, counted) = (service.clone(), Rc::clone(&requests));
    let service = service_fn(move |mut request: Request<Incoming>| {
        if let Some(peer) = peer {
            request.extensions_mut().insert(peer);
        }
        counted.handle(service.clone(), request)
    });
    let hyper = builder.serve_connection_with_upgrades(traffic.clone(), service).into_owned();
    let (mut hyper, mut supervisor) = (Some(Box::pin(hyper)), Supervisor::new(socket, requests));

    roster.add_connection(move |cx, closing| {
        supervisor.closing = closing;
        while let Some(connection) = &mut hyper {
            let poll = connection.poll_unpin(cx);
            let verdict = match poll {
                Poll::Ready(outcome) => supervisor.hyper_ended(cx, &mut traffic.lock(), outcome),
                Poll::Pending => supervisor.hyper_waits(cx, &mut traffic.lock()),
            };
            match verdict {
                Verdict::Wait => return Poll::Pending,
                Verdict::PollAgain => {}
                Verdict::WindDown => connection.as_mut().graceful_shutdown(),
                Verdict::Linger => hyper = None,
                Verdict::Close => return Poll::Ready(()),
            }
        }
        supervisor.poll_linger(cx, &mut traffic.lock())
    });
}

/// See the table in the module's documentation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Idle,
    Head,
    Arriving,
    Working,
    Forsaken,
    Sending,
    Http2Working,
    Http2Idle,
    Lingering,
    Parting,
    Refused,
}

/// What to do next with hyper's side of the connection.
#[derive(PartialEq, Eq)]
enum Verdict {
    Wait,
    PollAgain,
    /// Have it finish the requests that it has begun, and take no more.
    WindDown,
    /// Drop it, but keep the socket for one of the last three states.
    Linger,
    /// Drop it, and the socket.
    Close,
}

struct Supervisor {
    socket: Accepted,
    requests: Rc<Requests>,
    state: State,
    /// The server is shutting down.
    closing: bool,
    /// hyper has been told to wind down.
    wound_down: bool,
    /// A shutdown gives each connection one more poll phase, for a request that is there already.
    last_look: Option<Immediate>,
    /// The timer of the long limits. It stops at a tick that finds the connection in a state with none.
    checks: Option<Interval>,
    /// For how long the checks have seen no progress. `None` makes the next one see some.
    stalled: Option<Duration>,
    /// The timer of a state that lasts two seconds.
    brief: Option<Sleep>,
    /// The totals when a check last saw progress.
    at_progress: Bytes,
    /// The totals after the latest poll.
    at_poll: Bytes,
    /// How much had been sent when the connection was last `Idle`.
    sent_when_idle: u64,
}

impl Supervisor {
    fn new(socket: Accepted, requests: Rc<Requests>) -> Self {
        Supervisor {
            socket,
            checks: None,
            requests,
            state: State::Idle,
            closing: false,
            wound_down: false,
            last_look: None,
            stalled: None,
            brief: None,
            at_progress: Bytes::default(),
            at_poll: Bytes::default(),
            sent_when_idle: 0,
        }
    }

    fn settings(&self) -> &Settings {
        &self.requests.settings
    }

    /// Called when a poll of hyper has returned `Pending`.
    fn hyper_waits(&mut self, cx: &mut Context<'_>, traffic: &mut Traffic) -> Verdict {
        let awaits_head = self.settings().head_timer.take_awaits_head();
        let read_waits = take(&mut traffic.read_waits);
        if self.requests.poll_again.take() {
            return Verdict::PollAgain;
        }
        let before = replace(&mut self.at_poll, traffic.bytes);
        let has_read = before.received != traffic.bytes.received;
        if !read_waits
            && traffic.version != Version::Http2
            && !self.watch_client(cx, traffic, has_read)
        {
            return Verdict::Close;
        }

        self.state = self.state_now(traffic, read_waits, awaits_head);
        if self.state == State::Idle {
            (self.sent_when_idle, traffic.read_last) = (traffic.bytes.sent, false);
        }
        if self.state != State::Forsaken || has_read || before.sent != traffic.bytes.sent {
            self.brief = None;
        }
        if self.state == State::Forsaken && self.is_brief_over(cx) {
            return Verdict::Close;
        }
        match self.check_limits(cx, traffic) {
            Verdict::Wait if self.closing => self.shut_down(cx, traffic),
            verdict => verdict,
        }
    }

    /// hyper reads nothing while an HTTP/1 request is handled, so it would not see the client leave.
    /// Returns whether the connection is still worth serving.
    fn watch_client(&self, cx: &mut Context<'_>, traffic: &mut Traffic, has_read: bool) -> bool {
        if has_read && self.requests.last_had_body.get() {
            // In an upload hyper is about to read on, and reading for it would copy every byte twice.
            cx.waker().wake_by_ref();
        } else if traffic.read_ahead(cx).is_err() {
            return false;
        }
        !(traffic.client_ended && self.settings().cancel && self.requests.active.get() > 0)
    }

    fn state_now(&self, traffic: &Traffic, read_waits: bool, awaits_head: Option<bool>) -> State {
        let requests = &self.requests;
        if traffic.write_waits {
            State::Sending
        } else if traffic.version == Version::Http2 {
            if requests.busy.get() > 0 { State::Http2Working } else { State::Http2Idle }
        } else if read_waits && awaits_head.unwrap_or(requests.active.get() == 0) {
            // A body can be read after its answer, and its last bytes are no part of the next head.
            let body_has_ended = requests.last_had_body.get()
                && matches!(self.state, State::Arriving | State::Working);
            if traffic.read_last && !body_has_ended { State::Head } else { State::Idle }
        } else if read_waits || traffic.is_backed_up() {
            State::Arriving
        } else if traffic.client_ended {
            State::Forsaken
        } else {
            State::Working
        }
    }

    /// The table's last column, up to the point where hyper takes over.
    fn shut_down(&mut self, cx: &mut Context<'_>, traffic: &Traffic) -> Verdict {
        // hyper would take a connection with half a head for an idle one.
        if self.wound_down
            || self.state == State::Head
            || self.last_look.get_or_insert_with(immediate).poll_unpin(cx).is_pending()
        {
            return Verdict::Wait;
        }
        if traffic.version == Version::Http2 {
            // A stream that has had no limit until now gets the whole of it.
            self.stalled = None;
        }
        self.wound_down = true;
        Verdict::WindDown
    }

    /// The table's long limits.
    fn check_limits(&mut self, cx: &mut Context<'_>, traffic: &mut Traffic) -> Verdict {
        use State::{Forsaken, Head, Idle, Refused, Working};
        let has_limit = !matches!(self.state, Idle | Head | Working | Forsaken | Refused);
        if has_limit && self.checks.is_none() {
            self.checks = Some(interval(self.settings().check_period()));
        }
        while self.checks.as_mut().is_some_and(|checks| pin!(checks.tick()).poll(cx).is_ready()) {
            self.checks.take_if(|_| !has_limit);
            let stalled = self.measure_stall(traffic);
            let is_overdue = stalled >= self.settings().request_timeout;
            let is_stalled = stalled >= self.settings().stall_timeout;
            let is_http2 = traffic.version == Version::Http2;
            match self.state {
                State::Arriving if is_overdue && self.requests.unanswered.get() > 0 => {
                    return self.time_out(cx, traffic);
                }
                State::Arriving if is_overdue => return Verdict::Close,
                State::Sending | State::Lingering if is_stalled => return Verdict::Close,
                // The kernel announces room only once much of its buffer is free, which a slow
                // reader could take longer than the limit to do.
                State::Sending => self.socket.retry_writes(),
                State::Http2Working | State::Http2Idle if is_stalled && self.closing => {
                    return Verdict::Close;
                }
                // An idle client leaves when it is told to. One that keeps its window shut does not.
                State::Http2Idle if is_stalled && !self.wound_down => {
                    self.wound_down = true;
                    return Verdict::WindDown;
                }
                State::Http2Idle if is_stalled && !self.requests.tunnelled.get() => {
                    return Verdict::Close;
                }
                State::Lingering | State::Parting if is_overdue && !is_http2 => {
                    return Verdict::Close;
                }
                _ => {}
            }
        }
        Verdict::Wait
    }

    /// For how long no request has begun and no answer has moved. Called once for each check.
    fn measure_stall(&mut self, traffic: &Traffic) -> Duration {
        let sent = traffic.bytes.sent - self.at_progress.sent;
        let received = traffic.bytes.received - self.at_progress.received;
        let has_moved = self.requests.moved.take();
        let has_progressed = match (self.state, traffic.version) {
            (State::Sending, _) => sent > 0,
            // Each ping is acknowledged, so pings are as many bytes each way. The margin is for one
            // that is on its way, and for the two GOAWAYs of a wind-down.
            (_, Version::Http2) => {
                has_moved || sent % PING + received % PING > 0 || sent.abs_diff(received) > 3 * PING
            }
            // What an HTTP/1 client sends is no progress: its request has to arrive within the limit.
            _ => has_moved || sent > 0,
        };
        let stalled = match self.stalled.filter(|_| !has_progressed) {
            Some(stalled) => stalled.saturating_add(self.settings().check_period()),
            None => {
                self.at_progress = traffic.bytes;
                Duration::ZERO
            }
        };
        *self.stalled.insert(stalled)
    }

    fn is_brief_over(&mut self, cx: &mut Context<'_>) -> bool {
        self.brief.get_or_insert_with(|| sleep(BRIEFLY)).poll_unpin(cx).is_ready()
    }

    fn time_out(&mut self, cx: &mut Context<'_>, traffic: &mut Traffic) -> Verdict {
        traffic.end_with(cx, TIMED_OUT);
        self.linger_as(State::Refused)
    }

    fn linger_as(&mut self, state: State) -> Verdict {
        (self.state, self.brief, self.stalled) = (state, None, None);
        Verdict::Linger
    }

    /// Called when hyper has finished. An error is the client's doing or the service's, and concerns
    /// this connection only.
    fn hyper_ended(
        &mut self,
        cx: &mut Context<'_>,
        traffic: &mut Traffic,
        outcome: Result<(), BoxError>,
    ) -> Verdict {
        self.settings().head_timer.take_awaits_head();
        let error = outcome.as_ref().err().and_then(|error| error.downcast_ref::<hyper::Error>());
        let is_fresh = traffic.bytes.sent == 0;
        if error.is_some_and(hyper::Error::is_timeout) && traffic.version != Version::Http2 {
            let is_owed_an_answer = is_fresh || self.state == State::Head;
            return if is_owed_an_answer { self.time_out(cx, traffic) } else { Verdict::Close };
        }
        let was_idle = self.state == State::Idle && traffic.bytes.sent == self.sent_when_idle;
        if was_idle || !traffic.server_ended {
            Verdict::Close
        } else if outcome.is_err() {
            self.linger_as(State::Refused)
        } else if traffic.version == Version::Http2
            || self.requests.last_had_body.get()
            || traffic.has_unread()
        {
            self.linger_as(State::Lingering)
        } else if traffic.bytes.sent - self.sent_when_idle > LONG_ANSWER {
            // The client may send its next request before it has read all of this answer.
            self.linger_as(State::Parting)
        } else {
            Verdict::Close
        }
    }

    /// The last three states. It finishes when the socket is to be closed.
    fn poll_linger(&mut self, cx: &mut Context<'_>, traffic: &mut Traffic) -> Poll<()> {
        if self.state == State::Lingering && self.closing && traffic.version != Version::Http2 {
            self.state = State::Parting;
        }
        let received = traffic.bytes.received;
        let has_closed = traffic.poll_discard(cx).is_ready();
        if self.state == State::Parting && traffic.bytes.received != received {
            self.brief = None;
        }
        let is_over = has_closed
            || self.state != State::Lingering && self.is_brief_over(cx)
            || self.check_limits(cx, traffic) == Verdict::Close;
        if is_over { Poll::Ready(()) } else { Poll::Pending }
    }
}
