//! What a loop is made with. Programs do not see these types: `nodeloop::Builder` fills them in.

use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use crate::base::phase::{Clock, Compat};
use crate::base::role::Role;
use crate::base::traits::Chooser;
use crate::state::poll::InstallReactor;

/// How [`Loop::block_on`](crate::Loop::block_on) runs main.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Script {
    /// Who runs it.
    pub role: Role,
    /// Its first microtasks come before its first ticks.
    pub is_module: bool,
    /// Its line, if that is not the caller's.
    pub site: Option<&'static std::panic::Location<'static>>,
    /// In a test, for how long in real time the virtual clock may run for background work alone.
    pub grace: Option<Duration>,
    /// Asked when main returns: whether another library catches the signals that end a program.
    pub is_unstoppable: Option<fn() -> bool>,
}

/// The settings of a [`Loop`](crate::Loop).
#[doc(hidden)]
#[derive(Default)]
#[non_exhaustive]
pub struct Config {
    /// The clock that timers follow.
    pub clock: Clock,
    /// The Node to follow.
    pub compat: Compat,
    /// Decides races on the virtual clock.
    pub chooser: Option<Rc<dyn Chooser>>,
    /// Whether it hosts a tokio runtime. That takes the feature `tokio`.
    pub tokio: bool,
    /// How main is run.
    pub script: Script,
    /// Installs a [`Reactor`](crate::source::Reactor), which wakes more punctually than a parked thread.
    /// The loop calls it before a timed sleep: on Linux the second, and elsewhere the first.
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
