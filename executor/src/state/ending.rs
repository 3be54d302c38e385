//! How the loop ends: its exit code, how far the ending has come, and the waits that are being timed.

use std::cell::Cell;
use std::time::Duration;

use crate::base::ids::LoopId;
use crate::base::platform::Instant;
use crate::base::role::Role;

/// How far the exit hooks have come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hooks {
    NotBegun,
    Running,
    Done,
}

/// What is known of the loop's end. It is kept until the thread's next loop begins, so that `block_on`
/// can read it after teardown.
pub(crate) struct Ending {
    /// Whether a program, a test or a library runs the loop, which decides what a failure ends.
    pub role: Cell<Role>,
    /// The code with which the loop was halted.
    pub halted_with: Cell<Option<i32>>,
    /// Node's `process.exitCode`: the last code given to `set_exit_code` or `exit`.
    pub exit_code: Cell<i32>,
    /// `exit` was called. Only a test outlives that.
    pub has_exited: Cell<bool>,
    pub hooks: Cell<Hooks>,
    /// A main that nothing can wake waits for the other threads, and is stuck only once they are gone.
    pub parks_main: Cell<bool>,
    /// On a pool thread of a test's loop: that loop.
    pub works_for_test: Cell<Option<LoopId>>,

    /// Since when the loop has been held only by something that may never come.
    pub quiet_since: Cell<Option<Instant>>,
    /// When main returned, if another library was catching the signals that end a program.
    pub unstoppable_since: Cell<Option<Instant>>,
    /// False if neither of those two is set, so that an ordinary turn tests only this.
    pub is_timing: Cell<bool>,
    /// A loop gives one notice at most.
    pub has_given_notice: Cell<bool>,
    /// In a test: for how long, in real time, virtual time may pass for background work alone.
    pub grace: Cell<Option<Duration>>,
    /// Since when virtual time has passed for background work alone, with no poll of main.
    pub deserted_since: Cell<Option<Instant>>,
}

impl Ending {
    pub const fn new() -> Self {
        Ending {
            role: Cell::new(Role::Library),
            halted_with: Cell::new(None),
            exit_code: Cell::new(0),
            has_exited: Cell::new(false),
            hooks: Cell::new(Hooks::NotBegun),
            parks_main: Cell::new(false),
            works_for_test: Cell::new(None),
            quiet_since: Cell::new(None),
            unstoppable_since: Cell::new(None),
            is_timing: Cell::new(false),
            has_given_notice: Cell::new(false),
            grace: Cell::new(None),
            deserted_since: Cell::new(None),
        }
    }

    /// Forgets the thread's last loop.
    pub fn start(&self, role: Role, grace: Option<Duration>) {
        self.role.set(role);
        self.halted_with.set(None);
        self.exit_code.set(0);
        self.has_exited.set(false);
        self.hooks.set(Hooks::NotBegun);
        self.parks_main.set(false);
        self.quiet_since.set(None);
        self.unstoppable_since.set(None);
        self.is_timing.set(false);
        self.has_given_notice.set(false);
        self.grace.set(grace);
        self.deserted_since.set(None);
    }
}
