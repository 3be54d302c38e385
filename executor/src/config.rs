//! What a loop is made with.

use std::rc::Rc;
use std::{fmt, io};

use crate::clock::Clock;
use crate::observe::Observer;
use crate::virtual_time::Chooser;

/// Which Node the loop follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Compat {
    /// Node 22 and later.
    #[default]
    Modern,
    /// Node 10: timers begin a turn, ticks and microtasks wait for a whole list of timers or for
    /// all the immediates, and awaiting a promise takes three hops.
    Node10,
}

pub(crate) type InstallReactor = fn() -> io::Result<()>;

/// The settings of a [`Loop`](crate::Loop). `nodeloop::Builder` fills them in.
#[derive(Default)]
#[non_exhaustive]
pub struct Config {
    /// The clock that timers follow.
    pub clock: Clock,
    /// The Node to follow.
    pub compat: Compat,
    /// Decides races on the virtual clock.
    pub chooser: Option<Rc<dyn Chooser>>,
    /// Told of every turn, phase and callback.
    pub observers: Vec<Rc<dyn Observer>>,
    /// Installs a [`Reactor`](crate::source::Reactor). The loop calls it before its first timed
    /// sleep, because a parked thread wakes some 50 µs later than a reactor does.
    pub install_reactor: Option<InstallReactor>,
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("clock", &self.clock)
            .field("compat", &self.compat)
            .finish_non_exhaustive()
    }
}
