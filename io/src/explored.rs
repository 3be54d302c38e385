//! The I/O of an explored loop, as the explorer sees it. It is no part of the public API.

use std::fmt;
use std::rc::Rc;

use crate::chance::{self, Network};
pub use crate::chance::{Arrival, Datagram, FileFault, Luck, Overlap, Progress, Subject};
use crate::fs::effects::Effects;

/// The sockets and the file jobs of one loop.
pub struct ExploredIo {
    network: Network,
    effects: Rc<Effects>,
}

impl ExploredIo {
    /// Has `luck` decide for this thread's loop, whose pool has this many `threads`.
    ///
    /// # Panics
    /// Unless the loop has a chooser.
    pub fn install(luck: Rc<dyn Luck>, threads: usize) -> Self {
        chance::set_luck(luck);
        let network = Network::current().expect("an explored loop is on the virtual clock");
        network.set_explored();
        ExploredIo { network, effects: Effects::install(threads) }
    }

    /// The loop waits for the pool job of this number, so that has to run. If it `has_stalled`, all do.
    pub fn start_job(&self, number: u64, has_stalled: bool) {
        self.effects.start(number);
        if has_stalled {
            self.effects.start_all();
        }
    }

    /// The loop has nothing to do: lets something that was put off arrive. Returns whether there was any.
    pub fn release_one(&self, is_clock_held: bool) -> bool {
        self.network.release_one(is_clock_held)
    }

    /// The sockets that have had a peer outside the loop: the first from each line.
    pub fn outside(&self) -> Vec<Subject> {
        self.network.outside()
    }
}

impl fmt::Debug for ExploredIo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExploredIo").finish_non_exhaustive()
    }
}
