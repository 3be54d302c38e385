//! The key that a socket, a pipe or a listener has to its entry in a loop's table.

use std::io;
use std::rc::Rc;
use std::sync::{Arc, OnceLock, Weak};

use nodeloop_executor::source::{self, LoopId, Pass};

use super::dispatcher::{Dispatcher, install_source};
use super::gather::Run;
use super::half::{Half, Progress};
use super::order::Rank;
use super::poller;
use super::table::{Entry, Key};
use super::unread::Unread;
use crate::op::require_loop;
use crate::sys::driver::Driver;
use crate::sys::{Descriptor, Direction};

/// Owns an entry of the table. Its news comes from the poller once it [watches](Self::watch) a
/// descriptor, and otherwise from a [`ReadinessHandle`]. It can be dropped on any thread.
#[derive(Debug)]
pub struct Registration {
    home: LoopId,
    pub(super) key: Key,
    /// The driver is weak, so that a socket which outlives its loop does not keep the poller open.
    watched: OnceLock<(Weak<Driver>, Descriptor<'static>)>,
    /// The small writes that the kernel is gathering, if it is a TCP socket's.
    pub run: Run,
    /// What `io::pipe` has put back, if it is a pipe's.
    pub unread: Unread,
    /// The watched descriptor, if nobody else owns it.
    #[cfg(unix)]
    _owned: Option<std::os::fd::OwnedFd>,
}

/// Tells a [`Registration`], from any thread, that a read would succeed.
#[derive(Clone, Copy, Debug)]
pub struct ReadinessHandle(LoopId, Key);

impl ReadinessHandle {
    /// Its waiters resume in the poll phase: later in this one, or in the next.
    pub fn set(self) {
        self.0.run(move || {
            let dispatcher = Dispatcher::current();
            let mut table = dispatcher.table.borrow_mut();
            if table.set_readable(self.1) {
                table.schedule(self.1);
            }
        });
    }

    /// As `set`, but the waiters resume now. It is for a source of the registration's own loop.
    pub fn deliver(self, pass: &Pass<'_>) {
        let dispatcher = Dispatcher::current();
        let is_due = dispatcher.table.borrow_mut().set_readable(self.1);
        if is_due {
            dispatcher.deliver(self.1, Direction::Read, pass);
        }
    }
}

impl Registration {
    #[track_caller]
    pub fn new() -> Self {
        let home = require_loop("a nodeloop socket, pipe or listener was made");
        install_source();
        let key = Dispatcher::current().table.borrow_mut().insert();
        Registration {
            home,
            key,
            watched: OnceLock::new(),
            run: Run::default(),
            unread: Unread::new(),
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
            let (dispatcher, driver) = (self.dispatcher(), poller::driver()?);
            // SAFETY: by the caller's promise it is open for as long as we keep it, and so `drop`
            // deletes it from the poller in time.
            let descriptor = unsafe {
                driver.add(descriptor, self.key.index)?;
                std::mem::transmute::<Descriptor<'_>, Descriptor<'static>>(descriptor)
            };
            dispatcher.table.borrow_mut().set_watched(self.key, source::turn());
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

    /// Asks the system for an event in these directions, if a descriptor is watched.
    #[inline]
    pub(super) fn arm(&self, directions: [bool; 2]) -> io::Result<()> {
        let Some((driver, descriptor)) = self.watched.get() else { return Ok(()) };
        driver
            .upgrade()
            .map_or(Ok(()), |driver| driver.arm(*descriptor, self.key.index, directions))
    }

    pub fn is_watching(&self) -> bool {
        self.watched.get().is_some()
    }

    /// Its place in the table, which is how events name it.
    pub fn index(&self) -> usize {
        self.key.index
    }

    pub fn home(&self) -> LoopId {
        self.home
    }

    pub fn readiness(&self) -> ReadinessHandle {
        ReadinessHandle(self.home, self.key)
    }

    /// That of its loop. It panics on any other.
    #[inline]
    #[track_caller]
    pub(super) fn dispatcher(&self) -> Rc<Dispatcher> {
        if !self.home.is_current() {
            self.home.polled_elsewhere();
        }
        Dispatcher::current()
    }

    /// `f` must not run user code.
    #[inline]
    pub(super) fn entry<R>(&self, dispatcher: &Dispatcher, f: impl FnOnce(&mut Entry) -> R) -> R {
        f(dispatcher.table.borrow_mut().entry(self.key).expect("an entry lives as long as its key"))
    }

    #[track_caller]
    fn half<R>(&self, direction: Direction, f: impl FnOnce(&mut Half) -> R) -> R {
        self.entry(&self.dispatcher(), |entry| f(&mut entry.halves[direction as usize]))
    }

    pub fn set_ref(&self, on: bool) {
        let key = self.key;
        self.home.run(move || {
            let mut waiting = Vec::new();
            if let Some(entry) = Dispatcher::current().table.borrow_mut().entry(key) {
                entry.is_referenced = on;
                waiting.extend(entry.halves.iter().flat_map(|half| half.queue.ops()));
            }
            waiting.into_iter().for_each(|id| id.set_ref(on));
        });
    }

    /// Has it served after the other descriptors of a poll phase, and among its kind by `order`.
    pub fn serve_last(&self, order: u64) {
        self.entry(&self.dispatcher(), |entry| entry.standing.earn(Rank::Last(order), 0));
    }

    /// Sets how many results it gives in a turn.
    #[track_caller]
    pub fn set_read_budget(&self, results: u16) {
        self.half(Direction::Read, |half| half.budget.limit = results);
    }

    /// Makes writes wait for an event, as those of a socket that is still connecting must.
    pub fn clear_writable(&self) {
        self.half(Direction::Write, |half| half.readiness.block());
    }

    /// Has waiting writers try again in the next poll phase, without an event.
    #[track_caller]
    pub fn retry_writes(&self) {
        self.half(Direction::Write, Half::set_ready);
        self.dispatcher().table.borrow_mut().owe(self.key, Direction::Write);
    }

    /// Makes a first write wait for the poll phase, as a first read does.
    #[track_caller]
    pub fn defer_first_write(&self) {
        self.half(Direction::Write, |half| half.readiness.close_unless_asked());
    }

    /// Counts a write that is made now, with no wait, and says whether it is within the turn's budget.
    /// `None` means that it must not be made, because there is no room or earlier writers wait.
    pub fn reserve_write(&self) -> Option<bool> {
        self.half(Direction::Write, |half| {
            let within = half.allows(None, source::turn());
            half.is_open_to(None).then(|| half.record(Progress::Done, false) && within)
        })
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
            let entry = Dispatcher::current().table.borrow_mut().remove(key);
            drop(entry);
        });
    }
}
