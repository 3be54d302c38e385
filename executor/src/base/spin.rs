//! A short wait that saves a sleep and a wake-up when the other thread is quick.

use std::cell::Cell;
use std::thread;
use std::time::Duration;

use crate::base::platform::Instant;

/// About what a sleep and a wake-up cost, so that spinning never wastes more than it could save.
const LIMIT: Duration = Duration::from_micros(20);
/// After this many failures in a row, only one wait in 64 tries again.
const MOST_FAILURES: u8 = 6;

/// Waits up to 20 µs for another thread, and backs off while that does not pay.
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct Spin {
    failures: Cell<u8>,
    skip: Cell<u8>,
}

impl Spin {
    /// One that has not failed yet.
    pub const fn new() -> Self {
        Spin { failures: Cell::new(0), skip: Cell::new(0) }
    }

    /// Returns true once `ready` does, or false if the caller had better sleep.
    pub fn until(&self, ready: impl Fn() -> bool) -> bool {
        if let Some(left) = self.skip.get().checked_sub(1) {
            self.skip.set(left);
            return false;
        }
        let began = Instant::now();
        while !ready() {
            // On one core, the thread that we wait for can only run if we yield.
            thread::yield_now();
            if began.elapsed() > LIMIT {
                self.failures.set((self.failures.get() + 1).min(MOST_FAILURES));
                self.skip.set((1 << self.failures.get()) - 1);
                return false;
            }
        }
        self.failures.set(0);
        true
    }
}
