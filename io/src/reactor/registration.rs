//! A key into a loop's reactor: try the call, wait if it would block, and try again.

use std::io;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll};

use nodeloop_executor::source::{self, LoopId, Op, Pass};

use super::half::{Half, Progress};
use super::queue::{Ticket, Waiter, WakerId};
use super::table::{Entry, Key};
use super::{Reactor, poller};
use crate::op::{Label, require_loop};
use crate::sys::driver::Driver;
use crate::sys::{Descriptor, Direction};

/// An entry of the reactor's table. Its news comes from the poller once it [watches](Self::watch) a
/// descriptor, and otherwise from a [`Readiness`]. It can be dropped on any thread.
#[derive(Debug)]
pub struct Registration {
    home: LoopId,
    key: Key,
    /// The driver is weak, so that a socket which outlives its loop does not keep the poller open.
    watched: OnceLock<(Weak<Driver>, Descriptor<'static>)>,
    #[cfg(unix)]
    _owned: Option<std::os::fd::OwnedFd>,
}

/// Tells a [`Registration`], from any thread, that a read would succeed.
#[derive(Clone, Copy, Debug)]
pub struct Readiness(LoopId, Key);

impl Readiness {
    pub fn set(self) {
        self.0.run(move || Reactor::current().table.borrow_mut().set_readable(self.1));
    }

    /// As `set`, but the waiters resume now. It is for a source of the registration's own loop.
    pub fn deliver(self, pass: &Pass<'_>) {
        let reactor = Reactor::current();
        let is_due = reactor.table.borrow_mut().half(self.1, Direction::Read).is_some_and(|half| {
            half.set_ready();
            half.list()
        });
        if is_due {
            reactor.deliver(self.1, Direction::Read, pass);
        }
    }
}

impl Registration {
    #[track_caller]
    pub fn new() -> Self {
        let home = require_loop("a nodeloop socket, pipe or listener was made");
        let reactor = Reactor::current();
        reactor.install();
        let key = reactor.table.borrow_mut().insert();
        Registration {
            home,
            key,
            watched: OnceLock::new(),
            #[cfg(unix)]
            _owned: None,
        }
    }

    /// Gives `descriptor` to the poller, unless it has one of this registration already.
    ///
    /// # Safety
    /// The descriptor must stay open until the registration is dropped.
    pub unsafe fn watch(&self, descriptor: Descriptor<'_>) -> io::Result<()> {
        if self.watched.get().is_none() {
            let (reactor, driver) = (self.reactor(), poller::driver()?);
            // SAFETY: by the caller's promise it is open for as long as we keep it, and so `drop`
            // deletes it from the poller in time.
            let descriptor = unsafe {
                driver.add(descriptor, self.key.index)?;
                std::mem::transmute::<Descriptor<'_>, Descriptor<'static>>(descriptor)
            };
            reactor.table.borrow_mut().set_watched(self.key, source::turn());
            self.watched.get_or_init(|| (Arc::downgrade(&driver), descriptor));
        }
        Ok(())
    }

    /// [`watch`](Self::watch), for a descriptor that is closed with the registration.
    #[cfg(all(target_os = "linux", not(nodeloop_portable)))]
    pub fn watch_owned(&mut self, owned: std::os::fd::OwnedFd) -> io::Result<()> {
        // SAFETY: fields are dropped after `drop` has run.
        unsafe { self.watch(crate::sys::descriptor(&owned)) }?;
        self._owned = Some(owned);
        Ok(())
    }

    pub fn is_watching(&self) -> bool {
        self.watched.get().is_some()
    }

    pub fn home(&self) -> LoopId {
        self.home
    }

    pub fn readiness(&self) -> Readiness {
        Readiness(self.home, self.key)
    }

    #[inline]
    #[track_caller]
    fn reactor(&self) -> Rc<Reactor> {
        if !self.home.is_current() {
            self.home.polled_elsewhere();
        }
        Reactor::current()
    }

    /// `f` must not run user code.
    #[inline]
    fn entry<R>(&self, reactor: &Reactor, f: impl FnOnce(&mut Entry) -> R) -> R {
        f(reactor.table.borrow_mut().entry(self.key).expect("an entry lives as long as its key"))
    }

    #[track_caller]
    fn half<R>(&self, direction: Direction, f: impl FnOnce(&mut Half) -> R) -> R {
        self.entry(&self.reactor(), |entry| f(&mut entry.halves[direction as usize]))
    }

    pub fn set_ref(&self, on: bool) {
        let key = self.key;
        self.home.run(move || {
            let mut waiting = Vec::new();
            if let Some(entry) = Reactor::current().table.borrow_mut().entry(key) {
                entry.referenced = on;
                waiting.extend(entry.halves.iter().flat_map(|half| half.line.ops()));
            }
            waiting.into_iter().for_each(|id| id.set_ref(on));
        });
    }

    /// Has it served after the other descriptors of a poll phase, and among its kind by `order`.
    pub fn serve_last(&self, order: u64) {
        self.entry(&self.reactor(), |entry| entry.last = Some(order));
    }

    /// Sets how many results it gives in a turn.
    #[track_caller]
    pub fn set_read_budget(&self, results: u16) {
        self.half(Direction::Read, |half| half.budget = results);
    }

    /// Makes writes wait for an event, as those of a socket that is still connecting must.
    pub fn clear_writable(&self) {
        self.half(Direction::Write, Half::clear_ready);
    }

    /// Has waiting writers try again in the next poll phase, without an event.
    #[track_caller]
    pub fn retry_writes(&self) {
        self.half(Direction::Write, Half::set_ready);
        self.reactor().table.borrow_mut().owe(self.key, Direction::Write);
    }

    /// Makes a first write wait for the poll phase, as a first read does.
    #[track_caller]
    pub fn defer_first_write(&self) {
        self.half(Direction::Write, Half::close_unless_asked);
    }

    /// Whether a write may be made now by somebody who is not in line. If so it is counted, and
    /// the answer is whether it is within the turn's budget.
    pub fn reserve_write(&self) -> Option<bool> {
        self.half(Direction::Write, |half| {
            let within = half.allows(None, source::turn());
            half.is_open_to(None).then(|| half.record(Progress::Done, false) && within)
        })
    }

    /// The wait of a `poll_*` method, which stays in line when this is dropped.
    #[inline]
    pub fn anonymous(&self, direction: Direction, label: Label) -> IoWait<&Self> {
        IoWait { registration: self, direction, label, anonymous: true, ticket: None }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let watched = self.watched.get();
        if let Some((driver, descriptor)) = watched.and_then(|(d, fd)| Some((d.upgrade()?, fd))) {
            // Closing is not enough: a duplicate would go on reporting. It can fail only for a
            // descriptor that the poller does not have.
            let _ = driver.poller.delete(descriptor);
        }
        let key = self.key;
        self.home.run(move || {
            let entry = Reactor::current().table.borrow_mut().remove(key);
            drop(entry);
        });
    }
}

/// One caller's wait for one direction. `R` is a reference to the registration, or an `Arc` of it.
#[derive(Debug)]
pub struct IoWait<R: Deref<Target = Registration>> {
    registration: R,
    direction: Direction,
    label: Label,
    anonymous: bool,
    /// Its place in line, when it last had one.
    ticket: Option<Ticket>,
}

impl<R: Deref<Target = Registration>> IoWait<R> {
    /// The wait of a future or a handle, which leaves the line when it is dropped.
    #[inline]
    pub fn new(registration: R, direction: Direction, label: Label) -> Self {
        IoWait { registration, direction, label, anonymous: false, ticket: None }
    }

    pub fn registration(&self) -> &R {
        &self.registration
    }

    /// Makes `call` if its time has come, and waits in line if not, or if it would block.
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
        let (reactor, waker) = (self.registration.reactor(), WakerId::of(cx.waker()));
        while self.may_call(&reactor, waker) {
            let result = call();
            let progress = match &result {
                Ok(value) => Some(progress(value)),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
                Err(_) => Some(Progress::Done),
            };
            if self.record(&reactor, progress) {
                return Poll::Ready(result);
            }
        }
        match self.wait(&reactor, cx, waker) {
            Ok(()) => Poll::Pending,
            Err(error) => Poll::Ready(Err(error)),
        }
    }

    /// Finds the caller's place in line, if it has one, and asks the half.
    #[inline]
    fn may_call(&mut self, reactor: &Reactor, waker: WakerId) -> bool {
        self.registration.entry(reactor, |entry| {
            let half = &mut entry.halves[self.direction as usize];
            self.ticket = match self.anonymous {
                true => half.line.find_anonymous(waker),
                false => self.ticket.filter(|ticket| half.line.get(*ticket).is_some()),
            };
            half.allows(self.ticket, source::turn())
        })
    }

    /// Notes how a call went; `None` is that it would block. Returns whether its result stands.
    #[inline]
    fn record(&mut self, reactor: &Reactor, progress: Option<Progress>) -> bool {
        let (stands, finished) = self.registration.entry(reactor, |entry| {
            let half = &mut entry.halves[self.direction as usize];
            let Some(progress) = progress else {
                half.clear_ready();
                return (false, None);
            };
            let stands = half.record(progress, entry.unusual);
            let ticket = self.ticket.take_if(|_| stands && progress != Progress::Partial);
            (stands, ticket.and_then(|ticket| half.line.remove(ticket)))
        });
        drop(finished);
        stands
    }

    /// Joins the line, or stays in it with this waker.
    fn wait(&mut self, reactor: &Reactor, cx: &mut Context<'_>, waker: WakerId) -> io::Result<()> {
        let (registration, direction) = (&*self.registration, self.direction as usize);
        let (interest, referenced, waiting) = registration.entry(reactor, |entry| {
            let half = &mut entry.halves[direction];
            let waiter = self.ticket.and_then(|ticket| half.line.get(ticket));
            let op = waiter.filter(|waiter| waiter.waker == waker).and_then(|it| it.op.as_mut());
            // It has this waker already, so this only notes which task waits.
            let waiting = op.is_some_and(|op| op.poll(cx).is_pending());
            let interest = half.ask().then(|| entry.halves.each_ref().map(|half| half.armed));
            (interest, entry.referenced, waiting)
        });
        if let Some((interest, (driver, descriptor))) = interest.zip(registration.watched.get()) {
            let arm =
                |driver: Arc<Driver>| driver.arm(*descriptor, registration.key.index, interest);
            driver.upgrade().map_or(Ok(()), arm).inspect_err(|_| {
                registration.entry(reactor, |entry| entry.halves[direction].armed = false);
            })?;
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

        let mut table = reactor.table.borrow_mut();
        let fresh = table.next_ticket();
        let half = table.half(registration.key, self.direction);
        let line = &mut half.expect("an entry lives as long as its key").line;
        let outdated = match self.ticket.and_then(|ticket| line.get(ticket)) {
            Some(place) => std::mem::replace(place, waiter).op,
            None => {
                line.push(*self.ticket.insert(fresh), waiter);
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
        let (Registration { home, key, .. }, direction) = (&*self.registration, self.direction);
        let key = *key;
        home.run(move || {
            let reactor = Reactor::current();
            let op = reactor.table.borrow_mut().half(key, direction).map(|h| h.line.remove(ticket));
            drop(op);
        });
    }
}
