//! What comes to the sockets of a virtual-clock loop, and when.
//!
//! Before each look at the poller, the loop waits in real time for whatever one of its sockets has sent
//! to another. Linux mostly delivers inside the `send`, but not when a window is full, and other systems
//! do it later. So the events are the same in every run, and luck can then hold some of them back.

use std::time::{Duration, Instant};

use nodeloop_executor::source;

use super::late::{Held, Id, Overtaken, Until};
use super::luck::{Arrival, luck, time};
use super::network::{Network, Role, Sockets};
use crate::sys::{Descriptor, Direction, Event, MESSAGES, wait_at_most};

/// How long to wait for a stream. It runs out only if our counts are wrong, as they are when the
/// program reads or duplicates the descriptor itself.
const STREAM_PATIENCE: Duration = Duration::from_secs(1);
/// How long to wait for what may never come: a datagram, which the kernel drops if the receiver is
/// full, or the rest of some bytes whose beginning is there.
const SHORT_PATIENCE: Duration = Duration::from_millis(50);
/// So few bytes fit in any receiver's usual window.
const FEW_BYTES: u64 = 16 * 1024;

impl Network {
    /// Blocks until what is on its way has arrived, or its receiver is full.
    pub(crate) fn await_arrivals(&self) {
        let mut sockets = self.lock();
        while let Some(id) = sockets.next_expecting() {
            if let Some(descriptor) = sockets.all.get(id).and_then(|record| record.descriptor) {
                sockets.await_arrival(id, descriptor);
            }
        }
    }

    /// Whether a socket is ready in a direction that `is_wanted` for its place in the reactor's table. One
    /// whose event is being held back does not count.
    #[cfg(windows)]
    pub(crate) fn is_any_ready(&self, is_wanted: impl Fn(usize, Direction) -> bool) -> bool {
        let sockets = self.lock();
        let is_held = |id: &Id| sockets.late.events.iter().any(|held| held.socket == *id);
        sockets.all.iter().filter(|(id, _)| !is_held(id)).any(|(_, record)| {
            let is_ready =
                |way| record.descriptor.is_some_and(|it| wait_at_most(it, way, Duration::ZERO));
            [Direction::Read, Direction::Write]
                .into_iter()
                .any(|way| is_wanted(record.index, way) && is_ready(way))
        })
    }

    /// Takes the poller's events, and passes on those that are not to be late, with the late ones whose
    /// time has come. Returns whether the loop has to turn again before it sleeps.
    pub(crate) fn sift(&self, events: Vec<Event>, mut pass_on: impl FnMut(Event)) -> bool {
        let (mut sockets, luck, turn, now) = (self.lock(), luck(), source::turn(), time());
        let is_due = |until| match until {
            Until::Turn(at) => at <= turn,
            Until::Time(at) => at <= now,
            Until::Idle => false,
        };
        let (mut held, made_up) =
            (std::mem::take(&mut sockets.late.events), std::mem::take(&mut sockets.late.made_up));
        let is_open = |id: Id| sockets.all.get(id).is_some_and(|it| it.descriptor.is_some());
        held.retain(|held| is_open(held.socket));
        held.iter().filter(|held| is_due(held.until)).for_each(|held| pass_on(held.event));

        let made_up = made_up.into_iter().filter(|(id, _)| is_open(*id)).map(|(_, event)| event);
        let (mut has_held_more, mut passed) = (false, Vec::new());
        // Whether another thread's message wakes the poller depends on real time, so it gets no place
        // among the events, and comes after them.
        for event in events.into_iter().chain(made_up).filter(|event| event.index != MESSAGES) {
            let id = sockets.by_index.get(&event.index).copied();
            let Some((id, luck)) = id.zip(luck.as_ref()) else {
                pass_on(event);
                continue;
            };
            let earlier = held.iter_mut().find(|held| held.socket == id);
            let arrival = match earlier {
                Some(earlier) if !is_due(earlier.until) => {
                    earlier.event.readable |= event.readable;
                    earlier.event.writable |= event.writable;
                    earlier.event.unusual |= event.unusual;
                    continue;
                }
                None if sockets.is_inside(id) && !passed.contains(&id) => {
                    luck.arrival(sockets.all[id].subject)
                }
                _ => Arrival::Now,
            };
            let until = match arrival {
                Arrival::Now => {
                    passed.push(id);
                    pass_on(event);
                    continue;
                }
                Arrival::NextTurn => Until::Turn(turn + 1),
                Arrival::WhenIdle => Until::Idle,
                Arrival::After(delay) => Until::Time(now.saturating_add(delay)),
            };
            has_held_more = true;
            held.push(Held { socket: id, event, until });
        }
        held.retain(|held| !is_due(held.until));
        sockets.late.events = held;
        has_held_more
    }

    /// When the next event that waits for the clock is due.
    pub(crate) fn deadline(&self) -> Option<Duration> {
        let time = |held: &Held| if let Until::Time(at) = held.until { Some(at) } else { None };
        self.lock().late.events.iter().filter_map(time).min()
    }

    /// The loop has nothing to do: lets the oldest of what waited for that come in the next turn.
    /// Returns whether there was any. A clock that is held makes nothing wait for time.
    pub fn release_one(&self, is_clock_held: bool) -> bool {
        let mut sockets = self.lock();
        let may_come = |held: &&mut Held| is_clock_held || !matches!(held.until, Until::Time(_));
        if let Some(held) = sockets.late.events.iter_mut().find(may_come) {
            held.until = Until::Turn(0);
            return true;
        }
        let oldest = sockets.late.datagrams.first().map(|datagram| datagram.to);
        oldest.inspect(|to| sockets.send_overtaken(*to)).is_some()
    }
}

impl Sockets {
    fn await_arrival(&mut self, id: Id, descriptor: Descriptor<'_>) {
        let record = &self.all[id];
        let mate = record.mate.map(|mate| &self.all[mate]);
        let (sent, has_ended) = match mate {
            Some(mate) => (mate.sent, mate.has_ended),
            None if record.role == Role::Stream => (0, false),
            None => (record.sent, false),
        };
        // A writer gets room only when the receiver's acknowledgement has come back.
        let is_owed_room = record.is_blocked && mate.is_some_and(|mate| mate.taken >= record.sent);
        if record.is_connecting || is_owed_room {
            wait_at_most(descriptor, Direction::Write, STREAM_PATIENCE);
        }
        let (unread, is_datagram) =
            (sent.saturating_sub(record.taken), record.role == Role::Datagram);
        if (unread > 0 || has_ended) && record.reset.is_none() {
            let patience = if is_datagram { SHORT_PATIENCE } else { STREAM_PATIENCE };
            if !wait_at_most(descriptor, Direction::Read, patience) {
                self.get(id).taken += unread;
            } else if mate.is_some() && unread <= FEW_BYTES && self.is_explored {
                // Where a read can be cut depends on how much is there.
                let began = Instant::now();
                while available(descriptor) < unread && began.elapsed() < SHORT_PATIENCE {
                    std::thread::yield_now();
                }
            }
        }
        self.get(id).is_connecting = false;
    }

    /// Sends the datagrams for `to` that were put off.
    pub fn send_overtaken(&mut self, to: Id) {
        let all = std::mem::take(&mut self.late.datagrams);
        let (due, others): (Vec<_>, _) = all.into_iter().partition(|datagram| datagram.to == to);
        self.late.datagrams = others;
        for Overtaken { from, address, bytes, .. } in due {
            let sent = address.map_or_else(|| from.send(&bytes), |it| from.send_to(&bytes, &it));
            if let Some(receiver) = self.all.get_mut(to).filter(|_| sent.is_ok()) {
                receiver.sent += 1;
                self.expect(to);
            }
        }
    }
}

/// How many bytes a read of this stream could take now.
pub(super) fn available(descriptor: Descriptor<'_>) -> u64 {
    rustix::io::ioctl_fionread(descriptor).unwrap_or(0)
}
