//! Threads and locks.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{Builder, JoinHandle};

use nodeloop_executor::source::HelperThread;

/// Locks, and ignores poisoning: nothing in this crate leaves its data half changed when it panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a thread that serves the library, and so keeps no loop from ending.
pub fn spawn_helper(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    let helper = Builder::new().name(name.into()).spawn(|| {
        let _helper = HelperThread::enter();
        work();
    });
    // The system refuses a thread with `EAGAIN`, which a caller must not take for `WouldBlock`.
    helper.map_err(|error| io::Error::other(format!("cannot start a thread: {error}")))
}
