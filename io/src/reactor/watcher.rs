//! The thread that waits in the reactor's place while a host has the loop's thread.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::{Wake, Waker};
use std::thread::JoinHandle;

use nodeloop_executor::source::Wait;

use crate::sys::driver::{Buffer, Driver};
use crate::sys::{Event, MESSAGES, spawn_helper};

/// The loop sends the thread an *order* to watch, and gets one *report* of events back for each. It
/// reads that before it waits itself, so the two never wait at once, and no event is lost between them.
pub struct Watcher {
    driver: Arc<Driver>,
    /// The loop wants the poller back, so the thread is to report even if it has no event.
    recalled: Arc<AtomicBool>,
    reports: Receiver<io::Result<Vec<Event>>>,
    /// A report is to come.
    watching: bool,
    /// Takes orders until its sender is dropped.
    thread: Option<(Sender<Waker>, JoinHandle<()>)>,
}

impl Watcher {
    pub fn start(driver: Arc<Driver>) -> io::Result<Self> {
        let (order, orders) = channel::<Waker>();
        let (report, reports) = channel();
        let recalled = Arc::new(AtomicBool::new(false));
        let shared = (Arc::clone(&driver), Arc::clone(&recalled));
        let thread = spawn_helper("nodeloop-watch", move || {
            let ((driver, recalled), mut buffer) = (shared, Buffer::new());
            for host in orders {
                let events = gather(&driver, &mut buffer, &recalled);
                let news = !events.as_ref().is_ok_and(Vec::is_empty);
                if report.send(events).is_ok() && news {
                    host.wake();
                }
            }
        })?;
        Ok(Watcher { driver, recalled, reports, watching: false, thread: Some((order, thread)) })
    }

    /// Has the thread wake `host` at the first event.
    pub fn watch(&mut self, host: Waker) {
        self.recalled.store(false, Ordering::SeqCst);
        self.watching = true;
        // If the thread is gone, `recall` says so.
        let _ = self.thread.as_ref().map(|(order, _)| order.send(host));
    }

    /// Takes the poller back, with the events that the thread has taken from it.
    pub fn recall(&mut self) -> io::Result<Vec<Event>> {
        if !std::mem::take(&mut self.watching) {
            return Ok(Vec::new());
        }
        self.reports.try_recv().unwrap_or_else(|_| {
            self.recalled.store(true, Ordering::SeqCst);
            self.driver.wake_by_ref();
            self.reports.recv().map_err(|_| io::Error::other("the `on_wake` callback panicked"))?
        })
    }
}

fn gather(driver: &Driver, buffer: &mut Buffer, recalled: &AtomicBool) -> io::Result<Vec<Event>> {
    let mut events = Vec::new();
    loop {
        // It waits even if it has been recalled already, to use up the recall's notification.
        // Otherwise that would end the loop's own next wait.
        driver.wait(buffer, Wait::Forever, |event| events.push(event))?;
        events.retain(|event| event.index != MESSAGES);
        if !events.is_empty() || recalled.load(Ordering::SeqCst) {
            return Ok(events);
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // The loop is ending, so neither events nor errors matter any more.
        let _ = self.recall();
        if let Some((order, thread)) = self.thread.take() {
            drop(order);
            let _ = thread.join();
        }
    }
}
