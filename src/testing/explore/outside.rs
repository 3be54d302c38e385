//! What a run waits for or hears from that the explorer cannot vary, and when to stop waiting.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fmt::Display;
use std::time::Duration;

#[cfg(feature = "io")]
use nodeloop_io::explored::ExploredIo;

use crate::observe::Callback;
use crate::testing::Watchdog;
use crate::{Instant, Resource, host};

/// How the kinds of callbacks begin that something outside the loop brings about.
const FROM_OUTSIDE: [&str; 5] = ["thread wake", "post", "completion", "signal", "Async::"];
/// How the kinds of waits begin that only the loop's own sockets can end, unless they have met the outside.
const ON_SOCKETS: [&str; 3] = ["Tcp", "Unix", "UdpSocket"];
/// How the kinds of waits begin that bring nothing while the loop sleeps: no test is sent a signal, and
/// these timers are never due.
const INERT: [&str; 6] = ["signal", "sleep", "timeout", "interval", "set_timeout", "set_interval"];
/// How long to wait for an outside that a `KeepAlive`, a held clock or the like only hints at.
const SHORT_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Outside {
    #[cfg(feature = "io")]
    pub io: std::cell::OnceCell<ExploredIo>,
    /// What the run has met, in words. Sockets are kept by `io`.
    met: RefCell<HashSet<String>>,
    /// How long to wait for it; `None` for a test's usual grace.
    grace: Option<Duration>,
    /// Since when, in real time, the loop has slept with no callback.
    asleep_since: Cell<Option<Instant>>,
    /// What the run was waiting for when it was given up.
    pub waits: RefCell<Option<Vec<Resource>>>,
    /// That has taken real time.
    pub has_timed_out: Cell<bool>,
}

fn is_one_of(kind: &str, beginnings: &[&str]) -> bool {
    beginnings.iter().any(|beginning| kind.starts_with(beginning))
}

impl Outside {
    pub fn new(grace: Option<Duration>) -> Self {
        Outside {
            #[cfg(feature = "io")]
            io: Default::default(),
            met: RefCell::default(),
            grace,
            asleep_since: Cell::new(None),
            waits: RefCell::new(None),
            has_timed_out: Cell::new(false),
        }
    }

    pub fn note(&self, kind: &str, site: impl Display) {
        self.met.borrow_mut().insert(format!("the {kind} at {site}"));
    }

    pub fn note_callback(&self, callback: &Callback) {
        self.asleep_since.set(None);
        if let Some(site) =
            callback.site.as_ref().filter(|_| is_one_of(callback.kind, &FROM_OUTSIDE))
        {
            self.note(callback.kind, site);
        }
    }

    /// All that the run has met, in words.
    pub fn met(&self) -> HashSet<String> {
        #[cfg(feature = "io")]
        for socket in self.io.get().map(ExploredIo::outside).unwrap_or_default() {
            let site = crate::observe::Site::from(socket.site);
            self.note(&format!("outside peer of the {}", socket.kind), site);
        }
        self.met.borrow().clone()
    }

    /// As `Chooser::await_job`. A job that is a peer of the loop's sockets needs the loop.
    pub fn await_job(&self, _number: u64, _has_stalled: bool) -> bool {
        #[cfg(feature = "io")]
        self.io.get().inspect(|io| io.start_job(_number, _has_stalled));
        !self.met().is_empty()
    }

    /// As `Chooser::release_late`.
    pub fn release_late(&self, _is_clock_held: bool) -> bool {
        #[cfg(feature = "io")]
        return self.io.get().is_some_and(|io| io.release_one(_is_clock_held));
        #[cfg(not(feature = "io"))]
        return false;
    }

    /// How much longer the loop may sleep. If no longer, this ends it.
    pub fn patience(&self, waits: &[Resource]) -> Duration {
        let is_known =
            |wait: &&Resource| is_one_of(wait.kind, &ON_SOCKETS) || is_one_of(wait.kind, &INERT);
        let hints: Vec<_> = waits.iter().filter(|wait| !is_known(wait)).collect();
        let limit = if !self.met().is_empty() {
            self.grace.unwrap_or_else(Watchdog::default_grace)
        } else if waits.is_empty() || !hints.is_empty() {
            SHORT_PATIENCE
        } else {
            Duration::ZERO
        };
        let since = self.asleep_since.get().unwrap_or_else(Instant::now);
        self.asleep_since.set(Some(since));
        let left = limit.saturating_sub(since.elapsed());
        if left.is_zero() {
            hints.iter().for_each(|wait| self.note(wait.kind, &wait.site));
            self.has_timed_out.set(!limit.is_zero());
            self.waits.replace(Some(waits.to_vec()));
            host::fail(Box::new("the loop waits for something that does not come"));
        }
        left
    }
}
