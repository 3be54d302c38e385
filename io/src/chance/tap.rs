//! One socket's hook into its loop's [`Network`]. A socket on the real clock has none.

use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::time::Duration;

use socket2::{SockAddr, SockRef};

use super::arrivals::available;
use super::late::{Id, Overtaken};
use super::luck::{Datagram, luck};
use super::network::{Network, Role, Sockets};
use crate::op::Caller;
use crate::sys::{Descriptor, Event};

/// Counts what passes through a socket, and lets luck interfere.
#[derive(Debug)]
pub struct Tap {
    network: Network,
    id: Id,
    /// The socket is leaving the loop, and is not being closed.
    stays_open: bool,
}

impl Tap {
    /// The tap of a new socket of this `kind`, if the loop is on the virtual clock. `index` is its place
    /// in the reactor's table, and `target` where it has begun to connect to.
    ///
    /// # Safety
    /// The descriptor must stay open until the tap is dropped.
    #[inline]
    pub unsafe fn new(
        (kind, role): (&'static str, Role),
        site: Caller,
        (descriptor, index): (Descriptor<'_>, usize),
        target: Option<&SockAddr>,
    ) -> Option<Box<Tap>> {
        let network = Network::current()?;
        // SAFETY: by the caller's promise it is open for as long as the record has it.
        let descriptor =
            unsafe { std::mem::transmute::<Descriptor<'_>, Descriptor<'static>>(descriptor) };
        let mut sockets = network.lock();
        let subject = sockets.names.next(kind, site);
        let id = sockets.add(subject, role, (descriptor, index), target);
        drop(sockets);
        Some(Box::new(Tap { network, id, stays_open: false }))
    }

    /// Whether luck refuses a connection to `target`.
    #[inline]
    pub fn refuses(kind: &'static str, site: Caller, target: &SockAddr) -> bool {
        let Some((luck, network)) = luck().zip(Network::current()) else { return false };
        if !network.listens_at(target) {
            return false;
        }
        let mut sockets = network.lock();
        let is_refused = luck.refuses(sockets.names.peek(kind, site));
        if is_refused {
            sockets.names.next(kind, site);
        }
        is_refused
    }

    /// Notes that this listener has given `stream`.
    pub fn accepted(&self, stream: &Tap) {
        self.network.lock().note_accepted(self.id, stream.id);
    }

    /// Notes that the two are a pair of Unix streams.
    #[cfg(unix)]
    pub fn join(&self, other: &Tap) {
        self.network.lock().join(self.id, other.id);
    }

    /// Notes that the socket is about to leave the loop without being closed.
    pub fn release(&mut self) {
        self.stays_open = true;
    }

    /// Changes or reads what the user takes `TCP_NODELAY` to be.
    pub fn nodelay(&self, set: Option<bool>) -> bool {
        let mut sockets = self.network.lock();
        let nodelay = &mut sockets.get(self.id).nodelay;
        *nodelay = set.unwrap_or(*nodelay);
        *nodelay
    }

    /// Reads from a stream with `receive`, which takes as many bytes at most as it is told.
    #[cold]
    pub fn read(
        &self,
        room: usize,
        receive: &mut dyn FnMut(usize) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let (mut sockets, id) = (self.network.lock(), self.id);
        let luck = luck().filter(|_| sockets.is_inside(id));
        let record = sockets.get(id);
        let (subject, nth) = (record.subject, record.reads + 1);
        let there = record.descriptor.filter(|_| luck.is_some()).map_or(0, available) as usize;
        let mut length = room;
        if let Some(luck) = luck.filter(|_| there > 0 && record.reset.is_none()) {
            if luck.resets(subject, "read", nth) {
                sockets.reset(id);
            } else {
                let taken = luck.read_length(subject, nth, there.min(room));
                length = if taken < there.min(room) { taken } else { room };
            }
        }
        if let Some(was_reported) = &mut sockets.get(id).reset {
            // As the system does, it reports a reset once, and then the end of the stream.
            let was_reported = std::mem::replace(was_reported, true);
            return if was_reported { Ok(0) } else { Err(ErrorKind::ConnectionReset.into()) };
        }
        let count = receive(length)?;
        let record = sockets.get(id);
        (record.reads, record.taken) = (nth, record.taken + count as u64);
        let (index, mate) = (record.index, record.mate);
        mate.into_iter().flat_map(|mate| [id, mate]).for_each(|it| sockets.expect(it));
        if length < room {
            // A short read is taken to have emptied the socket, and the system will not announce the rest.
            let rest = Event { index, readable: true, writable: false, unusual: false };
            sockets.late.made_up.push((id, rest));
        }
        Ok(count)
    }

    /// Writes to a stream with `send`, which gives as many bytes at most as it is told.
    #[cold]
    pub fn write(
        &self,
        mut length: usize,
        send: &dyn Fn(usize) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let (mut sockets, id) = (self.network.lock(), self.id);
        let luck = luck().filter(|_| sockets.is_inside(id) && length > 0);
        let record = sockets.get(id);
        let (subject, nth) = (record.subject, record.writes + 1);
        if let Some(luck) = luck.filter(|_| record.reset.is_none() && !record.has_ended) {
            if luck.resets(subject, "write", nth) {
                sockets.reset(id);
            } else {
                length = luck.write_length(subject, nth, length);
            }
        }
        let record = sockets.get(id);
        if record.reset == Some(false) {
            record.reset = Some(true);
            return Err(ErrorKind::ConnectionReset.into());
        } else if record.reset.is_some() || record.is_end_simulated {
            return Err(ErrorKind::BrokenPipe.into());
        }
        let result = send(length);
        record.is_blocked = result.as_ref().is_err_and(|it| it.kind() == ErrorKind::WouldBlock);
        if let Ok(count) = result {
            (record.writes, record.sent) = (nth, record.sent + count as u64);
        }
        let mate = record.mate;
        mate.into_iter().flat_map(|mate| [id, mate]).for_each(|it| sockets.expect(it));
        result
    }

    /// Notes that a stream ends its writing side. Returns whether the system still has to be told.
    ///
    /// A TCP connection that ends with a FIN each way keeps its port for a minute, in `TIME_WAIT`, and a
    /// search would use up the machine's ports. So under the explorer the second FIN is never sent. The
    /// mate is shut for reading instead, which looks the same, and the last close is a reset.
    pub fn end(&self) -> bool {
        !self.network.lock().simulate_end(self.id)
    }

    /// Sends a datagram with `send`. `address` is `None` for the socket's peer.
    #[cold]
    pub fn send_datagram(
        &self,
        bytes: &[u8],
        address: Option<SockAddr>,
        send: impl FnOnce() -> io::Result<usize>,
    ) -> io::Result<usize> {
        let mut sockets = self.network.lock();
        let record = sockets.get(self.id);
        record.writes += 1;
        let (subject, nth) = (record.subject, record.writes);
        let descriptor = record.descriptor.expect("it is open while it has a tap");
        let socket = SockRef::from(&descriptor);
        let target = address.clone().or_else(|| socket.peer_addr().ok());
        let Some(to) = target.and_then(|target| sockets.bound_at(Role::Datagram, &target)) else {
            return send().inspect(|_| sockets.note_outside(self.id));
        };
        match luck().map_or(Datagram::Delivered, |luck| luck.datagram(subject, nth)) {
            Datagram::Delivered => {
                send()?;
                sockets.get(to).sent += 1;
                sockets.expect(to);
                sockets.send_overtaken(to);
            }
            Datagram::Lost => {}
            Datagram::Overtaken => {
                let (from, bytes) = (socket.try_clone()?, bytes.to_vec());
                sockets.late.datagrams.push(Overtaken { from, address, to, bytes });
            }
        }
        Ok(bytes.len())
    }

    /// Notes that the socket has taken a datagram.
    pub fn received_datagram(&self) {
        self.network.lock().note_taken(self.id);
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        let mut sockets = self.network.lock();
        let record = sockets.get(self.id);
        let descriptor = record.descriptor.expect("it is open while it has a tap");
        let socket = SockRef::from(&descriptor);
        // Each call below fails only on a socket that has no such option, or no connection any more.
        if self.stays_open {
            let _ = socket.set_tcp_nodelay(record.nodelay);
        } else if let Some(mate) = record.mate {
            let is_last = sockets.get(mate).descriptor.is_none() && sockets.is_explored;
            // With unread bytes a close is a reset anyway, which the mate has to see.
            if is_last || available(descriptor) == 0 && sockets.simulate_end(self.id) {
                let _ = socket.set_linger(Some(Duration::ZERO));
                sockets.get(mate).mates_remains = socket.try_clone().ok().filter(|_| !is_last);
            }
        }
        sockets.remove(self.id, self.stays_open);
    }
}

impl Sockets {
    /// Has both ends of a connection fail from now on, and wakes whoever waits on them.
    fn reset(&mut self, id: Id) {
        for id in [Some(id), self.get(id).mate].into_iter().flatten() {
            let record = self.get(id);
            record.reset.get_or_insert(false);
            // So that `readable` and `peek`, which ask the system, do not wait either.
            let _ = record.descriptor.map(|it| SockRef::from(&it).shutdown(Shutdown::Read));
            let event =
                Event { index: record.index, readable: true, writable: true, unusual: true };
            self.late.made_up.push((id, event));
        }
    }

    /// Notes the end of a stream, and returns whether that has been done without a FIN. See [`Tap::end`].
    fn simulate_end(&mut self, id: Id) -> bool {
        let record = self.get(id);
        let is_first_call = !std::mem::replace(&mut record.has_ended, true);
        let (sent, is_tcp) = (record.sent, record.subject.kind == "TcpStream");
        let Some(mate) = record.mate.filter(|_| is_first_call) else {
            return record.is_end_simulated;
        };
        self.expect(mate);
        let mate = &self.all[mate];
        let is_simulated = is_tcp
            && mate.has_ended
            && self.is_explored
            && mate.descriptor.is_none_or(|descriptor| {
                // After that call, Linux still gives the bytes that had arrived. Other systems drop them.
                let kept = if cfg!(target_os = "linux") { available(descriptor) } else { 0 };
                cfg!(unix)
                    && mate.taken + kept == sent
                    && SockRef::from(&descriptor).shutdown(Shutdown::Read).is_ok()
            });
        self.get(id).is_end_simulated = is_simulated;
        is_simulated
    }
}
