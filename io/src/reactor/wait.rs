//! One caller's wait for one direction of a descriptor: try the call, queue if it would block, and
//! try again when resumed.

use std::io;
use std::ops::Deref;
use std::sync::Arc;
use std::task::{Context, Poll};

use nodeloop_executor::source::{self, Op, WakerId};

use super::dispatcher::Dispatcher;
use super::gather;
use super::half::Progress;
use super::queue::{Ticket, Waiter};
use super::registration::Registration;
use crate::op::Label;
use crate::sys::Direction;

/// `R` is a reference to the registration, or an `Arc` of it.
#[derive(Debug)]
pub struct IoWait<R: Deref<Target = Registration>> {
    registration: R,
    direction: Direction,
    label: Label,
    /// It stands for a `poll_*` method: it lasts for one poll, and finds its place again by the waker.
    anonymous: bool,
    /// Its place in the queue, when it last had one.
    ticket: Option<Ticket>,
}

impl<R: Deref<Target = Registration>> IoWait<R> {
    /// The wait of a future or a handle, which leaves the queue when it is dropped.
    #[inline]
    pub fn new(registration: R, direction: Direction, label: Label) -> Self {
        IoWait { registration, direction, label, anonymous: false, ticket: None }
    }

    pub fn registration(&self) -> &R {
        &self.registration
    }

    /// Makes `call` if its time has come, and waits in the queue if not, or if it would block.
    #[inline]
    #[track_caller]
    pub fn poll<T>(
        &mut self,
        cx: &mut Context<'_>,
        call: impl FnMut() -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        self.poll_progress(cx, call, |_| Progress::Done)
    }

    /// [`poll`](Self::poll) for a read of a stream into `room` bytes. `short_reads_drain` says that
    /// a read which does not fill its buffer has taken all that there is.
    #[inline]
    #[track_caller]
    pub fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        room: usize,
        short_reads_drain: bool,
        read: impl FnMut() -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        if room == 0 {
            return Poll::Ready(Ok(0));
        }
        self.poll_progress(cx, read, |&count| match count {
            0 => Progress::End,
            _ if count < room && short_reads_drain => Progress::Drained,
            _ if count < room => Progress::Short,
            _ => Progress::Done,
        })
    }

    /// [`poll`](Self::poll) for a write of `length` bytes to a stream.
    #[inline]
    #[track_caller]
    pub fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        length: usize,
        write: impl FnMut() -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        let progress =
            |&count: &usize| if count < length { Progress::Partial } else { Progress::Done };
        self.poll_progress(cx, write, progress)
    }

    #[inline]
    #[track_caller]
    fn poll_progress<T>(
        &mut self,
        cx: &mut Context<'_>,
        mut call: impl FnMut() -> io::Result<T>,
        progress: impl Fn(&T) -> Progress,
    ) -> Poll<io::Result<T>> {
        let (dispatcher, waker) = (self.registration.dispatcher(), WakerId::of(cx.waker()));
        while self.may_call(&dispatcher, waker) {
            if self.direction == Direction::Read {
                // What it reads may be, or depend on, the bytes that are held.
                gather::push();
            }
            let result = call();
            let progress = match &result {
                Ok(value) => Some(progress(value)),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
                Err(_) => Some(Progress::Done),
            };
            if self.record(&dispatcher, progress) {
                return Poll::Ready(result);
            }
        }
        match self.wait(&dispatcher, cx, waker) {
            Ok(()) => Poll::Pending,
            Err(error) => Poll::Ready(Err(error)),
        }
    }

    /// Finds the caller's place in the queue, if it has one, and asks the half.
    #[inline]
    fn may_call(&mut self, dispatcher: &Dispatcher, waker: WakerId) -> bool {
        self.registration.entry(dispatcher, |entry| {
            let half = &mut entry.halves[self.direction as usize];
            self.ticket = match self.anonymous {
                true => half.queue.find_anonymous(waker),
                false => self.ticket.filter(|ticket| half.queue.get(*ticket).is_some()),
            };
            half.allows(self.ticket, source::turn())
        })
    }

    /// Notes how a call went; `None` is that it would block. Returns whether its result stands.
    #[inline]
    fn record(&mut self, dispatcher: &Dispatcher, progress: Option<Progress>) -> bool {
        let (stands, finished) = self.registration.entry(dispatcher, |entry| {
            let half = &mut entry.halves[self.direction as usize];
            let Some(progress) = progress else {
                half.readiness.block();
                return (false, None);
            };
            let stands = half.record(progress, entry.is_unusual);
            let ticket = self.ticket.take_if(|_| stands && progress != Progress::Partial);
            (stands, ticket.and_then(|ticket| half.queue.remove(ticket)))
        });
        drop(finished);
        stands
    }

    /// Joins the queue, or stays in it with this waker.
    fn wait(
        &mut self,
        dispatcher: &Dispatcher,
        cx: &mut Context<'_>,
        waker: WakerId,
    ) -> io::Result<()> {
        let (registration, direction) = (&*self.registration, self.direction as usize);
        let (interest, referenced, waiting) = registration.entry(dispatcher, |entry| {
            let half = &mut entry.halves[direction];
            let waiter = self.ticket.and_then(|ticket| half.queue.get(ticket));
            let op = waiter.filter(|waiter| waiter.waker == waker).and_then(|it| it.op.as_mut());
            // It has this waker already, so this only notes which task waits.
            let waiting = op.is_some_and(|op| op.poll(cx).is_pending());
            let interest = half
                .readiness
                .ask()
                .then(|| entry.halves.each_ref().map(|half| half.readiness.is_armed));
            (interest, entry.is_referenced, waiting)
        });
        if let Some(Err(error)) = interest.map(|interest| registration.arm(interest)) {
            registration
                .entry(dispatcher, |entry| entry.halves[direction].readiness.is_armed = false);
            return Err(error);
        }
        if waiting {
            return Ok(());
        }

        let mut op = Op::new(self.label.0, self.label.1);
        if !referenced {
            op.id().set_ref(false);
        }
        op.id().arm();
        // It has not fired, so this only gives it the waker.
        let _ = op.poll(cx);
        let waiter = Waiter { op: Some(op), waker, anonymous: self.anonymous };

        // An `Op` that this replaces is dropped only when the table is no longer borrowed.
        let mut table = dispatcher.table.borrow_mut();
        let fresh = table.next_ticket();
        let half = table.half(registration.key, self.direction);
        let queue = &mut half.expect("an entry lives as long as its key").queue;
        let outdated = match self.ticket.and_then(|ticket| queue.get(ticket)) {
            Some(place) => std::mem::replace(place, waiter).op,
            None => {
                queue.push(*self.ticket.insert(fresh), waiter);
                None
            }
        };
        table.owe(registration.key, self.direction);
        drop(table);
        drop(outdated);
        Ok(())
    }
}

impl IoWait<Arc<Registration>> {
    /// The wait in a handle's `slot`, which is made anew if the handle has come to another loop.
    pub fn renew<'a>(
        slot: &'a mut Option<Self>,
        registration: &Arc<Registration>,
        direction: Direction,
        label: Label,
    ) -> &'a mut Self {
        slot.take_if(|wait| !Arc::ptr_eq(&wait.registration, registration));
        slot.get_or_insert_with(|| IoWait::new(Arc::clone(registration), direction, label))
    }
}

impl<R: Deref<Target = Registration>> Drop for IoWait<R> {
    #[inline]
    fn drop(&mut self) {
        let Some(ticket) = self.ticket.filter(|_| !self.anonymous) else { return };
        let at = (self.registration.key, self.direction);
        self.registration.home().run(move || {
            let op = Dispatcher::current().with_half(at, |half| half.queue.remove(ticket));
            drop(op);
        });
    }
}

impl Registration {
    /// The wait of a `poll_*` method, which stays in the queue when this is dropped.
    #[inline]
    pub fn anonymous(&self, direction: Direction, label: Label) -> IoWait<&Self> {
        IoWait { registration: self, direction, label, anonymous: true, ticket: None }
    }
}
