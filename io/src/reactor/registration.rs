//! A descriptor's key into its loop: try the call, wait if it would block, and try again.

use std::io;
use std::panic::Location;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};

use nodeloop_executor::source::{Kind, LoopId, Op};

use super::driver::Driver;
use super::table::{Attempt, Direction, Key};
use super::{Descriptor, Reactor, with};

/// A line of the user's program.
pub type Site = &'static Location<'static>;

/// The kind of a wait whose source holds no id, so that dropping its `Op` is all of cancelling it.
pub const fn kind(name: &'static str) -> Kind {
    Kind::new(name).on_cancel(|_| {})
}

/// How a wait shows in traces and in `active_resources`.
#[derive(Clone, Copy)]
pub struct Label(pub &'static Kind, pub Site);

#[derive(Debug)]
pub struct Registration {
    home: LoopId,
    key: Key,
    /// Weak, so that a socket which outlives its loop does not keep the poller open.
    driver: Weak<Driver>,
}

/// One caller's place in a descriptor's line.
pub struct Place<'a> {
    registration: &'a Registration,
    descriptor: Descriptor<'a>,
    direction: Direction,
    label: Label,
    /// A future has a ticket, which is 0 until it waits, and leaves the line when it is dropped. A
    /// `poll_*` method has none, and stays.
    ticket: Option<u64>,
}

impl Registration {
    /// # Safety
    /// [`release`](Registration::release) must be called before the descriptor is closed.
    #[track_caller]
    pub unsafe fn new(descriptor: Descriptor<'_>) -> io::Result<Self> {
        let home = LoopId::current().expect(
            "a nodeloop socket or pipe was made on a thread with no loop: make it inside \
             `#[nodeloop::main]` or `nodeloop::block_on`",
        );
        super::install()?;
        with(|reactor| {
            let key = reactor.table.borrow_mut().insert();
            // SAFETY: `release` deletes the descriptor, and the caller promises to call it in time.
            let added = unsafe { reactor.driver.add(descriptor, key.index) };
            added.inspect_err(|_| drop(reactor.table.borrow_mut().remove(key)))?;
            Ok(Registration { home, key, driver: Arc::downgrade(&reactor.driver) })
        })
    }

    /// Ends the registration, from any thread. It must be the last call.
    pub fn release(&self, descriptor: Descriptor<'_>) {
        if let Some(driver) = self.driver.upgrade() {
            // Closing is not enough: a duplicate would go on reporting. It can fail only for a
            // descriptor that the poller does not have.
            let _ = driver.poller.delete(descriptor);
        }
        let key = self.key;
        self.home.run(move || drop(with(|reactor| reactor.table.borrow_mut().remove(key))));
    }

    pub fn set_ref(&self, on: bool) {
        let key = self.key;
        self.home.run(move || {
            let waiting = with(|reactor| reactor.table.borrow_mut().set_ref(key, on));
            waiting.into_iter().for_each(|id| id.set_ref(on));
        });
    }

    /// A place for a `poll_*` method.
    #[inline]
    pub fn place<'a>(
        &'a self,
        descriptor: Descriptor<'a>,
        direction: Direction,
        label: Label,
    ) -> Place<'a> {
        Place { registration: self, descriptor, direction, label, ticket: None }
    }
}

impl Place<'_> {
    /// Makes it the place of a future.
    #[inline]
    pub fn ticketed(mut self) -> Self {
        self.ticket = Some(0);
        self
    }

    #[inline]
    #[track_caller]
    fn at_home<R>(&self, f: impl FnOnce(&Reactor, Key, Direction) -> R) -> R {
        let Registration { home, key, .. } = *self.registration;
        if !home.is_current() {
            home.polled_elsewhere();
        }
        with(|reactor| f(reactor, key, self.direction))
    }

    /// Makes the next call wait for an event, even if the descriptor was ready before.
    pub fn wait_for_event(&self) {
        self.at_home(|reactor, key, direction| reactor.table.borrow_mut().doubt(key, direction));
    }

    /// Makes `call` if its time has come, and waits in line if not, or if it would block.
    #[inline]
    #[track_caller]
    pub fn poll<R>(
        &mut self,
        cx: &mut Context<'_>,
        call: impl FnMut() -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.poll_draining(cx, call, |_| false)
    }

    /// As `poll`. If `drained` says that a result took all there was, the next call is not tried.
    #[inline]
    #[track_caller]
    pub fn poll_draining<R>(
        &mut self,
        cx: &mut Context<'_>,
        mut call: impl FnMut() -> io::Result<R>,
        drained: impl Fn(&R) -> bool,
    ) -> Poll<io::Result<R>> {
        while self.at_home(|reactor, key, to| reactor.table.borrow_mut().allows(key, to)) {
            let result = call();
            let attempt = match &result {
                Ok(value) if drained(value) => Attempt::Drained,
                Ok(_) => Attempt::Done,
                Err(error) => match error.kind() {
                    io::ErrorKind::Interrupted => continue,
                    io::ErrorKind::WouldBlock => Attempt::Blocked,
                    _ => Attempt::Failed,
                },
            };
            self.record(attempt, cx.waker());
            if attempt != Attempt::Blocked {
                return Poll::Ready(result);
            }
        }
        match self.park(cx) {
            Ok(()) => Poll::Pending,
            Err(error) => Poll::Ready(Err(error)),
        }
    }

    fn record(&mut self, attempt: Attempt, waker: &Waker) {
        drop(self.at_home(|reactor, key, direction| {
            let mut table = reactor.table.borrow_mut();
            table.record(key, direction, attempt);
            table.withdraw(key, direction, self.ticket, waker)
        }));
        self.ticket = self.ticket.and(Some(0));
    }

    fn park(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        self.ticket = self.at_home(|Reactor { table, driver, .. }, key, direction| {
            let interest = table.borrow_mut().arm(key, direction);
            if let Some(interest) = interest {
                let armed = driver.arm(self.descriptor, key.index, interest);
                armed.inspect_err(|_| table.borrow_mut().doubt(key, direction))?;
            }
            if table.borrow_mut().is_waiting(key, direction, self.ticket, cx.waker()) {
                return io::Result::Ok(self.ticket);
            }
            let outdated = table.borrow_mut().withdraw(key, direction, self.ticket, cx.waker());
            drop(outdated);

            let mut op = Op::new(self.label.0, self.label.1);
            if !table.borrow().has_ref(key) {
                op.id().set_ref(false);
            }
            op.id().arm();
            let _ = op.poll(cx);
            let waker = cx.waker().clone();
            let ticket = table.borrow_mut().push(key, direction, self.ticket.is_none(), waker, op);
            Ok(self.ticket.and(Some(ticket)))
        })?;
        Ok(())
    }
}

impl Drop for Place<'_> {
    #[inline]
    fn drop(&mut self) {
        let (key, direction, ticket) = (self.registration.key, self.direction, self.ticket);
        if ticket.is_some_and(|ticket| ticket != 0) {
            self.registration.home.run(move || {
                drop(with(|reactor| {
                    reactor.table.borrow_mut().withdraw(key, direction, ticket, Waker::noop())
                }));
            });
        }
    }
}
