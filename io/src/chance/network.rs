//! The record of a virtual-clock loop's sockets: who is connected to whom, and how much has passed.
//!
//! A stream is *inside* if its peer, its *mate*, is a socket of the same loop, or will be once that is
//! accepted. Only those are waited for and varied. Any other has a peer that we cannot see.

use std::collections::{HashMap, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard};

use nodeloop_executor::source::{self, SerialMap};
use socket2::{SockAddr, SockRef, Socket};

use super::late::{Id, Late};
use super::luck::{Names, Subject};
use crate::sys::{Descriptor, lock};

/// One loop's sockets. It has a lock because a socket can be dropped on any thread.
#[derive(Clone, Debug, Default)]
pub struct Network(Arc<Mutex<Sockets>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Listener,
    Stream,
    Datagram,
}

#[derive(Debug, Default)]
pub(super) struct Sockets {
    /// Those that are open, and closed streams whose mates are open or still to be accepted.
    pub all: SerialMap<Record>,
    next_id: Id,
    /// The loop is one run of many, so its connections must leave no ports in use.
    pub is_explored: bool,
    pub names: Names,
    /// The open ones, by their places in the reactor's table.
    pub by_index: HashMap<usize, Id>,
    /// Listeners and datagram sockets, by port. A Unix listener's is 0.
    bound: HashMap<u16, Vec<Id>>,
    /// TCP streams with no mate yet, by their own port and their peer's.
    single: HashMap<(u16, u16), Id>,
    /// Those for which something may be on its way.
    expecting: Vec<Id>,
    pub late: Late,
    /// The first socket from each line that has closed or spoken after meeting the outside.
    outside: Vec<Subject>,
}

#[derive(Debug)]
pub(super) struct Record {
    pub subject: Subject,
    pub role: Role,
    /// `None` once it is closed. Its `Tap` clears this before the descriptor is closed.
    pub descriptor: Option<Descriptor<'static>>,
    /// Its place in the reactor's table.
    pub index: usize,
    address: Address,
    pub mate: Option<Id>,
    /// For a stream that has connected to a listener of this loop: that listener.
    pub listener: Option<Id>,
    /// For a Unix listener: the streams of this loop in its backlog, oldest first.
    backlog: VecDeque<Id>,
    /// The bytes that a stream has written. For the others, the connections or datagrams sent *to* it.
    pub sent: u64,
    /// The bytes, connections or datagrams that it has taken.
    pub taken: u64,
    /// How many reads and writes it has had, for messages.
    pub reads: u32,
    pub writes: u32,
    /// It is in `Sockets::expecting`.
    is_expecting: bool,
    /// A connect has begun on this machine, and has not been waited for.
    pub is_connecting: bool,
    /// Its last write found no room.
    pub is_blocked: bool,
    /// It has ended its writing side, or closed.
    pub has_ended: bool,
    /// Its mate was told of that without a FIN: see `Tap::end`.
    pub is_end_simulated: bool,
    /// A duplicate of its closed mate, which is kept for the same reason.
    pub mates_remains: Option<Socket>,
    /// Luck has reset its connection. The value says whether it has reported that.
    pub reset: Option<bool>,
    /// Its user wants `TCP_NODELAY`. It really has that in any case.
    pub nodelay: bool,
}

#[derive(Debug, PartialEq)]
enum Address {
    Internet(SocketAddr),
    #[cfg_attr(not(unix), expect(dead_code))]
    Path(PathBuf),
    Unnamed,
}

impl Address {
    fn of(address: &SockAddr) -> Self {
        #[cfg(unix)]
        if let Some(path) = address.as_pathname() {
            return Address::Path(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
        }
        address.as_socket().map_or(Address::Unnamed, Address::Internet)
    }

    fn port(&self) -> u16 {
        if let Address::Internet(address) = self { address.port() } else { 0 }
    }

    /// Whether a socket that is bound here gets what is sent to `target`.
    fn receives(&self, target: &Address) -> bool {
        let (Address::Internet(own), Address::Internet(target)) = (self, target) else {
            return matches!(self, Address::Path(_)) && self == target;
        };
        let (own, target) = (own.ip().to_canonical(), target.ip().to_canonical());
        let is_wildcard = own.is_unspecified() && (own.is_ipv6() || target.is_ipv4());
        own == target || is_wildcard && is_local(target)
    }
}

fn is_local(ip: IpAddr) -> bool {
    ip.to_canonical().is_loopback() || ip.is_unspecified()
}

impl Network {
    /// That of this thread's loop, if it is on the virtual clock.
    #[inline]
    pub(crate) fn current() -> Option<Network> {
        source::is_virtual().then(|| Network::clone(&source::local(Rc::default)))
    }

    pub(crate) fn set_explored(&self) {
        self.lock().is_explored = true;
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Sockets> {
        lock(&self.0)
    }

    /// The sockets that have had a peer outside the loop: the first from each line.
    pub fn outside(&self) -> Vec<Subject> {
        let mut sockets = self.lock();
        let open: Vec<Id> = sockets.all.iter().map(|(id, _)| id).collect();
        open.into_iter().for_each(|id| sockets.note_if_outside(id));
        sockets.outside.clone()
    }

    /// The socket at this place in the reactor's table, if that is one of our sockets.
    pub(crate) fn subject_at(&self, index: usize) -> Option<Subject> {
        let sockets = self.lock();
        Some(sockets.all[*sockets.by_index.get(&index)?].subject)
    }

    /// Whether a listener of this loop is at `target`.
    pub(super) fn listens_at(&self, target: &SockAddr) -> bool {
        self.lock().bound_at(Role::Listener, target).is_some()
    }
}

impl Sockets {
    pub fn get(&mut self, id: Id) -> &mut Record {
        self.all.get_mut(id).expect("a record outlives its socket and its mate")
    }

    /// Takes in a socket. `target` is where a stream has begun to connect to, if it has.
    pub fn add(
        &mut self,
        subject: Subject,
        role: Role,
        (descriptor, index): (Descriptor<'static>, usize),
        target: Option<&SockAddr>,
    ) -> Id {
        let (id, socket) = (self.next_id, SockRef::from(&descriptor));
        self.next_id += 1;
        let address = socket.local_addr().map_or(Address::Unnamed, |it| Address::of(&it));
        let is_tcp = role == Role::Stream && matches!(address, Address::Internet(_));
        let nodelay = is_tcp && socket.tcp_nodelay().unwrap_or(false);
        if is_tcp {
            // Nagle's algorithm would hold a small write back for 40 ms of real time.
            let _ = socket.set_tcp_nodelay(true);
        }
        let peer =
            target.cloned().or_else(|| socket.peer_addr().ok()).and_then(|it| it.as_socket());
        let (own_port, own_ip) = match address {
            Address::Internet(own) => (own.port(), Some(own.ip())),
            _ => (0, None),
        };
        let near_peer = peer.filter(|peer| is_local(peer.ip()) || Some(peer.ip()) == own_ip);
        let record = Record {
            subject,
            role,
            descriptor: Some(descriptor),
            index,
            address,
            mate: None,
            listener: target.and_then(|target| self.bound_at(Role::Listener, target)),
            backlog: VecDeque::new(),
            sent: 0,
            taken: 0,
            reads: 0,
            writes: 0,
            is_expecting: false,
            is_connecting: target.is_some() && near_peer.is_some(),
            is_blocked: false,
            has_ended: false,
            is_end_simulated: false,
            mates_remains: None,
            reset: None,
            nodelay,
        };
        if let Some(listener) = record.listener {
            self.get(listener).sent += 1;
            self.get(listener).backlog.extend((!is_tcp).then_some(id));
            self.expect(listener);
        }
        self.all.insert(id, record);
        if self.all[id].is_connecting {
            self.expect(id);
        }
        self.by_index.insert(index, id);
        match near_peer {
            _ if role != Role::Stream => self.bound.entry(own_port).or_default().push(id),
            Some(peer) => match self.single.remove(&(peer.port(), own_port)) {
                Some(mate) if self.all.get(mate).is_some() => self.join(id, mate),
                _ => _ = self.single.insert((own_port, peer.port()), id),
            },
            None if peer.is_some() => self.note_outside(id),
            None => {}
        }
        id
    }

    /// Notes that something may be on its way to the socket.
    pub fn expect(&mut self, id: Id) {
        if self.all.get_mut(id).is_some_and(|it| !std::mem::replace(&mut it.is_expecting, true)) {
            self.expecting.push(id);
        }
    }

    /// Takes one of the sockets for which something may be on its way.
    pub fn next_expecting(&mut self) -> Option<Id> {
        let id = self.expecting.pop()?;
        self.all.get_mut(id).into_iter().for_each(|record| record.is_expecting = false);
        Some(id)
    }

    pub fn join(&mut self, one: Id, other: Id) {
        (self.get(one).mate, self.get(other).mate) = (Some(other), Some(one));
        self.expect(one);
        self.expect(other);
    }

    /// Notes that `listener` has given `stream`.
    pub fn note_accepted(&mut self, listener: Id, stream: Id) {
        if let Some(client) = self.get(listener).backlog.pop_front() {
            if self.all.get(client).is_some() {
                self.join(stream, client);
            }
        }
        if self.get(stream).mate.is_some() {
            self.note_taken(listener);
        }
    }

    /// Notes that a listener or a datagram socket has taken one of what was sent to it.
    pub fn note_taken(&mut self, id: Id) {
        let record = self.get(id);
        if record.taken < record.sent {
            record.taken += 1;
            self.expect(id);
        } else if record.role == Role::Datagram {
            self.note_outside(id);
        }
    }

    /// The socket of this role that gets what is sent to `target`.
    pub fn bound_at(&self, role: Role, target: &SockAddr) -> Option<Id> {
        let target = Address::of(target);
        self.bound.get(&target.port())?.iter().copied().find(|id| {
            let record = &self.all[*id];
            record.role == role && record.address.receives(&target)
        })
    }

    /// Whether what comes to this socket next is from this loop.
    pub fn is_inside(&self, id: Id) -> bool {
        let record = &self.all[id];
        match record.role {
            Role::Stream => record.mate.is_some() || record.listener.is_some(),
            Role::Listener | Role::Datagram => record.taken < record.sent,
        }
    }

    pub fn note_outside(&mut self, id: Id) {
        let subject = self.all[id].subject;
        if !self.outside.iter().any(|it| (it.kind, it.site) == (subject.kind, subject.site)) {
            self.outside.push(subject);
        }
    }

    /// A stream with no mate has met the outside, unless its connect has failed. That is decided late,
    /// because `from_std` may bring the mate at any time.
    fn note_if_outside(&mut self, id: Id) {
        let record = &self.all[id];
        let is_connected = |descriptor| SockRef::from(&descriptor).peer_addr().is_ok();
        if record.role == Role::Stream
            && !self.is_inside(id)
            && (record.reads + record.writes > 0 || record.descriptor.is_some_and(is_connected))
        {
            self.note_outside(id);
        }
    }

    /// Forgets a socket that is closing. With `stays_open` it only leaves the loop, so that its mate's
    /// peer is outside from now on.
    pub fn remove(&mut self, id: Id, stays_open: bool) {
        self.note_if_outside(id);
        let record = self.get(id);
        (record.descriptor, record.mates_remains, record.has_ended) = (None, None, true);
        let (index, port, mate, listener) =
            (record.index, record.address.port(), record.mate, record.listener);
        // The reactor may have given the place away already, if this is another thread.
        if self.by_index.get(&index) == Some(&id) {
            self.by_index.remove(&index);
        }
        if let Some(at_port) = self.bound.get_mut(&port) {
            at_port.retain(|other| *other != id);
        }
        match mate {
            Some(mate) if self.get(mate).descriptor.is_none() => _ = self.all.remove(mate),
            Some(mate) if stays_open => {
                (self.get(mate).mate, self.get(mate).listener) = (None, None)
            }
            Some(mate) => {
                self.expect(mate);
                return;
            }
            None if listener.is_some() && !stays_open => return,
            None => {}
        }
        self.all.remove(id);
    }
}
