//! Which faults a search injects.

use std::time::Duration;

/// The faults that an [`Explorer`](super::Explorer) injects, and how many of them in one run.
///
/// Each is tried at every point where it could happen, and is a choice in the order's token. They touch
/// only the explored loop's own `fs` calls, and sockets whose peers are on that loop.
///
/// ```
/// use nodeloop::testing::{Explorer, Faults};
///
/// let orders = Explorer::new().faults(Faults::new().io_errors()).explore(async |log| {
///     log.push(nodeloop::fs::metadata(".").await.is_ok());
/// });
/// assert_eq!(orders.outputs(), [["false"], ["true"]]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "give it to `Explorer::faults`"]
pub struct Faults {
    pub(super) budget: usize,
    /// In milliseconds.
    pub(super) latency: u32,
    pub(super) resets: bool,
    pub(super) refusals: bool,
    pub(super) short_writes: bool,
    pub(super) lost_datagrams: bool,
    pub(super) reordered_datagrams: bool,
    pub(super) full_disk: bool,
    pub(super) io_errors: bool,
}

impl Default for Faults {
    fn default() -> Self {
        Faults::new()
    }
}

/// Defines methods that each turn on the flag of their name.
macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// No kind of fault yet, and a budget of one.
        pub const fn new() -> Self {
            Faults { budget: 1, latency: 0, $($name: false),* }
        }

        /// Every kind but [`latency`](Self::latency), which needs a limit, and a budget of one.
        pub const fn all() -> Self {
            Faults { budget: 1, latency: 0, $($name: true),* }
        }

        $($(#[$doc])*
        pub const fn $name(mut self) -> Self {
            self.$name = true;
            self
        })*
    };
}

impl Faults {
    kinds! {
        /// Resets a connection before a read or a write. Both ends fail, and unread bytes are lost.
        resets,
        /// Refuses a connection.
        refusals,
        /// Has a write to a stream take only some of its bytes.
        short_writes,
        /// Loses a datagram.
        lost_datagrams,
        /// Has a datagram arrive after the next one.
        reordered_datagrams,
        /// Fails a call that needs space with `StorageFull`. A write gets half of its bytes in first.
        full_disk,
        /// Fails any call on a file or a path with the system's I/O error, before it has an effect.
        io_errors,
    }

    /// Delays data, a connection or an end by `limit` or by half of it, in whole milliseconds. What is
    /// sent later to the same socket waits behind it.
    pub fn latency(mut self, limit: Duration) -> Self {
        self.latency = limit.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u32::MAX);
        self
    }

    /// Sets how many faults one run may have. Each one more multiplies the number of runs.
    pub const fn budget(mut self, faults: usize) -> Self {
        self.budget = faults;
        self
    }
}
