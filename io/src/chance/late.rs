//! Events and datagrams that luck has put off.

use std::time::Duration;

use socket2::{SockAddr, Socket};

use crate::sys::Event;

/// Names a socket. The loop never uses one twice.
pub type Id = u64;

/// What luck has put off.
#[derive(Debug, Default)]
pub struct Late {
    /// One entry at most for each socket, since an event must not overtake an earlier one.
    pub events: Vec<Held>,
    /// Events that are ours and not the system's, for the next look at the poller.
    pub made_up: Vec<(Id, Event)>,
    pub datagrams: Vec<Overtaken>,
}

/// An event that the reactor has not been told of.
#[derive(Debug)]
pub struct Held {
    pub socket: Id,
    pub event: Event,
    pub until: Until,
}

/// When it will be: in the poll phase of this number, once the loop is idle, or at this time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Until {
    Turn(u64),
    Idle,
    Time(Duration),
}

/// A datagram that has not been sent yet.
#[derive(Debug)]
pub struct Overtaken {
    /// A duplicate of the socket, since that may be closed meanwhile.
    pub from: Socket,
    /// `None` for the socket's peer.
    pub address: Option<SockAddr>,
    pub to: Id,
    pub bytes: Vec<u8>,
}
