//! The reactor: it sleeps for the loop, and delivers what descriptors report in the poll phase.

#[cfg_attr(any(not(target_os = "linux"), nodeloop_portable), path = "portable.rs")]
#[cfg_attr(all(target_os = "linux", not(nodeloop_portable)), path = "epoll.rs")]
mod driver;
mod registration;
mod table;
mod watcher;

use std::cell::{Cell, RefCell};
use std::io;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use nodeloop_executor::Phase;
use nodeloop_executor::source::{self, Pass, Source, Wait};

use driver::{Buffer, Driver};
pub(crate) use registration::{Label, Place, Registration, Site, kind};
pub(crate) use table::Direction;
use table::{Key, RATION, Table, Waiter};
use watcher::Watcher;

#[cfg(unix)]
pub(crate) use std::os::fd::{AsFd as Pollable, BorrowedFd as Descriptor};
#[cfg(windows)]
pub(crate) use std::os::windows::io::{AsSocket as Pollable, BorrowedSocket as Descriptor};

/// What the system reports about one descriptor.
#[derive(Clone, Copy)]
struct Event {
    index: usize,
    readable: bool,
    writable: bool,
    /// A short read may leave something behind that no further event will announce: the end of the
    /// stream, an error, or the bytes after urgent data.
    unusual: bool,
}

thread_local! {
    // No destructor, for the same reason as the executor's state: `close` frees the contents.
    static REACTOR: ManuallyDrop<RefCell<Option<Rc<Reactor>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

struct Reactor {
    driver: Arc<Driver>,
    buffer: RefCell<Buffer>,
    table: RefCell<Table>,
    watcher: RefCell<Option<Watcher>>,
    /// A host has the poller's descriptor, which every wait has to reset.
    exported: Cell<bool>,
}

/// Gives this thread's loop a reactor, unless it has one.
///
/// # Errors
/// If the system refuses a poller.
#[track_caller]
pub fn install() -> io::Result<()> {
    if REACTOR.with(|reactor| reactor.borrow().is_some()) {
        return Ok(());
    }
    let driver = Driver::new().map_err(|error| {
        let cure = "raise the limit on open files, or close some";
        io::Error::new(error.kind(), format!("cannot make the loop's poller: {error}; {cure}"))
    })?;
    let reactor = Rc::new(Reactor {
        driver: Arc::new(driver),
        buffer: RefCell::new(Buffer::new()),
        table: RefCell::default(),
        watcher: RefCell::new(None),
        exported: Cell::new(false),
    });
    source::install_reactor(Rc::clone(&reactor));
    REACTOR.with(|slot| slot.replace(Some(reactor)));
    Ok(())
}

/// The reactor of this thread's loop, which must have one.
#[inline]
fn with<R>(f: impl FnOnce(&Reactor) -> R) -> R {
    REACTOR.with(|reactor| f(reactor.borrow().as_ref().expect("a registration has a reactor")))
}

impl Reactor {
    /// Serves the waiters of one direction of one descriptor. As in libuv's `uv__read`, each result
    /// is a callback of its own, and a busy descriptor has to make way after 32 of them.
    fn deliver(&self, key: Key, direction: Direction, pass: &Pass<'_>) {
        let resume = |waiter: Waiter| {
            pass.fire(waiter.op.id());
            drop(waiter);
            pass.drain();
        };
        for _ in 0..RATION {
            let Some(waiter) = self.table.borrow_mut().grant(key, direction) else { break };
            resume(waiter);
        }
        let roll_call = self.table.borrow_mut().roll_call(key, direction);
        for _ in 0..roll_call {
            let Some(waiter) = self.table.borrow_mut().pop(key, direction) else { break };
            resume(waiter);
        }
        self.table.borrow_mut().delivered(key, direction, roll_call > 0);
    }
}

impl Source for Reactor {
    fn phase(&self) -> Phase {
        Phase::Poll
    }

    fn deadline(&self) -> Option<Duration> {
        self.table.borrow().owes().then_some(Duration::ZERO)
    }

    fn run(&self, pass: &Pass<'_>) {
        // What falls due from here on waits a turn.
        let count = self.table.borrow().due.len();
        for _ in 0..count {
            let Some((key, direction)) = self.table.borrow_mut().due.pop_front() else { break };
            self.deliver(key, direction, pass);
        }
    }

    fn close(&self) {
        REACTOR.with(|reactor| reactor.take());
        self.watcher.take();
    }
}

impl source::Reactor for Reactor {
    fn wait(&self, wait: Wait) -> io::Result<bool> {
        let mut table = self.table.borrow_mut();
        if wait == Wait::No && table.is_empty() && !self.exported.get() {
            return Ok(false);
        }
        self.driver.wait(&mut self.buffer.borrow_mut(), wait, |event| table.note(event))?;
        Ok(table.owes())
    }

    fn notifier(&self) -> Waker {
        Arc::clone(&self.driver).into()
    }

    fn watch(&self, host: Option<Waker>) -> io::Result<()> {
        let mut watcher = self.watcher.borrow_mut();
        if let Some(watcher) = watcher.as_mut() {
            watcher.recall()?.into_iter().for_each(|event| self.table.borrow_mut().note(event));
        }
        let Some(host) = host.filter(|_| !self.table.borrow().is_empty()) else { return Ok(()) };
        match watcher.as_mut() {
            Some(watcher) => watcher.watch(host),
            None => watcher.insert(Watcher::start(Arc::clone(&self.driver))?).watch(host),
        }
        Ok(())
    }

    #[cfg(unix)]
    fn descriptor(&self) -> io::Result<std::os::fd::OwnedFd> {
        let descriptor = self.driver.poller.as_fd().try_clone_to_owned()?;
        self.exported.set(true);
        Ok(descriptor)
    }
}
