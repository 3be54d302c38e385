//! A child that has been started, as its handle and its waiters share it.

use std::io;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use super::system::Handle;
use crate::reactor::Registration;
use crate::sys::lock;

#[derive(Debug)]
pub struct Process {
    pub id: u32,
    /// Rises with each start. Exits that are found together are reported in this order, as in libuv.
    serial: u64,
    handle: Mutex<Handle>,
    /// The registration that becomes readable at the exit. It belongs to the loop that waited last.
    exit: Mutex<Option<Arc<Registration>>>,
}

impl Process {
    pub fn new(child: std::process::Child, leads_group: bool) -> io::Result<Self> {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        Ok(Process {
            id: child.id(),
            serial: STARTED.fetch_add(1, Ordering::Relaxed),
            handle: Mutex::new(Handle::new(child, leads_group)?),
            exit: Mutex::new(None),
        })
    }

    pub fn handle(&self) -> MutexGuard<'_, Handle> {
        lock(&self.handle)
    }

    pub fn try_wait(&self) -> io::Result<Option<ExitStatus>> {
        self.handle().try_wait()
    }

    /// The exit on this thread's loop. Waits share it, so a new one finds what an earlier one asked for.
    #[track_caller]
    pub fn exit(&self) -> io::Result<Arc<Registration>> {
        let known = lock(&self.exit).clone().filter(|exit| exit.home().is_current());
        if let Some(exit) = known {
            return Ok(exit);
        }
        let mut registration = Registration::new();
        registration.serve_last(self.serial);
        let mut handle = self.handle();
        match handle.try_wait() {
            Ok(None) => handle.watch(&mut registration)?,
            _ => registration.readiness().set(),
        }
        let exit = Arc::new(registration);
        lock(&self.exit).replace(Arc::clone(&exit));
        Ok(exit)
    }
}
