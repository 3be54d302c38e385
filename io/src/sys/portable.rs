//! The driver for every system: `polling` in oneshot mode, the only one that all of them have.

use std::io;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use nodeloop_executor::source::Wait;
pub use polling::Events as Buffer;
use polling::Poller;

use super::descriptor::{Descriptor, Event};

/// Whether an event leaves its descriptor disarmed, in both directions.
pub const ONESHOT: bool = true;

pub struct Driver {
    pub poller: Poller,
}

impl Driver {
    pub fn new() -> io::Result<Self> {
        Ok(Driver { poller: Poller::new()? })
    }

    /// # Safety
    /// The descriptor must be deleted from the poller before it is closed.
    pub unsafe fn add(&self, descriptor: Descriptor<'_>, index: usize) -> io::Result<()> {
        // SAFETY: the caller's promise is the one that `Poller::add` asks for.
        unsafe { self.poller.add(&descriptor, polling::Event::none(index)) }
    }

    /// Has the descriptor report once, when it is ready in one of these directions.
    pub fn arm(
        &self,
        descriptor: Descriptor<'_>,
        index: usize,
        [read, write]: [bool; 2],
    ) -> io::Result<()> {
        self.poller.modify(descriptor, polling::Event::new(index, read, write))
    }

    pub fn wait(
        &self,
        buffer: &mut Buffer,
        wait: Wait,
        mut report: impl FnMut(Event),
    ) -> io::Result<()> {
        buffer.clear();
        match wait {
            Wait::No => self.poller.wait(buffer, Some(Duration::ZERO)),
            Wait::Until(deadline) => self.poller.wait_deadline(buffer, deadline),
            Wait::Forever => self.poller.wait(buffer, None),
        }?;
        for polling::Event { key, readable, writable, .. } in buffer.iter() {
            // Arming reports whatever a short read has left behind, so nothing is unusual.
            report(Event { index: key, readable, writable, unusual: false });
        }
        Ok(())
    }
}

impl Wake for Driver {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // A waker has nobody to tell, and a broken poller also fails the loop's next wait.
        let _ = self.poller.notify();
    }
}
