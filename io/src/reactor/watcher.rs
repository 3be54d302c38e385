//! The thread that waits in the reactor's place while a host has the loop's thread.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Wake, Waker};
use std::thread::JoinHandle;

use nodeloop_executor::source::Wait;

use crate::sys::driver::{Buffer, Driver};
use crate::sys::{Event, MESSAGES, lock, spawn_helper};

/// The loop sends the thread an *order* to watch, and gets one *report* of events back for each. It
/// reads that before it waits itself, so the two never wait at once, and no event is lost between them.
pub struct Watcher {
    shared: Arc<Shared>,
    /// A report is to come.
    watching: bool,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    driver: Arc<Driver>,
    /// The loop wants the poller back, so the thread is to report even if it has no event.
    recalled: AtomicBool,
    /// The host to wake, or `None` for the thread to end.
    order: Mailbox<Option<Waker>>,
    report: Mailbox<io::Result<Vec<Event>>>,
}

/// A channel for one value at a time. std's would add 50 KB to every program.
struct Mailbox<T>(Mutex<Option<T>>, Condvar);

impl<T> Mailbox<T> {
    fn new() -> Self {
        Mailbox(Mutex::new(None), Condvar::new())
    }

    fn put(&self, value: T) {
        *lock(&self.0) = Some(value);
        self.1.notify_one();
    }

    fn try_take(&self) -> Option<T> {
        lock(&self.0).take()
    }

    fn take(&self) -> T {
        let filled = self.1.wait_while(lock(&self.0), |value| value.is_none());
        filled.unwrap_or_else(PoisonError::into_inner).take().expect("it has waited for a value")
    }
}

impl Watcher {
    pub fn start(driver: Arc<Driver>) -> io::Result<Self> {
        let (recalled, order, report) = (AtomicBool::new(false), Mailbox::new(), Mailbox::new());
        let shared = Arc::new(Shared { driver, recalled, order, report });
        let theirs = Arc::clone(&shared);
        let thread = spawn_helper("nodeloop-watch", move || theirs.take_orders())?;
        Ok(Watcher { shared, watching: false, thread: Some(thread) })
    }

    /// Has the thread wake `host` at the first event.
    pub fn watch(&mut self, host: Waker) {
        self.shared.recalled.store(false, Ordering::SeqCst);
        self.watching = true;
        self.shared.order.put(Some(host));
    }

    /// Takes the poller back, with the events that the thread has taken from it.
    pub fn recall(&mut self) -> io::Result<Vec<Event>> {
        if !std::mem::take(&mut self.watching) {
            return Ok(Vec::new());
        }
        self.shared.report.try_take().unwrap_or_else(|| {
            self.shared.recalled.store(true, Ordering::SeqCst);
            self.shared.driver.wake_by_ref();
            self.shared.report.take()
        })
    }
}

impl Shared {
    fn take_orders(&self) {
        let (mut buffer, mut has_panicked) = (Buffer::new(), false);
        while let Some(host) = self.order.take() {
            if has_panicked {
                self.report.put(Err(io::Error::other("the `on_wake` callback panicked")));
                continue;
            }
            let events = self.gather(&mut buffer);
            let news = !events.as_ref().is_ok_and(Vec::is_empty);
            self.report.put(events);
            has_panicked =
                catch_unwind(AssertUnwindSafe(move || news.then(|| host.wake()))).is_err();
        }
    }

    fn gather(&self, buffer: &mut Buffer) -> io::Result<Vec<Event>> {
        let mut events = Vec::new();
        loop {
            // It waits even if it has been recalled already, to use up the recall's notification.
            // Otherwise that would end the loop's own next wait.
            self.driver.wait(buffer, Wait::Forever, |event| events.push(event))?;
            events.retain(|event| event.index != MESSAGES);
            if !events.is_empty() || self.recalled.load(Ordering::SeqCst) {
                return Ok(events);
            }
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // The loop is ending, so neither events nor errors matter any more.
        let _ = self.recall();
        self.shared.order.put(None);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
