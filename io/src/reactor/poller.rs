//! The loop's sleep in the system's poller, whose events go into the reactor's table.

use std::cell::{Cell, OnceCell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use nodeloop_executor::Phase;
use nodeloop_executor::source::{self, Pass, Source, Wait};

use super::dispatcher::Dispatcher;
use super::table::Table;
use super::watcher::Watcher;
use crate::chance::Network;
use crate::sys::Event;
use crate::sys::driver::{Buffer, Driver, ONESHOT};

/// A wait that reports this many events may have left some behind. The drivers have room for 1,024,
/// of which a few are their own.
const FULL_BATCH: usize = 1020;
/// How many batches one poll phase takes, as in libuv.
const MOST_BATCHES: usize = 48;

struct Poller {
    driver: Arc<Driver>,
    buffer: RefCell<Buffer>,
    dispatcher: Rc<Dispatcher>,
    /// The thread that waits in our place while a host has the loop's thread.
    watcher: RefCell<Option<Watcher>>,
    /// A host watches the poller's descriptor. That stays readable until we take its events, so no
    /// wait may be skipped.
    exported: Cell<bool>,
    /// On the virtual clock, events go through this.
    network: Option<Network>,
}

/// Has this thread's loop sleep in the system's poller, unless it does already.
///
/// # Errors
/// If the system refuses a poller, or the loop sleeps in another library's reactor.
pub fn install() -> io::Result<()> {
    driver().map(drop)
}

/// The driver of this thread's loop, which is made at the first need.
pub(super) fn driver() -> io::Result<Arc<Driver>> {
    let slot = source::local::<OnceCell<Arc<Driver>>>(Rc::default);
    if let Some(driver) = slot.get() {
        return Ok(Arc::clone(driver));
    }
    if source::has_reactor() {
        return Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "this loop sleeps in a reactor from `source::install_reactor`, so nodeloop's own cannot \
             watch a descriptor: register it with that reactor",
        ));
    }
    let driver = Arc::new(Driver::new().map_err(|error| {
        let cure = "raise the limit on open files, or close some";
        io::Error::new(error.kind(), format!("cannot make the loop's poller: {error}; {cure}"))
    })?);
    source::install_reactor(Rc::new(Poller {
        driver: Arc::clone(&driver),
        buffer: RefCell::new(Buffer::new()),
        dispatcher: Dispatcher::current(),
        watcher: RefCell::new(None),
        exported: Cell::new(false),
        network: Network::current(),
    }));
    Ok(Arc::clone(slot.get_or_init(|| driver)))
}

/// It has nothing to run: the [`Dispatcher`] delivers what it finds.
impl Source for Poller {
    fn phase(&self) -> Phase {
        Phase::Poll
    }

    fn deadline(&self) -> Option<Duration> {
        self.network.as_ref()?.deadline()
    }

    fn run(&self, _: &Pass<'_>) {}

    fn close(&self) {
        self.watcher.take();
    }
}

impl Poller {
    #[inline]
    fn gather(&self, mut wait: Wait, mut report: impl FnMut(Event)) -> io::Result<()> {
        for _ in 0..MOST_BATCHES {
            let mut count = 0;
            self.driver.wait(&mut self.buffer.borrow_mut(), wait, |event| {
                count += 1;
                report(event);
            })?;
            if count < FULL_BATCH {
                break;
            }
            wait = Wait::No;
        }
        Ok(())
    }

    #[cold]
    fn wait_on_virtual_clock(
        &self,
        network: &Network,
        table: &mut Table,
        wait: Wait,
    ) -> io::Result<bool> {
        let mut events = Vec::new();
        network.await_arrivals();
        self.gather(wait, |event| events.push(event))?;
        #[cfg(windows)]
        self.await_reports(network, table, &mut events)?;
        let must_turn = network.sift(events, |event| table.note(event));
        Ok(table.end_wait(source::turn()) || must_turn)
    }

    /// A completion port may report a socket some time after it was armed, even if it was ready by then.
    /// Waits, for about a second at most, until all that are armed and ready are in `events`.
    #[cfg(windows)]
    fn await_reports(
        &self,
        network: &Network,
        table: &Table,
        events: &mut Vec<Event>,
    ) -> io::Result<()> {
        for _ in 0..100 {
            let is_missing = |index, direction| {
                table.is_armed(index, direction) && events.iter().all(|event| event.index != index)
            };
            if !network.is_any_ready(is_missing) {
                break;
            }
            let soon = std::time::Instant::now() + Duration::from_millis(10);
            self.gather(Wait::Until(soon), |event| events.push(event))?;
        }
        // The order in which they came was chance.
        events.sort_by_key(|event| event.index);
        Ok(())
    }
}

impl source::Reactor for Poller {
    fn wait(&self, wait: Wait) -> io::Result<bool> {
        let mut table = self.dispatcher.table.borrow_mut();
        if wait != Wait::No || table.has_descriptors() || self.exported.get() {
            if let Some(network) = &self.network {
                return self.wait_on_virtual_clock(network, &mut table, wait);
            }
            self.gather(wait, |event| table.note(event))?;
        }
        Ok(table.end_wait(source::turn()))
    }

    /// `polling` hides its notifier's event, so with that the messages come last.
    fn places_messages(&self) -> bool {
        !ONESHOT && self.dispatcher.table.borrow().has_descriptors()
    }

    #[cfg(all(target_os = "linux", not(nodeloop_portable)))]
    fn set_alarm(&self, deadline: std::time::Instant) -> bool {
        self.driver.set_alarm(&mut self.buffer.borrow_mut().alarm, deadline).unwrap_or(false)
    }

    fn wakes_without_ops(&self) -> bool {
        false
    }

    fn notifier(&self) -> Waker {
        Arc::clone(&self.driver).into()
    }

    fn watch(&self, host: Option<Waker>) -> io::Result<()> {
        let (mut watcher, mut table) =
            (self.watcher.borrow_mut(), self.dispatcher.table.borrow_mut());
        if let Some(watcher) = watcher.as_mut() {
            watcher.recall()?.into_iter().for_each(|event| table.note(event));
        }
        let Some(host) = host.filter(|_| table.has_descriptors()) else { return Ok(()) };
        match watcher.as_mut() {
            Some(watcher) => watcher.watch(host),
            None => watcher.insert(Watcher::start(Arc::clone(&self.driver))?).watch(host),
        }
        Ok(())
    }

    #[cfg(unix)]
    fn descriptor(&self) -> io::Result<std::os::fd::OwnedFd> {
        use std::os::fd::AsFd;

        let descriptor = self.driver.poller.as_fd().try_clone_to_owned()?;
        self.exported.set(true);
        Ok(descriptor)
    }
}
